//! Step 2: runs the parts on the fetched records, and adds what comes of them to the pending commit.

use std::time::Instant;

use crate::kafka::{Batch, Broker, Failure, Result};
use crate::message::{Incoming, Partition};
use crate::parts::{BatchInfo, Halt};
use crate::runtime::active_revision::TaskBatch;
use crate::runtime::worker::failure_backoff::FailureBackoff;
use crate::runtime::worker::refused_record_search::NextInputs;
use crate::runtime::worker::state::{MAX_WORK_TIME, Worker};
use crate::runtime::worker::transaction_budget::first_records_within;

/// How much of a batch was processed.
#[derive(PartialEq)]
enum BatchProgress {
    Complete,
    /// The rest is dropped, and must be fetched again.
    Interrupted,
}

impl<B: Broker> Worker<B> {
    /// Has a new revision take over, if the supervisor has left one.
    pub(super) fn swap_revision_if_pending(&mut self) {
        if let Some(prepared) = self.context.handle.take_pending_swap() {
            self.retained.revision.swap(prepared);
            self.failure_backoff = FailureBackoff::default();
        }
    }

    pub(super) fn process(&mut self, batches: Vec<Batch>) -> Result<()> {
        let now = self.now();
        // All fetches are noted first, so that a failure in one batch rewinds the later ones too.
        for batch in &batches {
            if let Some(task) = self.tasks.get_mut(&batch.partition) {
                task.last_fetch = Some(now);
            }
        }

        let deadline = now + MAX_WORK_TIME;
        let mut interrupted = Vec::new();
        for batch in batches {
            let partition = batch.partition;
            let is_wanted = self.tasks.get(&partition).is_some_and(|task| !task.is_paused);
            if !is_wanted {
                continue;
            }
            let progress = self.process_batch(batch, deadline)?;
            if progress == BatchProgress::Interrupted {
                interrupted.push(partition);
            }
        }
        self.seek_to_next_offsets(&interrupted)
    }

    /// Processes a batch a chunk at a time, and commits in between if enough is pending.
    fn process_batch(&mut self, batch: Batch, deadline: Instant) -> Result<BatchProgress> {
        let mut remaining = &batch.records[..];
        loop {
            let is_out_of_time = !remaining.is_empty() && self.now() > deadline;
            if is_out_of_time || self.must_stop_processing() || self.awaits_registry(batch.partition) {
                return Ok(BatchProgress::Interrupted);
            }

            if !remaining.is_empty() {
                let count = self.process_chunk(batch.partition, remaining)?;
                remaining = &remaining[count..];
            }
            if remaining.is_empty() {
                // This also takes the task past transaction markers and aborted records.
                self.advance_task(batch.partition, batch.next);
            }

            if self.is_pending_commit_full() || self.refused_record_search.wants_commit(&self.pending) {
                self.send_and_commit()?;
            }
            if remaining.is_empty() {
                return Ok(BatchProgress::Complete);
            }
        }
    }

    fn must_stop_processing(&self) -> bool {
        // A revision that has failed its probation gets no more records than a drain needs.
        let awaits_rollback = self.retained.revision.has_failed_probation() && self.drain.is_none();
        awaits_rollback || self.awaits_collector() || self.context.handle.is_stopping()
    }

    /// Runs the parts on the first few of these records. Returns how many they took.
    fn process_chunk(&mut self, partition: Partition, records: &[Incoming]) -> Result<usize> {
        let began = self.broker.now();

        // Choose the records.
        let records = first_records_within(records, self.commit_byte_limit());
        let NextInputs { records, topic_info } =
            self.refused_record_search.next_inputs(partition, records, &self.pending, self.broker.topic_info());
        let Some(task) = self.tasks.get_mut(&partition) else { return Ok(records.len()) };

        // Run the parts. Their changes to state stay in the task's store, uncommitted.
        let info = BatchInfo {
            rekeying: &task.rekeying,
            ..BatchInfo::new(&topic_info, began.millis, self.context.handle.stopping_flag())
        };
        let store = match &mut task.store {
            Some(store) => &mut store.state,
            None => &mut None,
        };
        let batch = TaskBatch { partition, records, store, info };
        let processed = match self.retained.revision.process(batch, began.instant, &self.context.handle) {
            Err(Halt::AwaitsSchema(awaited)) => {
                task.awaited_schema = Some(awaited);
                return Ok(0);
            }
            outcome => outcome.map_err(failure_from_halt)?,
        };
        let inputs = &records[..processed.count];

        // Add all else that came of the records to the pending commit.
        task.note_rekeying(&processed.effects.rekeying, &self.context.topology);
        let work_time = began.instant..self.now();
        self.failure_backoff.note_batch(partition.topic, inputs.len(), &processed.effects.failed, work_time);
        self.pending.add_effects(processed.effects, partition, inputs);
        if let Some(last) = inputs.last() {
            self.advance_task(partition, last.offset + 1);
        }

        // The next record stops the application, so the work before it is committed first.
        if let Some(reason) = processed.stop {
            self.commit_or_rewind()?;
            return Err(Failure::Fatal(reason));
        }
        // Without a transaction there is no reason to hold the outputs back.
        if !self.is_exactly_once() {
            self.send_outputs()?;
        }
        Ok(inputs.len())
    }

    /// Notes that a task has processed all before `next_offset`.
    fn advance_task(&mut self, partition: Partition, next_offset: i64) {
        let Some(task) = self.tasks.get_mut(&partition) else { return };
        if task.next_offset < next_offset {
            self.pending.add_offsets(partition, task.next_offset..next_offset, self.broker.now().instant);
            task.next_offset = next_offset;
        }
    }
}

/// Any halt that gets as far as the worker stops the application.
pub fn failure_from_halt(halt: Halt) -> Failure {
    match halt {
        Halt::State(error) => error.into(),
        other => Failure::Fatal(format!("a batch ended in {other:?}")),
    }
}
