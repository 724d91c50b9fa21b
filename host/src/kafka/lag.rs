//! Measures how far consumer groups are behind.

use std::sync::Arc;

use rdkafka::TopicPartitionList;

use super::client::Bound;
use super::connection::Kafka;
use super::failure::Result;
use super::ffi::PartitionOffset;
use super::groups::GroupAdmin;

/// Keeps its connection from one measurement to the next.
pub struct LagMeter {
    pub kafka: Arc<Kafka>,
    groups: GroupAdmin,
}

/// One group's lag in some topics.
#[derive(Default)]
pub struct GroupLag {
    /// The offsets that the group has yet to commit.
    pub offsets: u64,
    /// The partition count of its widest topic, which is how many workers can have something to do.
    pub partitions: i32,
}

impl LagMeter {
    pub fn new(kafka: Arc<Kafka>) -> Self {
        Self { kafka, groups: GroupAdmin::default() }
    }

    pub fn measure(&mut self, group: &str, topics: &[&str]) -> Result<GroupLag> {
        let mut lag = GroupLag::default();
        let mut partitions = TopicPartitionList::new();
        for (topic, count) in self.kafka.partition_counts(topics)? {
            partitions.add_partition_range(&topic, 0, count - 1);
            lag.partitions = lag.partitions.max(count);
        }
        if partitions.count() == 0 {
            return Ok(lag);
        }

        let committed = self.groups.offsets(&self.kafka, group, &partitions)?;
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
