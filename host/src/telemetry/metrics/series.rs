//! The values of a metric. Updating one takes no allocation, and only exemplars take a lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use super::instrument::{Instrument, bucket_of};
use super::point::Exemplars;

/// The most that OTLP can carry.
const MAX_COUNT: u64 = i64::MAX as u64;

/// A handle on one instrument with one set of labels. Clones update the same values.
#[derive(Clone, Debug, Default)]
pub struct Series(Arc<Values>);

/// What the handles on a series share.
#[derive(Debug, Default)]
struct Values {
    /// A counter's or a histogram's sum, or a gauge's value.
    value: AtomicU64,
    /// Only a histogram has buckets.
    buckets: Box<[AtomicU64]>,
    bounds: &'static [f64],
    exemplars: Mutex<Exemplars>,
}

impl Series {
    pub(super) fn new(instrument: &'static Instrument) -> Self {
        let buckets = (0..instrument.bucket_count()).map(|_| AtomicU64::new(0)).collect();
        Self(Arc::new(Values { buckets, bounds: &instrument.bounds, ..Values::default() }))
    }

    /// Adds to a counter. The counter stops at its maximum, so that it never falls.
    pub fn add(&self, amount: u64) {
        let _ = self.0.value.fetch_update(Relaxed, Relaxed, |sum| Some(sum.saturating_add(amount).min(MAX_COUNT)));
    }

    pub fn set(&self, value: u64) {
        self.0.value.store(value, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.value.load(Relaxed)
    }

    /// Adds a duration to a counter of seconds or to a histogram.
    pub fn record(&self, duration: Duration) {
        self.add(duration.as_nanos() as u64);
        if let Some(count) = self.0.buckets.get(bucket_of(self.0.bounds, duration.as_secs_f64())) {
            count.fetch_add(1, Relaxed);
        }
    }

    /// Adds many observations to a histogram at once. `counts` has one for each bucket.
    pub(super) fn record_all(&self, sum: u64, counts: &[u64], exemplars: Exemplars) {
        self.add(sum);
        for (bucket, count) in self.0.buckets.iter().zip(counts) {
            bucket.fetch_add(*count, Relaxed);
        }
        self.0.exemplars.lock().extend(exemplars);
    }

    pub(super) fn exemplars(&self) -> Exemplars {
        self.0.exemplars.lock().clone()
    }

    pub(super) fn bucket_counts(&self) -> Vec<u64> {
        self.0.buckets.iter().map(|count| count.load(Relaxed)).collect()
    }

    #[inline]
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn has_other_handles(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

/// What one owner adds to a gauge that has several. Dropping it takes that back.
pub struct GaugeShare {
    gauge: Series,
    amount: u64,
}

impl GaugeShare {
    pub fn of(gauge: Series) -> Self {
        Self { gauge, amount: 0 }
    }

    pub fn set(&mut self, amount: u64) {
        // The addition wraps too, so a share that shrinks is subtracted.
        let change = amount.wrapping_sub(self.amount);
        self.gauge.0.value.fetch_add(change, Relaxed);
        self.amount = amount;
    }
}

impl Drop for GaugeShare {
    fn drop(&mut self) {
        self.set(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_never_wraps() {
        let series = Series::default();
        series.add(u64::MAX);
        series.add(u64::MAX);
        assert_eq!(series.get(), i64::MAX as u64);
    }
}
