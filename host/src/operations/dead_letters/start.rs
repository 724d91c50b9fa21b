//! Finds where a replay goes on in each partition of the dead-letter topic.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Context, Result, bail};

use super::names::{REPLAY_TOPIC_SUFFIX, ReplayNames};
use super::progress::{self, Progress};
use super::report::Report;
use crate::kafka::{Inspect, TopicDescription};
use crate::layout::{
    GroupOffset, Layout, Position, StartError, StartInputs, StartNotice, TopicPartition, find_start, is_same_topic,
};

/// Where the replay of one partition begins.
pub struct PartitionStart {
    pub partition: i32,
    /// The offsets that the partition has.
    pub offset_range: Range<i64>,
    pub progress: Progress,
}

/// Gives a start for each partition of `topic`, the dead-letter topic.
///
/// For one who `only_reads`, the group's offsets are optional. For any other, earlier replays must have been fenced.
pub fn find(
    names: &ReplayNames,
    topic: TopicDescription,
    layout: &Layout,
    inspector: &mut dyn Inspect,
    report: &mut Report,
    only_reads: bool,
) -> Result<Vec<PartitionStart>> {
    let ReplayNames { dead_letter_topic, group, .. } = names;
    let partitions: Vec<TopicPartition> =
        (0..topic.partitions).map(|number| (dead_letter_topic.clone(), number)).collect();
    let stored = progress::read_all(&names.positions_topic, inspector)?;
    let group_offsets = if only_reads {
        inspector.group_offsets(group, &partitions).unwrap_or_else(|_| vec![None; partitions.len()])
    } else {
        let offsets = inspector.stable_group_offsets(group, &partitions)?;
        offsets.with_context(|| format!("Kafka holds back the offsets of the group {group}; try again"))?
    };
    let offset_ranges = inspector.offset_ranges(&partitions)?;

    let has_no_progress = stored.is_empty() && group_offsets.iter().all(Option::is_none);
    let has_dead_letters = offset_ranges.iter().any(|range| !range.is_empty());
    if has_no_progress && has_dead_letters && has_ever_replayed(inspector)? {
        bail!(
            "there has been a replay, and nothing says which letters it has sent; \
             set the offset of the group {group} in {dead_letter_topic} to the first letter to send"
        );
    }

    let states = layout.parts.values().filter_map(|part| Some(part.state.as_ref()?.name.clone())).collect();
    let mut starts = Vec::new();
    for ((partition, offset_range), group_offset) in (0..).zip(offset_ranges).zip(group_offsets) {
        let resolver = StartResolver {
            names,
            topic_id: topic.id,
            states: &states,
            partition,
            offset_range: &offset_range,
            stored: stored.get(&partition),
        };
        let progress = resolver.resolve(group_offset, report)?;
        starts.push(PartitionStart { partition, offset_range, progress });
    }
    Ok(starts)
}

/// Only a replay writes to a replay topic, so any offset there is proof of one.
fn has_ever_replayed(inspector: &mut dyn Inspect) -> Result<bool> {
    let replay_topics = inspector.own_topics()?.into_iter().filter(|name| name.ends_with(REPLAY_TOPIC_SUFFIX));
    let partitions: Vec<TopicPartition> = replay_topics.map(|name| (name, 0)).collect();
    Ok(inspector.offset_ranges(&partitions)?.iter().any(|range| range.end > 0))
}

/// Decides for one partition as a task decides where it starts.
struct StartResolver<'a> {
    names: &'a ReplayNames,
    /// The id that the dead-letter topic has now.
    topic_id: u128,
    /// The names of the application's states, any of which a dead letter may have reached.
    states: &'a BTreeSet<String>,
    partition: i32,
    offset_range: &'a Range<i64>,
    /// The progress of the last replay.
    stored: Option<&'a Progress>,
}

