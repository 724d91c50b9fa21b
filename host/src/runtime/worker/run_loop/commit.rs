//! Step 4: commits the pending work, and decides when that is due.

use std::time::{Duration, Instant};

use crate::kafka::{Broker, Commit, Failure, Result};
use crate::layout::{CommittedBy, GroupOffset};
use crate::message::Partition;
use crate::runtime::worker::state::{MAX_WAIT, Worker};
use crate::runtime::worker::task_store::TaskStore;
use crate::runtime::worker::transaction_budget::{self, CommitAttempt};
use crate::telemetry::instruments;

/// The default commit intervals. With exactly-once, readers see no output before its commit.
const EXACTLY_ONCE_INTERVAL: Duration = Duration::from_millis(100);
const AT_LEAST_ONCE_INTERVAL: Duration = Duration::from_secs(1);
/// How long the collector may take over the spans before the consumer is paused for them.
const SPAN_TIMEOUT: Duration = Duration::from_secs(1);
const PENDING_MEMORY_STEP: usize = 2 << 20;

// Committing.
impl<B: Broker> Worker<B> {
    /// Commits the pending work. The work stays pending if its spans are still on their way, or its offsets must wait.
    pub(super) fn send_and_commit(&mut self) -> Result<()> {
        // The spans go first, since those of a committed offset would never be made again.
        let span_timeout = if self.awaits_collector() { MAX_WAIT } else { SPAN_TIMEOUT };
        self.pending.deliver_spans(self.context.spans.as_ref(), span_timeout);
        if self.awaits_collector() || self.pending.is_empty() {
            return Ok(());
        }

        let began = self.now();
        let bytes = self.pending_bytes();
        let has_inputs = self.pending.input_count() > 0;
        let outcome = self.write_to_kafka();
        self.count_pending_memory();
        let attempt = CommitAttempt { bytes, has_inputs, began, ended: self.now() };
        self.note_attempt(&attempt, &outcome);

        outcome?;
        Ok(())
    }

    /// Writes and commits the pending work. The guarantees rest on the order of these steps.
    fn write_to_kafka(&mut self) -> Result<Commit> {
        let offsets = self.pending.offsets_to_commit();
        if self.is_exactly_once() && self.pending.input_count() > 0 {
            self.check_topics_of(offsets.iter().map(|(partition, _)| *partition))?;
        }

        self.send_pending(&offsets)?;
        // The flush comes before the offsets, so that a new owner who sees those also finds all that was written.
        let end_offsets = self.broker.flush()?;
        self.note_end_offsets(&end_offsets);

        let commit = self.broker.commit(&self.to_group_offsets(&offsets))?;
        if let Commit::Postponed(_) = commit {
            return Ok(commit);
        }

        // The work is committed, so it may now show outside Kafka.
        self.refused_due_search.note_commit(&self.pending);
        self.must_keep_stages_apart &= self.pending.input_count() == 0 && self.pending.due_counts().is_empty();
        let totals = std::mem::take(&mut self.pending).publish(self.broker.now().millis);
        self.note_committed(&offsets);
        self.apply_state_changes(&end_offsets)?;
        self.export_totals(totals)?;

        if !self.is_exactly_once() {
            // The positions come after the offsets, since only those show that this worker still has the partitions.
            self.send_positions(&offsets)?;
            self.broker.flush()?;
        }
        self.note_positions_stored(&offsets);
        Ok(Commit::Done)
    }

    /// The consumer group's copies of the positions at these offsets.
    fn to_group_offsets(&self, offsets: &[(Partition, i64)]) -> Vec<(Partition, GroupOffset)> {
        offsets.iter().map(|&(partition, offset)| (partition, self.to_group_offset(partition, offset))).collect()
    }

    pub(super) fn to_group_offset(&self, partition: Partition, offset: i64) -> GroupOffset {
        let owner = self.context.topology.prefix.clone();
        let topic_id = self.broker.topic_info()[partition.topic.0].id;
        GroupOffset { offset, committed_by: CommittedBy::Copy { owner, topic_id } }
    }

