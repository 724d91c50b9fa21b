//! The release that a worker runs, and the one before it while the new one is on probation.

use std::time::{Duration, Instant};

use super::Revision;
use super::desk::{Desk, Handover, Rollback};
use super::probation::{self, FailureRates, Trial};
use crate::message::{Incoming, Partition};
use crate::parts::{BatchInfo, DryRunOutcome, Halt, Pipeline, Processed};
use crate::state::{Savepoint, StateStore};
use crate::telemetry::Series;

/// As many as a pipeline takes at once.
const REHEARSED_RECORDS: usize = 128;

struct Running {
    revision: Revision,
    pipeline: Pipeline,
    /// When it first handled a record.
    since: Option<Instant>,
}

/// What is known of the current release.
enum Standing {
    Trusted,
    /// It was swapped for this one, which can take over again at once.
    Swapped(Box<Running>),
    /// It changed the graph of this one.
    Restarted(Revision, Box<Trial>),
    /// It changed the graph and has failed. Only the supervisor can plan the way back.
    Withdrawn,
}

pub struct Succession {
    current: Running,
    standing: Standing,
    rates: FailureRates,
    probation: Duration,
    handover_time: Series,
}

/// A batch, with all that a release needs for it.
pub struct Work<'a> {
    pub from: Partition,
    pub records: &'a [Incoming],
    pub store: &'a mut Option<StateStore>,
    pub conditions: BatchInfo<'a>,
}

impl Succession {
    pub fn new(
        Handover { revision, pipeline, trial, .. }: Handover,
        probation: Duration,
        handover_time: Series,
    ) -> Self {
        Self {
            current: Running { revision, pipeline, since: None },
            standing: trial.map_or(Standing::Trusted, |(old, trial)| Standing::Restarted(old, trial.into())),
            rates: FailureRates::default(),
            probation,
            handover_time,
        }
    }

    /// Swaps, if a new release waits. Says whether it did.
    pub fn take_over(&mut self, desk: &Desk) -> bool {
        let Some(Handover { revision, pipeline, on_probation, .. }) = desk.take_handover() else { return false };
        let began = Instant::now();
        let mut old = std::mem::replace(&mut self.current, Running { revision, pipeline, since: None });
        old.pipeline.forget();
        self.standing = match std::mem::replace(&mut self.standing, Standing::Trusted) {
            _ if !on_probation || self.probation.is_zero() => Standing::Trusted,
            Standing::Withdrawn => Standing::Trusted,
            // One that never met a record is no safer than the new one.
            proven @ Standing::Swapped(_) if old.since.is_none() => proven,
            _ => Standing::Swapped(old.into()),
        };
        self.rates = FailureRates::default();
        self.handover_time.record(began.elapsed());
        true
    }

    pub fn forget(&mut self) {
        self.current.pipeline.forget();
    }

    pub fn pipeline(&mut self) -> &mut Pipeline {
        &mut self.current.pipeline
    }

    /// Whether the current release must get no more records than those that are on their way.
    pub fn is_withdrawn(&self) -> bool {
        matches!(self.standing, Standing::Withdrawn)
    }

    /// As `Pipeline::process`. If the release on probation fails where the old one passes, it is rolled back.
    pub fn process(&mut self, mut work: Work, now: Instant, desk: &Desk) -> Result<Processed, Halt> {
        if !self.is_withdrawn() && self.current.since.is_some_and(|since| now >= since + self.probation) {
            self.standing = Standing::Trusted;
        }
        let processed = match &mut self.standing {
            Standing::Trusted | Standing::Withdrawn => work.run(&mut self.current.pipeline, false),
            Standing::Swapped(_) => return self.process_beside_old(work, now, desk),
            Standing::Restarted(old, trial) => {
                work.records = &work.records[..work.records.len().min(REHEARSED_RECORDS)];
                let topic = &self.current.revision.compiled.topology.topic(work.from.topic).name;
                if let Some(reason) =
                    trial.object((topic, work.records), work.store, &work.conditions, &mut self.rates)?
                {
                    *desk.rollback.lock() =
                        Some(Rollback { from: self.current.revision.clone(), to: old.clone(), reason });
                    self.standing = Standing::Withdrawn;
                    return Ok(Processed::default());
                }
                work.run(&mut self.current.pipeline, false)
            }
        };
        processed.inspect(|_| _ = self.current.since.get_or_insert(now))
    }

