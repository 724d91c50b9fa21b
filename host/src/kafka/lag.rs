//! Measures how far consumer groups are behind.

use std::collections::HashMap;
use std::sync::Arc;

use rdkafka::TopicPartitionList;

use super::client::Bound;
use super::connection::Kafka;
use super::failure::Result;
use super::ffi::PartitionOffset;
use super::groups::GroupAdmin;
use crate::layout::TopicPartition;

/// Keeps its connection from one measurement to the next.
pub struct LagMeter {
    pub kafka: Arc<Kafka>,
    groups: GroupAdmin,
    survey: Survey,
}

/// What Kafka said of many topics together, at the start of a round of measurements.
#[derive(Default)]
struct Survey {
    partition_counts: HashMap<String, i32>,
    ends: HashMap<TopicPartition, i64>,
}

/// One group's lag in some topics.
pub struct GroupLag {
    /// The offsets that the group has yet to commit.
    pub offsets: u64,
    /// The partition count of its widest topic, which is how many workers can have something to do.
    pub partitions: i32,
}

impl LagMeter {
    pub fn new(kafka: Arc<Kafka>) -> Self {
        Self { kafka, groups: GroupAdmin::default(), survey: Survey::default() }
    }

    /// Asks about all the topics of a round at once. A group that has read to their ends then costs one request.
    pub fn begin_round(&mut self, topics: &[&str]) {
        let survey = || -> Result<Survey> {
            let partition_counts = self.kafka.partition_counts(topics)?;
            let ends = self.kafka.list_offsets(&all_partitions(&partition_counts), Bound::End)?;
            Ok(Survey { partition_counts, ends })
        };
        // One topic can fail it all. Each group is then measured by itself, which names the one at fault.
        self.survey = if topics.is_empty() { Survey::default() } else { survey().unwrap_or_default() };
    }

    pub fn measure(&mut self, group: &str, topics: &[&str]) -> Result<GroupLag> {
        let surveyed = |topic: &&str| Some((topic.to_string(), *self.survey.partition_counts.get(*topic)?));
        let partition_counts = match topics.iter().map(surveyed).collect() {
            Some(partition_counts) => partition_counts,
            None => self.kafka.partition_counts(topics)?,
        };
        let partitions = all_partitions(&partition_counts);
        let mut lag = GroupLag { offsets: 0, partitions: partition_counts.into_values().max().unwrap_or(0) };
        if partitions.count() == 0 {
            return Ok(lag);
        }

        let committed = self.groups.offsets(&self.kafka, group, &partitions)?;
        let is_at_end = |PartitionOffset { topic, partition, offset }: &PartitionOffset| {
            self.survey.ends.get(&(topic.clone(), *partition)).is_some_and(|&end| (*offset).max(0) >= end)
        };
        if committed.iter().all(is_at_end) {
            return Ok(lag);
        }

        let starts = self.kafka.list_offsets(&partitions, Bound::Start)?;
        let ends = self.kafka.list_offsets(&partitions, Bound::End)?;
        for PartitionOffset { topic, partition, offset } in committed {
            let key = (topic, partition);
            if let (Some(&start), Some(&end)) = (starts.get(&key), ends.get(&key)) {
                // A group that has no offset, or one that is deleted, reads from the start.
                let next = offset.max(start);
                lag.offsets += u64::try_from(end - next).unwrap_or(0);
            }
        }
        Ok(lag)
    }
}

fn all_partitions(partition_counts: &HashMap<String, i32>) -> TopicPartitionList {
    let mut partitions = TopicPartitionList::new();
    for (topic, count) in partition_counts {
        partitions.add_partition_range(topic, 0, count - 1);
    }
    partitions
}
