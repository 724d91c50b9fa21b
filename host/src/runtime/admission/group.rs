//! Finds out who else uses a consumer group.

use crate::kafka::{Failure, GroupOffsets, Inspect, Result};
use crate::layout::{GroupOffset, TopicPartition};
use crate::parts::Topology;

/// Refuses a group in which another application, or this one in another environment, reads the same topics.
///
/// `offsets` has the group's offset in each of `partitions`.
pub fn check_group_owner(topology: &Topology, partitions: &[TopicPartition], offsets: &GroupOffsets) -> Result<()> {
    for ((topic, _), offset) in partitions.iter().zip(offsets) {
        let Some(owner) = offset.as_ref().and_then(GroupOffset::owner) else { continue };
        if owner != topology.prefix {
            return Err(Failure::Fatal(format!(
                "the group {} belongs to {owner}, and the two would take each other's records from {topic}; \
                 set another `groupIdSuffix` here, or if that one is gone for good, set the group's offsets anew",
                topology.group
            )));
        }
    }
    Ok(())
}

/// Returns a reason to wait, if some member of `group` reads or may read this application's internal topics.
pub fn find_other_hosts(topology: &Topology, group: &str, inspector: &mut dyn Inspect) -> Result<Option<String>> {
    let members = inspector.members(group)?;
    let internal_prefix = topology.internal_topic("");
    let topics_read: Vec<_> = members.iter().flat_map(|member| &member.topics).collect();

    let reads_internal_topic = topics_read.iter().any(|topic| topic.starts_with(&internal_prefix));
    // While a group rebalances, Kafka does not say what its members read.
    let is_rebalancing = !members.is_empty() && topics_read.is_empty();
    if !reads_internal_topic && !is_rebalancing {
        return Ok(None);
    }

    let reason = if group == topology.group {
        format!("hosts in the group {group} still run another graph; give them this version too, or stop them")
    } else {
        format!(
            "its own topics belong to the group {group}, which is live; stop that, or go back to its `groupIdSuffix`"
        )
    };
    Ok(Some(reason))
}
