//! Tells the parts that have a time how far the worker's source partitions have got, and which of them are idle.

use std::time::Duration;

use crate::kafka::{Broker, Result};
use crate::message::Partition;
use crate::parts::time::TimedTask;
use crate::runtime::worker::housekeeping::CHECK_INTERVAL;
use crate::runtime::worker::state::Worker;
use crate::runtime::worker::timekeeping::IDLE_CHECK_INTERVAL;

/// A check that takes longer may have met an outage, in which the producers could not write either.
const MAX_CHECK_TIME: Duration = Duration::from_secs(2);
/// The same goes for checks that are further apart, since the worker was held up between them.
const MAX_TIME_BETWEEN_CHECKS: Duration = Duration::from_secs(8);

impl<B: Broker> Worker<B> {
    /// Time stands still in a drain, so that the repartition topics can run empty.
    pub(super) fn keep_time(&mut self) -> Result<()> {
        let now = self.now();
        if !self.retained.revision.compiled().time.is_used() || self.drain.is_some() {
            return Ok(());
        }
        if now >= self.timekeeping.idle_check_due {
            self.check_idleness();
        }
        if self.timekeeping.wants_marks(now) {
            self.add_marks()?;
            self.report_times()?;
        }
        Ok(())
    }

    /// That no record comes says nothing, so it asks Kafka where the partitions end.
    fn check_idleness(&mut self) {
        let plan = &self.retained.revision.compiled().time;
        let sources: Vec<_> = self.tasks.keys().copied().filter(|partition| plan.is_source(partition.topic)).collect();
        let named_partitions = self.with_topic_names(&sources);

        let began = self.broker.now();
        let answer = self.slow_request(|broker| broker.inspector().offset_ranges(&named_partitions));
        let ended = self.now();
        let was_held_up = ended > began.instant + MAX_CHECK_TIME
            || began.instant > self.timekeeping.idle_checked_at + MAX_TIME_BETWEEN_CHECKS;

        let offset_ranges = match answer {
            Ok(offset_ranges) => {
                self.timekeeping.idle_checked_at = began.instant;
                self.timekeeping.idle_check_due = ended + IDLE_CHECK_INTERVAL;
                offset_ranges
            }
            Err(failure) => {
                self.housekeeping.check_failures.note_failure(failure.to_string(), &self.context);
                self.timekeeping.idle_check_due = ended + CHECK_INTERVAL;
                Vec::new()
            }
        };

        for (index, partition) in sources.iter().enumerate() {
            let Some(task) = self.tasks.get_mut(partition) else { continue };
            let is_at_end = offset_ranges.get(index).is_some_and(|range| task.next_offset >= range.end);
            if is_at_end && !task.is_paused && !was_held_up {
                task.time.note_at_end(began.millis);
            } else {
                task.time.end_quiet();
            }
        }
    }

    fn add_marks(&mut self) -> Result<()> {
        let mut first_sender: Option<(Partition, i64)> = None;
        let tasks = self.tasks.iter_mut().filter(|(_, task)| !task.is_paused).map(|(&partition, task)| {
            first_sender.get_or_insert((partition, task.next_offset));
            TimedTask { partition, time: &task.time, store: task.store.as_mut().and_then(|store| store.state.as_mut()) }
        });
        let marks = self.retained.revision.compiled().time.marks(tasks, self.broker.topic_info())?;

        let now = self.now();
        if let Some(mut marks) = self.timekeeping.keep_if_news(marks, now)
            && let Some((partition, offset)) = first_sender
        {
            self.queue_local_records(&mut marks);
            self.pending.add_records(marks);
            // Offsets go with every transaction, since they are what fences it.
            self.pending.add_unmoved_offset(partition, offset, now);
        }
        Ok(())
    }

    /// Tells the supervisor how far behind each part is in this worker's tasks.
    fn report_times(&self) -> Result<()> {
        let plan = &self.retained.revision.compiled().time;
        let mut lags = Vec::new();
        for (partition, task) in self.tasks.iter().filter(|(_, task)| task.is_running()) {
            if let Some(store) = task.store.as_ref().and_then(|store| store.state.as_ref()) {
                lags.extend(plan.lag(
                    partition.topic,
                    &task.time,
                    store,
                    self.broker.topic_info(),
                    self.broker.now().millis,
                )?);
            }
        }
        self.context.handle.report_time_lags(lags);
        Ok(())
    }
}