impl StartResolver<'_> {
    /// Gives the progress to go on from, and reports what the operator should know.
    fn resolve(&self, group_offset: Option<GroupOffset>, report: &mut Report) -> Result<Progress> {
        let position = self.stored.map(|stored| self.as_position(stored));
        let moved_offset = group_offset.filter(|group_offset| !self.is_own_copy(group_offset));
        let found = find_start(&StartInputs {
            position: position.as_ref(),
            group_offset: moved_offset.as_ref(),
            topic_id: self.topic_id,
            offset_range: self.offset_range.clone(),
            states: self.states,
            is_in_transit: false,
            exactly_once: true,
            starts_at_end: false,
            skips_gaps: true,
        });
        let start = match found {
            Ok(start) => start,
            Err(StartError::PastTheEnd(offset) | StartError::Gap(Range { start: offset, .. })) => bail!(
                "the last replay got to offset {offset}, which {} does not have; \
                 set the offset of the group {} there to the first letter to send",
                self.describe_partition(),
                self.names.group
            ),
        };
        for notice in &start.notices {
            self.report_notice(notice, start.offset, report);
        }

        let was_moved = start.notices.iter().any(|notice| matches!(notice, StartNotice::Moved(_)));
        let mut progress = match self.stored {
            Some(stored) if !was_moved && is_same_topic(stored.topic_id, self.topic_id) => stored.clone(),
            // What a filter has closed beyond the new offset stays closed.
            Some(stored) if is_same_topic(stored.topic_id, self.topic_id) && start.offset >= stored.offset => {
                Progress { filtered: stored.filtered.clone(), ..Progress::at(self.topic_id, start.offset) }
            }
            _ => Progress::at(self.topic_id, start.offset),
        };
        self.report_deleted(&progress, &start.notices, report);
        progress.forget_before(self.offset_range.start);
        Ok(progress)
    }

    fn as_position(&self, stored: &Progress) -> Position {
        Position {
            offset: stored.offset,
            topic_id: stored.topic_id,
            states: self.states.clone(),
            ..Position::default()
        }
    }

    /// A replay commits a copy of its offset to the group, so any other offset has been set by someone else.
    fn is_own_copy(&self, group_offset: &GroupOffset) -> bool {
        self.stored.is_some_and(|stored| stored.offset == group_offset.offset)
    }

    fn report_notice(&self, notice: &StartNotice, start_offset: i64, report: &mut Report) {
        let ReplayNames { dead_letter_topic, group, .. } = self.names;
        let partition = self.describe_partition();
        match notice {
            StartNotice::Recreated if self.stored.is_some_and(Progress::has_deferred) => {
                report.note_loss(format!(
                    "{dead_letter_topic} was made again, so the letters that were left out are gone"
                ));
            }
            StartNotice::Recreated => {
                report.note(format!("{dead_letter_topic} was made again, and is read from its start"))
            }
            StartNotice::Moved(from) => report.note(format!(
                "the group {group} was moved from offset {from} to {start_offset} in {partition}, \
                 so no earlier letter is sent"
            )),
            StartNotice::NotMovedBack(to) => report.note(format!(
                "the group {group} was moved back to offset {to} in {partition}, \
                 which is not obeyed, since state would get letters twice"
            )),
            StartNotice::PastTheEnd(to) => report
                .note(format!("the group {group} is at offset {to}, past the end of {partition}, which is not obeyed")),
            // `report_deleted` tells of a gap, together with the deferred dead letters that are gone.
            StartNotice::Skipped(_) => {}
        }
    }

    /// Reports the offsets that were due, and that the partition no longer has.
    fn report_deleted(&self, progress: &Progress, notices: &[StartNotice], report: &mut Report) {
        let mut first_due = progress.first_due();
        for notice in notices {
            if let StartNotice::Skipped(gap) = notice {
                first_due = first_due.min(gap.start);
            }
        }
        if first_due < self.offset_range.start {
            let last_deleted = self.offset_range.start - 1;
            let partition = self.describe_partition();
            report.note_loss(format!(
                "offsets {first_due} to {last_deleted} of {partition} were deleted before a replay had sent them all"
            ));
        }
    }

    fn describe_partition(&self) -> String {
        format!("partition {} of {}", self.partition, self.names.dead_letter_topic)
    }
}
