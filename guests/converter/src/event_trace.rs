//! A record of the traces topic, as weir or another program writes it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use weir_guest::serde_json::{self, value::RawValue};
use weir_guest::spans::{Link, Span, SpanKind};
use weir_guest::{Attribute, AttributeValue, Result};

use crate::ids::{TraceId, parse_span_id};
use crate::span_name::SpanName;

/// An event is a moment, but a span needs a length.
const SPAN_NANOS: u64 = 1000;

/// One event trace. Members that are not listed here are ignored.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EventTrace<'a> {
    #[serde(borrow)]
    trace_id: Cow<'a, str>,
    // These three are read later, so that an error can name the member.
    span_id: Option<&'a RawValue>,
    parent_span_id: Option<&'a RawValue>,
    links: Option<&'a RawValue>,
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

/// An element of `links`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct EventLink {
    trace_id: String,
    span_id: String,
}

/// The ids that an event's writer chose for its span.
#[derive(Clone, Copy)]
pub struct GivenIds {
    span: u64,
    parent: Option<u64>,
}

impl EventTrace<'_> {
    pub fn trace_id(&self) -> Result<TraceId> {
        TraceId::parse(&self.trace_id, "`traceId`")
    }

    pub fn given_ids(&self) -> Result<Option<GivenIds>> {
        let parse = |json, field| parse_span_id(&non_empty_text(json).unwrap_or_default(), field);
        let span = self.span_id.map(|json| parse(json, "`spanId`")).transpose()?;
        let parent = self.parent_span_id.map(|json| parse(json, "`parentSpanId`")).transpose()?;
        match span {
            None if parent.is_some() => Err("`parentSpanId` needs a `spanId`".into()),
            None => Ok(None),
            Some(_) if span == parent => Err("`parentSpanId` is the same as `spanId`".into()),
            Some(span) => Ok(Some(GivenIds { span, parent })),
        }
    }

    pub fn links(&self) -> Result<Vec<Link>> {
        let Some(json) = self.links else { return Ok(Vec::new()) };
        let links: Vec<EventLink> = serde_json::from_str(json.get())
            .map_err(|_| "`links` is not a list of objects with the strings `traceId` and `spanId`")?;
        let parse = |link: &EventLink| {
            let trace_id = TraceId::parse(&link.trace_id, "a link's `traceId`")?.halves();
            Ok(Link { trace_id, span_id: parse_span_id(&link.span_id, "a link's `spanId`")? })
        };
        links.iter().map(parse).collect()
    }

    /// Without given ids, this is the span that the event would be as the root of its trace.
    pub fn into_span(self, trace: TraceId, given_ids: Option<GivenIds>) -> Result<Span> {
        if self.name.is_empty() {
            return Err("`name` is empty".into());
        }
        let end_time = match self.timestamp_nanos.checked_add(SPAN_NANOS) {
            Some(end_time) if self.timestamp_nanos > 0 => end_time,
            _ => return Err("`timestampNanos` is not a time".into()),
        };

        let event_attributes = self.attributes.unwrap_or_default();
        let text_of = |name| event_attributes.get(name).and_then(|json| non_empty_text(json));
        let SpanName { name, is_failure, kind } = SpanName::of(&self.name, text_of("part").as_deref());
        let error = is_failure.then(|| text_of("weir.reason").unwrap_or_default());

        let mut attributes = span_attributes(event_attributes);
        if let Some(payload) = self.payload {
            set_attribute(&mut attributes, "payload", payload.get().to_owned());
        }
        if let Some(user) = self.username.and_then(non_empty_text) {
            set_attribute(&mut attributes, "user.id", user);
        }

        let (span_id, parent_span_id, kind) = match given_ids {
            Some(GivenIds { span, parent }) => (span, parent, kind),
            // JSON Streams makes every span a server's, and its dashboards expect that.
            None => (trace.root_span_id()?, None, SpanKind::Server),
        };
        Ok(Span {
            trace_id: trace.halves(),
            span_id,
            parent_span_id,
            name,
            kind,
            start_time: self.timestamp_nanos,
            end_time,
            error,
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
