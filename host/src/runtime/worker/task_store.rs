//! The state of one task, and its share of a commit.

use crate::kafka::{Broker, Failure, Result};
use crate::layout::StateDescriptor;
use crate::message::{Outgoing, Partition, Record};
use crate::state::{Checkpoint, Expiry, StateStore};
use crate::telemetry::GaugeShare;

/// A task's state store, together with the partition of the changelog that backs it.
pub struct TaskStore {
    /// This is `None` only while it is lent to a guest for a call.
    pub state: Option<StateStore>,
    pub changelog: Partition,
    /// How much of the changelog the local table has.
    pub checkpoint: Checkpoint,
    pub size_gauge: GaugeShare,
}

impl TaskStore {
    pub fn has_changes(&self) -> bool {
        self.state.as_ref().is_some_and(StateStore::has_changes)
    }

    /// The size of the changes since the last commit.
    pub fn changed_bytes(&self) -> usize {
        match &self.state {
            Some(state) => state.written_bytes(),
            None => 0,
        }
    }

    pub fn discard_changes(&mut self) {
        if let Some(state) = &mut self.state {
            state.discard();
        }
    }

    /// Deletes some of the entries that have expired. The deletions are changes like any other.
    pub fn sweep(&mut self, now_millis: i64) -> Result<()> {
        let Some(state) = &mut self.state else { return Ok(()) };
        state.set_clock(now_millis);
        if let Some(size) = state.sweep()? {
            self.size_gauge.set(size);
        }
        Ok(())
    }

    /// The number of partitions that the state was begun with. A new state has none.
    pub fn partition_count(&self) -> Result<Option<i64>> {
        let Some(state) = &self.state else { return Ok(None) };
        Ok(state.partitions()?)
    }

    /// What the state says that it was built from. A state of format 1 says nothing.
    pub fn descriptor(&self) -> Result<Option<StateDescriptor>> {
        let Some(state) = &self.state else { return Ok(None) };
        let Some(json) = state.get(StateDescriptor::KEY)? else { return Ok(None) };
        match serde_json::from_slice(&json) {
            Ok(descriptor) => Ok(Some(descriptor)),
            Err(_) => {
                Err(Failure::Fatal("its changelog describes itself in a way that this release does not know".into()))
            }
        }
    }

    /// Writes the descriptor into the state, unless it is there already.
    pub fn ensure_descriptor(&mut self, descriptor: &StateDescriptor) -> Result<()> {
        if self.descriptor()?.as_ref() == Some(descriptor) {
            return Ok(());
        }
        if let Some(state) = &mut self.state {
            let json = serde_json::to_vec(descriptor).unwrap_or_default();
            state.put(StateDescriptor::KEY.into(), &json, Expiry::NEVER);
        }
        Ok(())
    }

    /// Sends the changes since the last commit to the changelog.
    pub fn send_changes(&mut self, broker: &mut impl Broker) -> Result<()> {
        let Some(state) = &mut self.state else { return Ok(()) };
        let Partition { topic, number } = self.changelog;
        for (key, value) in state.changes() {
            let record = Record { key: Some(key.clone()), value: value.clone(), ..Record::default() };
            broker.send(&Outgoing { topic, partition: Some(number), record })?;
        }
        Ok(())
    }

    /// Puts the changes in the local table, once Kafka has committed them. `end_offsets` is what their flush returned.
    pub fn apply_changes(&mut self, end_offsets: &[(Partition, i64)], now_millis: i64) -> Result<()> {
        let Some(state) = &mut self.state else { return Ok(()) };
        if !state.has_changes() {
            return Ok(());
        }

        // Without an end offset the checkpoint stays too low, which only has a restore read some records twice.
        if let Some((_, end_offset)) = end_offsets.iter().find(|(partition, _)| *partition == self.changelog) {
            self.checkpoint.offset = *end_offset;
        }
        self.checkpoint.time = now_millis;
        Ok(state.commit(self.checkpoint)?)
    }
}
