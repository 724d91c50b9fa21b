//! How much one transaction may hold, and whether commits work.
//!
//! A transaction must be written before its timeout, under whatever quota or link. So the first is small, each quick
//! one lets the next be larger, and each slow one makes it smaller.

use std::time::{Duration, Instant};

use crate::message::Incoming;

const INITIAL_BYTES: usize = 256 << 10;
/// The largest limit, which is also the fixed limit of a commit without a transaction.
pub const MAX_BYTES: usize = 8 << 20;

/// A tenth of the usual `transaction.timeout.ms`.
const QUICK_COMMIT: Duration = Duration::from_secs(1);
/// A quarter of the usual `transaction.timeout.ms`.
const SLOW_COMMIT: Duration = Duration::from_millis(2500);

/// What the limit is divided by after a slow commit that worked, and after one that failed.
const SHRINK_AFTER_SUCCESS: usize = 2;
const SHRINK_AFTER_FAILURE: usize = 8;
/// Past the threshold, the limit grows by one part in this many.
const SLOW_GROWTH_DIVISOR: usize = 16;

/// A rebalance can fail a commit, so only failures that last this long show in the worker's health.
const LASTING_FAILURE: Duration = Duration::from_secs(5);

/// The size limit of a worker's transactions, which adapts much as TCP's congestion window does.
pub struct TransactionBudget {
    limit: usize,
    /// The limit doubles up to this size. Beyond it a transaction was once too slow, so the limit grows slowly.
    slow_growth_threshold: usize,
    failing: Option<FailingCommits>,
}

/// One try to commit.
pub struct CommitAttempt {
    pub bytes: usize,
    pub has_inputs: bool,
    pub began: Instant,
    pub ended: Instant,
}

/// Since when no commit has worked, and why the latest did not.
struct FailingCommits {
    since: Instant,
    reason: String,
}

impl Default for TransactionBudget {
    fn default() -> Self {
        Self { limit: INITIAL_BYTES, slow_growth_threshold: MAX_BYTES, failing: None }
    }
}

impl TransactionBudget {
    /// In bytes. Pending work that is larger is committed before its time.
    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn note_success(&mut self, attempt: &CommitAttempt) {
        if attempt.duration() > SLOW_COMMIT {
            self.shrink(attempt, SHRINK_AFTER_SUCCESS);
        } else if attempt.duration() < QUICK_COMMIT && self.was_near_limit(attempt) {
            self.grow();
        }
        // A commit of offsets alone does not show that records can be committed.
        if attempt.has_inputs {
            self.failing = None;
        }
    }

    pub fn note_failure(&mut self, attempt: &CommitAttempt, cause: &str) {
        if attempt.duration() > SLOW_COMMIT {
            self.shrink(attempt, SHRINK_AFTER_FAILURE);
        }
        let since = match &self.failing {
            Some(failing) => failing.since,
            None => attempt.began,
        };
        let reason = format!("it cannot commit, and tries again with less: {cause}");
        self.failing = Some(FailingCommits { since, reason });
    }

    /// Call it when the work that failed is no longer this worker's to do.
    pub fn forget_failures(&mut self) {
        self.failing = None;
    }

    /// Why commits fail, if they have done so for long.
    pub fn lasting_failure(&self, now: Instant) -> Option<&str> {
        let failing = self.failing.as_ref()?;
        if now > failing.since + LASTING_FAILURE { Some(&failing.reason) } else { None }
    }

    fn was_near_limit(&self, attempt: &CommitAttempt) -> bool {
        attempt.bytes > self.limit / 2
    }

    fn grow(&mut self) {
        let growth =
            if self.limit < self.slow_growth_threshold { self.limit } else { self.limit / SLOW_GROWTH_DIVISOR + 1 };
        self.limit = (self.limit + growth).min(MAX_BYTES);
    }

    fn shrink(&mut self, attempt: &CommitAttempt, divisor: usize) {
        if self.was_near_limit(attempt) {
            self.slow_growth_threshold = self.limit / 2;
            self.limit = (self.limit / divisor).max(1);
        } else {
            // A small commit that is slow tells of an outage, and not of its size.
            self.limit = self.limit.min(INITIAL_BYTES);
        }
    }
}

impl CommitAttempt {
    fn duration(&self) -> Duration {
        self.ended - self.began
    }
}

/// The first of these records that fit in `limit` bytes, and at least one. This keeps one batch from taking a commit
/// far past its limit.
pub fn first_records_within(records: &[Incoming], limit: usize) -> &[Incoming] {
    if limit == MAX_BYTES {
        return records;
    }
    let mut bytes = 0;
    for (index, incoming) in records.iter().enumerate() {
        bytes += incoming.record.size();
        if bytes > limit {
            return &records[..index.max(1)];
        }
    }
    records
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(10);
    const FAST_LINK: usize = 1 << 30;

    /// Commits a backlog a hundred times over a link. Returns how many of the commits timed out.
    fn commit_over(budget: &mut TransactionBudget, bytes_per_second: usize) -> usize {
        let began = Instant::now();
        let mut timeouts = 0;
        for _ in 0..100 {
            let bytes = budget.limit() + 1;
            let needed = Duration::from_secs_f64(bytes as f64 / bytes_per_second as f64);
            let attempt = CommitAttempt { bytes, has_inputs: true, began, ended: began + needed.min(TIMEOUT) };
            if needed < TIMEOUT {
                budget.note_success(&attempt);
            } else {
                budget.note_failure(&attempt, "timed out");
                assert!(budget.lasting_failure(began + TIMEOUT).is_some());
                timeouts += 1;
            }
        }
        assert!(budget.lasting_failure(began + TIMEOUT).is_none());
        timeouts
    }

    #[test]
    fn work_shrinks_until_it_fits_and_grows_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut budget = TransactionBudget::default();
            assert_eq!(commit_over(&mut budget, FAST_LINK), 0);
            assert_eq!(budget.limit(), MAX_BYTES);

            let slow_link = 1000 << random.u32(..10);
            let timeouts = commit_over(&mut budget, slow_link);
            let limit = budget.limit();
            assert!(timeouts <= 4, "{slow_link}: {timeouts}");
            assert!((slow_link / 2..=3 * slow_link).contains(&limit), "{slow_link}: {limit}");

            commit_over(&mut budget, FAST_LINK);
            assert_eq!(commit_over(&mut budget, FAST_LINK), 0);
            assert_eq!(budget.limit(), MAX_BYTES);
        }
    }
}
