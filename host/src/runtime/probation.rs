//! Judges a new version by how it fares, beside the one before, on the same records.

use std::collections::BTreeMap;

use crate::message::{Incoming, TopicId};
use crate::parts::{BatchInfo, DryRun, DryRunOutcome};
use crate::state::{StateError, StateStore};

/// Of so many recent records, nine in ten must fail.
const FEWEST_RECORDS: usize = 20;
const WINDOW_RECORDS: usize = 100;

/// The recent records at one place, and how many of them failed.
#[derive(Clone, Copy, Default)]
pub struct FailureRate {
    seen: usize,
    failed: usize,
}

impl FailureRate {
    /// Says whether nearly all now fail.
    pub fn add(&mut self, seen: usize, failed: usize) -> bool {
        (self.seen, self.failed) = (self.seen + seen, self.failed + failed);
        let is_failing = self.seen >= FEWEST_RECORDS && self.failed * 10 >= self.seen * 9;
        if self.seen > WINDOW_RECORDS {
            (self.seen, self.failed) = (WINDOW_RECORDS, self.failed * WINDOW_RECORDS / self.seen);
        }
        is_failing
    }
}

/// By topic and by part, since a filter or a first stage may hide that a part fails all that it gets.
#[derive(Default)]
pub struct FailureRates {
    topics: BTreeMap<TopicId, FailureRate>,
    parts: BTreeMap<usize, FailureRate>,
}

impl FailureRates {
    /// Says whether some of these failed where nearly all do. The count then starts again.
    pub fn add(&mut self, outcome: &DryRunOutcome) -> bool {
        let mut is_failing = false;
        for (topic, &(seen, failed)) in &outcome.records {
            is_failing |= self.topics.entry(*topic).or_default().add(seen, failed) && failed > 0;
        }
        for attempts in &outcome.attempts {
            let rate = self.parts.entry(attempts.part).or_default();
            is_failing |= rate.add(attempts.messages, attempts.failed) && attempts.failed > 0;
        }
        if is_failing {
            *self = Self::default();
        }
        is_failing
    }
}

/// Why a version is rolled back when [`accepts_most`] says so.
pub const REJECTS_NEARLY_ALL: &str = "it rejects nearly every record, and the version before accepts them";

/// Whether the old version accepts most of what the new one has failed.
pub fn accepts_most(old_failures: usize, new_failures: usize) -> bool {
    2 * old_failures < new_failures
}

/// After a change of graph the old version cannot take the new one's place in a batch, so both rehearse it first.
pub struct Trial {
    pub old: DryRun,
    pub new: DryRun,
}

impl Trial {
    /// Gives the reason if the new version must not have these records of a topic.
    pub fn object(
        &mut self,
        (topic, records): (&str, &[Incoming]),
        store: &mut Option<StateStore>,
        conditions: &BatchInfo,
        rates: &mut FailureRates,
    ) -> Result<Option<String>, StateError> {
        if !self.old.reads(topic) {
            return Ok(None);
        }
        let mut play = |version: &mut DryRun, records| version.play((topic, records), store, conditions);
        let passes = |old: DryRunOutcome| old.trap.is_none() && old.failures() == 0;
        let new = play(&mut self.new, records)?;
        let Some(reason) = new.trap else {
            if !rates.add(&new) {
                return Ok(None);
            }
            let old = play(&mut self.old, records)?;
            let is_better = old.trap.is_none() && accepts_most(old.failures(), new.failures());
            return Ok(is_better.then(|| REJECTS_NEARLY_ALL.into()));
        };
        // The record is to blame only if the old version fails on it too.
        for record in records.chunks(1) {
            if let Some(reason) = play(&mut self.new, record)?.trap {
                return Ok(passes(play(&mut self.old, record)?).then_some(reason));
            }
        }
        // It traps only on what the records before have left in its state.
        Ok(passes(play(&mut self.old, records)?).then_some(reason))
    }
}
