//! The release that a worker runs, and the one before it while the new one is on probation.

use std::time::{Duration, Instant};

use super::Release;
use super::desk::{Desk, Handover, Rollback};
use crate::message::{Incoming, Partition};
use crate::parts::{Conditions, Halt, Pipeline, Processed};
use crate::state::Store;
use crate::telemetry::Series;

struct Running {
    release: Release,
    pipeline: Pipeline,
    /// When it first handled a record.
    since: Option<Instant>,
}

pub struct Succession {
    current: Running,
    fallback: Option<Running>,
    probation: Duration,
    handover_time: Series,
}

impl Succession {
    pub fn new(Handover { release, pipeline, .. }: Handover, probation: Duration, handover_time: Series) -> Self {
        Self { current: Running { release, pipeline, since: None }, fallback: None, probation, handover_time }
    }

    /// Swaps, if a new release waits. Says whether it did.
    pub fn take_over(&mut self, desk: &Desk) -> bool {
        let Some(Handover { release, pipeline, on_probation }) = desk.take_handover() else { return false };
        let began = Instant::now();
        let mut old = std::mem::replace(&mut self.current, Running { release, pipeline, since: None });
        old.pipeline.forget();
        // One that never met a record is no safer than the new one.
        let proven = self.fallback.take().filter(|_| old.since.is_none()).unwrap_or(old);
        self.fallback = (on_probation && !self.probation.is_zero()).then_some(proven);
        self.handover_time.record(began.elapsed());
        true
    }

    pub fn forget(&mut self) {
        self.current.pipeline.forget();
    }

    /// As `Pipeline::process`. If the release on probation traps where the old one passes, the old one stays.
    pub fn process(
        &mut self,
        (from, records): (Partition, &[Incoming]),
        store: &mut Option<Store>,
        conditions: Conditions,
        (now, desk): (Instant, &Desk),
    ) -> Result<Processed, Halt> {
        if self.current.since.is_some_and(|since| now >= since + self.probation) {
            self.fallback = None;
        }
        let on_probation = self.fallback.is_some();
        let (ordinal, reason) =
            match self.current.pipeline.process(from, records, store, &Conditions { on_probation, ..conditions }) {
                Err(Halt::Trapped { ordinal, reason }) => (ordinal, reason),
                other => return other.inspect(|_| _ = self.current.since.get_or_insert(now)),
            };
        if let Some(mut old) = self.fallback.take() {
            let savepoint = store.as_ref().map(Store::savepoint);
            match old.pipeline.process(from, &records[..=ordinal], store, &Conditions { on_probation, ..conditions }) {
                Ok(rerun) if rerun.count > ordinal && !rerun.effects.failed.contains(&ordinal) => {
                    let failed = std::mem::replace(&mut self.current, old).release;
                    *desk.rollback.lock() = Some(Rollback { from: failed, to: self.current.release.clone(), reason });
                    return Ok(rerun);
                }
                Err(Halt::State(error)) => return Err(error.into()),
                _ => store.iter_mut().zip(savepoint).for_each(|(store, savepoint)| store.roll_back(savepoint)),
            }
            old.pipeline.forget();
            self.fallback = Some(old);
        }
        // The record is to blame only if the old release fails on it too, with no other in the way.
        match ordinal {
            0 => self.current.pipeline.process(from, &records[..1], store, &conditions),
            _ => self.process((from, &records[..ordinal]), store, conditions, (now, desk)),
        }
    }
}
