//! The time that telemetry is stamped with, and that state expires by.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

/// When the system's clock steps back by up to this, time stands still until it has caught up. A longer step is
/// followed, since time would stand still for too long.
const MAX_STANDSTILL: Duration = Duration::from_secs(2);

pub const NANOS_PER_MILLI: u64 = 1_000_000;

/// Is called with the size of a step back that the clock follows.
type Listener = Box<dyn Fn(Duration) + Send + Sync>;

static CLOCK: Clock = Clock::new();

/// The system's clock, without its small steps back.
struct Clock {
    /// The latest time that it has given, in nanoseconds since the epoch.
    latest: AtomicU64,
    listener: OnceLock<Listener>,
}

impl Clock {
    const fn new() -> Self {
        Self { latest: AtomicU64::new(0), listener: OnceLock::new() }
    }

    fn read(&self, read_system_clock: impl FnOnce() -> u64) -> u64 {
        // `latest` is read first. Otherwise a thread that is held up between the two would take that for a step.
        let latest = self.latest.load(SeqCst);
        let now = read_system_clock();
        let step = Duration::from_nanos(latest.saturating_sub(now));
        if step <= MAX_STANDSTILL {
            let previous = self.latest.fetch_max(now, SeqCst);
            return previous.max(now);
        }

        let is_first_to_see = self.latest.compare_exchange(latest, now, SeqCst, SeqCst).is_ok();
        if is_first_to_see && let Some(listener) = self.listener.get() {
            listener(step);
        }
        now
    }
}

/// Nanoseconds since the epoch. It goes back only if the system's clock does so by more than two seconds.
pub fn nanos() -> u64 {
    CLOCK.read(|| SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64)
}

/// As [`nanos`], in milliseconds.
pub fn millis() -> i64 {
    (nanos() / NANOS_PER_MILLI) as i64
}

/// Calls `listener` for each step back that is followed, on the thread that sees it. Only the first listener counts.
pub(super) fn on_step_back(listener: impl Fn(Duration) + Send + Sync + 'static) {
    let _ = CLOCK.listener.set(Box::new(listener));
}

/// Formats a time as RFC 3339 in UTC, to the millisecond.
pub fn text(nanos: u64) -> String {
    format!("{:.3}", jiff::Timestamp::from_nanosecond(nanos.into()).unwrap_or_default())
}

/// As [`text`], for milliseconds.
pub fn text_of_millis(millis: i64) -> String {
    text((millis.max(0) as u64).saturating_mul(NANOS_PER_MILLI))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_step_back_is_waited_out_and_a_large_one_is_followed_and_told_once() {
        const SECOND: u64 = 1_000_000_000;
        let clock = Clock::new();
        let (tell, told) = std::sync::mpsc::channel();
        assert!(clock.listener.set(Box::new(move |step| tell.send(step).unwrap())).is_ok());
        let read = [100, 99, 101, 3701, 102, 103, 102].map(|seconds| clock.read(|| seconds * SECOND) / SECOND);
        assert_eq!(read, [100, 100, 101, 3701, 102, 103, 103]);
        assert_eq!(Vec::from_iter(told.try_iter()), [Duration::from_secs(3599)]);
    }

    #[test]
    fn a_thread_that_is_held_up_does_not_set_the_time_back() {
        let clock = Clock::new();
        let later = 1 << 40;
        let held_up = || {
            clock.read(|| later);
            1
        };
        assert_eq!(clock.read(held_up), later);
    }
}
