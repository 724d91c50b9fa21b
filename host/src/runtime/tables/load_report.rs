//! Says how a table's load is going, in the log and in its gauges.

use std::time::{Duration, Instant};

use crate::tables::{Applied, TableSource};
use crate::telemetry::{GaugeShare, Logger, instruments};

const LOG_INTERVAL: Duration = Duration::from_secs(5);
/// The health has the progress in such steps, since each change of it costs a heartbeat.
const PERCENT_STEP: u64 = 10;

/// One load, from the table's start or from its checkpoint, up to the end of its topic.
pub struct LoadReport {
    began: Instant,
    logged_at: Instant,
    total_offsets: u64,
    read: u64,
    skipped: u64,
    remaining: GaugeShare,
}

/// Names a table for use in a sentence.
pub fn describe(source: &TableSource) -> String {
    format!("the table `{}` of {}", source.name(), source.telemetry.application)
}

impl LoadReport {
    pub fn new(source: &TableSource, total_offsets: u64) -> Self {
        let now = Instant::now();
        let remaining = GaugeShare::of(source.telemetry.series(&instruments::RESTORE_REMAINING));
        Self { began: now, logged_at: now, total_offsets, read: 0, skipped: 0, remaining }
    }

    pub fn note_record(&mut self, applied: Applied) {
        self.read += 1;
        self.skipped += u64::from(applied == Applied::Skipped);
    }

    /// Gives the percentage for the health.
    pub fn note_progress(&mut self, source: &TableSource, logger: &Logger, offsets_left: u64) -> u64 {
        self.remaining.set(offsets_left);
        let percent = 100 * self.total_offsets.saturating_sub(offsets_left) / self.total_offsets.max(1);
        if self.logged_at.elapsed() >= LOG_INTERVAL {
            self.logged_at = Instant::now();
            let table = describe(source);
            logger.info(format_args!("{table} loads: {percent}%, {offsets_left} offsets left"));
        }
        percent - percent % PERCENT_STEP
    }

    pub fn finish(self, source: &TableSource, logger: &Logger) {
        let Self { read, skipped, .. } = self;
        let (table, duration) = (describe(source), self.began.elapsed());
        logger.info(format_args!("{table} is loaded in {duration:.1?}; records read: {read}"));
        if skipped > 0 {
            logger.warning(format_args!("{table} lacks the rows of the records that it skipped: {skipped} of {read}"));
        }
    }
}
