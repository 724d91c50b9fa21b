//! The registry of weir's own series, beside which it shows the totals of declared metrics.
//!
//! A series is live until its part is removed or it is evicted. It has ended once nothing can update it any more,
//! and it is forgotten when a collector has accepted its last value.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::account::Account;
use super::cost::Owners;
use super::declared::ExportedTotals;
use super::instrument::{Instrument, InstrumentKind};
use super::point::{Labels, Point, find_label};
use super::series::Series;
use crate::limit::Limit;
use crate::telemetry::subpart_names::is_reserved;
use crate::telemetry::{SERVICE, clock, instruments};

/// How many ended series may wait for a collector that is down, or that does not exist.
const MAX_ENDED: usize = 10_000;

/// What tells a series from all others. Keys sort by instrument first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct SeriesKey {
    instrument_name: &'static str,
    labels: Labels,
}

impl SeriesKey {
    fn label(&self, name: &str) -> Option<&str> {
        find_label(&self.labels, name)
    }

    fn is_of(&self, instrument: &Instrument) -> bool {
        self.instrument_name == instrument.name
    }

    /// The key of an application's count of messages that has this `part` label.
    fn of_messages(application: &str, part_label: String) -> Self {
        let labels = vec![("application".into(), application.to_owned()), ("part".into(), part_label)];
        Self { instrument_name: &instruments::MESSAGES.name, labels }
    }

    /// Whether the series goes on when its application has only these parts, or with `None` is gone.
    fn survives(&self, parts: Option<&[&str]>) -> bool {
        // The label may be `<part>.<subpart>`.
        let part = self.label("part").and_then(|label| label.split('.').next());
        match (part, parts) {
            (Some(part), Some(parts)) => parts.contains(&part),
            (Some(_), None) => false,
            (None, Some(_)) => true,
            (None, None) => self.is_of(&instruments::STARTS) || self.is_of(&instruments::STOPS),
        }
    }
}

/// A series in the registry.
struct Entry {
    instrument: Arc<Instrument>,
    series: Series,
    start_nanos: u64,
    /// Its part or its application is gone.
    is_retired: bool,
    /// It is a guest's subpart, and had to make room for one of a later revision.
    is_evicted: bool,
    /// An export has had it, if only as a zero.
    was_exported: bool,
}

impl Entry {
    fn new(instrument: &'static Instrument, start_nanos: u64) -> Self {
        let series = Series::new(instrument);
        let instrument = Arc::new(instrument.clone());
        Self { instrument, series, start_nanos, is_retired: false, is_evicted: false, was_exported: false }
    }

    /// Whether it has its last value. A worker that has yet to drain still has a handle, and may add to it.
    fn has_ended(&self) -> bool {
        (self.is_retired || self.is_evicted) && !self.series.has_other_handles()
    }

    fn is_live(&self) -> bool {
        !self.is_retired && !self.has_ended()
    }

    fn is_counter(&self) -> bool {
        self.instrument.kind == InstrumentKind::Counter
    }
}

/// A series that had ended when an export began.
pub struct EndedSeries {
    key: SeriesKey,
    last_value: u64,
}

/// What one export of metrics sends.
pub struct Export {
    pub points: Vec<Point>,
    /// The series that may be forgotten once the collector has accepted the points.
    pub ended: Vec<EndedSeries>,
}

/// All series of the process.
pub struct Metrics {
    /// The value of the `instance` label, which every point has.
    instance: String,
    entries: Mutex<BTreeMap<SeriesKey, Entry>>,
    /// The declared metrics of the applications whose totals this host has.
    pub totals: ExportedTotals,
    pub owners: Owners,
}

impl Metrics {
    pub fn new(instance: &str) -> Self {
        Self {
            instance: instance.into(),
            entries: Mutex::default(),
            totals: ExportedTotals::default(),
            owners: Owners::default(),
        }
    }

