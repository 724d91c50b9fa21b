//! The revision that a worker runs, and the previous one while the new one is on probation.

use std::time::{Duration, Instant};

use super::prepared_revision::PreparedRevision;
use super::probation::{FailureRates, REJECTS_NEARLY_ALL, RestartProbation, previous_accepts_most};
use super::revision::{Revision, Rollback};
use super::tables::{RevisionTables, TableTrouble};
use super::worker_handle::WorkerHandle;
use crate::formats::Formats;
use crate::message::{Partition, TopicId};
use crate::parts::{BatchInfo, CompiledApplication, DryRunOutcome, Halt, Pipeline, Processed, Work};
use crate::state::{Savepoint, StateStore};
use crate::telemetry::Series;

/// The most records in one dry run, which is as many as a pipeline takes at once.
const MAX_DRY_RUN_RECORDS: usize = 128;
/// How long a batch waits for a table that only the previous revision has. Without that there is no way back.
const FALLBACK_TABLE_WAIT: Duration = Duration::from_secs(2);

/// Runs a worker's batches on the current revision, and goes back to the previous one if that does better.
pub struct ActiveRevision {
    current: StartedRevision,
    probation: Probation,
    failure_rates: FailureRates,
    /// How long a probation lasts, from the revision's first batch.
    probation_time: Duration,
    /// The metric of how long each swap takes.
    swap_time: Series,
}

/// A revision with its guest instances and its tables.
struct StartedRevision {
    revision: Revision,
    pipeline: Pipeline,
    tables: RevisionTables,
    first_batch_at: Option<Instant>,
}

/// Whether the current revision is on probation, and what the way back is.
enum Probation {
    /// The revision has passed its probation, or had none.
    None,
    /// The revision was swapped for this one, which can take over again at once.
    AfterSwap(Box<StartedRevision>),
    /// The revision changed the graph of the previous one.
    AfterRestart(Box<RestartProbation>),
    /// The revision changed the graph and has failed. Only the supervisor can plan the way back.
    Failed,
}

/// Work of one task, with all that a revision needs to do it.
pub struct TaskBatch<'a> {
    pub partition: Partition,
    pub work: Work<'a>,
    /// Lookups must see the rows that were committed by then.
    pub fetched_at: Instant,
    pub store: &'a mut Option<StateStore>,
    /// Each revision adds its own tables.
    pub info: BatchInfo<'a>,
}

/// What went wrong in a batch of a revision that is on probation after a swap.
enum Fault {
    /// It trapped, or would stop the application, at the record with this index.
    Trap { index: usize, reason: String },
    /// It rejects nearly every record, and has this many failures in the batch.
    Rejections { failures: usize },
}

impl ActiveRevision {
    pub fn new(prepared: PreparedRevision, probation_time: Duration, swap_time: Series) -> Self {
        let PreparedRevision { revision, pipeline, tables, restart_probation, .. } = prepared;
        let probation = match restart_probation {
            Some(restart_probation) => Probation::AfterRestart(Box::new(restart_probation)),
            None => Probation::None,
        };
        Self {
            current: StartedRevision { revision, pipeline, tables, first_batch_at: None },
            probation,
            failure_rates: FailureRates::default(),
            probation_time,
            swap_time,
        }
    }

    /// Has a revision with the same graph take over. Call it between two batches.
    pub fn swap(&mut self, prepared: PreparedRevision) {
        let PreparedRevision { revision, pipeline, tables, on_probation, .. } = prepared;
        let began = Instant::now();
        let next = StartedRevision { revision, pipeline, tables, first_batch_at: None };
        let mut previous = std::mem::replace(&mut self.current, next);
        self.current.tables.start();
        previous.pipeline.discard_guest_instances();

        let has_probation = on_probation && !self.probation_time.is_zero();
        // A revision that never met a record is no safer than the new one, so the one before it stays the way back.
        let keeps_fallback = matches!(self.probation, Probation::AfterSwap(_)) && previous.first_batch_at.is_none();
        if !has_probation || self.has_failed_probation() {
            self.probation = Probation::None;
        } else if !keeps_fallback {
            self.probation = Probation::AfterSwap(Box::new(previous));
        }

        self.failure_rates = FailureRates::default();
        self.swap_time.record(began.elapsed());
    }

    /// Call it when work is dropped, since a guest's memory may hold what was never committed.
    pub fn drop_guest_instances(&mut self) {
        self.current.pipeline.discard_guest_instances();
    }

    pub fn formats(&self) -> &Formats {
        &self.current.revision.compiled.formats
    }

