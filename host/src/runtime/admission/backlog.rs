//! Finds records that are still on their way to a part.

use std::ops::{ControlFlow, Range};

use super::partitions::partitions_of;
use crate::kafka::{Inspect, Result, TopicDescription};
use crate::layout::{CommittedBy, GroupOffset, Position, PositionsLog, is_same_topic};
use crate::parts::time::is_mark;

/// Returns a reason not to go on, if one of these repartition and replay topics has a record that `group` has not
/// processed.
pub fn find_backlog(
    topics: &[String],
    group: &str,
    inspector: &mut dyn Inspect,
    positions_log: &PositionsLog,
) -> Result<Option<String>> {
    let topic = find_topic_with_backlog(topics, group, inspector, positions_log)?;
    Ok(topic.map(|name| {
        format!(
            "{name} has records on their way to a part that this version removes or changes; \
             run the version before until its lag is 0, or delete that topic to give them up"
        )
    }))
}

/// The first of these topics that has a record which `group` has not processed.
pub fn find_topic_with_backlog<'t>(
    topics: &'t [String],
    group: &str,
    inspector: &mut dyn Inspect,
    positions_log: &PositionsLog,
) -> Result<Option<&'t str>> {
    let names: Vec<_> = topics.iter().map(String::as_str).collect();
    let descriptions = inspector.describe(&names)?;

    for name in names {
        let Some(topic) = descriptions.get(name) else { continue };
        if has_backlog(name, topic, group, inspector, positions_log)? {
            return Ok(Some(name));
        }
    }
    Ok(None)
}

fn has_backlog(
    name: &str,
    topic: &TopicDescription,
    group: &str,
    inspector: &mut dyn Inspect,
    positions_log: &PositionsLog,
) -> Result<bool> {
    let partitions: Vec<_> = partitions_of(name, topic).collect();
    let offset_ranges = inspector.offset_ranges(&partitions)?;
    if offset_ranges.iter().all(|range| range.is_empty()) {
        return Ok(false);
    }
    let group_offsets = inspector.group_offsets(group, &partitions)?;

    let mut unread = Vec::new();
    for ((partition, range), group_offset) in partitions.iter().zip(offset_ranges).zip(group_offsets) {
        let position = positions_log.transit_position(partition, topic.id);
        let first_unread = first_unread_offset(range.start, topic.id, position, group_offset);
        let (_, number) = partition;
        unread.push((*number, first_unread..range.end));
    }
    has_record(name, &unread, inspector)
}

/// The furthest of the log's start, the position and the group's offset. What is from an earlier topic of the same name
/// does not count.
fn first_unread_offset(
    log_start: i64,
    topic_id: u128,
    position: Option<&Position>,
    group_offset: Option<GroupOffset>,
) -> i64 {
    let mut first_unread = log_start;
    if let Some(position) = position
        && is_same_topic(position.topic_id, topic_id)
    {
        first_unread = first_unread.max(position.offset);
    }

    if let Some(group_offset) = group_offset {
        let is_of_this_topic = match group_offset.committed_by {
            CommittedBy::Start { topic_id: id, .. } | CommittedBy::Copy { topic_id: id, .. } => {
                is_same_topic(id, topic_id)
            }
            CommittedBy::None | CommittedBy::Format1WithState => true,
        };
        if is_of_this_topic {
            first_unread = first_unread.max(group_offset.offset);
        }
    }
    first_unread
}

/// Whether there is a committed record at these offsets of some partitions, given by their numbers. Transaction markers
/// and aborted records take offsets too, so only reading tells.
pub fn has_record(topic: &str, offset_ranges: &[(i32, Range<i64>)], inspector: &mut dyn Inspect) -> Result<bool> {
    let mut is_found = false;
    inspector.scan(topic, offset_ranges, &mut |incoming| {
        // A mark only says how far time has got, and is sent again.
        is_found = !is_mark(&incoming.record);
        if is_found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(is_found)
}
