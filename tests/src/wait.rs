//! Waiting for an outcome, and how long a test goes on.

use std::fmt::Debug;
use std::time::{Duration, Instant};

const FIRST_POLL_DELAY: Duration = Duration::from_millis(10);
const MAX_POLL_DELAY: Duration = Duration::from_millis(400);

/// Chooses the size of a test: `usual` in CI, and `full` under `make soak`.
pub fn size(usual: usize, full: usize) -> usize {
    if std::env::var_os("WEIR_SOAK").is_some() { full } else { usual }
}

/// Only a test that is about to fail waits this long. The variable `WEIR_PATIENCE` sets it, in seconds.
pub(crate) fn timeout() -> Duration {
    let chosen_seconds = std::env::var("WEIR_PATIENCE").ok().and_then(|seconds| seconds.parse().ok());
    Duration::from_secs(chosen_seconds.unwrap_or(size(120, 900) as u64))
}

/// Calls `observe` until `is_done` holds for its result, and returns that result.
///
/// If the time runs out, the test fails and shows the last result. So a caller may put things in the result that are
/// only there to explain a failure.
#[track_caller]
pub fn until<T: Debug>(mut observe: impl FnMut() -> T, is_done: impl Fn(&T) -> bool) -> T {
    let deadline = Instant::now() + timeout();
    let mut delay = FIRST_POLL_DELAY;
    loop {
        let observed = observe();
        if is_done(&observed) {
            return observed;
        }
        assert!(Instant::now() < deadline, "gave up waiting, and last saw {:.3000}", format!("{observed:?}"));
        std::thread::sleep(delay);
        delay = MAX_POLL_DELAY.min(delay * 2);
    }
}

/// Calls `observe` until it returns `expected`.
#[track_caller]
pub fn until_equal<T: Debug + PartialEq<U>, U>(observe: impl FnMut() -> T, expected: U) {
    until(observe, |observed| *observed == expected);
}
