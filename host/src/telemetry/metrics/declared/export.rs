//! Shows the committed totals of an application to the exporters, for as long as a task of this host has them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::format::{LabelValues, MetricId, SeriesTotal, Total};
use super::metric::DeclaredMetric;
use crate::telemetry::clock;
use crate::telemetry::metrics::number::Number;
use crate::telemetry::metrics::point::{Labels, Point};

/// A task that has not been heard of for this long may have lost its partition to another host. Its totals would
/// then be behind that host's, and look like a reset.
const LEASE: Duration = Duration::from_secs(10);
/// With no `instance`, only this attribute of the resource tells two environments' series apart.
pub const ENVIRONMENT_ATTRIBUTE: &str = "deployment.environment.name";
pub const OVERFLOW_LABEL: &str = "otel.metric.overflow";

/// The totals that this host has, by application.
#[derive(Default)]
pub struct ExportedTotals(Mutex<BTreeMap<String, SharedTotals>>);

type SharedTotals = Arc<Mutex<ApplicationTotals>>;

/// A task's handle on the totals that it has committed. Dropping it ends their export.
pub struct TotalsExport(SharedTotals);

/// The totals of one application.
struct ApplicationTotals {
    application: String,
    /// In the order of their names, so that the points of one instrument are together.
    metrics: Vec<Arc<DeclaredMetric>>,
    /// The index of the metric that each stored id counts for. A part that was renamed has ids under each name.
    indexes: BTreeMap<MetricId, usize>,
    series: BTreeMap<SeriesKey, ExportedSeries>,
    /// When the task was last heard of. It is `None` once the task is gone.
    confirmed_nanos: Option<u64>,
    /// When the totals were last read from the store or changed, unless a collector has accepted them since.
    changed_nanos: Option<u64>,
}

/// The index of a series' metric, and its labels.
type SeriesKey = (usize, Option<LabelValues>);

/// One series.
struct ExportedSeries {
    start_nanos: u64,
    /// The total under each name that its part has had.
    totals: BTreeMap<String, Total>,
    /// It began in this task, and has not been exported as zero.
    needs_zero: bool,
}

/// The last totals of tasks that are gone.
pub struct ReleasedTotals {
    pub points: Vec<Point>,
    applications: Vec<SharedTotals>,
}

impl TotalsExport {
    /// Exports `stored`, in place of any totals that the application had here.
    ///
    /// `former_names` gives the names that a part had before. Totals of metrics that are not declared are left out.
    pub fn start<Names: Iterator<Item = String>>(
        exported: &ExportedTotals,
        application: &str,
        mut metrics: Vec<Arc<DeclaredMetric>>,
        former_names: impl Fn(&str) -> Names,
        stored: impl IntoIterator<Item = SeriesTotal>,
    ) -> Self {
        metrics.sort_by(|a, b| a.id.name.cmp(&b.id.name));
        let mut indexes = BTreeMap::new();
        for (index, metric) in metrics.iter().enumerate() {
            for part in former_names(&metric.id.part).chain([metric.id.part.clone()]) {
                indexes.insert(MetricId { part, ..metric.id.clone() }, index);
            }
        }

        let now = clock::nanos();
        let mut totals = ApplicationTotals {
            application: application.into(),
            metrics,
            indexes,
            series: BTreeMap::new(),
            confirmed_nanos: Some(now),
            changed_nanos: Some(now),
        };
        for series in stored {
            totals.set(series, false);
        }

        let totals = Arc::new(Mutex::new(totals));
        exported.0.lock().insert(application.into(), totals.clone());
        Self(totals)
    }

    /// Takes the totals that a commit has stored, in order.
    pub fn update(&self, changed: Vec<SeriesTotal>) {
        let mut totals = self.0.lock();
        for series in changed {
            totals.set(series, true);
            // The clock is read under the lock, so that an export that lacks this total has an earlier time.
            totals.changed_nanos = Some(clock::nanos());
        }
    }

    /// Says that the task still has its partition. Call it often.
    pub fn confirm(&self) {
        let now = clock::nanos();
        self.0.lock().confirmed_nanos = Some(now);
    }
}

impl Drop for TotalsExport {
    fn drop(&mut self) {
        self.0.lock().confirmed_nanos = None;
    }
}

