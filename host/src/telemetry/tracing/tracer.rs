//! Writes a part's event traces as JSON. What they all have in common is serialized only once.

use std::sync::OnceLock;

use bytes::{BufMut, BytesMut};
use serde_json::json;

use super::attributes;
use super::event_traces::EventTraces;
use super::payload::{PayloadRedactor, PayloadRefused};
use crate::config::{Config, TraceDetail};
use crate::limit::Limit;
use crate::manifest::Manifest;
use crate::message::{Json, Message, SpanId, SpanRef, TraceContext, TraceOrigin};
use crate::telemetry::{Logger, SERVICE, TEAM, clock, cut};

/// A longer username is left out. It is no real name, and would let a message make its event trace too large to write.
const MAX_USERNAME_BYTES: usize = 4096;
const MAX_REASON_BYTES: usize = 1024;
/// Roughly the most that an event has besides its common fields, its name, its username and its payload.
const EVENT_BYTES: usize = 128;
const FULL_EVENT_BYTES: usize = 1024;

/// What one event trace says, besides what its part and its message give.
#[derive(Clone, Copy, Default)]
pub struct Event<'a> {
    /// The subpart, as a JSON string.
    pub quoted_name: &'a [u8],
    /// A JSON object from [`Tracer::redact`].
    pub payload: Option<&'a [u8]>,
    /// Why the message ends here.
    pub reason: Option<&'a str>,
    pub links: &'a [SpanRef],
    /// When it happened, if that is not now.
    pub nanos: Option<u64>,
}

/// Makes the event traces of one part.
pub struct Tracer {
    /// The JSON text that each event trace starts with. It ends inside `attributes`.
    opening: Vec<u8>,
    /// The text from the end of `attributes` up to the value of `name`.
    middle: Vec<u8>,
    is_full: bool,
    /// The digest of the part's guest. It is known only once that is loaded, for which the tracer must exist.
    component: OnceLock<String>,
    redactor: PayloadRedactor,
    logger: Logger,
}

