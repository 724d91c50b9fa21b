//! A message: a record whose value has been decoded, as parts pass it to each other.

use std::fmt;
use std::sync::Arc;

use super::corr::Corr;
use super::malformed::Malformed;
use super::record::Record;
use super::trace_context::TraceContext;
use super::trace_id::SpanRef;
use super::validated::Json;

/// A time before all others. It stands for one that is not known.
pub const NO_TIME: i64 = i64::MIN;

/// Where the application read the record that led to a message.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub topic: Arc<str>,
    pub partition: i32,
    pub offset: i64,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "topic {}, partition {}, offset {}", self.topic, self.partition, self.offset)
    }
}

/// What decoding made of a record's value.
#[derive(Clone, Debug)]
pub enum Body {
    Object(Json),
    Tombstone,
    /// The value or the key could not be decoded. The message fails at each part that it enters.
    Undecodable(Malformed),
}

/// A record on its way through an application's parts.
#[derive(Clone, Debug)]
pub struct Message {
    /// The value here is as it was read, or as the previous part gave it.
    pub record: Record,
    pub body: Body,
    pub origin: Origin,
    /// The index in the batch of the record that led to it, which keeps order where streams meet.
    pub ordinal: usize,
    /// The timestamp of the record at `origin`. A guest may have given the message another.
    pub source_timestamp: Option<i64>,
    /// The latest time among the earlier records of its source partition, if a later part goes by that.
    pub watermark: i64,
    /// A message that is not traced may have none.
    pub trace: Option<Box<TraceContext>>,
    /// The key is a string, though its text reads as JSON too. So `"7"` is not written as `7` to a topic that takes both.
    pub has_string_key: bool,
    /// The record could not be decoded, and has the bytes that its origin has. A replay needs that topic's format.
    pub is_undecoded: bool,
    /// Its part made it when its time came, as a window's result or a timer. So a replay must not take it for an input.
    pub is_due: bool,
    /// The JSON of what a guest has computed for its part to partition or join it by. Its outputs do not have that.
    pub computed_key: Option<Arc<[u8]>>,
}

impl Message {
    /// A message that is its source record, and is in no trace yet.
    pub fn new(record: Record, body: Body, origin: Origin, ordinal: usize) -> Self {
        let source_timestamp = record.timestamp;
        Self {
            record,
            body,
            origin,
            ordinal,
            source_timestamp,
            watermark: NO_TIME,
            trace: None,
            has_string_key: false,
            is_undecoded: false,
            is_due: false,
            computed_key: None,
        }
    }

    pub fn json(&self) -> Option<&Json> {
        match &self.body {
            Body::Object(json) => Some(json),
            Body::Tombstone | Body::Undecodable(_) => None,
        }
    }

    pub fn corr(&self) -> Option<Corr> {
        self.json()?.corr()
    }

    /// A message with another value, and this one's key, headers, times and origin. It is in no trace yet.
    pub fn with_value(&self, json: Json) -> Self {
        let record = self.record.with_value(Some(json.bytes().clone()));
        self.lead_to(record, Body::Object(json))
    }

    /// As [`with_value`](Self::with_value), for a tombstone.
    pub fn without_value(&self) -> Self {
        self.lead_to(self.record.with_value(None), Body::Tombstone)
    }

    #[inline]
    fn lead_to(&self, record: Record, body: Body) -> Self {
        let message = Self::new(record, body, self.origin.clone(), self.ordinal);
        let Self { source_timestamp, watermark, has_string_key, .. } = *self;
        Self { source_timestamp, watermark, has_string_key, ..message }
    }

    /// A copy for one of several readers. Each `index` gives its events other span ids.
    pub fn branch(&self, index: usize) -> Self {
        Self { trace: self.trace.as_ref().map(|trace| trace.branch(index)), ..self.clone() }
    }

    /// Its context, if it gets event traces.
    #[inline]
    pub fn sampled_trace(&self) -> Option<&TraceContext> {
        self.trace.as_deref().filter(|trace| trace.is_sampled())
    }

    /// The span that a link or an exemplar names for it, if it gets event traces.
    #[inline]
    pub fn sampled_span(&self) -> Option<SpanRef> {
        self.trace.as_ref()?.sampled_span()
    }

    /// The bytes by which the host's `traceparent` may make its records larger.
    #[inline]
    pub fn traceparent_bytes(&self) -> usize {
        if self.trace.as_ref().is_some_and(|trace| trace.writes_header()) { TraceContext::HEADER_BYTES } else { 0 }
    }
}
