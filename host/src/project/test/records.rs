//! Takes a case's JSON through the formats of its topics, so that a case sees what a real producer or consumer would.

use std::time::Instant;

use bytes::Bytes;

use crate::formats::RecordReader;
use crate::message::object::{self, Object};
use crate::message::{Codec, Record, TopicId};
use crate::parts::CompiledApplication;

/// The record of an input. Its key is the message's `_id`, and `null` is a tombstone. The error says what does not fit.
pub fn encode(json: Bytes, topic: TopicId, compiled: &CompiledApplication) -> Result<Record, String> {
    let id = Object::parse(&json).get("_id");
    let has_string_key = id.is_some_and(|id| id.starts_with(b"\""));
    let key = id.map(|id| object::as_text(id).into_owned().into());
    let record = Record { key, value: Some(json).filter(|json| **json != *b"null"), ..Record::default() };

    let name = &compiled.topology.topic(topic).name;
    let Some(format) = compiled.formats.of(name) else { return Ok(record) };
    let does_not_fit = |problem| format!("cannot be written to {name}: {problem}");
    let bounds = compiled.manifest.limits.message();
    // On a topic of JSON, a case may send what is no message, to see what becomes of it.
    if let Some(value) = &record.value
        && let Err(cause) = bounds.parse(value.clone())
    {
        return if format.has_json_values() { Ok(record) } else { Err(does_not_fit(format!("it is {cause}"))) };
    }
    format.encode(record, has_string_key, &Codec::json(bounds)).map_err(does_not_fit)
}

/// A record that the application wrote, with its value as JSON.
pub fn decode(record: Record, topic: TopicId, compiled: &CompiledApplication) -> Record {
    let Some(format) = compiled.formats.of(&compiled.topology.topic(topic).name) else { return record };
    match RecordReader::new(Instant::now()).decode(format, &record) {
        Ok(decoded) => decoded.record,
        // The comparison shows it as unreadable.
        Err(_) => record,
    }
}
