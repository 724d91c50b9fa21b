//! Notices a topic that was deleted and made again. librdkafka reads on in the new one, at the old one's offset.
//!
//! The check here must get an answer. `poll` and `housekeeping` make the same check, and go on without one.

use std::collections::BTreeSet;

use crate::kafka::{Broker, Failure, Result};
use crate::message::{Partition, TopicId};
use crate::runtime::worker::state::Worker;

impl<B: Broker> Worker<B> {
    /// Fails if the topic of one of these partitions has been deleted since the worker connected, or if that cannot be
    /// found out. With exactly-once this comes before each commit.
    pub(super) fn check_topics_of(&mut self, partitions: impl Iterator<Item = Partition>) -> Result<()> {
        let topics: BTreeSet<_> = partitions.map(|partition| partition.topic).collect();
        match self.broker.find_replaced(&Vec::from_iter(topics))? {
            Some(topic) => Err(Failure::Broken(self.describe_deletion(topic))),
            None => Ok(()),
        }
    }

    pub(super) fn describe_deletion(&self, topic: TopicId) -> String {
        format!("the topic {} was deleted", self.context.topology.topic(topic).name)
    }
}
