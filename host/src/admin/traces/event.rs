//! Reads one record of the traces topic.

use serde::Serialize;

use crate::config::Limits;
use crate::message::object::Object;
use crate::message::{Body, Codec, Record, json};

/// An event trace: one moment in the trace of a message.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    /// In lower case.
    pub trace_id: String,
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

impl Event {
    /// Gives `None` for a record that is no event trace. Other programs may write to the topic too.
    pub fn read(record: &Record) -> Option<Self> {
        let codec = Codec::json(Limits::default().message());
        let Body::Object(value) = codec.decode(record.value.as_ref()) else {
            return None;
        };
        let fields = Object::parse(value.bytes());
        let string = |name| fields.string(name).map(String::from);

        let name = span_name(&fields)?;
        let nanos = str::from_utf8(fields.get("timestampNanos")?).ok()?;
        Some(Self {
            trace_id: string("traceId")?.to_ascii_lowercase(),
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

/// The event's name with its part in front, unless it has that already or names no part.
fn span_name(fields: &Object) -> Option<String> {
    let name = fields.string("name")?;
    let attributes = Object::parse(fields.get("attributes").unwrap_or_default());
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
