//! Holds an application's log to `limits.logRate`.

use std::time::Instant;

/// A token bucket that holds up to a second's worth of records.
///
/// The rate comes with each call, since a swap can change it while the bucket stays.
pub struct TokenBucket {
    tokens: f64,
    refilled_at: Instant,
}

impl TokenBucket {
    /// Makes a bucket that is full at any rate.
    pub fn full() -> Self {
        Self { tokens: f64::MAX, refilled_at: Instant::now() }
    }

    /// Takes a token if there is one, and says whether there was.
    pub fn try_take(&mut self, per_second: f64, now: Instant) -> bool {
        let earned = per_second * now.duration_since(self.refilled_at).as_secs_f64();
        self.tokens = per_second.min(self.tokens + earned);
        self.refilled_at = now;

        if self.tokens < 1.0 {
            return false;
        }
        self.tokens -= 1.0;
        true
    }
}
