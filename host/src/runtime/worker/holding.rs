//! A partition's state while a worker has it, and its part in a commit.

use crate::kafka::{Broker, Failure, Result};
use crate::layout::StateDescriptor;
use crate::message::{Outgoing, Partition, Record};
use crate::state::{Checkpoint, StateStore};
use crate::telemetry::GaugeShare;

pub struct Holding {
    /// A guest has it during a call.
    pub store: Option<StateStore>,
    pub changelog: Partition,
    pub checkpoint: Checkpoint,
    pub size: GaugeShare,
}

impl Holding {
    pub fn written_bytes(&self) -> usize {
        self.store.as_ref().map_or(0, StateStore::written_bytes)
    }

    pub fn discard(&mut self) {
        self.store.iter_mut().for_each(StateStore::discard);
    }

    /// Says whether there is something to commit.
    pub fn sweep(&mut self, now: i64) -> Result<bool> {
        let Some(store) = &mut self.store else { return Ok(false) };
        store.set_clock(now);
        store.sweep()?.inspect(|&size| self.size.set(size));
        Ok(store.has_changes())
    }

    pub fn has_changes(&self) -> bool {
        self.store.as_ref().is_some_and(StateStore::has_changes)
    }

    /// What the state says that it was built from. Format 1 says nothing.
    pub fn descriptor(&self) -> Result<Option<StateDescriptor>> {
        let text = self.store.as_ref().map(|store| store.get(StateDescriptor::KEY)).transpose()?.flatten();
        let unknown =
            |_| Failure::Fatal("its changelog describes itself in a way that this release does not know".into());
        text.map(|text| serde_json::from_slice(&text).map_err(unknown)).transpose()
    }

    pub fn send_changes(&mut self, broker: &mut impl Broker) -> Result<()> {
        let Partition { topic, number } = self.changelog;
        for (key, value) in self.store.iter_mut().flat_map(StateStore::changes) {
            let record = Record { key: Some(key.clone()), value: value.clone(), ..Record::default() };
            broker.send(&Outgoing { topic, partition: Some(number), record })?;
        }
        Ok(())
    }

    /// Puts the changes in the table, once Kafka has committed them. `ends` is what their flush gave.
    pub fn apply_changes(&mut self, ends: &[(Partition, i64)], now: i64) -> Result<()> {
        let Some(store) = self.store.as_mut().filter(|store| store.has_changes()) else { return Ok(()) };
        // Too low an offset only has some records read twice.
        if let Some((_, end)) = ends.iter().find(|(partition, _)| *partition == self.changelog) {
            self.checkpoint.offset = *end;
        }
        self.checkpoint.time = now;
        Ok(store.commit(self.checkpoint)?)
    }
}
