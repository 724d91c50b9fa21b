//! A store's record time: the latest timestamp among its records, which Kafka Streams calls stream time.
//!
//! Entries expire by it, so one record from the future must not be able to move it.

/// A record time that is further past the clock is not believed. A producer's clock may be this far ahead.
const MAX_MILLIS_AHEAD: i64 = 60_000;

/// The record time of one store. All times are in milliseconds since the epoch.
#[derive(Default)]
pub struct RecordTime {
    pub current: i64,
    /// What the changelog has.
    pub committed: i64,
    /// The earliest time that was too far ahead to be believed, and that has not been counted since.
    earliest_ahead: Option<i64>,
}

impl RecordTime {
    pub fn new(committed: i64) -> Self {
        Self { current: committed, committed, earliest_ahead: None }
    }

    /// Moves the record time on to a record's timestamp, but never past the clock.
    pub fn advance(&mut self, timestamp: i64, now: i64) {
        if !is_too_far_ahead(timestamp, now) {
            self.current = self.current.max(timestamp.min(now));
            return;
        }

        // Entries must expire even if every record is ahead, so such a time counts once the clock has reached it.
        match self.earliest_ahead {
            Some(earliest) if earliest <= now => {
                self.current = self.current.max(earliest);
                self.earliest_ahead = Some(timestamp);
            }
            Some(earliest) => self.earliest_ahead = Some(earliest.min(timestamp)),
            None => self.earliest_ahead = Some(timestamp),
        }
    }

    /// Drops a record time from the future, which format 1 could store. The next record gives the true one.
    pub fn reset_if_ahead(&mut self, now: i64) {
        if is_too_far_ahead(self.current, now) {
            self.current = 0;
        }
    }
}

fn is_too_far_ahead(time: i64, now: i64) -> bool {
    time > now.saturating_add(MAX_MILLIS_AHEAD)
}
