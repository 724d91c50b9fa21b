//! The probation of a revision that has changed the graph.
//!
//! The previous revision cannot take such a revision's place in a batch. So each batch gets a dry run first, and the
//! real run follows only if that gives no reason to roll back.

use super::failure_rate::{FailureRates, REJECTS_NEARLY_ALL, previous_accepts_most};
use crate::parts::{BatchInfo, DryRun, DryRunOutcome, Halt, Work};
use crate::runtime::revision::Revision;
use crate::state::StateStore;

/// The revision to go back to, and dry runs of that one and of the one on probation.
pub struct RestartProbation {
    pub previous: Revision,
    pub previous_dry_run: DryRun,
    pub current_dry_run: DryRun,
}

/// What all dry runs of one batch have in common.
struct DryRunInput<'a> {
    topic: &'a str,
    store: &'a mut Option<StateStore>,
    info: &'a BatchInfo<'a>,
}

impl RestartProbation {
    /// Returns why the revision on probation must not get this work of a topic's task, if it must not. The store is left
    /// as it was.
    pub fn find_rollback_reason(
        &mut self,
        topic: &str,
        work: Work,
        store: &mut Option<StateStore>,
        info: &BatchInfo,
        rates: &mut FailureRates,
    ) -> Result<Option<String>, Halt> {
        if !self.previous_dry_run.reads(topic) {
            return Ok(None);
        }

        let mut input = DryRunInput { topic, store, info };
        let current = input.run(&mut self.current_dry_run, work)?;
        match current.trap {
            Some(trap) => self.judge_trap(trap, work, &mut input),
            None => self.judge_rejections(&current, work, &mut input, rates),
        }
    }

    fn judge_rejections(
        &mut self,
        current: &DryRunOutcome,
        work: Work,
        input: &mut DryRunInput,
        rates: &mut FailureRates,
    ) -> Result<Option<String>, Halt> {
        let rejects_nearly_all = rates.add(current);
        if !rejects_nearly_all {
            return Ok(None);
        }

        let previous = input.run(&mut self.previous_dry_run, work)?;
        if previous.has_run_through() && previous_accepts_most(previous.failures(), current.failures()) {
            return Ok(Some(REJECTS_NEARLY_ALL.into()));
        }
        Ok(None)
    }

    /// Finds the record on which the current revision traps, and tries the previous one on that.
    fn judge_trap(&mut self, batch_trap: String, work: Work, input: &mut DryRunInput) -> Result<Option<String>, Halt> {
        // What is due can be played only from its first entry on, so it is judged as a whole.
        let records = if let Work::Records(records) = work { records } else { &[] };
        for record in records.chunks(1).map(Work::Records) {
            let alone = input.run(&mut self.current_dry_run, record)?;
            if let Some(trap) = alone.trap {
                return self.blame_if_previous_passes(trap, record, input);
            }
        }
        // No record traps alone, so the trap comes of what the records before it have left in the state.
        self.blame_if_previous_passes(batch_trap, work, input)
    }

    /// A trap is the revision's fault only if the previous one passes this work. Otherwise the work is to blame.
    fn blame_if_previous_passes(
        &mut self,
        trap: String,
        work: Work,
        input: &mut DryRunInput,
    ) -> Result<Option<String>, Halt> {
        let previous = input.run(&mut self.previous_dry_run, work)?;
        let previous_passes = previous.has_run_through() && previous.failures() == 0;
        if previous_passes { Ok(Some(trap)) } else { Ok(None) }
    }
}

impl DryRunInput<'_> {
    fn run(&mut self, dry_run: &mut DryRun, work: Work) -> Result<DryRunOutcome, Halt> {
        dry_run.play((self.topic, work), self.store, self.info)
    }
}
