//! Finds events in the traces topic, by their trace or by the key of their source record.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::time::Duration;

use super::event::Event;
use super::query::TraceQuery;
use crate::kafka::{Kafka, Result};
use crate::message::{Record, TraceId};
use crate::telemetry::{MAX_SHOWN_BYTES, attributes, clock};

/// Why a search by key may find nothing.
pub const KEY_ADVICE: &str =
    "A search by key needs `traceDetail = full`, a sampled message, and no `$key` in `traceRedact`.";

/// So many of the ids with one start are named.
const MAX_CANDIDATES: usize = 5;

/// A search through the events that are no older than `max_age`.
///
/// It reads every partition, since an id moves to another when the topic grows.
pub struct Search<'a> {
    pub kafka: &'a Kafka,
    pub topic: &'a str,
    /// Zero if the topic does not exist yet.
    pub partitions: i32,
    pub max_age: Duration,
}

/// The latest traces that have a key.
pub struct KeyMatches {
    /// Oldest first.
    pub ids: Vec<TraceId>,
    /// Whether earlier ones were left out.
    pub has_more: bool,
}

impl Search<'_> {
    /// The one trace that a query means, going by the events that `counts` holds for. It need not have any event.
    pub fn resolve(&self, query: &TraceQuery, counts: impl Fn(&Event) -> bool) -> anyhow::Result<TraceId> {
        if let ([only], None) = (&query.ids[..], &query.prefix) {
            return Ok(*only);
        }
        let mut found = BTreeSet::new();
        self.visit_where(
            |id| query.may_mean(id),
            |id, event| {
                if counts(&event) && (found.len() < MAX_CANDIDATES || query.ids.contains(&id)) {
                    found.insert(id);
                }
            },
        )?;

        let whole_match = query.ids.iter().find(|id| found.contains(id));
        if whole_match.is_none() && found.len() > 1 {
            let ids = Vec::from_iter(found.iter().map(TraceId::to_string));
            anyhow::bail!("more than one trace starts with that, so give more digits: {}", ids.join(", "));
        }
        Ok(*whole_match.or(found.first()).unwrap_or(&query.ids[0]))
    }

    /// Calls `found` for each event of these traces, with the index of its trace.
    pub fn visit(&self, ids: &[TraceId], mut found: impl FnMut(usize, Event)) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        self.visit_where(
            |id| ids.contains(&id),
            |id, event| {
                if let Some(index) = ids.iter().position(|wanted| *wanted == id) {
                    found(index, event);
                }
            },
        )
    }

    fn visit_where(&self, is_wanted: impl Fn(TraceId) -> bool, mut found: impl FnMut(TraceId, Event)) -> Result<()> {
        self.scan(|record| {
            // Looking at the key saves decoding nearly every record.
            if record.key.as_deref().and_then(TraceId::parse).is_none_or(&is_wanted)
                && let Some(event) = Event::read(record)
                && let Some(id) = TraceId::parse(event.trace_id.as_bytes()).filter(|id| is_wanted(*id))
            {
                found(id, event);
            }
        })
    }

    /// Finds at most `limit` traces in which a source record has this key, going by the events that `counts` holds for.
    pub fn traces_with_key(&self, key: &str, limit: usize, counts: impl Fn(&Event) -> bool) -> Result<KeyMatches> {
        let mut latest_nanos = HashMap::new();
        let mut has_more = false;
        self.scan(|record| {
            let Some(event) = Event::read_if(record, |given| {
                given.string(attributes::KEY).is_some_and(|recorded| is_same_key(&recorded, key))
            }) else {
                return;
            };
            let Some(id) = TraceId::parse(event.trace_id.as_bytes()).filter(|_| counts(&event)) else { return };
            let nanos = latest_nanos.entry(id).or_default();
            *nanos = event.nanos.max(*nanos);

            if latest_nanos.len() > limit
                && let Some((_, oldest)) = latest_nanos.iter().map(|(id, nanos)| (*nanos, *id)).min()
            {
                latest_nanos.remove(&oldest);
                has_more = true;
            }
        })?;

        let mut ids: Vec<_> = latest_nanos.keys().copied().collect();
        ids.sort_by_key(|id| (latest_nanos[id], *id));
        Ok(KeyMatches { ids, has_more })
    }

    fn scan(&self, mut visit: impl FnMut(&Record)) -> Result<()> {
        if self.partitions == 0 {
            return Ok(());
        }
        let since_millis = (clock::millis() - self.max_age.as_millis() as i64).max(0);
        let ranges = self.kafka.offset_ranges(self.topic, 0..self.partitions, Some(since_millis))?;
        let ranges_by_partition: Vec<_> = (0..).zip(ranges).collect();
        self.kafka.scan(self.topic, &ranges_by_partition, |_, incoming| {
            visit(&incoming.record);
            ControlFlow::Continue(())
        })
    }
}

/// The host records only the start of a long key.
fn is_same_key(recorded: &str, wanted: &str) -> bool {
    recorded == wanted || recorded == &wanted[..wanted.floor_char_boundary(MAX_SHOWN_BYTES)]
}
