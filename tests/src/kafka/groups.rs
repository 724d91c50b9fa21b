//! Reads and changes the offsets of consumer groups.

use std::time::Duration;

use futures_executor::block_on;
use rdkafka::admin::AdminOptions;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::client::{Kafka, TIMEOUT};
use crate::wait::until;

/// How long a request may take that is tried again if it gets no answer.
const SHORT_TIMEOUT: Duration = Duration::from_secs(5);

impl Kafka {
    /// A group's offset in a topic's first partition. It is negative if there is none, and `None` if no answer comes.
    pub fn committed(&self, group: &str, topic: &str) -> Option<i64> {
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition(topic, 0);
        let client = self.group_client(group);
        let offsets = client.committed_offsets(partitions, SHORT_TIMEOUT).ok()?;
        offsets.elements()[0].offset().to_raw()
    }

    /// How many committed records of a topic lie at or after a group's offsets. It waits for open transactions.
    pub fn unread(&self, group: &str, topic: &str) -> usize {
        let partitions = self.all_partitions(topic);
        let client = self.group_client(group);
        let offsets = until(|| client.committed_offsets(partitions.clone(), TIMEOUT), Result::is_ok).unwrap();

        let mut unread = 0;
        self.visit(topic, |message| {
            let committed = offsets.find_partition(topic, message.partition()).unwrap().offset().to_raw().unwrap();
            if message.offset() >= committed {
                unread += 1;
            }
        });
        unread
    }

    /// Joins a group with a consumer that commits nothing. It leaves when that is dropped.
    pub fn join(&self, group: &str, topic: &str, client_id: &str) -> BaseConsumer {
        let mut config = self.config();
        config.set("group.id", group).set("client.id", client_id).set("enable.auto.commit", "false");
        let consumer: BaseConsumer = config.create().unwrap();
        consumer.subscribe(&[topic]).unwrap();
        let assigned = || {
            consumer.poll(Duration::from_millis(50));
            consumer.assignment().unwrap().count()
        };
        until(assigned, |&count| count > 0);
        consumer
    }

    /// The sum of a topic's end offsets, with what is not committed.
    pub fn end_offsets(&self, topic: &str) -> i64 {
        self.watch_end_offsets(topic)()
    }

    /// Gives [`end_offsets`](Self::end_offsets) again and again, without the time that a new connection takes.
    pub fn watch_end_offsets(&self, topic: &str) -> impl Fn() -> i64 {
        let consumer: BaseConsumer = self.config().set("isolation.level", "read_uncommitted").create().unwrap();
        let partitions = self.partitions(topic);
        move || {
            let end = |partition| consumer.fetch_watermarks(topic, partition, Duration::from_secs(30)).unwrap().1;
            (0..partitions).map(end).sum()
        }
    }

    /// Deletes a group with its offsets, as soon as it has no members.
    pub fn delete_group(&self, group: &str) {
        let options = AdminOptions::new().request_timeout(Some(SHORT_TIMEOUT));
        until(
            || block_on(self.admin().delete_groups(&[group], &options)),
            // An earlier try that got no answer may have deleted it.
            |answer| matches!(answer.as_deref(), Ok([Ok(_) | Err((_, RDKafkaErrorCode::GroupIdNotFound))])),
        )
        .unwrap();
    }

    /// Sets a group's offsets in a topic back to 0, as soon as it has no members.
    pub fn rewind(&self, group: &str, topic: &str) {
        let mut offsets = self.all_partitions(topic);
        offsets.set_all_offsets(Offset::Offset(0)).unwrap();
        let client = self.group_client(group);
        until(|| client.commit(&offsets, CommitMode::Sync), Result::is_ok).unwrap();
    }

    fn all_partitions(&self, topic: &str) -> TopicPartitionList {
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_range(topic, 0, self.partitions(topic) - 1);
        partitions
    }
}
