//! A record of the traces topic, as weir or another program writes it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use weir_guest::serde_json::{self, value::RawValue};
use weir_guest::spans::{Span, SpanKind};
use weir_guest::{Attribute, AttributeValue, Result};

use crate::ids::TraceId;

/// An event is a moment, but a span needs a length.
const SPAN_NANOS: u64 = 1000;

/// One event trace. Members that are not listed here are ignored.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EventTrace<'a> {
    #[serde(borrow)]
    pub trace_id: Cow<'a, str>,
    name: String,
    timestamp_nanos: u64,
    #[serde(borrow)]
    attributes: Option<BTreeMap<String, &'a RawValue>>,
    payload: Option<&'a RawValue>,
    service_namespace: Option<String>,
    service_name: Option<String>,
    service_version: Option<String>,
    module_name: Option<String>,
    module_version: Option<String>,
    username: Option<&'a RawValue>,
}

impl EventTrace<'_> {
    /// The span that this event would be as the root of its trace.
    pub fn into_root_span(self, trace: TraceId) -> Result<Span> {
        if self.name.is_empty() {
            return Err("`name` is empty".into());
        }
        let end_time = match self.timestamp_nanos.checked_add(SPAN_NANOS) {
            Some(end_time) if self.timestamp_nanos > 0 => end_time,
            _ => return Err("`timestampNanos` is not a time".into()),
        };

        let event_attributes = self.attributes.unwrap_or_default();
        let part = event_attributes.get("part").and_then(|part| non_empty_text(part));
        let mut attributes = span_attributes(event_attributes);
        if let Some(payload) = self.payload {
            set_attribute(&mut attributes, "payload", payload.get().to_owned());
        }
        if let Some(user) = self.username.and_then(non_empty_text) {
            set_attribute(&mut attributes, "user.id", user);
        }

        let SpanName { name, is_failure } = SpanName::of(&self.name, part.as_deref());
        Ok(Span {
            trace_id: (trace.first_half(), trace.second_half()),
            span_id: trace.root_span_id(),
            parent_span_id: None,
            name,
            kind: SpanKind::Server,
            start_time: self.timestamp_nanos,
            end_time,
            error: if is_failure { Some(String::new()) } else { None },
            attributes,
            resource: vec![
                resource_attribute("service.namespace", self.service_namespace),
                resource_attribute("service.name", self.service_name),
                resource_attribute("service.version", self.service_version),
            ],
            scope_name: self.module_name.unwrap_or_default(),
            scope_version: self.module_version.unwrap_or_default(),
        })
    }
}

/// What an event's name means for its span.
struct SpanName {
    /// This is `<part>.<subpart>`, if the part is known.
    name: String,
    is_failure: bool,
}

impl SpanName {
    /// An event's name is its subpart, which some programs write with the part in front.
    fn of(event_name: &str, part: Option<&str>) -> Self {
        let Some(part) = part else {
            // Without the attribute there is no telling whether a part is in front, so both readings count.
            let fails_after_dot = event_name.split_once('.').is_some_and(|(_, subpart)| is_failure(subpart));
            return Self { name: event_name.to_owned(), is_failure: is_failure(event_name) || fails_after_dot };
        };
        let without_part = event_name.strip_prefix(part).and_then(|rest| rest.strip_prefix('.'));
        let subpart = without_part.unwrap_or(event_name);
        Self { name: [part, ".", subpart].concat(), is_failure: is_failure(subpart) }
    }
}

fn is_failure(subpart: &str) -> bool {
    matches!(subpart, "dead-letter" | "skipped") || subpart.starts_with("invalid-command.")
}

fn non_empty_text(json: &RawValue) -> Option<String> {
    let text: String = serde_json::from_str(json.get()).ok()?;
    if text.is_empty() { None } else { Some(text) }
}

fn resource_attribute(name: &str, value: Option<String>) -> Attribute {
    match value {
        Some(value) if !value.is_empty() => Attribute::new(name, value),
        _ => Attribute::new(name, "unknown"),
    }
}

/// Adds an attribute, in place of any other with its name.
fn set_attribute(attributes: &mut Vec<Attribute>, name: &str, text: String) {
    attributes.retain(|attribute| attribute.name != name);
    attributes.push(Attribute::new(name, text));
}

/// Attributes that are `null` are left out.
fn span_attributes(event_attributes: BTreeMap<String, &RawValue>) -> Vec<Attribute> {
    let mut attributes = Vec::new();
    for (name, json) in event_attributes {
        let json = json.get();
        if json == "null" {
            continue;
        }
        let value = typed_value(json).unwrap_or_else(|| json.into());
        attributes.push(Attribute { name, value });
    }
    attributes
}

/// Returns `None` for a value that has no attribute type of its own or does not fit in one, and so stays JSON text.
fn typed_value(json: &str) -> Option<AttributeValue> {
    match json.as_bytes().first()? {
        b't' | b'f' => Some(AttributeValue::Boolean(json == "true")),
        b'"' => serde_json::from_str(json).ok().map(AttributeValue::Text),
        b'{' | b'[' => None,
        _ if json.contains(['.', 'e', 'E']) => match json.parse::<f64>() {
            Ok(real) if real.is_finite() => Some(AttributeValue::Real(real)),
            _ => None,
        },
        _ => json.parse().ok().map(AttributeValue::Integer),
    }
}
