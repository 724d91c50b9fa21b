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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parts::time::progress::SourceTime;

    const NOW: i64 = 1_000_000;

    fn at(time: i64) -> Option<SourceTime> {
        Some(SourceTime { time, source: ("t".into(), 0) })
    }

    /// A partition whose latest time has been `time` since `changed_at`.
    fn active(time: i64, changed_at: i64) -> Progress {
        Progress { slowest: at(time), greatest: time, changed_at, checked: None, held: None }
    }

    fn idle(greatest: i64, since: i64, checked_at: i64) -> Progress {
        Progress { slowest: None, greatest, changed_at: since, checked: at(checked_at), held: None }
    }

    #[test]
    fn time_is_that_of_the_slowest_partition_but_never_goes_back_or_past_the_clock_or_a_held_result() {
        let next = |time, progress| Pace::default().next_time(time, &progress, NOW);
        assert_eq!(next(NO_TIME, active(700, 0).merge(active(500, 0))), 500);
        assert_eq!(next(600, active(500, 0)), 600);
        assert_eq!(next(0, active(NOW + 5, 0)), NOW);
        assert_eq!(next(0, active(900, 0).behind(100, None)), 800);
        assert_eq!(next(0, active(900, 0).behind(100, Some(300))), 300);
    }

    #[test]
    fn an_idle_partition_holds_time_back_only_until_it_is_checked_again() {
        let mut pace = Pace::default();
        assert_eq!(pace.next_time(0, &active(500, 20).merge(idle(100, 5, 10)), NOW), 0);
        assert_eq!(pace.next_time(0, &active(900, 40).merge(idle(100, 5, 30)), NOW), 500);
        assert_eq!(pace.next_time(500, &active(900, 40).merge(idle(100, 5, 40)), NOW), 900);
    }

    #[test]
    fn when_all_are_idle_time_goes_on_for_as_long_as_all_are_known_to_be() {
        let mut pace = Pace::default();
        assert_eq!(pace.next_time(100, &idle(100, 10, 50).merge(idle(500, 20, 80)), NOW), 530);
        assert_eq!(pace.next_time(530, &idle(100, 10, 90).merge(idle(500, 20, 80)), NOW), 560);
        // A task that takes over must not count the spell twice.
        assert_eq!(Pace::default().next_time(560, &idle(500, 20, 90), NOW), 570);
        assert_eq!(Pace::default().next_time(NO_TIME, &idle(NO_TIME, 20, 90), NOW), NO_TIME);
    }
}
