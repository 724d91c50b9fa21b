//! Looks for a partition that has records and is not read, and does what the watchdog decides about it.

use std::time::Instant;

use crate::kafka::{Broker, Result};
use crate::runtime::admission::HANGING_TRANSACTION_ADVICE;
use crate::runtime::worker::housekeeping::CheckOutcome;
use crate::runtime::worker::state::Worker;
use crate::runtime::worker::watchdog::{IDLE_TIME, SilentPartition, Stall, Verdict};

impl<B: Broker> Worker<B> {
    /// Fails if the consumer must be made anew.
    pub(super) fn check_for_stall(&mut self) -> Result<CheckOutcome> {
        let silent = match self.find_silent_partitions() {
            Ok(silent) => silent,
            Err(failure) => return Ok(CheckOutcome::Unanswered(failure)),
        };

        let now = self.now();
        if let Some(mut stall) = self.retained.watchdog.take_lasting_stall(&silent, now) {
            if !self.retained.watchdog.may_be_queued(&stall) {
                let verdict = self.judge_stall(&mut stall, now);
                self.carry_out(verdict, stall.silent)?;
            }
            self.retained.watchdog.keep_watching(stall);
        }
        Ok(CheckOutcome::Passed)
    }

    /// The partitions that are not paused, have given nothing lately, and are not at their end.
    fn find_silent_partitions(&mut self) -> Result<Vec<SilentPartition>> {
        let now = self.now();
        let mut candidates = Vec::new();
        let mut named_partitions = Vec::new();
        for (&partition, task) in &self.tasks {
            let is_idle = task.last_fetch.is_none_or(|last_fetch| now > last_fetch + IDLE_TIME);
            if is_idle && !task.is_paused {
                candidates.push(SilentPartition { partition, next_offset: task.next_offset });
                named_partitions.push(self.context.topology.topic_partition(partition));
            }
        }

        let offset_ranges = self.slow_request(|broker| broker.inspector().offset_ranges(&named_partitions))?;
        let mut silent = Vec::new();
        for (candidate, offset_range) in candidates.into_iter().zip(offset_ranges) {
            if candidate.next_offset < offset_range.end {
                silent.push(candidate);
            }
        }
        Ok(silent)
    }

    fn judge_stall(&mut self, stall: &mut Stall, now: Instant) -> Verdict {
        let partition = stall.silent.partition;
        let stable_end = match self.slow_request(|broker| broker.stable_end(partition)) {
            Ok(stable_end) => stable_end,
            Err(_) => {
                // The inspector has just had an answer. If the consumer gets none, a seek will not help.
                stall.rule_out_seek();
                i64::MAX
            }
        };
        stall.judge(stable_end, self.retained.watchdog.timeout(), now)
    }

    fn carry_out(&mut self, verdict: Verdict, silent: SilentPartition) -> Result<()> {
        let partition = self.describe(silent.partition);
        let not_read =
            format!("{partition} has records from offset {}, and the consumer does not get them", silent.next_offset);
        let watchdog = &mut self.retained.watchdog;
        match verdict {
            Verdict::Wait => Ok(()),
            Verdict::ReportOpenTransaction => {
                watchdog.set_problem(format!(
                    "{partition} has records behind an undecided transaction; {HANGING_TRANSACTION_ADVICE}"
                ));
                Ok(())
            }
            Verdict::Seek => {
                watchdog.set_problem(not_read);
                self.seek_to_next_offsets(&[silent.partition])
            }
            Verdict::Reconnect => {
                watchdog.set_problem(not_read.clone());
                watchdog.double_timeout();
                self.reconnect(not_read)
            }
        }
    }
}
