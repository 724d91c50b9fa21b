//! Records with a `traceparent` header, and the trees that event traces form.

use serde_json::Value;

use crate::Record;

/// A span of another service, to which a record's `traceparent` points.
pub struct OutsideSpan {
    /// In a UUID's dashed form, as event traces have it.
    pub trace_id: String,
    pub span_id: String,
}

impl OutsideSpan {
    pub fn random() -> Self {
        Self { trace_id: crate::uuid(), span_id: crate::uuid().replace('-', "")[16..].into() }
    }

    /// `flags` is `01` for a span that is sampled.
    pub fn traceparent(&self, flags: &str) -> String {
        format!("00-{}-{}-{flags}", self.trace_id.replace('-', ""), self.span_id)
    }

    /// A record that a service has sent from this span, which is sampled.
    pub fn sends(&self, record: impl Into<Record>) -> Record {
        with_header(record, "traceparent", &self.traceparent("01"))
    }
}

pub fn with_header(record: impl Into<Record>, name: &str, value: &str) -> Record {
    let mut record = record.into();
    record.headers.push((name.into(), Some(value.into())));
    record
}

/// An event trace's `<part>.<subpart>`.
pub fn event_name(event: &Value) -> String {
    format!("{}.{}", event["attributes"]["part"].as_str().unwrap(), event["name"].as_str().unwrap())
}

/// The names of the events on the way to a span, the first one first, and then the parent of that first one.
#[track_caller]
pub fn way_to(events: &[Value], span_id: &str) -> (Vec<String>, Option<String>) {
    let mut names = Vec::new();
    let mut next = Some(span_id);
    while let Some(event) = events.iter().find(|event| next.is_some() && event["spanId"].as_str() == next) {
        assert!(names.len() < events.len(), "the events form a cycle");
        names.insert(0, event_name(event));
        next = event["parentSpanId"].as_str();
    }
    (names, next.map(Into::into))
}

/// The span id in a record's `traceparent`.
#[track_caller]
pub fn span_of(record: &Record) -> String {
    record.header("traceparent").split('-').nth(2).unwrap().into()
}
