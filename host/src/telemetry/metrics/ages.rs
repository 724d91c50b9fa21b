//! The outputs that wait for a commit, by their source records' timestamps. Only the commit gives them their ages.

use super::instrument::bucket_of;
use super::point::{Exemplar, Exemplars};
use super::series::Series;
use crate::message::SpanRef;
use crate::telemetry::clock;
use crate::telemetry::instruments::MESSAGE_AGE;

/// While commits fail, outputs pile up. Those past so many of one part take the timestamp of the one before.
const MAX_RUNS: usize = 1 << 20;
/// A bucket shows one exemplar, so a commit needs few.
const MAX_TRACED: usize = 256;

/// What is to be added to `weir.message.age` once the work is committed.
#[derive(Debug, Default)]
pub struct PendingAges(Vec<PartOutputs>);

/// The outputs of one part.
#[derive(Debug)]
struct PartOutputs {
    series: Series,
    runs: Vec<Run>,
    /// The source's timestamp and the span of some that are traced.
    traced: Vec<(i64, SpanRef)>,
}

/// Outputs in a row whose sources have one timestamp.
#[derive(Debug)]
struct Run {
    timestamp: i64,
    count: u64,
}

impl PendingAges {
    /// Adds an output. `series` is its part's, and `span` is given if it is traced.
    #[inline]
    pub fn add(&mut self, series: &Series, timestamp: i64, span: Option<SpanRef>) {
        let outputs = self.outputs_of(series);
        outputs.add_run(Run { timestamp, count: 1 });
        if let Some(span) = span {
            outputs.add_traced(timestamp, span);
        }
    }

    pub fn merge(&mut self, other: Self) {
        for PartOutputs { series, runs, traced } in other.0 {
            let outputs = self.outputs_of(&series);
            for run in runs {
                outputs.add_run(run);
            }
            for (timestamp, span) in traced {
                outputs.add_traced(timestamp, span);
            }
        }
    }

    /// Adds the ages that the outputs have at `now`, in milliseconds since the epoch.
    pub fn publish(self, now: i64) {
        for outputs in self.0 {
            outputs.publish(now);
        }
    }

    #[inline]
    fn outputs_of(&mut self, series: &Series) -> &mut PartOutputs {
        let index = self.0.iter().rposition(|outputs| outputs.series.is_same_as(series)).unwrap_or_else(|| {
            self.0.push(PartOutputs { series: series.clone(), runs: Vec::new(), traced: Vec::new() });
            self.0.len() - 1
        });
        &mut self.0[index]
    }
}

impl PartOutputs {
    #[inline]
    fn add_run(&mut self, run: Run) {
        let is_full = self.runs.len() >= MAX_RUNS;
        match self.runs.last_mut() {
            Some(last) if last.timestamp == run.timestamp || is_full => last.count += run.count,
            _ => self.runs.push(run),
        }
    }

    fn add_traced(&mut self, timestamp: i64, span: SpanRef) {
        if self.traced.len() < MAX_TRACED {
            self.traced.push((timestamp, span));
        }
    }

    fn publish(self, now: i64) {
        // A producer's clock may be ahead.
        let age_millis = |timestamp: i64| now.saturating_sub(timestamp).max(0) as u64;
        let seconds = |millis: u64| MESSAGE_AGE.in_unit(millis).as_f64();

        let mut sum = 0_u64;
        let mut counts = vec![0; MESSAGE_AGE.bucket_count()];
        for Run { timestamp, count } in self.runs {
            let age = age_millis(timestamp);
            sum = sum.saturating_add(age.saturating_mul(count));
            counts[bucket_of(&MESSAGE_AGE.bounds, seconds(age))] += count;
        }

        let nanos = clock::nanos();
        let mut exemplars = Exemplars::new();
        for (timestamp, span) in self.traced {
            let value = seconds(age_millis(timestamp));
            exemplars.insert(bucket_of(&MESSAGE_AGE.bounds, value), Exemplar { value, nanos, span });
        }
        self.series.record_all(sum, &counts, exemplars);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::{SpanId, TraceId};
    use crate::telemetry::Metrics;

    #[test]
    fn an_age_runs_to_the_commit_and_is_never_negative() {
        let metrics = Metrics::new("i");
        let series = metrics.series(&MESSAGE_AGE, &[]);
        let span = SpanRef { trace_id: TraceId::of_correlation(b"a").unwrap(), span_id: SpanId::new(1).unwrap() };
        let mut pending = PendingAges::default();
        for (timestamp, span) in [(9_000, None), (9_000, None), (7_000, Some(span)), (i64::MAX, None)] {
            let mut batch = PendingAges::default();
            batch.add(&series, timestamp, span);
            pending.merge(batch);
        }
        pending.publish(10_000);

        let point = &metrics.points()[0];
        let bounds = point.instrument.bounds.iter().copied();
        let filled: Vec<_> = bounds.zip(point.buckets.iter().copied()).filter(|(_, count)| *count > 0).collect();
        assert_eq!((filled, point.value.as_f64()), (vec![(0.005, 1), (1.0, 2), (5.0, 1)], 5.0));
        let exemplars: Vec<_> = point.exemplars.values().map(|exemplar| (exemplar.value, exemplar.span)).collect();
        assert_eq!(exemplars, [(3.0, span)]);
    }
}