    /// Finds or makes a series. One that was no longer live becomes so again.
    pub fn series(&self, instrument: &'static Instrument, labels: &[(&'static str, &str)]) -> Series {
        let labels = labels.iter().map(|&(name, value)| (name.into(), value.to_owned())).collect();
        let key = SeriesKey { instrument_name: &instrument.name, labels };
        // The clock may log, so it is not read under the lock.
        let now = clock::nanos();

        let mut entries = self.entries.lock();
        let entry = entries.entry(key).or_insert_with(|| Entry::new(instrument, now));
        entry.is_retired = false;
        entry.is_evicted = false;
        entry.series.clone()
    }

    pub fn of_application(&self, instrument: &'static Instrument, application: &str) -> Series {
        self.series(instrument, &[("application", application)])
    }

    /// The counter of a subpart's messages.
    pub(in crate::telemetry) fn subpart(&self, application: &str, part: &str, subpart: &str) -> Series {
        self.series(&instruments::MESSAGES, &[("application", application), ("part", &format!("{part}.{subpart}"))])
    }

    /// The counter of the times that a limit was exceeded.
    pub fn limit_exceeded(&self, application: &str, part: Option<&str>, limit: Limit) -> Series {
        let application = ("application", application);
        let limit = ("limit", limit.name());
        match part {
            Some(part) => self.series(&instruments::LIMITS_PASSED, &[application, ("part", part), limit]),
            None => self.series(&instruments::LIMITS_PASSED, &[application, limit]),
        }
    }

    /// The account for the threads and the clients of an application.
    pub fn account(&self, application: &str) -> Arc<Account> {
        self.owners.account_of(application, || {
            let io = |direction| {
                self.series(&instruments::KAFKA_IO, &[("application", application), ("direction", direction)])
            };
            Account::new(
                self.of_application(&instruments::APPLICATION_CPU_TIME, application),
                io("read"),
                io("written"),
            )
        })
    }

    /// The counter of the bytes that an application makes of one signal.
    pub fn telemetry_size(&self, application: &str, signal: &str) -> Series {
        self.series(&instruments::TELEMETRY_SIZE, &[("application", application), ("signal", signal)])
    }

    /// Counts points that leave the process as their applications' telemetry.
    pub fn count_size_of(&self, points: &[Point]) {
        let mut sizes = BTreeMap::<_, u64>::new();
        for point in points {
            if let Some(application) = point.label("application") {
                *sizes.entry(application).or_default() += point.size() as u64;
            }
        }

        // A series is not made here, since that would bring back one of an application that is gone.
        let entries = self.entries.lock();
        for (application, size) in sizes {
            let labels = vec![("application".into(), application.into()), ("signal".into(), "metrics".into())];
            let key = SeriesKey { instrument_name: &instruments::TELEMETRY_SIZE.name, labels };
            if let Some(entry) = entries.get(&key).filter(|entry| entry.is_live()) {
                entry.series.add(size);
            }
        }
    }

    /// The counter of telemetry that was dropped.
    pub fn dropped(&self, signal: &str, reason: &str) -> Series {
        self.series(&instruments::DROPPED, &[("signal", signal), ("reason", reason)])
    }

    /// Retires the series of an application's other parts. With `None` the application itself is gone.
    pub fn keep_parts(&self, application: &str, parts: Option<&[&str]>) {
        let mut entries = self.entries.lock();
        for (key, entry) in entries.iter_mut() {
            if key.label("application") == Some(application) {
                entry.is_retired = !key.survives(parts);
            }
        }
        let removed = remove_excess_ended(&mut entries);
        // Counting takes the lock again.
        drop(entries);

        if removed > 0 {
            self.dropped("metrics", "queue-full").add(removed as u64);
        }
    }

    /// Removes those of an instrument's series for whose application `is_stale` holds.
    pub fn remove(&self, instrument: &Instrument, is_stale: impl Fn(Option<&str>) -> bool) {
        self.entries.lock().retain(|key, _| !(key.is_of(instrument) && is_stale(key.label("application"))));
    }

    /// Evicts as many of the subparts that a part's guests have named as there are more than `max_subparts`.
    /// It spares those for which `is_in_use` holds.
    pub(in crate::telemetry) fn evict_subparts(
        &self,
        application: &str,
        part: &str,
        max_subparts: usize,
        is_in_use: impl Fn(&str) -> bool,
    ) {
        // `/` comes right after `.`, so the range has all labels that start with the prefix.
        let prefix = format!("{part}.");
        let first = SeriesKey::of_messages(application, prefix.clone());
        let end = SeriesKey::of_messages(application, format!("{part}/"));

        let mut entries = self.entries.lock();
        let mut named_by_guests = 0_usize;
        let mut unused = Vec::new();
        for (key, entry) in entries.range_mut(first..end) {
            let Some(subpart) = key.label("part").and_then(|label| label.strip_prefix(&prefix)) else { continue };
            if entry.is_evicted || is_reserved(subpart) {
                continue;
            }
            named_by_guests += 1;
            if !is_in_use(subpart) {
                unused.push(entry);
            }
        }

        let excess = named_by_guests.saturating_sub(max_subparts);
        for entry in unused.into_iter().take(excess) {
            entry.is_evicted = true;
        }
    }

    /// Reads the live series, ordered by instrument.
    pub fn points(&self) -> Vec<Point> {
        let mut points = self.own_points(|_| true);
        points.extend(self.totals.points(clock::nanos()));
        self.owners.label(&mut points);
        points
    }

    /// Reads the live series of those of weir's own instruments for whose names `is_wanted` holds.
    pub fn own_points(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Point> {
        self.update_accounts();
        let now = clock::nanos();
        let entries = self.entries.lock();
        let live = entries.iter().filter(|(key, entry)| entry.is_live() && is_wanted(key.instrument_name));
        live.filter_map(|(key, entry)| self.point(key, entry, now)).collect()
    }

    fn update_accounts(&self) {
        self.owners.accounts().iter().for_each(|(_, account)| account.update());
    }

    /// Reads the live series, and the last values of counters that are no longer live.
    pub(in crate::telemetry) fn begin_export(&self) -> Export {
        self.update_accounts();
        let now = clock::nanos();
        let mut export = Export { points: Vec::new(), ended: Vec::new() };
        for (key, entry) in self.entries.lock().iter_mut() {
            entry.was_exported = true;
            // The clock may have gone back.
            entry.start_nanos = entry.start_nanos.min(now);
            if entry.has_ended() {
                export.ended.push(EndedSeries { key: key.clone(), last_value: entry.series.get() });
            }
            if entry.is_live() || entry.is_counter() {
                export.points.extend(self.point(key, entry, now));
            }
        }
        export
    }

    /// Forgets series whose last values a collector has accepted. One that has been used since the export stays.
    pub(in crate::telemetry) fn forget(&self, ended: Vec<EndedSeries>) {
        let mut entries = self.entries.lock();
        for EndedSeries { key, last_value } in ended {
            let Some(entry) = entries.get(&key) else { continue };
            if entry.has_ended() && entry.series.get() == last_value {
                entries.remove(&key);
            }
        }
    }

    /// Gives each `weir.*` counter that no export has had, as it was at its start. Each is given only once.
    ///
    /// Prometheus takes a first sample as the base of an increase, and so would miss what that has counted.
    pub(in crate::telemetry) fn take_initial_zeroes(&self) -> Vec<Point> {
        let mut zeroes = Vec::new();
        for (key, entry) in self.entries.lock().iter_mut() {
            let needs_zero = entry.is_counter() && key.instrument_name.starts_with("weir.") && entry.is_live();
            if !needs_zero || entry.was_exported {
                continue;
            }
            entry.was_exported = true;
            // In OTLP, a point at its own start time says that the start is unknown.
            let just_after_start = entry.start_nanos + 1;
            if let Some(point) = self.point(key, entry, just_after_start) {
                zeroes.push(point.zeroed());
            }
        }
        zeroes
    }

    fn point(&self, key: &SeriesKey, entry: &Entry, nanos: u64) -> Option<Point> {
        let value = entry.series.get();
        // As in JSON Streams, a subpart appears with its first message.
        if value == 0 && key.is_of(&instruments::MESSAGES) {
            return None;
        }

        let mut labels = key.labels.clone();
        labels.push(("instance".into(), self.instance.clone()));
        if key.instrument_name.starts_with("json_streams.") {
            labels.push(("profile.frame.type".into(), SERVICE.into()));
            labels.push(("profile.frame.version".into(), crate::VERSION.into()));
        }
        Some(Point {
            instrument: entry.instrument.clone(),
            labels,
            start_nanos: entry.start_nanos,
            nanos,
            value: entry.instrument.in_unit(value),
            buckets: entry.series.bucket_counts(),
            exemplars: entry.series.exemplars(),
        })
    }
}