    fn process_beside_old(&mut self, mut work: Work, now: Instant, desk: &Desk) -> Result<Processed, Halt> {
        let savepoint = work.store.as_ref().map(StateStore::savepoint);
        let (ordinal, reason) = match work.run(&mut self.current.pipeline, true) {
            Err(Halt::Trapped { ordinal, reason }) | Ok(Processed { count: ordinal, stop: Some(reason), .. }) => {
                (ordinal, reason)
            }
            Err(other) => return Err(other),
            Ok(processed) => {
                self.current.since.get_or_insert(now);
                let new = work.outcome(&processed);
                if !self.rates.add(&new) {
                    return Ok(processed);
                }
                work.records = &work.records[..processed.count];
                drop(processed);
                // In proportion, since the old one may take fewer at once.
                let is_better = |work: &Work, old: &Processed| {
                    probation::accepts_most(
                        work.outcome(old).failures() * work.records.len(),
                        new.failures() * old.count,
                    )
                };
                let rerun =
                    self.try_old(&mut work, savepoint, is_better, (probation::REJECTS_NEARLY_ALL.into(), desk))?;
                return rerun.map_or_else(|| work.run(&mut self.current.pipeline, false), Ok);
            }
        };
        work.records = &work.records[..=ordinal];
        let passes = |_: &Work, old: &Processed| old.count > ordinal && !old.effects.failed.contains(&ordinal);
        if let Some(rerun) = self.try_old(&mut work, savepoint, passes, (reason, desk))? {
            return Ok(rerun);
        }
        // The record is to blame only if the old release fails on it too, with no other in the way.
        if ordinal == 0 {
            return work.run(&mut self.current.pipeline, false);
        }
        work.records = &work.records[..ordinal];
        self.process_beside_old(work, now, desk)
    }

    /// Undoes the current release's work, and has the old one do it. If that goes better, the old one stays.
    fn try_old(
        &mut self,
        work: &mut Work,
        savepoint: Option<Savepoint>,
        is_better: impl FnOnce(&Work, &Processed) -> bool,
        (reason, desk): (String, &Desk),
    ) -> Result<Option<Processed>, Halt> {
        work.roll_back(savepoint);
        self.current.pipeline.forget();
        let Standing::Swapped(old) = &mut self.standing else { return Ok(None) };
        match work.run(&mut old.pipeline, true) {
            Ok(rerun) if rerun.stop.is_none() && is_better(work, &rerun) => {
                std::mem::swap(&mut self.current, old);
                let (from, to) = (old.revision.clone(), self.current.revision.clone());
                *desk.rollback.lock() = Some(Rollback { from, to, reason });
                self.standing = Standing::Trusted;
                Ok(Some(rerun))
            }
            Err(Halt::State(error)) => Err(error.into()),
            _ => {
                work.roll_back(savepoint);
                old.pipeline.forget();
                Ok(None)
            }
        }
    }
}

impl Work<'_> {
    fn run(&mut self, pipeline: &mut Pipeline, on_probation: bool) -> Result<Processed, Halt> {
        pipeline.process(self.from, self.records, self.store, &BatchInfo { on_probation, ..self.conditions })
    }

    fn roll_back(&mut self, savepoint: Option<Savepoint>) {
        self.store.iter_mut().zip(savepoint).for_each(|(store, savepoint)| store.roll_back(savepoint));
    }

    fn outcome(&self, processed: &Processed) -> DryRunOutcome {
        let mut outcome = DryRunOutcome::default();
        outcome.note(self.from.topic, processed.count, &processed.effects);
        outcome
    }
}