impl Tracer {
    pub(in crate::telemetry) fn new(config: &Config, manifest: &Manifest, part: &str, logger: Logger) -> Self {
        let mut attributes = json!({
            "application": manifest.name,
            "instance": config.instance,
            "part": part,
            "profile.frame.type": SERVICE,
            "profile.frame.version": crate::VERSION,
        });
        if let Some(team) = &manifest.team {
            attributes[TEAM] = team.as_str().into();
        }
        let service = json!({
            "serviceNamespace": config.namespace,
            "serviceName": manifest.name,
            "serviceVersion": manifest.version,
        });
        let members = |object: serde_json::Value| {
            let text = object.to_string();
            text[1..text.len() - 1].to_owned()
        };

        Self {
            opening: format!(r#"{{"attributes":{{{}"#, members(attributes)).into(),
            middle: format!(r#"}},{},"name":"#, members(service)).into(),
            is_full: manifest.tracing.detail == TraceDetail::Full,
            component: OnceLock::new(),
            redactor: PayloadRedactor::new(config, manifest),
            logger,
        }
    }

    /// Whether `traceDetail` is `full`.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// Only the first call counts.
    pub fn set_component(&self, digest: &str) {
        self.component.get_or_init(|| format!("sha256:{digest}"));
    }

    /// The span to which other messages' events may link. JSON Streams' event traces have no links.
    pub fn link_to(&self, message: &Message) -> Option<SpanRef> {
        let trace = message.trace.as_ref().filter(|trace| self.is_full || trace.origin != TraceOrigin::Correlation)?;
        trace.sampled_span()
    }

    /// A valid JSON object as an event may show it. One that cannot be shown gives a placeholder, and is counted.
    pub fn redact(&self, payload: &[u8]) -> Vec<u8> {
        self.redactor.redact(payload).unwrap_or_else(|PayloadRefused { placeholder }| {
            self.logger.limit_exceeded(Limit::TracePayload);
            placeholder
        })
    }

    /// Roughly how many bytes [`write`](Self::write) would add.
    pub fn size_of(&self, message: &Message, event: &Event) -> usize {
        let texts =
            [Some(&self.opening[..]), Some(&self.middle), Some(event.quoted_name), username(message), event.payload];
        let rest = if self.is_full { FULL_EVENT_BYTES } else { EVENT_BYTES };
        rest + texts.into_iter().flatten().map(<[u8]>::len).sum::<usize>()
    }

    /// Adds an event of a message to `out`, as the next on its way. `trace` is the message's.
    pub fn write(&self, out: &mut EventTraces, message: &Message, trace: &TraceContext, event: &Event) {
        let trace_id = trace.trace_id.dashed();
        out.push(&trace_id, |text| {
            text.put_slice(&self.opening);
            self.put_attributes(text, message, trace, event);
            text.put_slice(&self.middle);
            text.put_slice(event.quoted_name);

            let nanos = event.nanos.unwrap_or_else(clock::nanos);
            put_member(text, "timestampNanos", itoa::Buffer::new().format(nanos).as_bytes());
            put_plain_text(text, "traceId", &trace_id);
            if let Some(ids) = trace.next_event() {
                put_span_id(text, "spanId", ids.span_id);
                if let Some(parent) = ids.parent_span_id {
                    put_span_id(text, "parentSpanId", parent);
                }
            }

            if !event.links.is_empty() {
                put_member(text, "links", json!(event.links).to_string().as_bytes());
            }
            if let Some(username) = username(message) {
                put_member(text, "username", username);
            }
            if let Some(payload) = event.payload {
                put_member(text, "payload", payload);
            }
            text.put_u8(b'}');
        });
    }

    /// The attributes that differ between the events of a part.
    fn put_attributes(&self, text: &mut BytesMut, message: &Message, trace: &TraceContext, event: &Event) {
        if let Some(correlation) = &trace.correlation {
            put_text(text, attributes::CORRELATION, correlation);
        }
        if let Some(reason) = event.reason {
            put_text(text, attributes::REASON, cut(&self.logger.mask(reason), MAX_REASON_BYTES).as_bytes());
        }
        if !self.is_full {
            return;
        }

        let origin = &message.origin;
        let mut digits = itoa::Buffer::new();
        put_plain_text(text, attributes::SYSTEM, b"kafka");
        put_text(text, attributes::TOPIC, origin.topic.as_bytes());
        put_plain_text(text, attributes::PARTITION, digits.format(origin.partition).as_bytes());
        put_member(text, attributes::OFFSET, digits.format(origin.offset).as_bytes());
        if let Some(key) = &trace.source_key {
            put_text(text, attributes::KEY, key);
        }

        if let Some(component) = self.component.get() {
            put_plain_text(text, attributes::COMPONENT, component.as_bytes());
        }
    }
}

/// As JSON text.
fn username(message: &Message) -> Option<&[u8]> {
    message.json().and_then(Json::username).filter(|username| username.len() <= MAX_USERNAME_BYTES)
}

/// Adds a member to an object that has one already. `value` is JSON text.
#[inline]
fn put_member(text: &mut BytesMut, name: &str, value: &[u8]) {
    text.put_slice(b",\"");
    text.put_slice(name.as_bytes());
    text.put_slice(b"\":");
    text.put_slice(value);
}

/// As [`put_member`], for any text.
fn put_text(text: &mut BytesMut, name: &str, value: &[u8]) {
    put_member(text, name, b"");
    // Writing to memory cannot fail.
    let _ = serde_json::to_writer(text.writer(), &String::from_utf8_lossy(value));
}

/// As [`put_member`], for text that needs no escapes.
#[inline]
fn put_plain_text(text: &mut BytesMut, name: &str, value: &[u8]) {
    put_member(text, name, b"\"");
    text.put_slice(value);
    text.put_u8(b'"');
}

fn put_span_id(text: &mut BytesMut, name: &str, id: SpanId) {
    put_plain_text(text, name, &id.to_hex());
}
