//! What a table needs of Kafka: a reader of all of its topic, and where that topic starts and ends.

use std::ops::Range;
use std::time::Duration;

use rdkafka::Offset;
use rdkafka::consumer::Consumer;

use super::broker::Batch;
use super::client::{Bound, KafkaConsumer, offsets};
use super::connection::Kafka;
use super::failure::{Failure, Result};
use super::ffi::TopicDescription;
use super::topics::describe_missing;
use crate::message::{Partition, TopicId};

/// A poll with more records has most likely stopped short of the topic's end.
const FULL_POLL_RECORDS: usize = 500;

/// What decides whether a table can go on from where it was.
pub struct TopicSurvey {
    pub id: u128,
    /// For each partition, the offsets that it has, those of open transactions included.
    pub offsets: Vec<Range<i64>>,
    /// These two are none if this user may not see the topic's settings.
    pub is_compacted: Option<bool>,
    pub tombstone_millis: Option<i64>,
}

/// Reads the committed records of all partitions of a topic, as a member of no group.
pub struct TableReader {
    consumer: KafkaConsumer,
}

impl Kafka {
    /// Fails if the topic does not exist.
    pub fn describe_topic(&self, topic: &str) -> Result<TopicDescription> {
        let mut found = self.describe_topics(&[topic])?;
        let missing = describe_missing(&[topic], &found);
        found.remove(topic).ok_or_else(|| Failure::Broken(missing.unwrap_or_default()))
    }

    pub fn survey(&self, topic: &str) -> Result<TopicSurvey> {
        let TopicDescription { id, partitions } = self.describe_topic(topic)?;
        let settings = self.topic_settings(&[topic])?.remove(topic).unwrap_or_default();
        Ok(TopicSurvey {
            id,
            offsets: self.offset_ranges(topic, 0..partitions, None)?,
            is_compacted: settings.get("cleanup.policy").map(|policy| policy.contains("compact")),
            tombstone_millis: settings.get("delete.retention.ms").and_then(|text| text.parse().ok()),
        })
    }

    /// Where each partition ends, open transactions included. It takes one request to each leader.
    pub fn end_offsets(&self, topic: &str, partitions: i32) -> Result<Vec<i64>> {
        let partitions: Vec<_> = (0..partitions).map(|number| (topic.to_owned(), number)).collect();
        let ends = self.list_offsets(&offsets::partition_list(&partitions), Bound::End)?;
        let end_of = |partition| ends.get(partition).copied().ok_or_else(|| self.admin.lease().unreachable());
        partitions.iter().map(end_of).collect()
    }

    /// `starts` has an offset for each partition. The reader fails where Kafka no longer has its next record.
    pub fn table_reader(&self, topic: &str, starts: &[i64]) -> Result<TableReader> {
        let mut config = self.groupless_config(&[])?;
        config.set("auto.offset.reset", "error");
        // Lookups wait for each new row, so the broker must not hold it back until there are more.
        config.set("fetch.min.bytes", "1");
        let consumer = KafkaConsumer::new(&config, vec![topic.into()], &self.factory)?;

        let starts: Vec<_> = (0..).map(partition).zip(starts.iter().copied()).collect();
        consumer.client().incremental_assign(&consumer.offset_list(&starts)?)?;
        Ok(TableReader { consumer })
    }
}

impl TableReader {
    /// A partition may have several batches, and they may be empty. Do not use the reader after a failure.
    pub fn poll(&mut self, wait: Duration) -> Result<Vec<Batch>> {
        let mut batches = self.consumer.poll(wait)?.batches;
        let record_count: usize = batches.iter().map(|batch| batch.records.len()).sum();
        if record_count > FULL_POLL_RECORDS {
            return Ok(batches);
        }

        // The position is past a transaction's marker at once. The event for a partition's end takes another fetch.
        for element in self.consumer.client().position()?.elements() {
            if let Offset::Offset(next) = element.offset() {
                batches.push(Batch { partition: partition(element.partition()), records: Vec::new(), next });
            }
        }
        Ok(batches)
    }
}

fn partition(number: i32) -> Partition {
    Partition { topic: TopicId(0), number }
}
