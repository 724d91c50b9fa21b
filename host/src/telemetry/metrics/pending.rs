//! Counts that wait for a commit. A counter cannot go down, so work that may yet be aborted must not be in it.

use super::series::Series;

/// What is to be added to counters once the work is committed. Dropping it drops the counts.
#[derive(Debug, Default)]
pub struct PendingCounts {
    counts: Vec<PendingCount>,
}

/// What is to be added to one series.
#[derive(Debug)]
struct PendingCount {
    series: Series,
    amount: u64,
}

impl PendingCounts {
    pub fn add(&mut self, series: &Series, amount: u64) {
        match self.counts.iter_mut().rfind(|count| count.series.is_same_as(series)) {
            Some(count) => count.amount = count.amount.saturating_add(amount),
            None => self.counts.push(PendingCount { series: series.clone(), amount }),
        }
    }

    pub fn merge(&mut self, other: PendingCounts) {
        for count in &other.counts {
            self.add(&count.series, count.amount);
        }
    }

    /// Adds the counts to their series.
    pub fn publish(self) {
        for count in &self.counts {
            count.series.add(count.amount);
        }
    }
}
