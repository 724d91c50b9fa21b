//! Brings a local table up to the end of its changelog, in steps that are short enough for the worker to go on.

use std::ops::Range;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::context::WorkerContext;
use super::stage::StageState;
use super::task_store::TaskStore;
use crate::kafka::{Batch, Broker, DEFAULT_TOMBSTONE_MILLIS, Result};
use crate::message::{Incoming, Partition};
use crate::parts::TopicInfo;
use crate::state::{Checkpoint, StateStore, Table};
use crate::telemetry::{GaugeShare, Instrument, instruments};

/// No part writes a longer key, and a table cannot hold one.
const MAX_KEY_BYTES: usize = 8192;
const PROGRESS_LOG_INTERVAL: Duration = Duration::from_secs(5);

/// A local table that is catching up with one partition of a changelog.
pub struct Restore {
    table: Box<dyn Table>,
    changelog: Partition,
    /// How much of the changelog the table has.
    checkpoint: Checkpoint,
    start_offset: i64,
    end_offset: i64,
    /// This is `None` before the first read.
    timing: Option<Timing>,
    remaining_gauge: GaugeShare,
    size_gauge: GaugeShare,
}

/// The times that the log lines of a restore depend on.
#[derive(Clone, Copy)]
struct Timing {
    began: Instant,
    last_logged: Instant,
}

impl Restore {
    /// Opens the local table of one partition of a state. Returns `None` while another worker has that table.
    pub fn open(
        broker: &mut impl Broker,
        context: &WorkerContext,
        state: &StageState,
        number: i32,
    ) -> Result<Option<Self>> {
        let changelog = Partition { topic: state.changelog, number };
        let opened = context.tables.open(&context.topology.topic(state.changelog).name, number);
        for warning in context.tables.take_warnings() {
            context.logger.warning(warning);
        }
        let Some(mut table) = opened? else { return Ok(None) };

        let offsets = broker.inspector().offset_ranges(&[context.topology.topic_partition(changelog)])?.remove(0);
        let topic_info = &broker.topic_info()[changelog.topic.0];
        let now_millis = broker.now().millis;
        let checkpoint = match table.checkpoint()? {
            Some(checkpoint) if can_resume_from(&checkpoint, &offsets, topic_info, now_millis) => checkpoint,
            _ => {
                table.clear()?;
                Checkpoint { log_id: topic_info.id, offset: offsets.start, time: now_millis }
            }
        };

        let mut remaining_gauge = part_gauge(context, &instruments::RESTORE_REMAINING, &state.part);
        let size_gauge = part_gauge(context, &instruments::STATE_SIZE, &state.part);
        remaining_gauge.set(offsets.end.abs_diff(checkpoint.offset));
        Ok(Some(Self {
            table,
            changelog,
            checkpoint,
            start_offset: checkpoint.offset,
            end_offset: offsets.end,
            timing: None,
            remaining_gauge,
            size_gauge,
        }))
    }

    /// Whether nothing was ever written to this partition of the changelog.
    pub fn is_changelog_unwritten(&self) -> bool {
        self.end_offset == 0
    }

    pub fn is_done(&self) -> bool {
        self.checkpoint.offset >= self.end_offset
    }

    /// Reads at least once, and then on until the restore is done, a read gives nothing, or the deadline has passed.
    pub fn read_until(&mut self, deadline: Instant, broker: &mut impl Broker, context: &WorkerContext) -> Result<()> {
        let began = broker.now().instant;
        self.timing.get_or_insert(Timing { began, last_logged: began });
        loop {
            let batch = broker.read(self.changelog, self.checkpoint.offset)?;
            let has_advanced = batch.next > self.checkpoint.offset;
            if has_advanced {
                self.apply(batch)?;
            }

            let now = broker.now().instant;
            self.report_progress(now, context);
            if !has_advanced || self.is_done() || now >= deadline {
                return Ok(());
            }
        }
    }

    /// Turns the table of a restore that is done into the task's store.
    pub fn finish(self) -> Result<TaskStore> {
        let Self { table, changelog, checkpoint, size_gauge, .. } = self;
        Ok(TaskStore { state: Some(StateStore::new(table)?), changelog, checkpoint, size_gauge })
    }

    fn apply(&mut self, batch: Batch) -> Result<()> {
        self.checkpoint.offset = batch.next;
        // The table may keep a write for long, and with it the whole buffer that its record was fetched into.
        let copy = |bytes: &Option<Bytes>| bytes.as_deref().map(Bytes::copy_from_slice);
        let keyed =
            batch.records.iter().filter_map(|Incoming { record, .. }| Some((copy(&record.key)?, copy(&record.value))));
        let writes = keyed.filter(|(key, _)| key.len() <= MAX_KEY_BYTES).collect();
        Ok(self.table.apply(writes, self.checkpoint)?)
    }

    fn report_progress(&mut self, now: Instant, context: &WorkerContext) {
        let offset = self.checkpoint.offset;
        let Self { start_offset, end_offset, .. } = *self;
        self.remaining_gauge.set((end_offset - offset).max(0) as u64);

        let is_done = self.is_done();
        let Some(timing) = &mut self.timing else { return };
        let application = &context.topology.application;
        let topic = &context.topology.topic(self.changelog.topic).name;
        let partition = format_args!("partition {} of {topic}", self.changelog.number);
        if is_done {
            let duration = now - timing.began;
            context.logger.info(format_args!(
                "{application} restored {partition} from offset {start_offset} to {offset} in {duration:.1?}"
            ));
        } else if now >= timing.last_logged + PROGRESS_LOG_INTERVAL {
            timing.last_logged = now;
            let percent = 100 * (offset - start_offset) / (end_offset - start_offset);
            context.logger.info(format_args!(
                "{application} restores {partition}: {percent}%, at offset {offset} of {end_offset}"
            ));
        }
    }
}

/// Whether a table with this checkpoint is right once it has the rest of the changelog, which has these `offsets`.
fn can_resume_from(checkpoint: &Checkpoint, offsets: &Range<i64>, topic_info: &TopicInfo, now_millis: i64) -> bool {
    // A broker without topic ids gives 0, also for a changelog that was made anew.
    let is_of_this_topic = topic_info.id != 0 && checkpoint.log_id == topic_info.id;
    let is_within_log = (offsets.start..=offsets.end).contains(&checkpoint.offset);
    // The last offset is a transaction's marker.
    let is_complete = checkpoint.offset + 1 >= offsets.end;
    // A table that is further behind may have missed a tombstone.
    let is_recent = now_millis - checkpoint.time < topic_info.tombstone_millis.unwrap_or(DEFAULT_TOMBSTONE_MILLIS);
    is_of_this_topic && is_within_log && (is_complete || is_recent)
}

/// One task's share of a gauge that sums over all tasks of a part.
fn part_gauge(context: &WorkerContext, instrument: &'static Instrument, part: &str) -> GaugeShare {
    let labels = [("application", &*context.topology.application), ("part", part)];
    GaugeShare::of(context.metrics.series(instrument, &labels))
}
