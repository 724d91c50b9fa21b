//! How long a worker waits before it connects again after a failure.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

const MIN_DELAY: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(3);
/// A connection that has lasted longer than this has worked, so the delays start again from the shortest.
const RESET_AFTER: Duration = Duration::from_secs(30);

/// Delays that double while connections fail soon after each other.
pub struct ReconnectBackoff {
    delays: ExponentialBackoff,
}

impl ReconnectBackoff {
    pub fn new() -> Self {
        // The shortest delay is only for a connection that has worked.
        Self { delays: delays_from(2 * MIN_DELAY) }
    }

    /// The delay after a connection that has failed when it was this old.
    pub fn next_delay(&mut self, connection_age: Duration) -> Duration {
        if connection_age > RESET_AFTER {
            self.delays = delays_from(MIN_DELAY);
        }
        self.delays.next().unwrap_or(MAX_DELAY)
    }
}

fn delays_from(first: Duration) -> ExponentialBackoff {
    ExponentialBuilder::new().with_min_delay(first).with_max_delay(MAX_DELAY).without_max_times().build()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_doubles_to_its_limit_and_starts_again_after_a_connection_that_worked() {
        let mut backoff = ReconnectBackoff::new();
        let ages_in_seconds = [0, 0, 0, 0, 30, 31, 0, 0];
        let delays = ages_in_seconds.map(|age| backoff.next_delay(Duration::from_secs(age)));
        assert_eq!(delays, [500, 1000, 2000, 3000, 3000, 250, 500, 1000].map(Duration::from_millis));
    }
}
