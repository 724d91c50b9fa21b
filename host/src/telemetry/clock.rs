//! The time that telemetry is stamped with, and that state expires by.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

/// A step back of up to this is waited out. After a longer one, time would stand still for too long.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

type Listener = Box<dyn Fn(Duration) + Send + Sync>;

static CLOCK: Clock = Clock::new();

struct Clock {
    latest: AtomicU64,
    listener: OnceLock<Listener>,
}

impl Clock {
    const fn new() -> Self {
        Self { latest: AtomicU64::new(0), listener: OnceLock::new() }
    }

    fn read(&self, system: impl FnOnce() -> u64) -> u64 {
        // In this order, a thread that is held up between the two does not take that for a step.
        let latest = self.latest.load(SeqCst);
        let now = system();
        let step = Duration::from_nanos(latest.saturating_sub(now));
        if step <= LONGEST_WAIT {
            return self.latest.fetch_max(now, SeqCst).max(now);
        }
        let is_first_to_see = self.latest.compare_exchange(latest, now, SeqCst, SeqCst).is_ok();
        if let Some(listener) = self.listener.get().filter(|_| is_first_to_see) {
            listener(step);
        }
        now
    }
}

/// Nanoseconds since the epoch. It goes back only if the system's clock does so by more than two seconds.
pub fn nanos() -> u64 {
    CLOCK.read(|| SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64)
}

pub fn millis() -> i64 {
    (nanos() / 1_000_000) as i64
}

/// Has `listener` told of each step back, on the thread that sees it. The first listener stays.
pub(super) fn on_step_back(listener: impl Fn(Duration) + Send + Sync + 'static) {
    let _ = CLOCK.listener.set(Box::new(listener));
}

/// RFC 3339 in UTC, to the millisecond.
pub fn text(nanos: u64) -> String {
    format!("{:.3}", jiff::Timestamp::from_nanosecond(nanos.into()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_step_back_is_waited_out_and_a_large_one_is_followed_and_told_once() {
        const SECOND: u64 = 1_000_000_000;
        let (clock, (tell, told)) = (Clock::new(), std::sync::mpsc::channel());
        assert!(clock.listener.set(Box::new(move |step| tell.send(step).unwrap())).is_ok());
        let read = [100, 99, 101, 3701, 102, 103, 102].map(|seconds| clock.read(|| seconds * SECOND) / SECOND);
        assert_eq!(read, [100, 100, 101, 3701, 102, 103, 103]);
        assert_eq!(Vec::from_iter(told.try_iter()), [Duration::from_secs(3599)]);
    }

    #[test]
    fn a_thread_that_is_held_up_does_not_set_the_time_back() {
        let (clock, later) = (Clock::new(), 1 << 40);
        let held_up = || {
            clock.read(|| later);
            1
        };
        assert_eq!(clock.read(held_up), later);
    }
}
