//! Picks the largest series of a metric, and adds up the others.

use serde::Serialize;

use crate::telemetry::Point;
use crate::telemetry::declared::OVERFLOW_LABEL;

/// The largest series of one metric, with what they and the others add up to.
pub struct LargestSeries<'a> {
    pub all: Sums,
    /// Largest first: a histogram's by count, and a counter's by sum.
    pub largest: Vec<LabelledSums<'a>>,
    /// The series that are not among the largest, if there are any.
    pub rest: Option<Sums>,
}

/// What one series has measured, or several together.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Sums {
    /// How many values a histogram has. It is zero for a counter.
    pub count: u64,
    pub sum: f64,
}

/// One series, as it is shown.
#[derive(Serialize)]
pub struct LabelledSums<'a> {
    /// A value for each of the metric's labels. The overflow series has none.
    pub labels: Option<Vec<&'a str>>,
    #[serde(flatten)]
    pub sums: Sums,
}

impl<'a> LargestSeries<'a> {
    pub fn of(points: &[&'a Point], labels: &[String], max_series: usize) -> Self {
        let mut series: Vec<_> = points.iter().map(|point| (*point, Sums::of(point))).collect();
        series.sort_by(|(_, a), (_, b)| b.count.cmp(&a.count).then(b.sum.total_cmp(&a.sum)));
        let (largest, rest) = series.split_at(max_series.min(series.len()));

        let label_values = |point: &'a Point| {
            (!is_overflow(point)).then(|| labels.iter().map(|name| point.label(name).unwrap_or_default()).collect())
        };
        Self {
            all: add_up(&series),
            largest: largest.iter().map(|&(point, sums)| LabelledSums { labels: label_values(point), sums }).collect(),
            rest: (!rest.is_empty()).then(|| add_up(rest)),
        }
    }
}

impl Sums {
    fn of(point: &Point) -> Self {
        Self { count: point.buckets.iter().sum(), sum: point.value.as_f64() }
    }
}

/// Whether this is the series in which those beyond `limits.series` add up.
pub fn is_overflow(point: &Point) -> bool {
    point.label(OVERFLOW_LABEL).is_some()
}

fn add_up(series: &[(&Point, Sums)]) -> Sums {
    let add = |all: Sums, (_, one): &(_, Sums)| Sums { count: all.count + one.count, sum: all.sum + one.sum };
    series.iter().fold(Sums::default(), add)
}
