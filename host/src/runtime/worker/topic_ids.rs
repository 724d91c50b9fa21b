//! Notices a topic that was deleted and made again. librdkafka reads on in the new one, at the old one's offset.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Worker;
use super::housekeeping::PAUSE_AFTER_FAILURE;
use crate::kafka::{Batch, Broker, Failure, Result};
use crate::message::TopicId;

/// Too short to delete a topic, make it again and fill it past an offset.
const TRUSTED_TIME: Duration = Duration::from_millis(100);

impl<B: Broker> Worker<B> {
    /// Fails if one of these topics has been deleted since the worker connected. A transaction asks before it commits.
    pub(super) fn check_topics(&mut self, topics: BTreeSet<TopicId>) -> Result<()> {
        match self.broker.find_replaced(&Vec::from_iter(topics))? {
            Some(topic) => Err(Failure::Broken(self.was_deleted(topic))),
            None => Ok(()),
        }
    }

    /// The same for the topics that these batches come from, since without a transaction no output can be taken back.
    pub(super) fn check_sources(&mut self, batches: &[Batch]) -> Result<()> {
        if self.around.topology.exactly_once {
            return Ok(());
        }
        let now = self.broker.now().instant;
        let sources = batches.iter().filter(|batch| !batch.records.is_empty()).map(|batch| batch.partition.topic);
        let doubted = sources.filter(|topic| self.trusted_until.get(topic).is_none_or(|until| now >= *until));
        let doubted = Vec::from_iter(BTreeSet::from_iter(doubted));
        if doubted.is_empty() {
            return Ok(());
        }
        let time = match self.broker.find_replaced(&doubted) {
            Ok(Some(topic)) => return self.reconnect(self.was_deleted(topic)),
            Ok(None) => TRUSTED_TIME,
            // At worst some outputs are repeated, which at-least-once allows.
            Err(failure) => {
                self.housekeeping.note_failed_check(&failure, &self.around);
                PAUSE_AFTER_FAILURE
            }
        };
        self.trusted_until.extend(doubted.into_iter().map(|topic| (topic, now + time)));
        Ok(())
    }

    pub(super) fn was_deleted(&self, topic: TopicId) -> String {
        format!("the topic {} was deleted", self.around.topology.topic(topic).name)
    }
}
