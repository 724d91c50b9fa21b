//! The registry of series. Updating one takes no lock and no allocation.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use super::{SERVICE, clock, instruments};
use crate::limit::Limit;

/// How many ended series may wait for a collector that is down, or that there is not.
const MAX_ENDED: usize = 10_000;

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
pub struct GaugeShare {
    gauge: Series,
    amount: u64,
}

impl GaugeShare {
    pub fn of(gauge: Series) -> Self {
        Self { gauge, amount: 0 }
    }

    pub fn set(&mut self, amount: u64) {
        self.gauge.0.value.fetch_add(amount.wrapping_sub(self.amount), Relaxed);
        self.amount = amount;
    }
}

impl Drop for GaugeShare {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// Counts that wait for a commit. Dropping it drops them.
#[derive(Debug, Default)]
pub struct PendingCounts(Vec<(Series, u64)>);

impl PendingCounts {
    pub fn add(&mut self, series: &Series, amount: u64) {
        match self.0.iter_mut().rfind(|(own, _)| Arc::ptr_eq(&own.0, &series.0)) {
            Some((_, sum)) => *sum = sum.saturating_add(amount),
            None => self.0.push((series.clone(), amount)),
        }
    }

    pub fn merge(&mut self, other: PendingCounts) {
        other.0.iter().for_each(|(series, amount)| self.add(series, *amount));
    }

    pub fn publish(self) {
        self.0.iter().for_each(|(series, amount)| series.add(*amount));
    }
}

/// A series at one moment.
#[derive(Debug)]
pub struct Point {
    pub instrument: &'static Instrument,
    pub labels: Labels,
    pub start_nanos: u64,
    pub nanos: u64,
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

type Key = (&'static str, Labels);

struct Entry {
    instrument: &'static Instrument,
    series: Series,
    start_nanos: u64,
    /// Its part is gone.
    retired: bool,
    /// It is a guest's subpart, and a later version's has taken its place.
    displaced: bool,
    /// An export has had it, if only as a zero.
    is_announced: bool,
}

impl Entry {
    /// Whether it can still change, as for a worker that has yet to drain.
    fn is_held(&self) -> bool {
        Arc::strong_count(&self.series.0) > 1
    }

    /// It stays only until a collector has its last value.
    fn has_ended(&self) -> bool {
        (self.retired || self.displaced) && !self.is_held()
    }

    fn is_live(&self) -> bool {
        !self.retired && !self.has_ended()
    }
}

/// The series that had ended when an export began, with their last values.
pub struct Ended(Vec<(Key, u64)>);

pub struct Metrics {
    instance: String,
    entries: Mutex<BTreeMap<Key, Entry>>,
}

impl Metrics {
    pub fn new(instance: &str) -> Self {
        Self { instance: instance.into(), entries: Mutex::default() }
    }

    /// Finds or makes a series.
    pub fn series(&self, instrument: &'static Instrument, labels: &[(&'static str, &str)]) -> Series {
        let labels = labels.iter().map(|&(name, value)| (name, value.to_owned())).collect();
        // The clock may log, so it is not read under the lock.
        let start_nanos = clock::nanos();
        let mut entries = self.entries.lock();
        let entry = entries.entry((instrument.name, labels)).or_insert_with(|| {
            let buckets = if instrument.kind == Kind::Histogram { Instrument::BOUNDS.len() + 1 } else { 0 };
            let cells = Cells { value: 0.into(), buckets: (0..buckets).map(|_| 0.into()).collect() };
            let series = Series(cells.into());
            Entry { instrument, series, start_nanos, retired: false, displaced: false, is_announced: false }
        });
        (entry.retired, entry.displaced) = (false, false);
        entry.series.clone()
    }

    pub fn of_application(&self, instrument: &'static Instrument, application: &str) -> Series {
        self.series(instrument, &[("application", application)])
    }