impl ExportedTotals {
    /// Reads the totals that a task of this host has, ordered by instrument.
    pub fn points(&self, now: u64) -> Vec<Point> {
        let mut points = Vec::new();
        for totals in self.all() {
            let totals = totals.lock();
            if totals.is_held(now) {
                points.extend(totals.points(now));
            }
        }
        points
    }

    /// Whether a task of this host has an application's totals, even if they are empty.
    pub fn has(&self, application: &str) -> bool {
        let totals = self.0.lock().get(application).cloned();
        totals.is_some_and(|totals| totals.lock().is_held(clock::nanos()))
    }

    /// Notes that a collector has accepted what [`points`](Self::points) gave for this time.
    pub fn note_exported(&self, nanos: u64) {
        for totals in self.all() {
            let mut totals = totals.lock();
            if totals.is_held(nanos) {
                totals.changed_nanos.take_if(|changed| *changed < nanos);
            }
        }
    }

    /// Gives each new series once, as it was at its start. Prometheus would otherwise miss its first increase.
    pub fn take_initial_zeroes(&self) -> Vec<Point> {
        let mut zeroes = Vec::new();
        for totals in self.all() {
            let totals = &mut *totals.lock();
            for (key, series) in totals.series.iter_mut().filter(|(_, series)| series.needs_zero) {
                series.needs_zero = false;
                // In OTLP, a point at its own start time says that the start is unknown.
                let just_after_start = series.start_nanos + 1;
                zeroes.push(point(&totals.application, &totals.metrics, key, series, just_after_start).zeroed());
            }
        }
        zeroes
    }

    /// Reads what tasks that are gone had committed last.
    ///
    /// The points have the time of that commit, so that they cannot replace what the next host has exported since.
    pub fn released(&self) -> ReleasedTotals {
        let mut released = ReleasedTotals { points: Vec::new(), applications: Vec::new() };
        for shared in self.all() {
            let totals = shared.lock();
            if totals.confirmed_nanos.is_none() {
                released.points.extend(totals.changed_nanos.into_iter().flat_map(|nanos| totals.points(nanos)));
                released.applications.push(shared.clone());
            }
        }
        released
    }

    /// Forgets totals that a collector has accepted.
    pub fn forget(&self, released: ReleasedTotals) {
        self.0.lock().retain(|_, totals| !released.applications.iter().any(|done| Arc::ptr_eq(done, totals)));
    }

    fn all(&self) -> Vec<SharedTotals> {
        self.0.lock().values().cloned().collect()
    }
}

impl ApplicationTotals {
    fn is_held(&self, now: u64) -> bool {
        self.confirmed_nanos.is_some_and(|then| Duration::from_nanos(now.saturating_sub(then)) < LEASE)
    }

    fn set(&mut self, SeriesTotal { metric, labels, start_nanos, total }: SeriesTotal, needs_zero: bool) {
        let Some(&index) = self.indexes.get(&metric) else { return };
        let new = ExportedSeries { start_nanos, totals: BTreeMap::new(), needs_zero };
        let series = self.series.entry((index, labels)).or_insert(new);
        series.start_nanos = series.start_nanos.min(start_nanos);
        series.totals.insert(metric.part, total);
    }

    fn points(&self, nanos: u64) -> impl Iterator<Item = Point> {
        self.series.iter().map(move |(key, series)| point(&self.application, &self.metrics, key, series, nanos))
    }
}

fn point(
    application: &str,
    metrics: &[Arc<DeclaredMetric>],
    (index, label_values): &SeriesKey,
    series: &ExportedSeries,
    nanos: u64,
) -> Point {
    let metric = &metrics[*index];
    let mut labels: Labels = vec![("application".into(), application.into()), ("part".into(), metric.id.part.clone())];
    match label_values {
        Some(values) => labels.extend(values.iter().map(|(name, value)| (Cow::Owned(name.clone()), value.clone()))),
        None => labels.push((OVERFLOW_LABEL.into(), "true".into())),
    }

    let mut total = Total::default();
    for under_one_name in series.totals.values() {
        total.add(under_one_name);
    }
    Point {
        instrument: metric.instrument.clone(),
        labels,
        start_nanos: series.start_nanos,
        // The host that began the series may have a clock that is ahead.
        nanos: nanos.max(series.start_nanos + 1),
        value: Number::Real(total.real_sum()),
        buckets: total.counts,
        exemplars: total.exemplars,
    }
}
