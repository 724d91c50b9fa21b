//! A record of the traces topic, as weir or another program writes it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use weir_guest::serde_json::{self, value::RawValue};
use weir_guest::spans::{Span, SpanKind};
use weir_guest::{Attribute, AttributeValue, Result};

use crate::ids::TraceId;

const SPAN_NANOS: u64 = 1000;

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
    pub fn into_span(self, trace: TraceId) -> Result<Span> {
        if self.name.is_empty() {
            return Err("`name` is empty".into());
        }
        let end_time = (self.timestamp_nanos.checked_add(SPAN_NANOS).filter(|_| self.timestamp_nanos > 0))
            .ok_or("`timestampNanos` is not a time")?;

        let given = self.attributes.unwrap_or_default();
        let part = given.get("part").and_then(|part| non_empty_text(part));
        let mut attributes: Vec<_> = given
            .into_iter()
            .filter_map(|(name, value)| Some(Attribute { name, value: attribute_value(value)? }))
            .collect();
        let mut put = |name: &str, text: String| {
            attributes.retain(|attribute| attribute.name != name);
            attributes.push(Attribute::new(name, text));
        };
        if let Some(payload) = self.payload {
            put("payload", payload.get().to_owned());
        }
        if let Some(user) = self.username.and_then(non_empty_text) {
            put("user.id", user);
        }

        let subpart =
            part.as_ref().and_then(|part| self.name.strip_prefix(part)?.strip_prefix('.')).unwrap_or(&self.name);
        let failed = is_failure(subpart)
            // With no part attribute, the name may still have the part in front.
            || part.is_none() && subpart.split_once('.').is_some_and(|(_, rest)| is_failure(rest));
        let service = |name: &str, value: Option<String>| {
            Attribute::new(name, value.filter(|value| !value.is_empty()).unwrap_or_else(|| "unknown".into()))
        };
        Ok(Span {
            trace_id: trace.halves(),
            span_id: trace.root_span_id(),
            parent_span_id: None,
            name: part.as_ref().map_or_else(|| subpart.to_owned(), |part| [part, ".", subpart].concat()),
            kind: SpanKind::Server,
            start_time: self.timestamp_nanos,
            end_time,
            error: failed.then(String::new),
            attributes,
            resource: vec![
                service("service.namespace", self.service_namespace),
                service("service.name", self.service_name),
                service("service.version", self.service_version),
            ],
            scope_name: self.module_name.unwrap_or_default(),
            scope_version: self.module_version.unwrap_or_default(),
        })
    }
}

fn is_failure(subpart: &str) -> bool {
    matches!(subpart, "dead-letter" | "skipped") || subpart.starts_with("invalid-command.")
}

fn non_empty_text(json: &RawValue) -> Option<String> {
    serde_json::from_str(json.get()).ok().filter(|text: &String| !text.is_empty())
}

/// What has no attribute type of its own, or would lose digits in one, stays JSON text.
fn attribute_value(json: &RawValue) -> Option<AttributeValue> {
    let json = json.get();
    let typed = match json.as_bytes().first()? {
        b'n' => return None,
        b't' | b'f' => Some(AttributeValue::Boolean(json == "true")),
        b'"' => serde_json::from_str(json).ok().map(AttributeValue::Text),
        b'{' | b'[' => None,
        _ if json.contains(['.', 'e', 'E']) => {
            json.parse().ok().filter(|real: &f64| real.is_finite()).map(AttributeValue::Real)
        }
        _ => json.parse().ok().map(AttributeValue::Integer),
    };
    Some(typed.unwrap_or_else(|| json.into()))
}
