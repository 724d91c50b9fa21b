//! Step 1: fetches records, from just those partitions whose tasks can take them now.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::kafka::{Batch, Broker, Result};
use crate::message::TopicId;
use crate::runtime::worker::housekeeping::CHECK_INTERVAL_AFTER_FAILURE;
use crate::runtime::worker::state::{MAX_WAIT, Worker, WorkerState};

/// A drain looks often whether it is done, since a restart or a shutdown waits for it. So does a wait for a table.
const SHORT_WAIT: Duration = Duration::from_millis(20);
/// How long a check of a topic holds. It is too short to delete a topic, make it again and fill it past an offset.
const TRUST_TIME: Duration = Duration::from_millis(100);

impl<B: Broker> Worker<B> {
    /// Returns the next batches. A rebalance that comes with them is left in `self.rebalance`.
    pub(super) fn poll(&mut self) -> Result<Vec<Batch>> {
        self.pause_and_resume_partitions()?;
        let polled = self.broker.poll(self.poll_timeout())?;
        self.rebalance = polled.rebalance;
        self.gather_for_tables(polled.batches)
    }

    /// How long the poll may block without holding up other work.
    fn poll_timeout(&self) -> Duration {
        let has_other_work = self.awaits_collector()
            || matches!(self.state, WorkerState::FindingStarts { .. })
            || self.has_preparing_task()
            || self.timekeeping.has_due_work;
        if has_other_work {
            return Duration::ZERO;
        }

        let max_wait = if self.drain.is_some() || self.awaits_any_table() { SHORT_WAIT } else { MAX_WAIT };
        match self.commit_deadline() {
            Some(deadline) => deadline.saturating_duration_since(self.now()).min(max_wait),
            None => max_wait,
        }
    }

    /// With at-least-once, fails if the topic of a batch was deleted and made again. That must be known before the
    /// batch is processed, since no output can be taken back.
    pub(super) fn check_topics_of_batches(&mut self, batches: &[Batch]) -> Result<()> {
        if self.is_exactly_once() {
            return Ok(());
        }
        let now = self.now();
        let topics = self.untrusted_topics_of(batches, now);
        if topics.is_empty() {
            return Ok(());
        }

        let trust_time = match self.broker.find_replaced(&topics) {
            Ok(Some(topic)) => return self.reconnect(self.describe_deletion(topic)),
            Ok(None) => TRUST_TIME,
            // The worker goes on unchecked. At worst some outputs are repeated, which at-least-once allows.
            Err(failure) => {
                self.housekeeping.check_failures.note_failure(failure.to_string(), &self.context);
                CHECK_INTERVAL_AFTER_FAILURE
            }
        };
        for topic in topics {
            self.topic_trusted_until.insert(topic, now + trust_time);
        }
        Ok(())
    }

    /// The topics that have records in these batches, and have not been checked lately.
    fn untrusted_topics_of(&self, batches: &[Batch], now: Instant) -> Vec<TopicId> {
        let mut topics = BTreeSet::new();
        for batch in batches.iter().filter(|batch| !batch.records.is_empty()) {
            let topic = batch.partition.topic;
            let is_trusted = self.topic_trusted_until.get(&topic).is_some_and(|until| now < *until);
            if !is_trusted {
                topics.insert(topic);
            }
        }
        Vec::from_iter(topics)
    }
}
