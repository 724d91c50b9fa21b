//! Event traces, read back from their topic.

use std::ops::ControlFlow;
use std::time::Duration;

use serde::Serialize;

use crate::config::Limits;
use crate::kafka::{Kafka, Result};
use crate::message::object::Object;
use crate::message::{Body, Corr, Record, json, wire};
use crate::parts::partition_of;
use crate::telemetry::clock;

/// A trace that goes round a loop of topics has no end.
const MOST_BYTES: usize = 8 << 20;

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
        let Body::Object(value) = wire::decode(record.value.as_ref(), Limits::default().message()) else { return None };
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

/// A trace's events in the order of their times, from the one partition that its id is sent to.
pub fn find(kafka: &Kafka, topic: &str, partitions: i32, corr: Corr, since: Duration) -> Result<Vec<Event>> {
    let (id, since) = (corr.lower_case(), (clock::millis() - since.as_millis() as i64).max(0));
    let partition = partition_of(&id, partitions);
    let extent = kafka.extents(topic, partition..partition + 1, Some(since))?.remove(0);
    let (mut events, mut size) = (Vec::new(), 0);
    kafka.scan(topic, &[(partition, extent)], |_, incoming| {
        // The key saves decoding nearly every record.
        let is_another_s =
            incoming.record.key.as_deref().and_then(Corr::parse).is_some_and(|key| key.lower_case() != id);
        if let Some(event) = (!is_another_s)
            .then(|| Event::read(&incoming.record))
            .flatten()
            .filter(|event| event.trace_id.as_bytes() == id)
        {
            size += events.push_mut(event).text.len();
        }
        if size < MOST_BYTES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    events.sort_by_key(|event| event.nanos);
    Ok(events)
}
