//! Gets an application's topics ready for a worker: creates those that are weir's own, and checks them all.

use std::collections::HashMap;

use super::connection::Kafka;
use super::failure::{Failure, Result};
use super::ffi::{TopicDescription, TopicSettings};
use super::topic_creation::{BROKER_DEFAULT, RETENTION_SETTINGS, TopicSpec};
use super::topics::{describe_missing, require_setting};
use crate::message::TopicId;
use crate::parts::{Role, Topic, TopicInfo, Topology};

/// The topics that exist, by name.
type Existing = HashMap<String, TopicDescription>;

/// What a topic of weir's own is created with.
pub fn wanted_settings(role: &Role) -> &'static [(&'static str, &'static str)] {
    match role {
        Role::Named | Role::Traces => &[],
        Role::Changelog { .. } => &[("cleanup.policy", "compact"), ("segment.bytes", "67108864")],
        // Each start reads it whole, and only closed segments are compacted.
        Role::Positions => &[("cleanup.policy", "compact"), ("segment.bytes", "4194304")],
        // Their records are kept until weir trims them, or an operator does.
        Role::Repartition { .. } | Role::Replay { .. } => &[
            ("cleanup.policy", "delete"),
            ("retention.ms", "-1"),
            ("retention.bytes", "-1"),
            ("segment.bytes", "67108864"),
        ],
        Role::DeadLetters => &[("cleanup.policy", "delete"), ("retention.ms", "-1")],
    }
}

impl Kafka {
    /// Gives what Kafka says of each of the application's topics, by topic id.
    pub(super) fn prepare_topics(&self, topology: &Topology) -> Result<Vec<TopicInfo>> {
        let names: Vec<_> = topology.topics.iter().map(|topic| &*topic.name).collect();
        let mut existing = self.describe_topics(&names)?;
        if let Some(reason) = describe_missing(&topology.named_topics(), &existing) {
            return Err(Failure::Broken(reason));
        }

        // The traces topic comes first, since the converter's own topics take their partition count from it.
        let (traces, others): (Vec<_>, _) = topology.ids().partition(|&id| topology.topic(id).role == Role::Traces);
        for ids in [traces, others] {
            let missing = ids.into_iter().filter(|&id| !existing.contains_key(&*topology.topic(id).name));
            let specs: Vec<_> = missing.map(|id| topic_spec(topology, id, &existing)).collect();
            if !specs.is_empty() {
                self.ensure_topics(&specs)?;
                existing = self.describe_topics(&names)?;
            }
        }

        let settings = self.topic_settings(&names)?;
        let mut topic_info = Vec::new();
        for topic in &topology.topics {
            topic_info.push(check_topic(topic, &existing, settings.get(&*topic.name))?);
        }
        check_changelog_partitions(topology, &topic_info)?;
        Ok(topic_info)
    }
}

fn topic_spec<'t>(topology: &'t Topology, id: TopicId, existing: &Existing) -> TopicSpec<'t> {
    let topic = topology.topic(id);
    TopicSpec {
        name: &topic.name,
        partitions: partitions_for(topology, id, existing),
        settings: wanted_settings(&topic.role),
        max_message_bytes: if topic.role == Role::Traces { None } else { Some(topology.largest_record()) },
    }
}

/// A repartition topic and its changelog get the same count: that of the one that exists, or else of the widest input.
fn partitions_for(topology: &Topology, id: TopicId, existing: &Existing) -> i32 {
    let count = |id| existing.get(&*topology.topic(id).name).map(|topic| topic.partitions);
    let read_topic = topology.ids().find(|&other| topology.changelog_of(other) == Some(id)).unwrap_or(id);
    match &topology.topic(read_topic).role {
        Role::Repartition { changelog, sources, .. } => {
            let widest_input = sources.iter().filter_map(|&source| count(source)).max();
            count(read_topic).or(changelog.and_then(count)).or(widest_input).unwrap_or(1)
        }
        Role::Traces => BROKER_DEFAULT,
        _ => 1,
    }
}

/// Fails if a topic of weir's own would lose records.
fn check_topic(topic: &Topic, existing: &Existing, settings: Option<&TopicSettings>) -> Result<TopicInfo> {
    let name = &*topic.name;
    let Some(&TopicDescription { id, partitions }) = existing.get(name) else {
        return Err(Failure::Broken(format!("the topic {name} is gone")));
    };

    // How long dead letters are kept is the operator's choice.
    let required: &[_] = if topic.role == Role::DeadLetters { &["cleanup.policy"] } else { &RETENTION_SETTINGS };
    for (setting, wanted) in wanted_settings(&topic.role) {
        if required.contains(setting) {
            require_setting(name, settings, setting, wanted)?;
        }
    }

    let setting = |setting: &str| settings?.get(setting);
    Ok(TopicInfo {
        id,
        partitions,
        // Where the limit is not known, the broker judges each record.
        max_record_bytes: setting("max.message.bytes").and_then(|text| text.parse().ok()).unwrap_or(usize::MAX),
        needs_key: setting("cleanup.policy").is_some_and(|policy| policy.contains("compact")),
        tombstone_millis: setting("delete.retention.ms").and_then(|text| text.parse().ok()),
        ..TopicInfo::default()
    })
}

fn check_changelog_partitions(topology: &Topology, topic_info: &[TopicInfo]) -> Result<()> {
    for id in topology.ids() {
        let Some(changelog) = topology.changelog_of(id) else { continue };
        if topic_info[id.0].partitions < topic_info[changelog.0].partitions {
            return Err(Failure::Fatal(format!(
                "the topic {} has more partitions than {}, and state cannot move between partitions",
                topology.topic(changelog).name,
                topology.topic(id).name
            )));
        }
    }
    Ok(())
}
