//! Decides how far a part's time may go, from the progress of all its source partitions.

use super::progress::Progress;
use crate::message::NO_TIME;

/// What a task remembers from one progress to the next. Without it the time only goes on a little later.
#[derive(Default)]
pub struct Pace {
    unconfirmed: Option<Anchor>,
    /// Where the time stood when the last of the partitions became idle.
    idle_from: Option<Anchor>,
    has_seen_progress: bool,
}

/// A part's time, and a moment on the clock that goes with it.
#[derive(Clone, Copy)]
struct Anchor {
    time: i64,
    clock: i64,
}

impl Pace {
    /// The time that follows `time`. It is never earlier.
    pub fn next_time(&mut self, time: i64, progress: &Progress, now: i64) -> i64 {
        let reached = match progress.idle_millis() {
            Some(idle_millis) => self.go_on_by_the_clock(time, progress, idle_millis),
            None => self.confirmed_record_time(progress),
        };
        self.has_seen_progress = true;
        time.max(reached.min(now).min(progress.held.unwrap_or(i64::MAX)))
    }

    /// An idle partition may have had records since it was checked, or its host may be gone. So a time that the other
    /// partitions have reached counts only once every idle one has been checked after that.
    fn confirmed_record_time(&mut self, progress: &Progress) -> i64 {
        let latest = Anchor { time: progress.record_time(), clock: progress.changed_at };
        let checked_at = progress.checked_at();
        if latest.clock <= checked_at {
            self.unconfirmed = None;
            return latest.time;
        }

        // The records may always be ahead of the checks, so one earlier time is kept until they have caught up with it.
        let confirmed = self.unconfirmed.take_if(|earlier| earlier.clock <= checked_at);
        self.unconfirmed.get_or_insert(latest);
        confirmed.map_or(NO_TIME, |earlier| earlier.time.min(latest.time))
    }

    fn go_on_by_the_clock(&mut self, time: i64, progress: &Progress, idle_millis: i64) -> i64 {
        self.unconfirmed = None;
        self.idle_from.take_if(|anchor| anchor.clock != progress.changed_at);
        let anchor = self.idle_from.get_or_insert_with(|| {
            // A task that has just started may find a time that has gone on during this very spell.
            let before = if self.has_seen_progress { time } else { time.saturating_sub(idle_millis) };
            Anchor { time: before.max(progress.greatest), clock: progress.changed_at }
        });
        anchor.time.saturating_add(idle_millis)
    }
}
