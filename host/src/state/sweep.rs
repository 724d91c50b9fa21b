//! Goes round a table in small steps, to find what has expired and to measure the rest.

use bytes::Bytes;

use super::entry::{self, Expiry};
use super::{Result, Table};

const SMALLEST_STEP: usize = 2000;
/// How soon after a write the size is measured again, in milliseconds.
const MEASURE_AFTER: i64 = 10_000;

#[derive(Default)]
pub struct Sweep {
    /// The next key, while a round is under way.
    cursor: Option<Bytes>,
    size: u64,
    /// No round starts before this time on the clock, or before this record time.
    due: (i64, i64),
    /// How many entries the last step removed, and how many have been written since that can expire.
    pace: (usize, usize),
}

impl Sweep {
    pub fn note_write(&mut self, expiry: Expiry, now: i64) {
        self.due.0 = self.due.0.min(expiry.clock).min(now + MEASURE_AFTER);
        self.pace.1 += usize::from(expiry != Expiry::NEVER);
    }

    pub fn repeat(&mut self) {
        self.due.0 = 0;
    }

    /// Gives the expired keys, and the table's size if this step ends a round.
    pub fn step(&mut self, table: &dyn Table, now: i64, record_time: i64) -> Result<(Vec<Bytes>, Option<u64>)> {
        let (removed, written) = std::mem::take(&mut self.pace);
        let first = match self.cursor.take() {
            Some(cursor) => cursor,
            None if now < self.due.0 && record_time <= self.due.1 => return Ok((Vec::new(), None)),
            None => {
                (self.due, self.size) = ((i64::MAX, i64::MAX), 0);
                Bytes::new()
            }
        };
        // While there is something to remove, the sweep must outrun the writes.
        let length = SMALLEST_STEP + if removed > 0 { 4 * written } else { 0 };
        let mut expired = Vec::new();
        for (index, stored) in table.range(&first, b"").enumerate() {
            let (key, stored) = stored?;
            if index == length {
                self.cursor = Some(key);
                break;
            }
            let (_, expiry) = entry::decode(&stored)?;
            if expiry.has_passed(now, record_time) {
                expired.push(key);
                continue;
            }
            self.size += (key.len() + stored.len()) as u64;
            match expiry.clock > now {
                true => self.due.0 = self.due.0.min(expiry.clock),
                false => self.due.1 = self.due.1.min(expiry.record_time),
            }
        }
        self.pace.0 = expired.len();
        Ok((expired, self.cursor.is_none().then_some(self.size)))
    }
}
