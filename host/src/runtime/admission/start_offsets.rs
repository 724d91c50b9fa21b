//! Gives a group an offset in each input partition where it has none.
//!
//! That marks the group as this application's, and fixes where a first start with `startAt: latest` begins.

use std::collections::BTreeSet;

use crate::kafka::{GroupOffsets, Inspect, Result};
use crate::layout::{CommittedBy, GroupOffset, Layout, PositionsLog, StartInputs, TopicPartition, find_start};
use crate::parts::Topology;

/// `group_offsets` has the group's offset in each of `inputs`. Kafka takes the new ones only if the group is empty.
pub fn offer_start_offsets(
    inputs: &[TopicPartition],
    group_offsets: &GroupOffsets,
    topology: &Topology,
    layout: &Layout,
    inspector: &mut dyn Inspect,
    positions_log: &PositionsLog,
) -> Result<()> {
    let without_offset = inputs.iter().zip(group_offsets).filter(|(_, offset)| offset.is_none());
    let partitions: Vec<_> = without_offset.map(|(partition, _)| partition.clone()).collect();
    if partitions.is_empty() {
        return Ok(());
    }

    let topics = BTreeSet::from_iter(partitions.iter().map(|(topic, _)| topic.as_str()));
    let descriptions = inspector.describe(&Vec::from_iter(topics))?;
    let offset_ranges = inspector.offset_ranges(&partitions)?;
    let is_group_new = partitions.len() == inputs.len() && !positions_log.has_positions_of(&topology.group);

    let mut start_offsets = Vec::new();
    for (partition, offset_range) in partitions.iter().zip(offset_ranges) {
        let (topic, _) = partition;
        let Some(description) = descriptions.get(topic) else { continue };
        let states = layout.states_fed_by(topic);
        let start_inputs = StartInputs {
            position: positions_log.input_position(partition, &topology.group, &states),
            group_offset: None,
            topic_id: description.id,
            offset_range,
            states: &states,
            is_in_transit: false,
            exactly_once: topology.exactly_once,
            starts_at_end: topology.start_at_latest && is_group_new && !positions_log.has_fed(topic, &states),
            skips_gaps: false,
        };
        // The task that gets this partition meets the same error or gap, and reports it.
        let Ok(start) = find_start(&start_inputs) else { continue };

        let committed_by = CommittedBy::Start { owner: topology.prefix.clone(), topic_id: description.id };
        start_offsets.push((partition.clone(), GroupOffset { offset: start.offset, committed_by }));
    }

    if !start_offsets.is_empty() {
        inspector.offer_offsets(&topology.group, &start_offsets);
    }
    Ok(())
}
