//! Asks which topics exist, and what partitions, offsets and settings they have.

use std::collections::HashMap;
use std::ops::Range;

use rdkafka::TopicPartitionList;

use super::client::{Bound, offsets};
use super::connection::Kafka;
use super::failure::{Failure, Result};
use super::ffi::{TopicDescription, TopicSettings};
use crate::layout::TopicPartition;
use crate::manifest::is_part_name;

/// Kafka's default for `delete.retention.ms`, for a topic whose settings cannot be read.
pub const DEFAULT_TOMBSTONE_MILLIS: i64 = 24 * 3600 * 1000;

impl Kafka {
    /// A topic that does not exist is left out.
    pub(super) fn describe_topics(&self, names: &[&str]) -> Result<HashMap<String, TopicDescription>> {
        self.backend()?.describe_topics(&self.admin, names)
    }

    /// A topic whose settings this user may not see is left out.
    pub(super) fn topic_settings(&self, names: &[&str]) -> Result<HashMap<String, TopicSettings>> {
        self.backend()?.topic_settings(&self.admin, names)
    }

    /// Those that this user may see.
    pub fn topic_names(&self) -> Result<Vec<String>> {
        Ok(self.admin.lease().list_topics()?.into_iter().map(|(name, _)| name).collect())
    }

    /// The topics that are named `prefix`, then a part's name, then `suffix`.
    pub fn part_topics(&self, prefix: &str, suffix: &str) -> Result<Vec<String>> {
        let mut names = self.topic_names()?;
        names.retain(|name| {
            let part = name.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
            part.is_some_and(is_part_name)
        });
        Ok(names)
    }

    /// The number of partitions of each topic that exists.
    pub fn partition_counts(&self, names: &[&str]) -> Result<HashMap<String, i32>> {
        Ok(self.describe_topics(names)?.into_iter().map(|(name, topic)| (name, topic.partitions)).collect())
    }

    pub fn delete_topic(&self, name: &str) -> Result<()> {
        self.admin.lease().delete_topic(name)
    }

    /// Gives `None` if the topic does not exist.
    pub fn partition_count(&self, name: &str) -> Result<Option<i32>> {
        Ok(self.partition_counts(&[name])?.remove(name))
    }

    /// Fails if the topic has another `cleanup.policy`.
    pub fn require_policy(&self, topic: &str, wanted: &str) -> Result<()> {
        require_setting(topic, self.topic_settings(&[topic])?.get(topic), "cleanup.policy", wanted)
    }

    /// The offsets of some partitions of a topic. With `since`, each starts at its first record of that time or later.
    pub fn offset_ranges(&self, topic: &str, partitions: Range<i32>, since: Option<i64>) -> Result<Vec<Range<i64>>> {
        let partitions: Vec<_> = partitions.map(|number| (topic.to_owned(), number)).collect();
        self.offset_ranges_from(&partitions, since.map_or(Bound::Start, Bound::Time))
    }

    pub(super) fn offset_ranges_from(&self, partitions: &[TopicPartition], from: Bound) -> Result<Vec<Range<i64>>> {
        let list = offsets::partition_list(partitions);
        let starts = self.list_offsets(&list, from)?;
        let ends = self.list_offsets(&list, Bound::End)?;

        let mut ranges = Vec::new();
        for partition in partitions {
            let (Some(&start), Some(&end)) = (starts.get(partition), ends.get(partition)) else {
                return Err(self.admin.lease().unreachable());
            };
            ranges.push(start.min(end)..end);
        }
        Ok(ranges)
    }

    pub(super) fn list_offsets(&self, list: &TopicPartitionList, bound: Bound) -> Result<HashMap<TopicPartition, i64>> {
        self.backend()?.list_offsets(&self.admin, list, bound)
    }
}

/// Fails if a setting that keeps a topic's records has another value. What this user may not see is taken on trust.
pub(super) fn require_setting(topic: &str, settings: Option<&TopicSettings>, name: &str, wanted: &str) -> Result<()> {
    match settings.and_then(|settings| settings.get(name)) {
        Some(value) if value != wanted => {
            Err(Failure::Fatal(format!("the topic {topic} would lose data with {name}={value}; set it to {wanted}")))
        }
        _ => Ok(()),
    }
}

/// A sentence that names those of `topics` that were not found, if there are any.
pub fn describe_missing<T>(topics: &[&str], found: &HashMap<String, T>) -> Option<String> {
    let missing: Vec<_> = topics.iter().copied().filter(|name| !found.contains_key(*name)).collect();
    if missing.is_empty() {
        return None;
    }
    Some(format!("these topics do not exist; create them, or mend their names: {}", missing.join(", ")))
}
