//! Brings a local table up to the end of its changelog, in steps that are short enough for the worker to go on.

use std::time::{Duration, Instant};

use super::Surroundings;
use super::holding::Holding;
use super::stage::StageState;
use crate::kafka::{Broker, Result};
use crate::message::Partition;
use crate::state::{Checkpoint, StateStore, Table};
use crate::telemetry::{GaugeShare, Instrument, instruments};

/// Kafka's default for `delete.retention.ms`, for a changelog whose own cannot be read.
const USUAL_TOMBSTONE_MILLIS: i64 = 24 * 3600 * 1000;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

pub struct Restore {
    table: Box<dyn Table>,
    changelog: Partition,
    checkpoint: Checkpoint,
    first: i64,
    end: i64,
    /// When it first read, and when it last logged.
    times: Option<(Instant, Instant)>,
    remaining: GaugeShare,
    size: GaugeShare,
}

impl Restore {
    /// Gives nothing while another worker has the table.
    pub fn open(
        broker: &mut impl Broker,
        around: &Surroundings,
        state: &StageState,
        number: i32,
    ) -> Result<Option<Self>> {
        let changelog = Partition { topic: state.changelog, number };
        let place = around.topology.place(changelog);
        let opened = around.tables.open(&place.0, number);
        around.tables.take_warnings().into_iter().for_each(|warning| around.logger.warning(warning));
        let Some(mut table) = opened? else { return Ok(None) };
        let extent = broker.inspector().offset_ranges(&[place])?.remove(0);
        let (topic_info, now) = (&broker.topic_info()[changelog.topic.0], broker.now().millis);
        let is_usable = |kept: &Checkpoint| {
            // The last offset is a transaction's marker.
            let is_whole = kept.offset + 1 >= extent.end;
            // A table that is further behind may have missed a tombstone.
            let is_recent = now - kept.time < topic_info.tombstone_millis.unwrap_or(USUAL_TOMBSTONE_MILLIS);
            // A broker without topic ids gives 0, also for a changelog that was made anew.
            let is_of_this_log = topic_info.id != 0 && kept.log_id == topic_info.id;
            is_of_this_log && (extent.start..=extent.end).contains(&kept.offset) && (is_whole || is_recent)
        };
        let checkpoint = match table.checkpoint()?.filter(is_usable) {
            Some(kept) => kept,
            None => table.clear().map(|()| Checkpoint { log_id: topic_info.id, offset: extent.start, time: now })?,
        };
        let share = |instrument: &'static Instrument| {
            let labels = [("application", &*around.topology.application), ("part", &state.part)];
            GaugeShare::of(around.metrics.series(instrument, &labels))
        };
        let (mut remaining, size) = (share(&instruments::RESTORE_REMAINING), share(&instruments::STATE_SIZE));
        remaining.set(extent.end.abs_diff(checkpoint.offset));
        let (first, end) = (checkpoint.offset, extent.end);
        Ok(Some(Self { table, changelog, checkpoint, first, end, times: None, remaining, size }))
    }

    pub fn is_of_nothing(&self) -> bool {
        self.end == 0
    }

    pub fn is_done(&self) -> bool {
        self.checkpoint.offset >= self.end
    }

    /// Says whether it got further, and has more to read.
    pub fn read(&mut self, broker: &mut impl Broker, around: &Surroundings) -> Result<bool> {
        let (began, logged) = *self.times.get_or_insert((broker.now().instant, broker.now().instant));
        let batch = broker.read(self.changelog, self.checkpoint.offset)?;
        let has_moved = batch.next > self.checkpoint.offset;
        if has_moved {
            self.checkpoint.offset = batch.next;
            let writes =
                batch.records.into_iter().filter_map(|incoming| Some((incoming.record.key?, incoming.record.value)));
            // No part writes a longer key, and the table cannot hold one.
            self.table.apply(writes.filter(|(key, _)| key.len() <= 8192).collect(), self.checkpoint)?;
        }

        let (offset, now, first, end) = (self.checkpoint.offset, broker.now().instant, self.first, self.end);
        self.remaining.set((end - offset).max(0) as u64);
        let (name, (topic, number)) = (&around.topology.application, around.topology.place(self.changelog));
        let what = format_args!("partition {number} of {topic}");
        if self.is_done() {
            around
                .logger
                .info(format_args!("{name} restored {what} from offset {first} to {offset} in {:.1?}", now - began));
        } else if now >= logged + PROGRESS_INTERVAL {
            self.times = Some((began, now));
            let percent = 100 * (offset - first) / (end - first);
            around.logger.info(format_args!("{name} restores {what}: {percent}%, at offset {offset} of {end}"));
        }
        Ok(has_moved && !self.is_done())
    }

    pub fn finish(self) -> Result<Holding> {
        let Self { table, changelog, checkpoint, size, .. } = self;
        Ok(Holding { store: Some(StateStore::new(table)?), changelog, checkpoint, size })
    }
}
