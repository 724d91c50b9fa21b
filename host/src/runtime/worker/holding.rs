//! A partition's state while a worker has it, and the commit that keeps it in step with Kafka.

use crate::kafka::{Broker, Result};
use crate::message::{Outgoing, Partition, Record};
use crate::state::{Checkpoint, Store};
use crate::telemetry::Share;

pub struct Holding {
    /// A guest has it during a call.
    pub store: Option<Store>,
    pub changelog: Partition,
    pub checkpoint: Checkpoint,
    pub size: Share,
}

impl Holding {
    pub fn written_bytes(&self) -> usize {
        self.store.as_ref().map_or(0, Store::written_bytes)
    }

    pub fn discard(&mut self) {
        self.store.iter_mut().for_each(Store::discard);
    }

    /// Says whether there is something to commit.
    pub fn sweep(&mut self, now: i64) -> Result<bool> {
        let Some(store) = &mut self.store else { return Ok(false) };
        store.set_clock(now);
        store.sweep()?.inspect(|&size| self.size.set(size));
        Ok(store.has_changes())
    }
}

/// Commits what was sent, the holdings' changes and the offsets. Says whether the offsets were stored.
pub fn commit(
    broker: &mut impl Broker,
    holdings: &mut [&mut Holding],
    offsets: &[(Partition, i64)],
    when_committed: impl FnOnce(),
) -> Result<bool> {
    for Holding { store, changelog, .. } in holdings.iter_mut().map(|holding| &mut **holding) {
        for (key, value) in store.iter_mut().flat_map(Store::changes) {
            let record = Record { key: Some(key.clone()), value: value.clone(), ..Record::default() };
            broker.send(&Outgoing { topic: changelog.topic, partition: Some(changelog.number), record })?;
        }
    }
    // Before the offsets, so that a new owner who sees those also finds the changelog's true end.
    let ends = broker.flush()?;
    if !broker.commit(offsets)? {
        return Ok(false);
    }
    when_committed();
    for Holding { store, changelog, checkpoint, .. } in holdings.iter_mut().map(|holding| &mut **holding) {
        if let Some(store) = store.as_mut().filter(|store| store.has_changes()) {
            // Too low an offset only has some records read twice.
            ends.iter().filter(|(partition, _)| partition == changelog).for_each(|(_, end)| checkpoint.offset = *end);
            checkpoint.time = broker.now().millis;
            store.commit(*checkpoint)?;
        }
    }
    Ok(true)
}