    pub fn compiled(&self) -> &CompiledApplication {
        &self.current.revision.compiled
    }

    pub fn pipeline(&mut self) -> &mut Pipeline {
        &mut self.current.pipeline
    }

    /// The current revision's tables. The first call has them load.
    pub fn tables(&mut self) -> &RevisionTables {
        self.current.tables.start();
        &self.current.tables
    }

    pub fn needs_tables(&self, topic: TopicId) -> bool {
        !self.tables_needed_at(topic).is_empty()
    }

    /// Waits until the tables are fresh enough for a topic's records that were fetched at a moment. Says whether so.
    pub fn await_tables(&mut self, topic: TopicId, fetched_at: Instant, deadline: Instant) -> bool {
        let needed = self.tables_needed_at(topic).to_vec();
        self.current.tables.await_fresh(&needed, fetched_at, deadline)
    }

    /// `waiting` has the topics whose records wait for tables.
    pub fn find_table_trouble(&self, waiting: impl Iterator<Item = TopicId> + Clone) -> Option<TableTrouble> {
        self.current.tables.find_trouble(|table| waiting.clone().any(|it| self.tables_needed_at(it).contains(&table)))
    }

    fn tables_needed_at(&self, topic: TopicId) -> &[usize] {
        let plan = &self.compiled().tables;
        // A dry run goes on through the later stages.
        if matches!(self.probation, Probation::AfterRestart(_)) {
            plan.needed_anywhere()
        } else {
            plan.needed_at(topic)
        }
    }

    /// Whether the current revision must get no more records than those that are on their way.
    pub fn has_failed_probation(&self) -> bool {
        matches!(self.probation, Probation::Failed)
    }

    /// Processes the first records of a batch, as [`Pipeline::process`] does. If a revision on probation fails where
    /// the previous one passes, it is rolled back, and `handle` is told.
    pub fn process(&mut self, mut batch: TaskBatch, now: Instant, handle: &WorkerHandle) -> Result<Processed, Halt> {
        // No guest sees a commit's measurements, so they say nothing about a revision.
        if self.current.revision.compiled.topology.totals == Some(batch.partition.topic) {
            return batch.run(&mut self.current);
        }

        self.end_probation_if_over(now);

        match &self.probation {
            Probation::None | Probation::Failed => {}
            Probation::AfterSwap(_) => return self.process_after_swap(batch, now, handle),
            Probation::AfterRestart(_) => {
                batch.truncate(MAX_DRY_RUN_RECORDS);
                if let Some(rollback) = self.dry_run_after_restart(&mut batch)? {
                    handle.report_rollback(rollback);
                    self.probation = Probation::Failed;
                    return Ok(Processed::default());
                }
            }
        }

        let processed = batch.run(&mut self.current)?;
        self.current.first_batch_at.get_or_insert(now);
        Ok(processed)
    }

    fn end_probation_if_over(&mut self, now: Instant) {
        let is_over = self.current.first_batch_at.is_some_and(|began| now >= began + self.probation_time);
        if is_over && !self.has_failed_probation() {
            self.probation = Probation::None;
        }
    }

    /// Returns the rollback to ask for, if a dry run shows that the current revision must not get this batch.
    fn dry_run_after_restart(&mut self, batch: &mut TaskBatch) -> Result<Option<Rollback>, Halt> {
        let Probation::AfterRestart(probation) = &mut self.probation else { return Ok(None) };
        let current = &self.current.revision;
        let topic = &current.compiled.topology.topic(batch.partition.topic).name;
        let info = BatchInfo { tables: self.current.tables.open(), ..batch.info };
        let reason = probation.find_rollback_reason(topic, batch.work, batch.store, &info, &mut self.failure_rates)?;
        Ok(reason.map(|reason| Rollback { from: current.clone(), to: probation.previous.clone(), reason }))
    }