/// Keeps no more than [`MAX_ENDED`] of the series that have ended, and says how many it removed.
fn remove_excess_ended(entries: &mut BTreeMap<SeriesKey, Entry>) -> usize {
    let ended = entries.iter().filter(|(_, entry)| entry.has_ended());
    let excess: Vec<_> = ended.skip(MAX_ENDED).map(|(key, _)| key.clone()).collect();
    for key in &excess {
        entries.remove(key);
    }
    excess.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::telemetry::PendingCounts;

    /// The `part` label and the value of each point.
    fn parts(points: Vec<Point>) -> Vec<(String, u64)> {
        points.iter().map(|point| (point.label("part").unwrap().to_owned(), point.value.as_u64())).collect()
    }

    #[test]
    fn pending_counts_count_only_when_they_are_published() {
        let metrics = Metrics::new("i");
        let series = metrics.subpart("a", "p", "in");
        let mut dropped = PendingCounts::default();
        let mut kept = PendingCounts::default();
        dropped.add(&series, 5);
        kept.add(&series, 2);
        kept.add(&series, 1);
        assert_eq!(parts(metrics.points()), []);
        kept.publish();
        assert_eq!(parts(metrics.points()), [("p.in".into(), 3)]);
    }

    /// Makes an export that the collector accepts.
    fn export(metrics: &Metrics) -> Vec<(String, u64)> {
        let Export { points, ended } = metrics.begin_export();
        metrics.forget(ended);
        parts(points)
    }

    #[test]
    fn a_removed_part_is_exported_until_that_is_accepted() {
        let metrics = Metrics::new("i");
        metrics.subpart("a", "old", "in").add(1);
        metrics.subpart("a", "new", "in").add(2);
        metrics.keep_parts("a", Some(&["new"]));
        drop(metrics.begin_export());
        assert_eq!(export(&metrics), [("new.in".into(), 2), ("old.in".into(), 1)]);
        assert_eq!(export(&metrics), [("new.in".into(), 2)]);
    }

    #[test]
    fn what_a_removed_part_counts_during_an_export_is_in_the_next() {
        let metrics = Metrics::new("i");
        let draining = metrics.subpart("a", "old", "in");
        metrics.keep_parts("a", None);
        let Export { ended, .. } = metrics.begin_export();
        draining.add(3);
        drop(draining);
        metrics.forget(ended);
        assert_eq!(export(&metrics), [("old.in".into(), 3)]);
        assert_eq!(export(&metrics), []);
    }

    #[test]
    fn ended_series_that_no_collector_takes_are_bounded_and_counted() {
        let metrics = Metrics::new("i");
        for number in 0..MAX_ENDED + 7 {
            metrics.subpart("a", &number.to_string(), "in").add(1);
        }
        metrics.keep_parts("a", None);
        assert_eq!(metrics.dropped("metrics", "queue-full").get(), 7);
        assert_eq!(metrics.entries.lock().len(), MAX_ENDED + 1);
    }

    #[test]
    fn an_evicted_subpart_lives_while_an_old_revision_holds_it_and_is_then_exported_once_more() {
        let metrics = Metrics::new("i");
        let old = metrics.subpart("a", "p", "old");
        old.add(1);
        metrics.subpart("a", "p", "new").add(2);
        metrics.evict_subparts("a", "p", 1, |name| name == "new");
        metrics.keep_parts("a", Some(&["p"]));
        let both = [("p.new".into(), 2), ("p.old".into(), 1)];
        assert_eq!(parts(metrics.points()), both);
        drop(old);
        assert_eq!(parts(metrics.points()), both[..1]);
        assert_eq!(export(&metrics), both);
        assert_eq!(export(&metrics), both[..1]);
    }
}
