//! Reads one record of the traces topic.

use serde::{Serialize, Serializer};

use super::details::Details;
use crate::config::Limits;
use crate::message::object::{self, Object};
use crate::message::{Body, Codec, Record, SpanId, SpanRef, TraceId, json};
use crate::telemetry::cut;

const MAX_NAME_BYTES: usize = 200;

/// An event trace: one moment in the trace of a message.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    /// In lower case.
    pub trace_id: String,
    /// Only events under `w3c` and `new` have these two.
    #[serde(skip)]
    pub span_id: Option<SpanId>,
    #[serde(skip)]
    pub parent_span_id: Option<SpanId>,
    pub links: Vec<Link>,
    #[serde(skip)]
    pub details: Details,
    /// When it happened, in nanoseconds since the epoch.
    #[serde(skip)]
    pub nanos: u64,
    pub application: String,
    pub version: String,
    /// The name that its span has: `<part>.<subpart>`.
    pub name: String,
    /// Whether it says that a message failed or that a command was invalid.
    pub is_failure: bool,
    pub username: Option<String>,
    /// As JSON text.
    pub payload: Option<String>,
    /// The whole event trace, as JSON text.
    #[serde(skip)]
    pub text: String,
}

/// The span of another message that an event is related to, such as the other half of a pair.
#[derive(Clone, Copy)]
pub struct Link(pub SpanRef);

impl Link {
    fn read(json: &[u8]) -> Option<Self> {
        let fields = Object::parse(json);
        let trace_id = TraceId::parse(fields.string("traceId")?.as_bytes())?;
        Some(Self(SpanRef { trace_id, span_id: span_id(&fields, "spanId")? }))
    }
}

impl Serialize for Link {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([("traceId", self.0.trace_id.to_string()), ("spanId", self.0.span_id.to_string())])
    }
}

impl Event {
    /// Gives `None` for a record that is no event trace. Other programs may write to the topic too.
    pub fn read(record: &Record) -> Option<Self> {
        Self::read_if(record, |_| true)
    }

    /// The event as another team may see it: where and when it happened, and nothing of its message.
    pub fn without_contents(self) -> Self {
        Self { details: Details::default(), username: None, payload: None, text: String::new(), ..self }
    }

    /// As [`read`](Self::read), but goes no further than the attributes if they are not wanted.
    pub(super) fn read_if(record: &Record, is_wanted: impl Fn(&Object) -> bool) -> Option<Self> {
        let codec = Codec::json(Limits::default().message());
        let Body::Object(value) = codec.decode(record.value.as_ref()) else {
            return None;
        };
        let fields = Object::parse(value.bytes());
        let attributes = Object::parse(fields.get("attributes").unwrap_or_default());
        if !is_wanted(&attributes) {
            return None;
        }
        let string = |name| fields.string(name).map(String::from);

        let name = span_name(&fields, &attributes)?;
        let nanos = str::from_utf8(fields.get("timestampNanos")?).ok()?;
        Some(Self {
            trace_id: string("traceId")?.to_ascii_lowercase(),
            span_id: span_id(&fields, "spanId"),
            parent_span_id: span_id(&fields, "parentSpanId"),
            links: fields.get("links").into_iter().flat_map(json::elements).filter_map(Link::read).collect(),
            details: Details::read(|name| Some(object::as_text(attributes.get(name)?).into_owned())),
            nanos: nanos.parse().ok()?,
            application: string("serviceName").unwrap_or_else(|| "unknown".into()),
            version: string("serviceVersion").unwrap_or_default(),
            is_failure: is_failure(&name),
            name,
            username: string("username").filter(|name| !name.is_empty()),
            payload: fields.get("payload").map(json::compact),
            text: json::compact(value.bytes()),
        })
    }
}

fn span_id(fields: &Object, name: &str) -> Option<SpanId> {
    SpanId::parse(fields.string(name)?.as_bytes())
}

/// The event's name with its part in front, unless it has that already or names no part.
fn span_name(fields: &Object, attributes: &Object) -> Option<String> {
    let name = fields.string("name")?;
    let Some(part) = attributes.string("part") else {
        return Some(name.into());
    };
    let prefix = format!("{part}.");
    if name.starts_with(&prefix) { Some(name.into()) } else { Some(prefix + &name) }
}

/// The name may be a subpart alone, or have a part in front.
fn is_failure(name: &str) -> bool {
    is_failure_subpart(name) || name.split_once('.').is_some_and(|(_part, subpart)| is_failure_subpart(subpart))
}

fn is_failure_subpart(subpart: &str) -> bool {
    matches!(subpart, "dead-letter" | "skipped") || subpart.starts_with("invalid-command.")
}

/// An event's id or name as it is shown. Any program may write to the topic, so a long one is cut.
pub fn shorten(name: &str) -> String {
    cut(name, MAX_NAME_BYTES).into_owned()
}
