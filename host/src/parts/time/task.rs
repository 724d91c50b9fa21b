//! What one task knows of time: that of its own partition, or what the tasks before it have said of theirs.

use std::collections::BTreeMap;

use super::mark::{self, Mark};
use super::pace::Pace;
use super::progress::{Progress, SourceTime};
use crate::layout::{SourceTimes, TopicPartition};
use crate::message::{Incoming, NO_TIME};
use crate::parts::effects::Effects;

/// Only `source_times` is committed. Marks are sent again and again, so a new task soon has the rest.
pub struct TaskTime {
    pub source_times: SourceTimes,
    /// When, by the clock, one of those last moved, or else when the task started.
    pub(super) changed_at: i64,
    quiet: Option<Quiet>,
    /// For each part, the progress of each task that sends marks here.
    marks: BTreeMap<String, BTreeMap<TopicPartition, Progress>>,
    pub(super) pace: Pace,
}

/// A spell in which the partition has been read to its end and has had no record. Its times are the clock's.
#[derive(Clone, Copy)]
struct Quiet {
    since: i64,
    checked_at: i64,
}

impl TaskTime {
    pub fn new(source_times: SourceTimes, now: i64) -> Self {
        Self { source_times, changed_at: now, quiet: None, marks: BTreeMap::new(), pace: Pace::default() }
    }

    /// Goes back to the committed times. A quiet partition stays so, or a few aborts would keep it from being idle.
    pub fn rewind(&mut self, source_times: SourceTimes, has_unread_records: bool, now: i64) {
        *self = Self { quiet: self.quiet.filter(|_| !has_unread_records), ..Self::new(source_times, now) };
    }

    /// Call it for each batch of records that the pipeline has processed.
    pub fn note_records(&mut self, effects: &Effects, now: i64) {
        self.quiet = None;
        if !effects.source_times.is_empty() {
            self.source_times.extend(effects.source_times.clone());
            self.changed_at = now;
        }
    }

    /// Notes that the partition was read to its end at `now`, and has been watched since the last such call.
    pub fn note_at_end(&mut self, now: i64) {
        let since = self.quiet.map_or(now, |quiet| quiet.since);
        self.quiet = Some(Quiet { since, checked_at: now });
    }

    /// Call it when the partition has records that are not read, or when that is not known.
    pub fn end_quiet(&mut self) {
        self.quiet = None;
    }

    /// When, by the clock, the partition will have been quiet for `idle`, if no record comes.
    pub(super) fn idle_at(&self, idle: Option<i64>) -> Option<i64> {
        Some(self.quiet?.since + idle?)
    }

    /// Takes in the marks at the start of some records of a repartition topic. Says how many records those are.
    pub fn take_marks(&mut self, records: &[Incoming]) -> usize {
        let mut count = 0;
        for marks in records.iter().map_while(|incoming| mark::read(&incoming.record)) {
            for Mark { from, part, progress } in marks {
                self.marks.entry(part).or_default().insert(from, progress);
            }
            count += 1;
        }
        count
    }

    /// The progress of the task's own partition, by one of its times. `idle` is that of the part which it is for.
    pub(super) fn own_progress(&self, source: TopicPartition, time_name: &str, idle: Option<i64>) -> Progress {
        let time = self.source_times.get(time_name).copied().unwrap_or(NO_TIME);
        let progress =
            Progress { slowest: None, greatest: time, changed_at: self.changed_at, checked: None, held: None };
        match (self.quiet, idle) {
            (Some(Quiet { since, checked_at }), Some(idle)) if since + idle <= checked_at => Progress {
                changed_at: since + idle,
                checked: Some(SourceTime { time: checked_at, source }),
                ..progress
            },
            _ => Progress { slowest: Some(SourceTime { time, source }), ..progress },
        }
    }

    /// The progress of all that send marks for a part. If one has sent none yet, it is the error.
    ///
    /// `senders` has the name of each topic whose tasks do, and its number of partitions.
    pub(super) fn heard_progress<'a>(
        &self,
        part: &str,
        senders: impl Iterator<Item = (&'a str, i32)>,
    ) -> Result<Option<Progress>, TopicPartition> {
        let mut merged: Option<Progress> = None;
        for (topic, partitions) in senders {
            let of_topic = (topic.to_owned(), 0)..=(topic.to_owned(), i32::MAX);
            let mut next = 0;
            // Partitions that were added since `senders` was known count too.
            for ((_, number), progress) in
                self.marks.get(part).into_iter().flat_map(|marks| marks.range(of_topic.clone()))
            {
                if *number != next {
                    return Err((topic.to_owned(), next));
                }
                next += 1;
                merged = merged.into_iter().chain([progress.clone()]).reduce(Progress::merge);
            }
            if next < partitions {
                return Err((topic.to_owned(), next));
            }
        }
        Ok(merged)
    }
}
