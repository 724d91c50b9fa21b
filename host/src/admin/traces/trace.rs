//! Event traces, read back from their topic.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use serde::Serialize;

use crate::config::Limits;
use crate::kafka::{Kafka, Result};
use crate::message::object::Object;
use crate::message::{Body, Codec, Corr, Format, Record, json};
use crate::telemetry::clock;

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    pub trace_id: String,
    #[serde(skip)]
    pub nanos: u64,
    pub application: String,
    pub version: String,
    /// As its span has it: `<part>.<subpart>`.
    pub name: String,
    pub is_failure: bool,
    pub username: Option<String>,
    /// JSON text.
    pub payload: Option<String>,
    /// The whole event trace.
    #[serde(skip)]
    pub text: String,
}

impl Event {
    pub fn read(record: &Record) -> Option<Self> {
        let Body::Object(value) = Codec::new(Format::Json, Limits::default().message()).decode(record.value.as_ref())
        else {
            return None;
        };
        let fields = Object::parse(value.bytes());
        let text = |name| fields.string(name).map(String::from);
        let part =
            Object::parse(fields.get("attributes").unwrap_or_default()).string("part").map(|part| format!("{part}."));
        let name = text("name")?;
        let name = part.filter(|part| !name.starts_with(part)).map_or(name.clone(), |part| part + &name);
        let is_failure =
            |subpart: &str| matches!(subpart, "dead-letter" | "skipped") || subpart.starts_with("invalid-command.");
        Some(Self {
            trace_id: text("traceId")?.to_ascii_lowercase(),
            nanos: str::from_utf8(fields.get("timestampNanos")?).ok()?.parse().ok()?,
            application: text("serviceName").unwrap_or_else(|| "unknown".into()),
            version: text("serviceVersion").unwrap_or_default(),
            is_failure: is_failure(&name) || name.split_once('.').is_some_and(|(_, subpart)| is_failure(subpart)),
            name,
            username: text("username").filter(|name| !name.is_empty()),
            payload: fields.get("payload").map(json::compact),
            text: json::compact(value.bytes()),
        })
    }
}

/// The earliest events of a trace, as many as fit, and what is known of them all.
pub struct Trace {
    pub count: usize,
    /// The time of the last one.
    pub end_nanos: u64,
    /// By their times, and then by the order in which they were read.
    earliest: BTreeMap<(u64, usize), Event>,
    bytes: usize,
    /// The earliest one that was left out. None after it is kept, so that there is no gap.
    first_cut: Option<(u64, usize)>,
    most_events: usize,
    most_bytes: usize,
}

impl Trace {
    pub fn whole() -> Self {
        Self::up_to(usize::MAX, usize::MAX)
    }

    /// It keeps the first event whatever its size.
    pub fn up_to(most_events: usize, most_bytes: usize) -> Self {
        Self { count: 0, end_nanos: 0, earliest: BTreeMap::new(), bytes: 0, first_cut: None, most_events, most_bytes }
    }

    pub fn add(&mut self, event: Event) {
        let place = (event.nanos, self.count);
        self.count += 1;
        self.end_nanos = self.end_nanos.max(event.nanos);
        if self.first_cut.is_some_and(|cut| place > cut) {
            return;
        }
        self.bytes += event.text.len();
        self.earliest.insert(place, event);
        while self.earliest.len() > 1
            && (self.earliest.len() > self.most_events || self.bytes > self.most_bytes)
            && let Some((place, latest)) = self.earliest.pop_last()
        {
            self.bytes -= latest.text.len();
            self.first_cut = Some(place);
        }
    }

    /// In the order of their times.
    pub fn into_events(self) -> Vec<Event> {
        self.earliest.into_values().collect()
    }
}

/// Visits a trace's events. It reads every partition, since an id moves to another when the topic grows.
pub fn visit(
    kafka: &Kafka,
    topic: &str,
    partitions: i32,
    corr: Corr,
    since: Duration,
    mut found: impl FnMut(Event),
) -> Result<()> {
    let (id, since) = (corr.lower_case(), (clock::millis() - since.as_millis() as i64).max(0));
    let offset_ranges: Vec<_> = (0..).zip(kafka.offset_ranges(topic, 0..partitions, Some(since))?).collect();
    kafka.scan(topic, &offset_ranges, |_, incoming| {
        // The key saves decoding nearly every record.
        let is_another_s =
            incoming.record.key.as_deref().and_then(Corr::parse).is_some_and(|key| key.lower_case() != id);
        let event = (!is_another_s).then(|| Event::read(&incoming.record)).flatten();
        if let Some(event) = event.filter(|event| event.trace_id.as_bytes() == id) {
            found(event);
        }
        ControlFlow::Continue(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_that_is_cut_has_its_earliest_events_with_no_gap_and_counts_them_all() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut all: Vec<_> = (0..random.u64(1..40)).map(|nanos| (nanos, random.usize(1..30))).collect();
            let sums = all.iter().scan(0, |sum, (_, size)| {
                *sum += size;
                Some(*sum)
            });
            let fitting = sums.take(10).take_while(|&sum| sum <= 150).count() as u64;
            random.shuffle(&mut all);
            let mut trace = Trace::up_to(10, 150);
            all.iter()
                .for_each(|&(nanos, size)| trace.add(Event { nanos, text: "x".repeat(size), ..Event::default() }));
            assert_eq!((trace.count, trace.end_nanos), (all.len(), all.len() as u64 - 1));
            assert!(trace.into_events().iter().map(|event| event.nanos).eq(0..fitting));
        }
    }
}
