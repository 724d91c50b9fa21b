//! Finds where a replay goes on in each partition of the dead letters.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, Range};

use anyhow::{Context, Result, bail};

use super::progress::Progress;
use super::{Names, Report};
use crate::kafka::{Inspect, TopicDescription};
use crate::layout::{
    GroupOffset, Layout, Position, StartError, StartInputs, StartNotice, TopicPartition, find_start, is_same_topic,
};

pub struct Start {
    pub partition: i32,
    /// The offsets that the partition has.
    pub extent: Range<i64>,
    pub progress: Progress,
}

/// Any earlier replay must have been fenced.
pub fn find(
    names: &Names,
    (letters, layout): (TopicDescription, &Layout),
    inspector: &mut dyn Inspect,
    report: &mut Report,
) -> Result<Vec<Start>> {
    let Names { dead_letters, group, .. } = names;
    let places: Vec<TopicPartition> = (0..letters.partitions).map(|number| (dead_letters.clone(), number)).collect();
    let stored = read_progress(&names.positions, inspector)?;
    let offsets = inspector.stable_group_offsets(group, &places)?;
    let offsets = offsets.with_context(|| format!("Kafka holds back the offsets of the group {group}; try again"))?;
    let offset_ranges = inspector.offset_ranges(&places)?;

    let is_unknown = stored.is_empty() && offsets.iter().all(Option::is_none);
    if is_unknown && offset_ranges.iter().any(|extent| !extent.is_empty()) && has_replayed(inspector)? {
        bail!(
            "there has been a replay, and nothing says which letters it has sent; \
             set the offset of the group {group} in {dead_letters} to the first letter to send"
        );
    }

    let states = layout.parts.values().filter_map(|part| Some(part.state.as_ref()?.name.clone())).collect();
    let finder = Finder { names, topic_id: letters.id, states };
    let start = |((partition, extent), offset): ((i32, Range<i64>), Option<GroupOffset>)| {
        let progress = finder.resume(stored.get(&partition), offset, (partition, &extent), report)?;
        Ok(Start { partition, extent, progress })
    };
    (0..).zip(offset_ranges).zip(offsets).map(start).collect()
}

pub fn read_progress(positions: &str, inspector: &mut dyn Inspect) -> Result<BTreeMap<i32, Progress>> {
    let (extent, mut latest) = (inspector.offset_ranges(&[(positions.into(), 0)])?.remove(0), BTreeMap::new());
    inspector.scan(positions, &[(0, extent)], &mut |incoming| {
        if let Some(partition) = Progress::partition_of(&incoming.record) {
            latest.insert(partition, incoming.record.value);
        }
        ControlFlow::Continue(())
    })?;
    let decoded = latest.into_iter().filter_map(|(partition, value)| Some((partition, Progress::decode(&value?))));
    let progress: Option<_> = decoded.map(|(partition, progress)| Some((partition, progress?))).collect();
    progress.with_context(|| format!("{positions} has a replay's position in a format that this release does not know"))
}

/// Only a replay writes to a replay topic.
fn has_replayed(inspector: &mut dyn Inspect) -> Result<bool> {
    let topics = inspector.own_topics()?.into_iter().filter(|name| name.ends_with(".replay"));
    let places: Vec<TopicPartition> = topics.map(|name| (name, 0)).collect();
    Ok(inspector.offset_ranges(&places)?.iter().any(|extent| extent.end > 0))
}

struct Finder<'a> {
    names: &'a Names,
    topic_id: u128,
    /// The application's, any of which a letter may have reached.
    states: BTreeSet<String>,
}

impl Finder<'_> {
    /// Decides as a task does, and says what the operator should know.
    fn resume(
        &self,
        stored: Option<&Progress>,
        group_offset: Option<GroupOffset>,
        (partition, extent): (i32, &Range<i64>),
        report: &mut Report,
    ) -> Result<Progress> {
        let Names { dead_letters, group, .. } = self.names;
        let place = format!("partition {partition} of {dead_letters}");
        let position = stored.map(|&Progress { offset, topic_id, .. }| Position {
            offset,
            topic_id,
            states: self.states.clone(),
            ..Position::default()
        });
        // A replay commits a copy of its offset, so any other has been set by someone else.
        let set = group_offset.filter(|found| stored.is_none_or(|stored| stored.offset != found.offset));
        let found = find_start(&StartInputs {
            position: position.as_ref(),
            group_offset: set.as_ref(),
            topic_id: self.topic_id,
            extent: extent.clone(),
            states: &self.states,
            is_in_transit: false,
            exactly_once: true,
            starts_at_end: false,
            skips_gaps: true,
        });
        let start = match found {
            Ok(start) => start,
            Err(StartError::PastTheEnd(offset) | StartError::Gap(Range { start: offset, .. })) => bail!(
                "the last replay got to offset {offset}, which {place} does not have; \
                 set the offset of the group {group} there to the first letter to send"
            ),
        };

        let mut kept = stored.filter(|stored| is_same_topic(stored.topic_id, self.topic_id));
        let mut gap_start = None;
        for notice in start.notices {
            match notice {
                StartNotice::Recreated if stored.is_some_and(|stored| stored.first_due() < stored.offset) => {
                    report.lose(format!("{dead_letters} was made again, so the letters that were left out are gone"))
                }
                StartNotice::Recreated => {
                    report.note(format!("{dead_letters} was made again, and is read from its start"))
                }
                StartNotice::Moved(from) => {
                    kept = None;
                    report.note(format!(
                        "the group {group} was moved from offset {from} to {} in {place}, so no earlier letter is sent",
                        start.offset
                    ));
                }
                StartNotice::NotMovedBack(to) => report.note(format!(
                    "the group {group} was moved back to offset {to} in {place}, \
                     which is not obeyed, since state would get letters twice"
                )),
                StartNotice::PastTheEnd(to) => report
                    .note(format!("the group {group} is at offset {to}, past the end of {place}, which is not obeyed")),
                StartNotice::Skipped(gap) => gap_start = Some(gap.start),
            }
        }

        let mut progress = kept.cloned().unwrap_or_else(|| Progress::at(self.topic_id, start.offset));
        let first_due = progress.first_due().min(gap_start.unwrap_or(i64::MAX));
        if first_due < extent.start {
            let last = extent.start - 1;
            report.lose(format!(
                "offsets {first_due} to {last} of {place} were deleted before a replay had sent them all"
            ));
        }
        progress.forget_before(extent.start);
        Ok(progress)
    }
}
