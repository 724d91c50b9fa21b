//! The part that adds each commit's measurements to the totals of the declared metrics, which are its state.
//!
//! A series is stored under `m`, the hash of its metric's id and the hash of its labels. The number of a metric's
//! series is under `n` and the first of those hashes. docs/formats.md has the values.

use std::ops::ControlFlow;

use bytes::Bytes;
use serde::Serialize;

use super::effects::Effects;
use crate::message::Incoming;
use crate::message::object::short_hash;
use crate::state::{Expiry, Result, StateError, StateStore};
use crate::telemetry::declared::{Increments, LabelValues, MetricId, SeriesTotal, Total};
use crate::telemetry::{Series, clock};

const SERIES_PREFIX: &[u8] = b"m";
const COUNT_PREFIX: &[u8] = b"n";

/// Adds up one application's metrics.
pub struct Totals<'a> {
    pub store: &'a mut StateStore,
    /// The value of `limits.series`.
    pub max_series: usize,
    /// Gives the counter of the times that a part's metrics passed that limit.
    pub overflows_of: &'a dyn Fn(&str) -> Series,
}

impl Totals<'_> {
    /// Adds what a record has. Gives false, and adds nothing, if it is of no known format.
    pub fn add_record(&mut self, incoming: &Incoming, effects: &mut Effects) -> Result<bool> {
        let increments = incoming.record.value.as_deref().and_then(Increments::decode);
        let Some(Increments { metric, series, .. }) = increments else { return Ok(false) };

        let metric_hash = hash(&metric);
        let count_key = Bytes::from([COUNT_PREFIX, &metric_hash].concat());
        let count_before = self.store.get_i64(&count_key)?.unwrap_or(0);
        let mut count = count_before;
        let mut overflow = Total::default();
        let mut overflowed = 0;

        for (labels, added) in series {
            let labels = Some(labels);
            let key = series_key(&metric_hash, &labels);
            let stored = self.read(&key)?;
            if stored.is_none() && count >= self.max_series as i64 {
                overflow.add(&added);
                overflowed += 1;
                continue;
            }
            count += i64::from(stored.is_none());
            self.add_and_store(key, stored.unwrap_or_else(|| begin(&metric, labels)), &added, effects);
        }

        if count > count_before {
            self.store.put(count_key, &count.to_be_bytes(), Expiry::NEVER);
        }
        if overflowed > 0 {
            effects.counts.add(&(self.overflows_of)(&metric.part), overflowed);
            let key = series_key(&metric_hash, &None);
            let stored = self.read(&key)?;
            self.add_and_store(key, stored.unwrap_or_else(|| begin(&metric, None)), &overflow, effects);
        }
        Ok(true)
    }

    fn read(&self, key: &[u8]) -> Result<Option<SeriesTotal>> {
        self.store.get(key)?.map(|value| decode(&value)).transpose()
    }

    fn add_and_store(&mut self, key: Bytes, mut series: SeriesTotal, added: &Total, effects: &mut Effects) {
        series.total.add(added);
        self.store.put(key, &serde_json::to_vec(&series).unwrap_or_default(), Expiry::NEVER);
        effects.totals.push(series);
    }
}

/// The stored series of the metrics for which `is_wanted` holds.
pub fn read_totals(store: &StateStore, is_wanted: impl Fn(&MetricId) -> bool) -> Result<Vec<SeriesTotal>> {
    let mut totals = Vec::new();
    store.scan(SERIES_PREFIX, |entry| {
        match decode(&entry.value) {
            Ok(series) if !is_wanted(&series.metric) => {}
            decoded => totals.push(decoded),
        }
        ControlFlow::Continue(())
    })?;
    totals.into_iter().collect()
}

fn begin(metric: &MetricId, labels: Option<LabelValues>) -> SeriesTotal {
    SeriesTotal { metric: metric.clone(), labels, start_nanos: clock::nanos(), total: Total::default() }
}

fn decode(value: &[u8]) -> Result<SeriesTotal> {
    serde_json::from_slice(value).map_err(|_| StateError("the totals of its metrics are damaged".into()))
}

fn series_key(metric_hash: &[u8], labels: &Option<LabelValues>) -> Bytes {
    [SERIES_PREFIX, metric_hash, &hash(labels)].concat().into()
}

fn hash(value: &impl Serialize) -> [u8; 16] {
    short_hash(&serde_json::to_vec(value).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::message::{Partition, Record};
    use crate::parts::testing::{batch_info, compile, empty_store, with_offsets};

    /// The hashes are written out, since totals that a release has stored are found by them.
    #[test]
    fn totals_are_stored_in_their_format_and_a_record_of_another_stops_the_application() {
        let basket = json!({"type": "histogram", "from": "in", "buckets": [10], "labels": {"country": "$country"}});
        let compiled = compile(
            json!([{"type": "merge", "name": "p", "fromTopics": ["in"], "metrics": {"basket": basket}}]),
            1 << 20,
        );
        let metric = json!({"part": "p", "name": "basket", "shape": "389b12055cfa12c876181b6a2ac1ed92"});
        assert_eq!(json!(compiled.metrics[0].id), metric);

        let record = |format: u32| {
            let value = json!({"format": format, "metric": metric, "series": [[{"country": "NL"}, {"sum": "0.1", "counts": [1, 0]}]]});
            Record { value: Some(value.to_string().into()), ..Record::default() }
        };
        let from = Partition { topic: compiled.topology.totals.unwrap(), number: 0 };
        let records = with_offsets(&[record(1), record(1), record(1), record(2), record(1)]);
        let mut store = Some(empty_store());
        let processed = compiled.start().unwrap().process(from, &records, &mut store, &batch_info(&[], 0)).unwrap();
        assert!(processed.count == 3 && processed.stop.unwrap().contains("offset 3"));

        let store = store.unwrap();
        let get = |key: &str| store.get(&hex::decode(key).unwrap()).unwrap().unwrap();
        assert_eq!(get("6e35a7405529912863fc885d11b69140ea")[..], 1_u64.to_be_bytes());
        let mut series: Value =
            serde_json::from_slice(&get("6d35a7405529912863fc885d11b69140ea61eae0480dcc464beb4cd150bf5b44a5")).unwrap();
        assert!(series["startNanos"].take().is_u64());
        let total = json!({"sum": "0.3", "counts": [3, 0]});
        assert_eq!(series, json!({"metric": metric, "labels": {"country": "NL"}, "startNanos": null, "total": total}));
    }
}
