//! Step 2: runs the parts on the fetched records, and adds what comes of them to the pending commit.

use std::time::{Duration, Instant};

use crate::kafka::{Batch, Broker, Failure, Result};
use crate::message::{Incoming, Partition};
use crate::parts::time::before_next_mark;
use crate::parts::{BatchInfo, Effects, Halt, Processed, Role, TopicInfo, Work};
use crate::runtime::active_revision::TaskBatch;
use crate::runtime::worker::failure_backoff::FailureBackoff;
use crate::runtime::worker::refused_record_search::NextInputs;
use crate::runtime::worker::state::{MAX_WORK_TIME, Worker};
use crate::runtime::worker::transaction_budget::first_records_within;

/// So much of the time that a worker rests does not count against a poll's records, which it would have to fetch again.
const MAX_UNCOUNTED_REST: Duration = Duration::from_secs(10);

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
        let deadline = self.now() + MAX_WORK_TIME;
        self.throttle.rested = Duration::ZERO;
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
            let is_out_of_time =
                !remaining.is_empty() && self.now() > deadline + self.throttle.rested.min(MAX_UNCOUNTED_REST);
            if is_out_of_time || self.must_stop_processing() || self.must_wait(batch.partition) {
                return Ok(BatchProgress::Interrupted);
            }
            if !remaining.is_empty() && !self.await_turn()? {
                return Ok(BatchProgress::Interrupted);
            }

            // What is due goes before the records that came after its time.
            if !remaining.is_empty() && !self.fire_ahead_of_records(batch.partition)? {
                let count = self.process_chunk(batch.partition, remaining)?;
                remaining = &remaining[count..];
            }
            self.throttle.turn = None;
            if remaining.is_empty() {
                // This also takes the task past transaction markers and aborted records.
                self.advance_task(batch.partition, batch.next);
            }

            self.deliver_and_commit_if_full()?;
            if self.refused_record_search.wants_commit(&self.pending) {
                self.send_and_commit()?;
            }
            if remaining.is_empty() {
                return Ok(BatchProgress::Complete);
            }
        }
    }

    pub(super) fn must_stop_processing(&self) -> bool {
        // A revision that has failed its probation gets no more records than a drain needs.
        let awaits_rollback = self.retained.revision.has_failed_probation() && self.drain.is_none();
        awaits_rollback || self.awaits_collector() || self.context.handle.is_stopping()
    }

    /// Takes the first few of these records, and returns how many those are.
    fn process_chunk(&mut self, partition: Partition, mut records: &[Incoming]) -> Result<usize> {
        if matches!(self.context.topology.topic(partition.topic).role, Role::Repartition { .. }) {
            let marks = self.take_marks(partition, records)?;
            if let Some(last) = records[..marks].last() {
                self.advance_task(partition, last.offset + 1);
                return Ok(marks);
            }
            records = before_next_mark(records);
        }

        let records = first_records_within(records, self.commit_byte_limit());
        let NextInputs { records, topic_info } =
            self.refused_record_search.next_inputs(partition, records, &self.pending, self.broker.topic_info());
        self.run_parts(partition, Work::Records(records), topic_info)
    }

    /// Moves a task's time by the marks at the start of these records, and returns how many those are.
    pub(super) fn take_marks(&mut self, partition: Partition, records: &[Incoming]) -> Result<usize> {
        let Some(task) = self.tasks.get_mut(&partition) else { return Ok(0) };
        let count = task.time.take_marks(records);
        if count > 0
            && let Some(store) = task.store.as_mut().and_then(|store| store.state.as_mut())
        {
            let plan = &self.retained.revision.compiled().time;
            plan.advance(partition.topic, &mut task.time, store, self.broker.topic_info(), self.broker.now().millis)?;
        }
        Ok(count)
    }

    /// Runs the parts on the first of some work, and returns how many records or due entries they took.
    ///
    /// `topic_info` is what they are to believe about the topics, if that is not what the broker has said.
    pub(super) fn run_parts(
        &mut self,
        partition: Partition,
        work: Work,
        topic_info: Option<Vec<TopicInfo>>,
    ) -> Result<usize> {
        let Some(next_offset) = self.tasks.get(&partition).map(|task| task.next_offset) else {
            return Ok(work.count());
        };
        let Some(Processed { count, effects, stop }) = self.call_pipeline(partition, work, topic_info)? else {
            return Ok(0);
        };

        match work {
            Work::Records(records) => {
                self.add_effects(effects, partition, &records[..count]);
                if let Some(last) = records[..count].last() {
                    self.advance_task(partition, last.offset + 1);
                }
            }
            Work::Due { .. } => {
                self.add_effects(effects, partition, &[]);
                self.pending.add_due_count(partition, count);
                self.pending.add_unmoved_offset(partition, next_offset, self.now());
            }
        }
        self.finish_run(stop)?;
        Ok(count)
    }

    /// Gives what came of the first of some work, or none if that must wait. Its changes to state stay in the task's
    /// store, uncommitted.
    pub(super) fn call_pipeline(
        &mut self,
        partition: Partition,
        work: Work,
        topic_info: Option<Vec<TopicInfo>>,
    ) -> Result<Option<Processed>> {
        let turn = self.throttle.turn.take();
        let Some((work, fetched_at)) = self.await_tables(partition, work) else { return Ok(None) };
        let began = self.broker.now();
        let Some(task) = self.tasks.get_mut(&partition) else { return Ok(None) };

        // What is due cannot wait for a `$throttle`, so later records make up for it.
        let throttles = &self.retained.revision.compiled().throttles;
        let (work, reserved) = match work {
            Work::Records(records) => match throttles.reserve(partition.topic, records.len(), began.millis) {
                0 => return Ok(None),
                reserved => (work.first(reserved), reserved),
            },
            Work::Due { .. } => (work, 0),
        };

        let topic_info = topic_info.as_deref().unwrap_or(self.broker.topic_info());
        let info = BatchInfo {
            rekeying: &task.rekeying,
            source_times: &task.time.source_times,
            ..BatchInfo::new(topic_info, began.millis, self.context.handle.stopping_flag())
        };
        let store = match &mut task.store {
            Some(store) => &mut store.state,
            None => &mut None,
        };
        let batch = TaskBatch { partition, work, fetched_at, store, info };
        let processed = self.retained.revision.process(batch, began.instant, &self.context.handle);
        drop(turn);
        let entered = processed.as_ref().map_or(&[][..], |processed| &processed.effects.throttled);
        self.retained.revision.compiled().throttles.settle(partition.topic, reserved, entered);
        let processed = match processed {
            Err(Halt::AwaitsSchema(awaited)) => {
                task.awaited_schema = Some(awaited);
                return Ok(None);
            }
            outcome => outcome.map_err(failure_from_halt)?,
        };

        let Processed { count, effects, .. } = &processed;
        if let Some(store) = task.state_store() {
            store.release_savepoints();
        }
        task.note_rekeying(&effects.rekeying, &self.context.topology);
        if let Work::Records(_) = work {
            task.time.note_records(effects, began.millis);
        }
        let work_time = began.instant..self.broker.now().instant;
        self.failure_backoff.note_batch(partition.topic, *count, &effects.failed, work_time);
        Ok(Some(processed))
    }

    /// Adds what came of some work to the pending commit. `inputs` are the fetched records that it was for.
    pub(super) fn add_effects(&mut self, mut effects: Effects, partition: Partition, inputs: &[Incoming]) {
        self.queue_local_records(&mut effects.records);
        self.pending.add_effects(effects, partition, inputs);
    }

    /// Call it when the pending commit has all that came of some work. `stop` is as that was [`Processed`].
    pub(super) fn finish_run(&mut self, stop: Option<String>) -> Result<()> {
        self.count_pending_memory();

        // The next record stops the application, so the work before it is committed first.
        if let Some(reason) = stop {
            self.commit_or_rewind()?;
            return Err(Failure::Fatal(reason));
        }
        // Without a transaction there is no reason to hold the outputs back.
        if !self.is_exactly_once() {
            self.send_outputs()?;
        }
        Ok(())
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
