//! Step 3: hands records to the producer. With exactly-once, the first one opens the transaction.

use crate::kafka::{Broker, Result};
use crate::layout::PositionsLog;
use crate::message::{Outgoing, Partition, Record};
use crate::runtime::worker::state::Worker;

/// The one partition of the positions topic that is used, so that its records have one order.
const POSITIONS_PARTITION: i32 = 0;

impl<B: Broker> Worker<B> {
    /// Sends all that must be written before these offsets are committed.
    pub(super) fn send_pending(&mut self, offsets: &[(Partition, i64)]) -> Result<()> {
        self.unqueue_local_records();
        self.pending.stage_measurements(&self.context.topology);
        self.send_outputs()?;
        self.send_state_changes()?;
        if !self.has_committed_since_assignment {
            self.send_to_positions_topic(PositionsLog::joined_record(&self.context.layout))?;
        }
        // With at-least-once, the positions follow the commit.
        if self.is_exactly_once() {
            self.send_positions(offsets)?;
        }
        Ok(())
    }

    pub(super) fn send_outputs(&mut self) -> Result<()> {
        self.pending.send_outputs(&mut self.broker)?;
        self.count_pending_memory();
        Ok(())
    }

    fn send_state_changes(&mut self) -> Result<()> {
        for task in self.tasks.values_mut() {
            if let Some(store) = &mut task.store {
                store.send_changes(&mut self.broker)?;
            }
        }
        Ok(())
    }

    /// Sends the positions that the tasks have at these offsets.
    pub(super) fn send_positions(&mut self, offsets: &[(Partition, i64)]) -> Result<()> {
        for &(partition, offset) in offsets {
            let Some(task) = self.tasks.get(&partition) else { continue };
            let topology = &self.context.topology;
            let topic = &topology.topic(partition.topic).name;
            let position = task.position_at(offset);
            let record = PositionsLog::position_record(&topology.group, topic, partition.number, &position);
            self.send_to_positions_topic(record)?;
        }
        Ok(())
    }

    fn send_to_positions_topic(&mut self, record: Record) -> Result<()> {
        let topic = self.context.topology.positions;
        self.broker.send(&Outgoing { topic, partition: Some(POSITIONS_PARTITION), record })
    }
}
