//! Lets a record skip its repartition topic, if the task that is to get it is this worker's own.
//!
//! Such a record waits in a local queue of the pending commit. Its task processes it from there, so both stages are in
//! one transaction. What is still queued at the commit goes through the topic after all, which is always right.
//!
//! A record must not overtake an earlier one that did go through the topic. So a task takes none from its queue until
//! it has read its partition up to [`Task::read_first_until`].

use std::time::Instant;

use crate::kafka::{Broker, Result};
use crate::message::{Incoming, Outgoing, Partition};
use crate::parts::time::before_next_mark;
use crate::parts::{Processed, Role, Work};
use crate::runtime::worker::state::{MAX_WORK_TIME, Worker};
use crate::runtime::worker::task::Task;
use crate::runtime::worker::transaction_budget::first_records_within;

/// The queues are emptied once they have this share of what a commit may hold. That gives each task batches of a good
/// size, and leaves room for what comes of them.
const QUEUED_SHARE_DIVISOR: usize = 16;
/// Emptying them may take a commit to so many times its limit.
const MAX_OVERSHOOT: usize = 2;

impl<B: Broker> Worker<B> {
    /// Moves those of some outputs that are for the worker's own tasks to the local queues.
    pub(super) fn queue_local_records(&mut self, outputs: &mut Vec<Outgoing>) {
        let topology = &self.context.topology;
        if !topology.may_skip_repartition_topics() {
            return;
        }
        let own_task_of = |outgoing: &Outgoing| {
            let partition = Partition { topic: outgoing.topic, number: outgoing.partition? };
            let is_repartition = matches!(topology.topic(partition.topic).role, Role::Repartition { .. });
            (is_repartition && self.tasks.contains_key(&partition)).then_some(partition)
        };
        for outgoing in outputs.extract_if(.., |outgoing| own_task_of(outgoing).is_some()) {
            let partition = Partition { topic: outgoing.topic, number: outgoing.partition.unwrap_or_default() };
            self.pending.local.push(partition, outgoing.record);
        }
    }

    /// Delivers the queued records if there are many, and then commits if enough is pending.
    pub(super) fn deliver_and_commit_if_full(&mut self) -> Result<()> {
        let has_many = self.pending.local.bytes() > self.commit_byte_limit() / QUEUED_SHARE_DIVISOR;
        if has_many || self.is_pending_commit_full() {
            self.deliver_locally()?;
        }
        if self.is_pending_commit_full() {
            self.send_and_commit()?;
        }
        Ok(())
    }

    /// Has the tasks process their queued records, as far as they may.
    pub(super) fn deliver_locally(&mut self) -> Result<()> {
        // A search for what Kafka refuses needs each stage in a commit of its own, and so does a task that prepares.
        let is_searching = self.refused_record_search.is_on() || self.refused_due_search.is_on();
        if is_searching || self.must_keep_stages_apart || self.has_preparing_task() {
            return Ok(());
        }

        let deadline = self.now() + MAX_WORK_TIME;
        // One pass fills the queues of the next stage.
        let mut has_delivered = true;
        while std::mem::take(&mut has_delivered) {
            for partition in self.pending.local.partitions() {
                while self.may_deliver_to(partition, deadline) {
                    if !self.await_turn()? {
                        return Ok(());
                    }
                    // What is due goes before the records that came after its time.
                    if !self.fire_ahead_of_records(partition)? {
                        self.deliver_chunk(partition)?;
                    }
                    self.throttle.turn = None;
                    has_delivered = true;
                }
            }
        }
        Ok(())
    }

    fn may_deliver_to(&self, partition: Partition, deadline: Instant) -> bool {
        let is_ready = |task: &Task| !task.is_paused && task.next_offset >= task.read_first_until;
        let revision = &self.retained.revision;
        // Records wait for a table or a `$throttle` in their topic.
        let may_have_to_wait =
            || revision.needs_tables(partition.topic) || revision.compiled().throttles.applies_to(partition.topic);

        self.pending.local.has_records_for(partition)
            && self.tasks.get(&partition).is_some_and(is_ready)
            && !may_have_to_wait()
            && !self.must_wait(partition)
            && !self.must_stop_processing()
            && self.pending_bytes() <= MAX_OVERSHOOT * self.commit_byte_limit()
            && self.now() <= deadline
    }

    /// Takes the first few of a task's queued records.
    fn deliver_chunk(&mut self, partition: Partition) -> Result<()> {
        let mut records = self.pending.local.lend(partition);
        let outcome = self.process_queued(partition, records.make_contiguous());
        self.pending.local.give_back(partition, records, outcome.as_ref().map_or(0, |processed| processed.count));

        let Processed { effects, stop, .. } = outcome?;
        if let Some(task) = self.tasks.get(&partition) {
            // The task's position has more than its offset.
            self.pending.add_unmoved_offset(partition, task.next_offset, self.broker.now().instant);
        }
        self.add_effects(effects, partition, &[]);
        self.finish_run(stop)
    }

    fn process_queued(&mut self, partition: Partition, records: &[Incoming]) -> Result<Processed> {
        // A commit during the wait for a turn has emptied the queue.
        if records.is_empty() {
            return Ok(Processed::default());
        }
        let count = self.take_marks(partition, records)?;
        if count > 0 {
            self.timekeeping.has_due_work = true;
            return Ok(Processed { count, ..Processed::default() });
        }
        let records = first_records_within(before_next_mark(records), self.commit_byte_limit());
        Ok(self.call_pipeline(partition, Work::Records(records), None)?.unwrap_or_default())
    }

    /// Has the records that are still queued go through their topics. Later ones must then wait for those.
    pub(super) fn unqueue_local_records(&mut self) {
        for partition in self.pending.local.partitions() {
            if let Some(task) = self.tasks.get_mut(&partition) {
                task.read_first_until = Task::UNKNOWN_END;
            }
        }
        let records = self.pending.local.take_all();
        self.pending.add_records(records);
    }

    /// Notes where the records of a flush have ended, in the partitions that the worker reads.
    pub(super) fn note_end_offsets(&mut self, end_offsets: &[(Partition, i64)]) {
        for (partition, end_offset) in end_offsets {
            if let Some(task) = self.tasks.get_mut(partition) {
                task.read_first_until = *end_offset;
            }
        }
    }
}
