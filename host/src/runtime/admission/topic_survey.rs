//! Finds what Kafka has of an application's topics, for an adoption.

use std::collections::BTreeMap;
use std::ops::Range;

use super::partitions::partitions_of;
use crate::kafka::{Inspect, Result};
use crate::layout::{CHANGELOG_SUFFIX, CommittedBy, GroupOffset, Layout, REPARTITION_SUFFIX, REPLAY_SUFFIX};
use crate::parts::Topology;

/// An application's input topics and the internal topics of its parts, whatever revision made them.
pub struct TopicSurvey {
    /// What the names of the internal topics start with, up to and including the dot.
    internal_prefix: String,
    /// The topics that exist, by their full names.
    pub topics: BTreeMap<String, SurveyedTopic>,
}

/// What Kafka has of one topic.
pub struct SurveyedTopic {
    pub id: u128,
    /// The partitions, in order.
    pub partitions: Vec<SurveyedPartition>,
}

/// What Kafka has of one partition.
pub struct SurveyedPartition {
    pub number: i32,
    pub offset_range: Range<i64>,
    pub group_offset: Option<GroupOffset>,
}

impl TopicSurvey {
    /// Returns `None` while a transaction with one of the group's offsets is undecided.
    pub fn take(topology: &Topology, declared: &Layout, inspector: &mut dyn Inspect) -> Result<Option<Self>> {
        let mut part_topics = inspector.own_topics()?;
        part_topics.retain(|name| is_topic_of_a_part(name));
        let names: Vec<_> = part_topics.iter().map(String::as_str).chain(declared.inputs()).collect();
        let descriptions = inspector.describe(&names)?;
        let partitions: Vec<_> = descriptions.iter().flat_map(|(name, topic)| partitions_of(name, topic)).collect();

        // Only an application that has run can have left a transaction open.
        let group_offsets = if part_topics.is_empty() {
            inspector.group_offsets(&topology.group, &partitions)?
        } else {
            let Some(offsets) = inspector.stable_group_offsets(&topology.group, &partitions)? else { return Ok(None) };
            offsets
        };
        let offset_ranges = inspector.offset_ranges(&partitions)?;

        let mut topics = BTreeMap::new();
        for (((name, number), offset_range), group_offset) in
            partitions.into_iter().zip(offset_ranges).zip(group_offsets)
        {
            let id = descriptions[&name].id;
            let topic = topics.entry(name).or_insert(SurveyedTopic { id, partitions: Vec::new() });
            topic.partitions.push(SurveyedPartition { number, offset_range, group_offset });
        }
        Ok(Some(Self { internal_prefix: topology.internal_topic(""), topics }))
    }

    /// The internal topics with this suffix, each under the name of its part or state.
    pub fn internal_topics(&self, suffix: &str) -> impl Iterator<Item = (&str, &SurveyedTopic)> {
        self.topics.iter().filter_map(move |(name, topic)| Some((self.stem_of(name, suffix)?, topic)))
    }

    /// The name of the part or state that a topic is called after, if it is an internal topic with this suffix.
    pub fn stem_of<'n>(&self, topic: &'n str, suffix: &str) -> Option<&'n str> {
        topic.strip_prefix(&self.internal_prefix)?.strip_suffix(suffix)
    }
}

impl SurveyedTopic {
    pub fn was_written(&self) -> bool {
        self.partitions.iter().any(SurveyedPartition::was_written)
    }

    /// Whether format 1 has committed an offset in this topic together with state.
    pub fn has_format_1_offset(&self) -> bool {
        let mut offsets = self.partitions.iter().filter_map(|partition| partition.group_offset.as_ref());
        offsets.any(|offset| offset.committed_by == CommittedBy::Format1WithState)
    }
}

impl SurveyedPartition {
    pub fn was_written(&self) -> bool {
        self.offset_range.end > 0
    }

    pub fn has_no_offset_for_its_records(&self) -> bool {
        self.was_written() && self.group_offset.is_none()
    }
}

fn is_topic_of_a_part(name: &str) -> bool {
    [CHANGELOG_SUFFIX, REPARTITION_SUFFIX, REPLAY_SUFFIX].iter().any(|suffix| name.ends_with(suffix))
}
