//! How much one transaction may hold, and whether commits work.
//!
//! A transaction must be written before its timeout, under whatever quota or link. So the first is small, each quick
//! one lets the next be larger, and each slow one makes it smaller.

use std::ops::Range;
use std::time::{Duration, Instant};

use crate::message::Incoming;

const FIRST_BYTES: usize = 256 << 10;
const MAX_BYTES: usize = 8 << 20;
/// A tenth and a quarter of the usual `transaction.timeout.ms`.
const QUICK: Duration = Duration::from_secs(1);
const SLOW: Duration = Duration::from_millis(2500);
/// A rebalance can fail a commit, so only a failure that lasts is shown.
const LASTING: Duration = Duration::from_secs(5);

pub struct Budget {
    limit: usize,
    /// Past this, which was once too much, the limit grows slowly.
    threshold: usize,
    /// Since when no commit has worked, and why not.
    trouble: Option<(Instant, String)>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { limit: FIRST_BYTES, threshold: MAX_BYTES, trouble: None }
    }
}

impl Budget {
    /// An epoch that holds more is committed before its time.
    pub fn limit(&self, exactly_once: bool) -> usize {
        if exactly_once { self.limit } else { MAX_BYTES }
    }

    /// The first of these records, so that one batch cannot take an epoch far past the limit.
    pub fn narrow<'r>(&self, records: &'r [Incoming], exactly_once: bool) -> &'r [Incoming] {
        let mut room = self.limit(exactly_once);
        if room == MAX_BYTES {
            return records;
        }
        let fits =
            |incoming: &&Incoming| room.checked_sub(incoming.record.size()).inspect(|left| room = *left).is_some();
        &records[..records.iter().take_while(fits).count().max(1)]
    }

    pub fn note_success(&mut self, bytes: usize, time: Range<Instant>, had_inputs: bool) {
        let took = time.end - time.start;
        if took > SLOW {
            self.shrink(bytes, 2);
        } else if took < QUICK && bytes > self.limit / 2 {
            let more = if self.limit < self.threshold { self.limit } else { self.limit / 16 + 1 };
            self.limit = (self.limit + more).min(MAX_BYTES);
        }
        if had_inputs {
            self.trouble = None;
        }
    }

    pub fn note_failure(&mut self, bytes: usize, time: Range<Instant>, reason: &str) {
        if time.end - time.start > SLOW {
            self.shrink(bytes, 8);
        }
        let since = self.trouble.take().map_or(time.start, |(since, _)| since);
        self.trouble = Some((since, format!("it cannot commit, and tries again with less: {reason}")));
    }

    /// For when the work that failed is no longer this worker's to do.
    pub fn forget_trouble(&mut self) {
        self.trouble = None;
    }

    pub fn trouble(&self, now: Instant) -> Option<&str> {
        self.trouble.as_ref().filter(|(since, _)| now > *since + LASTING).map(|(_, reason)| reason.as_str())
    }

    fn shrink(&mut self, bytes: usize, factor: usize) {
        // A small commit that is slow tells of an outage, and not of its size.
        if bytes > self.limit / 2 {
            (self.threshold, self.limit) = (self.limit / 2, (self.limit / factor).max(1));
        } else {
            self.limit = self.limit.min(FIRST_BYTES);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(10);

    /// Commits a backlog a hundred times over a link. Gives the timeouts, and the last limit.
    fn commit_over(budget: &mut Budget, bytes_per_second: usize) -> (usize, usize) {
        let (now, mut timeouts) = (Instant::now(), 0);
        for _ in 0..100 {
            let bytes = budget.limit(true) + 1;
            match Duration::from_secs_f64(bytes as f64 / bytes_per_second as f64) {
                took if took < TIMEOUT => budget.note_success(bytes, now..now + took, true),
                _ => {
                    budget.note_failure(bytes, now..now + TIMEOUT, "timed out");
                    assert!(budget.trouble(now + TIMEOUT).is_some());
                    timeouts += 1;
                }
            }
        }
        assert!(budget.trouble(now + TIMEOUT).is_none());
        (timeouts, budget.limit(true))
    }

    #[test]
    fn work_shrinks_until_it_fits_and_grows_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (mut budget, slow) = (Budget::default(), 1000 << random.u32(..10));
            assert_eq!(commit_over(&mut budget, 1 << 30), (0, MAX_BYTES));
            let (timeouts, limit) = commit_over(&mut budget, slow);
            assert!(timeouts <= 4 && (slow / 2..=3 * slow).contains(&limit), "{slow}: {timeouts}, {limit}");
            commit_over(&mut budget, 1 << 30);
            assert_eq!(commit_over(&mut budget, 1 << 30), (0, MAX_BYTES));
        }
    }
}
