//! Keeps what one version has made of each input, until that is compared.

use std::ops::ControlFlow;

use anyhow::{Context, Result};
use bytes::{Buf, BufMut, Bytes};

use super::spool::{put_record, take_record};
use crate::message::{Record, TopicId};
use crate::parts::{Role, Sink, Topology};
use crate::state::{Expiry, StateStore};

/// Keeps the keys apart from the store's own.
const KEY_PREFIX: &[u8] = b"o";
/// What a stored failure has in place of a topic's id.
const NO_TOPIC: u32 = u32::MAX;

/// All that came of one input.
#[derive(Default)]
pub struct Outcome {
    /// The records for the manifest's topics, in order.
    pub outputs: Vec<(TopicId, Record)>,
    /// Its first failure, with the part.
    pub failure: Option<String>,
}

/// The outcomes of one version.
pub struct Outcomes<'a> {
    topology: &'a Topology,
    /// Without windows and timers an outcome is whole at once, and only the latest is kept.
    latest: Outcome,
    /// With them, any outcome may yet grow.
    store: Option<StateStore>,
    stored_count: u64,
}

impl<'a> Outcomes<'a> {
    pub fn new(topology: &'a Topology, store: Option<StateStore>) -> Self {
        Self { topology, latest: Outcome::default(), store, stored_count: 0 }
    }

    /// With no store, `input` must be the latest.
    pub fn take(&mut self, input: i64) -> Result<Outcome> {
        let Some(store) = &self.store else { return Ok(std::mem::take(&mut self.latest)) };

        let mut values = Vec::new();
        store.scan(&[KEY_PREFIX, &input.to_be_bytes()].concat(), |entry| {
            values.push(entry.value);
            ControlFlow::Continue(())
        })?;

        let mut outcome = Outcome::default();
        values.into_iter().try_for_each(|value| outcome.add_stored(value)).context("a scratch table is damaged")?;
        Ok(outcome)
    }

    fn put(&mut self, cause: i64, value: &[u8]) -> Result<()> {
        let Some(store) = &mut self.store else { return Ok(()) };
        self.stored_count += 1;
        store.put(
            [KEY_PREFIX, &cause.to_be_bytes(), &self.stored_count.to_be_bytes()].concat().into(),
            value,
            Expiry::NEVER,
        );
        Ok(store.commit_if_large()?)
    }
}

impl Sink for Outcomes<'_> {
    const WANTS_CAUSES: bool = true;

    fn write(&mut self, cause: i64, topic: TopicId, record: &Record) -> Result<()> {
        if self.topology.topic(topic).role != Role::Named {
            return Ok(());
        }
        if self.store.is_none() {
            self.latest.outputs.push((topic, record.clone()));
            return Ok(());
        }

        let mut value = Vec::with_capacity(record.size());
        value.put_u32(topic.0 as u32);
        put_record(&mut value, record);
        self.put(cause, &value)
    }

    fn fail(&mut self, cause: i64, reason: &str) -> Result<()> {
        self.latest.failure.get_or_insert_with(|| reason.into());
        self.put(cause, &[&NO_TOPIC.to_be_bytes(), reason.as_bytes()].concat())
    }
}

impl Outcome {
    fn add_stored(&mut self, mut value: Bytes) -> Option<()> {
        match value.try_get_u32().ok()? {
            NO_TOPIC => _ = self.failure.get_or_insert_with(|| String::from_utf8_lossy(&value).into()),
            topic => self.outputs.push((TopicId(topic as usize), take_record(&mut value)?)),
        }
        Some(())
    }
}
