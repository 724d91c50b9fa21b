//! Measures how far consumer groups are behind.

use rdkafka::{Offset, TopicPartitionList};

use super::admin::GroupAsker;
use super::{Kafka, Result};

pub struct LagMeter<'a> {
    kafka: &'a Kafka,
    asker: GroupAsker,
}

impl<'a> LagMeter<'a> {
    pub fn new(kafka: &'a Kafka) -> Self {
        Self { kafka, asker: GroupAsker::default() }
    }

    /// How many offsets a group has yet to commit, and how many partitions it can spread.
    pub fn measure(&mut self, group: &str, topics: &[&str]) -> Result<(u64, i32)> {
        let counts = self.kafka.partition_counts(topics)?;
        let mut list = TopicPartitionList::new();
        counts.iter().for_each(|(topic, count)| list.add_partition_range(topic, 0, count - 1));
        if counts.is_empty() {
            return Ok((0, 0));
        }
        let committed = self.asker.offsets(self.kafka, group, &list)?;
        let starts = self.kafka.admin().bounds(&list, Offset::Beginning)?;
        let ends = self.kafka.admin().bounds(&list, Offset::End)?;
        let behind = committed.into_iter().filter_map(|(topic, number, offset)| {
            let partition = (topic, number);
            u64::try_from(ends.get(&partition)? - offset.max(*starts.get(&partition)?)).ok()
        });
        Ok((behind.sum(), counts.into_values().max().unwrap_or(0)))
    }
}