    /// The counter of the times that a limit was passed.
    pub fn limit_exceeded(&self, application: &str, part: Option<&str>, limit: Limit) -> Series {
        let labels = [("application", Some(application)), ("part", part), ("limit", Some(limit.name()))];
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
        let mut ended = 0;
        entries.retain(|_, entry| {
            let has_ended = entry.has_ended();
            ended += usize::from(has_ended);
            !has_ended || ended <= MAX_ENDED
        });
        drop(entries);
        if ended > MAX_ENDED {
            self.dropped("metrics", "queue-full").add((ended - MAX_ENDED) as u64);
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
        let now = clock::nanos();
        let entries = self.entries.lock();
        entries
            .iter()
            .filter(|(_, entry)| entry.is_live())
            .filter_map(|(key, entry)| self.point(key, entry, now))
            .collect()
    }

    /// As [`points`](Self::points), with the last values of counters that are no longer live.
    pub(super) fn points_to_export(&self) -> (Vec<Point>, Ended) {
        let (now, mut points, mut ended) = (clock::nanos(), Vec::new(), Vec::new());
        for (key, entry) in self.entries.lock().iter_mut() {
            entry.is_announced = true;
            // The clock may have gone back.
            entry.start_nanos = entry.start_nanos.min(now);
            ended.extend(entry.has_ended().then(|| (key.clone(), entry.series.get())));
            if entry.is_live() || entry.instrument.kind == Kind::Counter {
                points.extend(self.point(key, entry, now));
            }
        }
        (points, Ended(ended))
    }

    /// For when a collector has accepted the export. A series that has been used since then stays.
    pub(super) fn forget(&self, Ended(ended): Ended) {
        let mut entries = self.entries.lock();
        for (key, value) in ended {
            if entries.get(&key).is_some_and(|entry| entry.has_ended() && entry.series.get() == value) {
                entries.remove(&key);
            }
        }
    }

    /// Each `weir.*` counter that no export has had, as it was at its start.
    /// Prometheus takes a first sample as the base of an increase, and so would miss what that has counted.
    pub(super) fn zeroes_to_export(&self) -> Vec<Point> {
        let mut points = Vec::new();
        for (key, entry) in self.entries.lock().iter_mut() {
            let is_wanted = entry.instrument.kind == Kind::Counter && key.0.starts_with("weir.") && entry.is_live();
            if is_wanted && !std::mem::replace(&mut entry.is_announced, true) {
                points.extend(self.point(key, entry, entry.start_nanos + 1).map(|point| Point { value: 0, ..point }));
            }
        }
        points
    }

    fn point(&self, (name, labels): &Key, entry: &Entry, nanos: u64) -> Option<Point> {
        let value = entry.series.get();
        // As in JSON Streams, a subpart appears with its first message.
        if value == 0 && *name == instruments::MESSAGES.name {
            return None;
        }
        let mut labels = labels.clone();
        labels.push(("instance", self.instance.clone()));
        if name.starts_with("json_streams.") {
            labels.extend([("profile.frame.type", SERVICE.into()), ("profile.frame.version", crate::VERSION.into())]);
        }
        let buckets = entry.series.0.buckets.iter().map(|count| count.load(Relaxed)).collect();
        Some(Point { instrument: entry.instrument, labels, start_nanos: entry.start_nanos, nanos, value, buckets })
    }

    /// Ends as many of a part's own subparts as it has more than `most`, but none for which `is_used` holds.
    pub(super) fn displace_subparts(&self, application: &str, part: &str, most: usize, is_used: impl Fn(&str) -> bool) {
        let key =
            |part: String| (instruments::MESSAGES.name, vec![("application", application.to_owned()), ("part", part)]);
        let mut entries = self.entries.lock();
        let own: Vec<_> = (entries.range_mut(key(format!("{part}."))..key(format!("{part}/"))))
            .map(|((_, labels), entry)| (&labels[1].1[part.len() + 1..], entry))
            .filter(|(name, entry)| !entry.displaced && !super::voice::is_reserved(name))
            .collect();
        let excess = own.len().saturating_sub(most);
        own.into_iter().filter(|(name, _)| !is_used(name)).take(excess).for_each(|(_, entry)| entry.displaced = true);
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
        let (mut dropped, mut kept) = (PendingCounts::default(), PendingCounts::default());
        dropped.add(&series, 5);
        kept.add(&series, 2);
        kept.add(&series, 1);
        assert_eq!(parts(metrics.points()), []);
        kept.publish();
        assert_eq!(parts(metrics.points()), [("p.in".into(), 3)]);
    }

    /// One that the collector accepts.
    fn export(metrics: &Metrics) -> Vec<(String, u64)> {
        let (points, ended) = metrics.points_to_export();
        metrics.forget(ended);
        parts(points)
    }

    #[test]
    fn a_removed_part_is_exported_until_that_is_accepted() {
        let metrics = Metrics::new("i");
        metrics.subpart("a", "old", "in").add(1);
        metrics.subpart("a", "new", "in").add(2);
        metrics.keep_parts("a", Some(&["new"]));
        drop(metrics.points_to_export());
        assert_eq!(export(&metrics), [("new.in".into(), 2), ("old.in".into(), 1)]);
        assert_eq!(export(&metrics), [("new.in".into(), 2)]);
    }

    #[test]
    fn what_a_removed_part_counts_during_an_export_is_in_the_next() {
        let metrics = Metrics::new("i");
        let draining = metrics.subpart("a", "old", "in");
        metrics.keep_parts("a", None);
        let (_, ended) = metrics.points_to_export();
        draining.add(3);
        drop(draining);
        metrics.forget(ended);
        assert_eq!(export(&metrics), [("old.in".into(), 3)]);
        assert_eq!(export(&metrics), []);
    }

    #[test]
    fn ended_series_that_no_collector_takes_are_bounded_and_counted() {
        let metrics = Metrics::new("i");
        (0..MAX_ENDED + 7).for_each(|number| metrics.subpart("a", &number.to_string(), "in").add(1));
        metrics.keep_parts("a", None);
        assert_eq!(metrics.dropped("metrics", "queue-full").get(), 7);
        assert_eq!(metrics.entries.lock().len(), MAX_ENDED + 1);
    }

    #[test]
    fn a_displaced_subpart_lives_while_an_old_version_holds_it_and_is_then_exported_once_more() {
        let metrics = Metrics::new("i");
        let old = metrics.subpart("a", "p", "old");
        old.add(1);
        metrics.subpart("a", "p", "new").add(2);
        metrics.displace_subparts("a", "p", 1, |name| name == "new");
        metrics.keep_parts("a", Some(&["p"]));
        let both = [("p.new".into(), 2), ("p.old".into(), 1)];
        assert_eq!(parts(metrics.points()), both);
        drop(old);
        assert_eq!(parts(metrics.points()), both[..1]);
        assert_eq!(export(&metrics), both);
        assert_eq!(export(&metrics), both[..1]);
    }

    #[test]
    fn a_counter_never_wraps() {
        let series = Series::default();
        series.add(u64::MAX);
        series.add(u64::MAX);
        assert_eq!(series.get(), i64::MAX as u64);
    }
}
