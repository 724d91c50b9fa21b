//! The registry of series. Updating one takes no lock and no allocation.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use super::{SERVICE, clock, instruments};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Counter,
    Gauge,
    Histogram,
}

#[derive(Debug)]
pub struct Instrument {
    pub kind: Kind,
    pub name: &'static str,
    pub unit: &'static str,
    pub description: &'static str,
}

impl Instrument {
    /// The upper bounds of a histogram's buckets, in seconds. One more bucket has the rest.
    pub const BOUNDS: [f64; 11] = [0.0001, 0.00025, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0];

    /// A series' value in the instrument's unit.
    pub fn scaled(&self, value: u64) -> f64 {
        if self.unit == "s" { value as f64 / 1e9 } else { value as f64 }
    }
}

type Labels = Vec<(&'static str, String)>;

#[derive(Debug, Default)]
struct Cells {
    value: AtomicU64,
    buckets: Box<[AtomicU64]>,
}

/// One instrument with one set of labels.
#[derive(Clone, Debug, Default)]
pub struct Series(Arc<Cells>);

impl Series {
    /// A counter stops at the most that OTLP can carry, so that it never falls.
    pub fn add(&self, amount: u64) {
        let _ =
            self.0.value.fetch_update(Relaxed, Relaxed, |sum| Some(sum.saturating_add(amount).min(i64::MAX as u64)));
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
        let bucket = Instrument::BOUNDS.partition_point(|&bound| bound < duration.as_secs_f64());
        if let Some(count) = self.0.buckets.get(bucket) {
            count.fetch_add(1, Relaxed);
        }
    }
}

/// What one owner adds to a gauge that has several. Dropping it takes that back.
pub struct Share {
    gauge: Series,
    amount: u64,
}

impl Share {
    pub fn of(gauge: Series) -> Self {
        Self { gauge, amount: 0 }
    }

    pub fn set(&mut self, amount: u64) {
        self.gauge.0.value.fetch_add(amount.wrapping_sub(self.amount), Relaxed);
        self.amount = amount;
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// Counts that wait for a commit. Dropping it drops them.
#[derive(Debug, Default)]
pub struct Tally(Vec<(Series, u64)>);

impl Tally {
    pub fn add(&mut self, series: &Series, amount: u64) {
        match self.0.iter_mut().rfind(|(own, _)| Arc::ptr_eq(&own.0, &series.0)) {
            Some((_, sum)) => *sum = sum.saturating_add(amount),
            None => self.0.push((series.clone(), amount)),
        }
    }

    pub fn absorb(&mut self, other: Tally) {
        other.0.iter().for_each(|(series, amount)| self.add(series, *amount));
    }

    pub fn release(self) {
        self.0.iter().for_each(|(series, amount)| series.add(*amount));
    }
}

/// A series at one moment.
pub struct Point {
    pub instrument: &'static Instrument,
    pub labels: Labels,
    pub start_nanos: u64,
    pub value: u64,
    pub buckets: Vec<u64>,
}

impl Point {
    pub fn label(&self, name: &str) -> Option<&str> {
        label(&self.labels, name)
    }
}

fn label<'a>(labels: &'a Labels, name: &str) -> Option<&'a str> {
    labels.iter().find(|(own, _)| *own == name).map(|(_, value)| value.as_str())
}

struct Entry {
    instrument: &'static Instrument,
    series: Series,
    start_nanos: u64,
    /// Its part is gone, and it stays only until its last value is exported.
    retired: bool,
}

pub struct Metrics {
    instance: String,
    entries: Mutex<BTreeMap<(&'static str, Labels), Entry>>,
}

impl Metrics {
    pub fn new(instance: &str) -> Self {
        Self { instance: instance.into(), entries: Mutex::default() }
    }

    /// Finds or makes a series.
    pub fn series(&self, instrument: &'static Instrument, labels: &[(&'static str, &str)]) -> Series {
        let labels = labels.iter().map(|&(name, value)| (name, value.to_owned())).collect();
        let mut entries = self.entries.lock();
        let entry = entries.entry((instrument.name, labels)).or_insert_with(|| {
            let buckets = if instrument.kind == Kind::Histogram { Instrument::BOUNDS.len() + 1 } else { 0 };
            let cells = Cells { value: 0.into(), buckets: (0..buckets).map(|_| 0.into()).collect() };
            Entry { instrument, series: Series(cells.into()), start_nanos: clock::nanos(), retired: false }
        });
        entry.retired = false;
        entry.series.clone()
    }

    pub fn of_application(&self, instrument: &'static Instrument, application: &str) -> Series {
        self.series(instrument, &[("application", application)])
    }

    /// The counter of the times that a limit was passed.
    pub fn passed(&self, application: &str, part: Option<&str>, limit: &str) -> Series {
        let labels = [("application", Some(application)), ("part", part), ("limit", Some(limit))];
        self.series(
            &instruments::LIMITS_PASSED,
            &labels.iter().filter_map(|&(name, value)| Some((name, value?))).collect::<Vec<_>>(),
        )
    }

    /// The counter of telemetry that was dropped.
    pub fn dropped(&self, signal: &str, reason: &str) -> Series {
        self.series(&instruments::DROPPED, &[("signal", signal), ("reason", reason)])
    }

    /// Ends the series of an application's other parts. With `None` the application itself is gone.
    pub fn keep_parts(&self, application: &str, parts: Option<&[&str]>) {
        let mut entries = self.entries.lock();
        for ((name, labels), entry) in entries.iter_mut() {
            if label(labels, "application") == Some(application) {
                entry.retired = match label(labels, "part").and_then(|part| part.split('.').next()) {
                    Some(part) => !parts.is_some_and(|parts| parts.contains(&part)),
                    None => parts.is_none() && *name != instruments::STARTS.name && *name != instruments::STOPS.name,
                };
            }
        }
    }

    /// Removes those of an instrument's series for whose application `is_stale` holds.
    pub fn remove(&self, instrument: &Instrument, is_stale: impl Fn(Option<&str>) -> bool) {
        self.entries
            .lock()
            .retain(|(name, labels), _| *name != instrument.name || !is_stale(label(labels, "application")));
    }

    /// The live series, ordered by name.
    pub fn points(&self) -> Vec<Point> {
        self.collect(false)
    }

    /// As [`points`](Self::points), with the last values of retired counters, which it then forgets.
    pub fn points_to_export(&self) -> Vec<Point> {
        let points = self.collect(true);
        // One that is still held belongs to a worker that has yet to drain.
        self.entries.lock().retain(|_, entry| !entry.retired || Arc::strong_count(&entry.series.0) > 1);
        points
    }

    fn collect(&self, with_retired: bool) -> Vec<Point> {
        let entries = self.entries.lock();
        let is_wanted = |entry: &Entry| !entry.retired || with_retired && entry.instrument.kind == Kind::Counter;
        let points = entries.iter().filter(|(_, entry)| is_wanted(entry)).filter_map(|((name, labels), entry)| {
            let value = entry.series.get();
            let mut labels = labels.clone();
            labels.push(("instance", self.instance.clone()));
            if name.starts_with("json_streams.") {
                labels
                    .extend([("profile.frame.type", SERVICE.into()), ("profile.frame.version", crate::VERSION.into())]);
            }
            let buckets = entry.series.0.buckets.iter().map(|count| count.load(Relaxed)).collect();
            // As in JSON Streams, a subpart appears with its first message.
            (value > 0 || *name != instruments::MESSAGES.name).then_some(Point {
                instrument: entry.instrument,
                labels,
                start_nanos: entry.start_nanos,
                value,
                buckets,
            })
        });
        points.collect()
    }

    /// A guest's own subpart, unless the part has `most` others. Then it gives all of those.
    pub(super) fn own_subpart(
        &self,
        application: &str,
        part: &str,
        subpart: &str,
        most: usize,
    ) -> Result<Series, Vec<(String, Series)>> {
        // Two workers must not both take the last place.
        static ADMISSION: Mutex<()> = Mutex::new(());
        let _admission = ADMISSION.lock();
        let key =
            |part: String| (instruments::MESSAGES.name, vec![("application", application.to_owned()), ("part", part)]);
        let own: Vec<_> = (self.entries.lock().range(key(format!("{part}."))..key(format!("{part}/"))))
            .map(|((_, labels), entry)| (labels[1].1[part.len() + 1..].to_owned(), entry.series.clone()))
            .filter(|(name, _)| !super::voice::is_reserved(name))
            .collect();
        if own.len() >= most && own.iter().all(|(name, _)| name != subpart) {
            return Err(own);
        }
        Ok(self.subpart(application, part, subpart))
    }

    pub(super) fn subpart(&self, application: &str, part: &str, subpart: &str) -> Series {
        self.series(&instruments::MESSAGES, &[("application", application), ("part", &format!("{part}.{subpart}"))])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(points: Vec<Point>) -> Vec<(String, u64)> {
        points.iter().map(|point| (point.label("part").unwrap().to_owned(), point.value)).collect()
    }

    #[test]
    fn a_tally_counts_only_when_it_is_released() {
        let metrics = Metrics::new("i");
        let series = metrics.subpart("a", "p", "in");
        let (mut dropped, mut kept) = (Tally::default(), Tally::default());
        dropped.add(&series, 5);
        kept.add(&series, 2);
        kept.add(&series, 1);
        assert_eq!(parts(metrics.points()), []);
        kept.release();
        assert_eq!(parts(metrics.points()), [("p.in".into(), 3)]);
    }

    #[test]
    fn a_removed_part_is_exported_once_more() {
        let metrics = Metrics::new("i");
        metrics.subpart("a", "old", "in").add(1);
        metrics.subpart("a", "new", "in").add(2);
        metrics.keep_parts("a", Some(&["new"]));
        assert_eq!(parts(metrics.points_to_export()), [("new.in".into(), 2), ("old.in".into(), 1)]);
        assert_eq!(parts(metrics.points_to_export()), [("new.in".into(), 2)]);
    }

    #[test]
    fn a_counter_never_wraps() {
        let series = Series::default();
        series.add(u64::MAX);
        series.add(u64::MAX);
        assert_eq!(series.get(), i64::MAX as u64);
    }
}
