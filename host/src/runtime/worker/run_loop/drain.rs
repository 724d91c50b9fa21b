//! Processes what is on its way to the parts, and reads nothing new, so that the worker can leave.
//!
//! The usual steps do the processing, while `pause` holds back all other topics. This file finds out when it is done.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crate::kafka::{Broker, Result};
use crate::message::Partition;
use crate::runtime::worker::drain::Drain;
use crate::runtime::worker::state::Worker;
use crate::runtime::worker::task::TaskState;
use crate::runtime::worker_handle::DrainOrder;

/// How often a worker that has drained looks whether the others of its host have.
const OTHER_WORKERS_POLL: Duration = Duration::from_millis(10);

impl<B: Broker> Worker<B> {
    /// Takes up an order to drain. Call it before anything more is read.
    pub(super) fn begin_drain_if_ordered(&mut self) {
        if self.drain.is_some() {
            return;
        }
        let for_reset = || Some(DrainOrder::for_change(self.context.pause.order()?.topics_to_drain.clone()).into());
        let order = self.context.handle.drain_order().or_else(for_reset);
        self.drain = order.map(|order| Drain::new(&order, &self.context.topology));
    }

    pub(super) fn continue_drain(&mut self) -> Result<()> {
        // The drain is taken out while it is worked on, and put back even after a failure.
        let Some(mut drain) = self.drain.take_if(|drain| !drain.is_done) else { return Ok(()) };
        let outcome = self.advance_drain(&mut drain);
        self.drain = Some(drain);
        outcome
    }

    /// Begins the next pass if the current one is complete, and marks the drain as done if none is needed.
    fn advance_drain(&mut self, drain: &mut Drain) -> Result<()> {
        let partitions = self.partitions_to_drain(drain);
        let is_any_preparing = partitions.iter().any(|partition| self.tasks[partition].is_preparing());
        let must_wait = !self.is_running() || is_any_preparing || self.awaits_collector();
        if self.narrow_to_totals_if_due(drain, must_wait) {
            return Ok(());
        }
        if must_wait {
            drain.is_done = drain.is_optional;
            return Ok(());
        }
        if !self.has_reached(&drain.pass_ends) || self.awaits_last_measurements() {
            return Ok(());
        }

        // The commit puts what this pass has given in the later topics.
        self.send_and_commit()?;
        if !self.pending.is_empty() {
            return Ok(());
        }

        drain.begin_pass(self.find_end_offsets(partitions)?);
        drain.is_done = self.has_reached(&drain.pass_ends) || drain.is_out_of_passes();
        Ok(())
    }

    fn partitions_to_drain(&self, drain: &Drain) -> Vec<Partition> {
        let used_tasks = self.tasks.iter().filter(|(_, task)| !matches!(task.state, TaskState::Unused));
        used_tasks
            .map(|(partition, _)| *partition)
            .filter(|partition| drain.topics.contains(&partition.topic))
            .collect()
    }

    fn find_end_offsets(&mut self, partitions: Vec<Partition>) -> Result<Vec<(Partition, i64)>> {
        let named_partitions = self.with_topic_names(&partitions);
        let offset_ranges = self.slow_request(|broker| broker.inspector().offset_ranges(&named_partitions))?;
        let end_offsets = offset_ranges.into_iter().map(|range| range.end);
        Ok(partitions.into_iter().zip(end_offsets).collect())
    }

    /// Whether each of these partitions that the worker still has is processed up to its offset.
    fn has_reached(&self, offsets: &[(Partition, i64)]) -> bool {
        offsets
            .iter()
            .all(|(partition, offset)| self.tasks.get(partition).is_none_or(|task| task.next_offset >= *offset))
    }
}

// A host that stops adds up its last measurements, so that its last export has them.
impl<B: Broker> Worker<B> {
    /// Leaves the other topics as they are, once they are out of time or must wait. Says whether it has just done so.
    fn narrow_to_totals_if_due(&self, drain: &mut Drain, must_wait: bool) -> bool {
        let Some(topic) = self.context.topology.totals else { return false };
        let Some(order) = self.context.handle.drain_order() else { return false };
        let is_due = order.last_totals.as_ref().is_some_and(|totals| must_wait || self.now() >= totals.from);
        is_due && drain.narrow_to(topic)
    }

    /// Whether this worker has the totals, and another of its host may yet add to them.
    fn awaits_last_measurements(&self) -> bool {
        let has_totals = self.tasks.values().any(|task| task.export.is_some());
        let Some(order) = self.context.handle.drain_order() else { return false };
        has_totals && order.last_totals.as_ref().is_some_and(|totals| totals.workers_left.load(SeqCst) > 1)
    }

    /// Call it after the last commit. A worker that left now would start a rebalance, and so end the others' drains.
    pub(super) fn wait_for_last_totals(&self) {
        let handle = &self.context.handle;
        let Some(order) = handle.drain_order() else { return };
        let Some(totals) = &order.last_totals else { return };

        totals.workers_left.fetch_sub(1, SeqCst);
        while totals.workers_left.load(SeqCst) > 0 && !handle.is_stopping() {
            handle.sleep(OTHER_WORKERS_POLL);
        }
    }
}
