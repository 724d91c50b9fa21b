//! Decides when to fetch a token, and which one to use meanwhile. It does no I/O, and is told the time.
//!
//! The time is the wall clock's, since tokens expire by that, also while a machine is suspended.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use super::token::Token;

/// A server that gives the same token until it expires is asked no more often than this.
const MIN_INTERVAL: Duration = Duration::from_millis(500);
/// For a token that does not say when it expires.
const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);
const MIN_RETRY_DELAY: Duration = Duration::from_millis(250);
/// Jitter adds up to as much again, so that hosts do not all come back at once.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(4);

pub struct Renewal {
    /// The latest that was fetched. It is kept through failures, since it has life left.
    token: Option<Token>,
    /// Why the latest attempt failed.
    problem: Option<String>,
    attempted: SystemTime,
    /// The time from that attempt to the next.
    interval: Duration,
    max_interval: Duration,
    retry_delays: ExponentialBackoff,
}

impl Renewal {
    pub fn new(max_interval: Duration) -> Self {
        Self {
            token: None,
            problem: None,
            attempted: UNIX_EPOCH,
            interval: Duration::ZERO,
            max_interval,
            retry_delays: retry_delays(),
        }
    }

    /// It is zero once a token should be fetched, and also if the clock has been set back.
    pub fn time_left(&self, now: SystemTime) -> Duration {
        now.duration_since(self.attempted).map_or(Duration::ZERO, |passed| self.interval.saturating_sub(passed))
    }

    /// The next attempt comes after half of the token's life, so the other half is left for an outage.
    pub fn succeeded(&mut self, token: Token, now: SystemTime) {
        let interval = match token.expires {
            Some(expires) => expires.duration_since(now).unwrap_or_default() / 2,
            None => DEFAULT_INTERVAL,
        };
        self.schedule(interval.max(MIN_INTERVAL), now);
        self.token = Some(token);
        self.problem = None;
        self.retry_delays = retry_delays();
    }

    pub fn failed(&mut self, problem: String, now: SystemTime) {
        let delay = self.retry_delays.next().unwrap_or(MAX_RETRY_DELAY);
        self.schedule(delay, now);
        self.problem = Some(problem);
    }

    fn schedule(&mut self, interval: Duration, now: SystemTime) {
        self.attempted = now;
        self.interval = interval.min(self.max_interval);
    }

    /// A token that has not expired, or else why there is none.
    pub fn current(&self, now: SystemTime) -> Result<Token, String> {
        match (&self.token, &self.problem) {
            (Some(token), _) if !token.has_expired(now) => Ok(token.clone()),
            (_, Some(problem)) => Err(problem.clone()),
            (_, None) => Err("the request for one has had no answer yet".into()),
        }
    }
}

fn retry_delays() -> ExponentialBackoff {
    let delays = ExponentialBuilder::new().with_min_delay(MIN_RETRY_DELAY).with_max_delay(MAX_RETRY_DELAY);
    delays.with_jitter().without_max_times().build()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(1_000_000 + seconds)
    }

    fn holding(expires: Option<u64>, max_interval: Duration) -> Renewal {
        let mut renewal = Renewal::new(max_interval);
        assert_eq!(renewal.time_left(at(0)), Duration::ZERO);
        renewal.succeeded(Token { value: "first".into(), expires: expires.map(at) }, at(0));
        renewal
    }

    #[test]
    fn a_token_is_renewed_after_half_of_its_life_or_when_the_clock_goes_back() {
        let renewal = holding(Some(3600), Duration::MAX);
        assert_eq!([0, 1799, 1800].map(|now| renewal.time_left(at(now)).as_secs()), [1800, 1, 0]);
        assert_eq!(renewal.time_left(at(0) - Duration::from_secs(1)), Duration::ZERO);

        assert_eq!(holding(None, Duration::MAX).time_left(at(0)), DEFAULT_INTERVAL);
        assert_eq!(holding(Some(0), Duration::MAX).time_left(at(0)), MIN_INTERVAL);
        assert_eq!(holding(Some(3600), Duration::from_secs(1)).time_left(at(0)), Duration::from_secs(1));
    }

    #[test]
    fn through_an_outage_the_old_token_serves_until_it_expires_and_then_the_cause_is_given() {
        let mut renewal = holding(Some(100), Duration::MAX);
        renewal.failed("down".into(), at(50));
        assert_eq!(renewal.current(at(99)).unwrap().value, "first");
        assert_eq!(renewal.current(at(100)).err().unwrap(), "down");
    }

    #[test]
    fn retries_slow_down_to_a_limit_and_start_afresh_after_a_success() {
        let mut renewal = Renewal::new(Duration::MAX);
        for _ in 0..2 {
            for least_millis in [250, 500, 1000, 2000, 4000, 4000, 4000] {
                renewal.failed("down".into(), at(0));
                let delay = renewal.time_left(at(0)).as_millis();
                assert!((least_millis..=2 * least_millis).contains(&delay), "{delay} for {least_millis}");
            }
            renewal.succeeded(Token { value: "next".into(), expires: None }, at(0));
        }
    }
}