    /// Moves the tasks' positions to the committed offsets.
    fn note_committed(&mut self, offsets: &[(Partition, i64)]) {
        self.has_committed_since_assignment = true;
        self.refused_record_search.note_commit(offsets);

        let mut lost_offsets = 0;
        for (partition, offset) in offsets {
            let Some(task) = self.tasks.get_mut(partition) else { continue };
            task.position = task.position_at(*offset);
            // With at-least-once, the positions topic has yet to get it.
            task.is_position_stored = false;
            lost_offsets += task.lost_offsets;
            task.lost_offsets = 0;
        }
        if lost_offsets > 0 {
            self.context.metrics.of_application(&instruments::LOST, self.application()).add(lost_offsets);
        }
    }

    fn apply_state_changes(&mut self, end_offsets: &[(Partition, i64)]) -> Result<()> {
        let now_millis = self.broker.now().millis;
        for task in self.tasks.values_mut() {
            if let Some(store) = &mut task.store {
                store.apply_changes(end_offsets, now_millis)?;
            }
        }
        Ok(())
    }

    /// Notes that the positions topic has these offsets too, so that the records before them can be trimmed.
    fn note_positions_stored(&mut self, offsets: &[(Partition, i64)]) {
        for (partition, offset) in offsets {
            if let Some(task) = self.tasks.get_mut(partition) {
                task.is_position_stored = true;
            }
            if self.stages[&partition.topic].is_in_transit {
                self.housekeeping.trimmer.note_committed(*partition, *offset);
            }
        }
    }

    /// Lets the size and the time of the next commit depend on how this one went.
    fn note_attempt(&mut self, attempt: &CommitAttempt, outcome: &Result<Commit>) {
        let budget = &mut self.retained.budget;
        match outcome {
            Ok(Commit::Done) => budget.note_success(attempt),
            Ok(Commit::Postponed(reason)) => {
                self.pending.postpone(attempt.ended);
                budget.note_failure(attempt, reason);
            }
            Err(Failure::Aborted(reason) | Failure::Broken(reason)) => budget.note_failure(attempt, reason),
            Err(Failure::Refused { .. } | Failure::Fatal(_)) => {}
        }
    }
}

// Deciding when to commit.
impl<B: Broker> Worker<B> {
    /// When the pending work is to be committed, if there is any.
    pub(super) fn commit_deadline(&self) -> Option<Instant> {
        let default_interval = if self.is_exactly_once() { EXACTLY_ONCE_INTERVAL } else { AT_LEAST_ONCE_INTERVAL };
        let interval = self.context.commit_interval.unwrap_or(default_interval);
        Some(self.pending.opened_at()? + interval)
    }

    pub(super) fn is_commit_due(&self) -> bool {
        let is_past_deadline = self.commit_deadline().is_some_and(|deadline| self.now() >= deadline);
        is_past_deadline || self.awaits_collector() || self.failure_backoff.is_sleep_due()
    }

    /// Whether so much is pending that it must be committed before its deadline.
    pub(super) fn is_pending_commit_full(&self) -> bool {
        self.pending_bytes() > self.commit_byte_limit()
    }

    pub(super) fn commit_byte_limit(&self) -> usize {
        if self.is_exactly_once() { self.retained.budget.limit() } else { transaction_budget::MAX_BYTES }
    }

    /// Counts what is pending towards `limits.totalMemory`, beyond what a worker has room for anyway.
    pub(super) fn count_pending_memory(&mut self) {
        let steps = self.pending_bytes() / PENDING_MEMORY_STEP;
        self.context.uncommitted.set(steps * PENDING_MEMORY_STEP);
    }

    pub(super) fn pending_bytes(&self) -> usize {
        let stores = self.tasks.values().filter_map(|task| task.store.as_ref());
        let state_bytes: usize = stores.map(TaskStore::changed_bytes).sum();
        self.pending.held_bytes() + state_bytes
    }
}
