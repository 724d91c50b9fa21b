//! Finds records that are still on their way to a part.

use std::ops::{ControlFlow, Range};

use crate::kafka::{Inspect, Result, TopicDescription};
use crate::layout::{CommittedBy, PositionsLog, TopicPartition, is_same_topic};

pub fn places_of<'t>(name: &'t str, topic: &TopicDescription) -> impl Iterator<Item = TopicPartition> + use<'t> {
    (0..topic.partitions).map(|number| (name.to_owned(), number))
}

/// Names the first of these repartition and replay topics that has a record which `group` has not processed.
pub fn find(
    topics: &[String],
    group: &str,
    inspector: &mut dyn Inspect,
    stored: &PositionsLog,
) -> Result<Option<String>> {
    let found = inspector.describe(&topics.iter().map(String::as_str).collect::<Vec<_>>())?;
    for (name, topic) in topics.iter().filter_map(|name| Some((name, found.get(name)?))) {
        let places: Vec<_> = places_of(name, topic).collect();
        let offset_ranges = inspector.offset_ranges(&places)?;
        if offset_ranges.iter().all(|extent| extent.is_empty()) {
            continue;
        }
        let mut unread = Vec::new();
        for ((place, extent), offset) in places.iter().zip(offset_ranges).zip(inspector.group_offsets(group, &places)?)
        {
            let own = stored.transit_position(place, topic.id).map(|position| (position.offset, position.topic_id));
            let copy = offset.map(|found| match found.committed_by {
                CommittedBy::Start { topic_id, .. } | CommittedBy::Copy { topic_id, .. } => (found.offset, topic_id),
                CommittedBy::None | CommittedBy::State1 => (found.offset, topic.id),
            });
            let reached = own.into_iter().chain(copy).filter(|(_, id)| is_same_topic(*id, topic.id));
            unread.push((place.1, reached.map(|(offset, _)| offset).fold(extent.start, i64::max)..extent.end));
        }
        if has_record(name, &unread, inspector)? {
            return Ok(Some(format!(
                "{name} has records on their way to a part that this version removes or changes; \
                 run the version before until its lag is 0, or delete that topic to give them up"
            )));
        }
    }
    Ok(None)
}

/// Markers and aborted records take offsets too, so only reading tells.
pub fn has_record(topic: &str, offset_ranges: &[(i32, Range<i64>)], inspector: &mut dyn Inspect) -> Result<bool> {
    let mut is_found = false;
    inspector.scan(topic, offset_ranges, &mut |_| {
        is_found = true;
        ControlFlow::Break(())
    })?;
    Ok(is_found)
}
