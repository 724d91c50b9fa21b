//! Goes through a table in small steps, to find what has expired and to measure the rest.
//!
//! One pass through the whole table is a round. Between rounds the sweep rests until something can have expired.

use bytes::Bytes;

use super::entry::{self, Expiry};
use super::error::Result;
use super::table::Table;

/// How many entries a step looks at, when it does not have to catch up.
const MIN_ENTRIES_PER_STEP: usize = 2000;
/// While entries expire, a step looks at so many more for each new one that can, so that it outruns the writes.
const ENTRIES_PER_EXPIRING_WRITE: usize = 4;
/// How soon after a write the size is measured again.
const MEASURE_AFTER_MILLIS: i64 = 10_000;

/// The progress of the sweep through one table.
#[derive(Default)]
pub struct Sweep {
    /// The next key, while a round is under way.
    cursor: Option<Bytes>,
    /// The bytes of the entries that this round has kept so far.
    live_bytes: u64,
    /// The next round starts when the clock reaches this time, if not before.
    due_on_clock: i64,
    /// The next round starts when the record time passes this time, if not before.
    due_at_record_time: i64,
    /// When a round is due for the writes that the table does not have yet, if there are any.
    due_once_committed: Option<i64>,
    removed_by_last_step: usize,
    /// How many entries that can expire have been written since the last step.
    expiring_writes: usize,
}

/// What one step has found.
#[derive(Default)]
pub struct Step {
    pub expired_keys: Vec<Bytes>,
    /// The bytes of the entries that are left, if this step ends a round.
    pub table_size: Option<u64>,
}

impl Sweep {
    /// Asks for a round that finds the entry when that expires, and for one that measures the table soon.
    pub fn on_write(&mut self, expiry: Expiry, now: i64) {
        let due = expiry.clock.min(now + MEASURE_AFTER_MILLIS);
        self.due_once_committed = Some(self.due_once_committed.map_or(due, |earlier| earlier.min(due)));
        if expiry != Expiry::NEVER {
            self.expiring_writes += 1;
        }
    }

    /// Brings the next round forward for the writes. A round that started before their commit may have missed them.
    pub fn on_commit(&mut self) {
        if let Some(due) = self.due_once_committed.take() {
            self.due_on_clock = self.due_on_clock.min(due);
        }
    }

    /// Has the next round start as soon as it can.
    pub fn make_due(&mut self) {
        self.due_on_clock = 0;
    }

    pub fn step(&mut self, table: &dyn Table, now: i64, record_time: i64) -> Result<Step> {
        let max_entries = self.take_step_length();
        let first_key = match self.cursor.take() {
            Some(cursor) => cursor,
            None if self.is_due(now, record_time) => {
                self.start_round();
                Bytes::new()
            }
            None => return Ok(Step::default()),
        };

        let mut expired_keys = Vec::new();
        for (index, stored) in table.range(&first_key, b"").enumerate() {
            let (key, stored) = stored?;
            if index == max_entries {
                self.cursor = Some(key);
                break;
            }
            let (_, expiry) = entry::decode(&stored)?;
            if expiry.has_passed(now, record_time) {
                expired_keys.push(key);
            } else {
                self.live_bytes += (key.len() + stored.len()) as u64;
                self.come_back_for(expiry, now);
            }
        }
        self.removed_by_last_step = expired_keys.len();

        let table_size = if self.cursor.is_none() { Some(self.live_bytes) } else { None };
        Ok(Step { expired_keys, table_size })
    }

    /// How many entries this step may look at. It resets the counts from which that follows.
    fn take_step_length(&mut self) -> usize {
        let removed = std::mem::take(&mut self.removed_by_last_step);
        let written = std::mem::take(&mut self.expiring_writes);
        if removed == 0 {
            return MIN_ENTRIES_PER_STEP;
        }
        MIN_ENTRIES_PER_STEP + ENTRIES_PER_EXPIRING_WRITE * written
    }

    fn is_due(&self, now: i64, record_time: i64) -> bool {
        now >= self.due_on_clock || record_time > self.due_at_record_time
    }

    fn start_round(&mut self) {
        self.due_on_clock = i64::MAX;
        self.due_at_record_time = i64::MAX;
        self.live_bytes = 0;
    }

    /// Has a round start when the time that an entry still waits for has come.
    fn come_back_for(&mut self, expiry: Expiry, now: i64) {
        if expiry.clock > now {
            self.due_on_clock = self.due_on_clock.min(expiry.clock);
        } else {
            self.due_at_record_time = self.due_at_record_time.min(expiry.record_time);
        }
    }
}