    /// Runs the current revision, and if that goes badly, gives the same records to the previous one.
    fn process_after_swap(
        &mut self,
        mut batch: TaskBatch,
        now: Instant,
        handle: &WorkerHandle,
    ) -> Result<Processed, Halt> {
        let savepoint = batch.store.as_ref().map(StateStore::savepoint);
        let fault = match batch.run_on_probation(&mut self.current) {
            Err(Halt::Trapped { ordinal: index, reason }) | Ok(Processed { count: index, stop: Some(reason), .. }) => {
                batch.truncate(index + 1);
                Fault::Trap { index, reason }
            }
            Err(halt) => return Err(halt),
            Ok(processed) => {
                self.current.first_batch_at.get_or_insert(now);
                let outcome = batch.outcome_of(&processed);
                let rejects_nearly_all = self.failure_rates.add(&outcome);
                if !rejects_nearly_all {
                    return Ok(processed);
                }
                batch.truncate(processed.count);
                Fault::Rejections { failures: outcome.failures() }
            }
        };

        batch.undo_to(savepoint);
        self.current.pipeline.discard_guest_instances();
        if let Some(processed) = self.try_previous(&mut batch, savepoint, &fault, handle)? {
            return Ok(processed);
        }

        match fault {
            // The record is to blame only if the previous revision fails on it too, with no other in the way. So the
            // records before it go first.
            Fault::Trap { index, .. } if index > 0 => {
                batch.truncate(index);
                self.process_after_swap(batch, now, handle)
            }
            // The previous revision does no better, so the records fail as they would without a probation.
            _ => batch.run(&mut self.current),
        }
    }

    /// Runs the previous revision. If that does not have the current one's fault, it takes over and its work is
    /// returned. Otherwise its work is undone.
    fn try_previous(
        &mut self,
        batch: &mut TaskBatch,
        savepoint: Option<Savepoint>,
        fault: &Fault,
        handle: &WorkerHandle,
    ) -> Result<Option<Processed>, Halt> {
        let Probation::AfterSwap(previous) = &mut self.probation else { return Ok(None) };
        let needed = previous.revision.compiled.tables.needed_at(batch.partition.topic);
        if !previous.tables.await_fresh(needed, batch.fetched_at, Instant::now() + FALLBACK_TABLE_WAIT) {
            return Ok(None);
        }
        match batch.run_on_probation(previous) {
            Ok(processed) if processed.stop.is_none() && fault.is_absent_from(&processed, batch) => {
                let from = self.current.revision.clone();
                let to = previous.revision.clone();
                std::mem::swap(&mut self.current, previous);
                handle.report_rollback(Rollback { from, to, reason: fault.reason().to_owned() });
                self.probation = Probation::None;
                Ok(Some(processed))
            }
            Err(halt @ (Halt::State(_) | Halt::AwaitsSchema(_))) => Err(halt),
            _ => {
                batch.undo_to(savepoint);
                previous.pipeline.discard_guest_instances();
                Ok(None)
            }
        }
    }
}

impl Fault {
    /// Whether the previous revision's work on the batch is free of this fault.
    fn is_absent_from(&self, previous: &Processed, batch: &TaskBatch) -> bool {
        match self {
            Self::Trap { index, .. } => previous.count > *index && !previous.effects.failed.contains(index),
            Self::Rejections { failures } => {
                // The failures are compared in proportion, since the previous revision may take fewer records at once.
                let previous_failures = batch.outcome_of(previous).failures() * batch.work.count();
                let current_failures = failures * previous.count;
                previous_accepts_most(previous_failures, current_failures)
            }
        }
    }

    fn reason(&self) -> &str {
        match self {
            Self::Trap { reason, .. } => reason,
            Self::Rejections { .. } => REJECTS_NEARLY_ALL,
        }
    }
}

impl TaskBatch<'_> {
    /// Runs the parts. A trap fails only its record.
    fn run(&mut self, revision: &mut StartedRevision) -> Result<Processed, Halt> {
        let info = BatchInfo { on_probation: false, tables: revision.tables.open(), ..self.info };
        revision.pipeline.run(self.partition, self.work, self.store, &info)
    }

    /// Runs the parts. A trap ends the batch.
    fn run_on_probation(&mut self, revision: &mut StartedRevision) -> Result<Processed, Halt> {
        let info = BatchInfo { on_probation: true, tables: revision.tables.open(), ..self.info };
        revision.pipeline.run(self.partition, self.work, self.store, &info)
    }

    /// Keeps at most the first `count` records or due entries.
    fn truncate(&mut self, count: usize) {
        self.work = self.work.first(count);
    }

    /// Undoes the changes to the store since the savepoint.
    fn undo_to(&mut self, savepoint: Option<Savepoint>) {
        if let Some(store) = self.store.as_mut()
            && let Some(savepoint) = savepoint
        {
            store.roll_back(savepoint);
        }
    }

    /// Sums up a real run as a dry run is summed up, so that its failures can be counted in the same way.
    fn outcome_of(&self, processed: &Processed) -> DryRunOutcome {
        let mut outcome = DryRunOutcome::default();
        outcome.add_batch(self.partition.topic, processed.count, &processed.effects);
        outcome
    }
}
