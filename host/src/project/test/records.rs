//! Takes a case's JSON through the formats of its topics, so that a case sees what a real producer or consumer would.

use std::time::Instant;

use bytes::Bytes;
use serde_json::Value;

use crate::config::Limits;
use crate::formats::RecordReader;
use crate::message::object::{self, Object};
use crate::message::{Body, Codec, Record};
use crate::parts::CompiledApplication;

/// A message that a case sends to the application.
pub struct Input {
    /// It is a name, since a topic that only tables read has no id.
    pub topic: String,
    /// It is in the topic's format.
    pub record: Record,
}

/// An input as a case writes it.
pub struct Draft {
    /// Its key is text, and its value is JSON.
    pub record: Record,
    has_string_key: bool,
}

impl Draft {
    /// Its key is the message's `_id`, and `null` is a tombstone.
    pub fn of(json: Bytes) -> Self {
        let value = Some(json.clone()).filter(|json| **json != *b"null");
        let mut draft = Self { record: Record { value, ..Record::default() }, has_string_key: false };
        draft.set_key(Object::parse(&json).get("_id"));
        draft
    }

    /// The key is given as JSON.
    pub fn set_key(&mut self, key: Option<&[u8]>) {
        self.record.key = key.map(|key| object::as_text(key).into_owned().into());
        self.has_string_key = key.is_some_and(|key| key.starts_with(b"\""));
    }

    /// The error says what does not fit.
    pub fn encode(self, topic: &str, compiled: &CompiledApplication) -> Result<Input, String> {
        let Self { record, has_string_key } = self;
        let Some(format) = compiled.formats.of(topic) else { return Ok(Input { topic: topic.into(), record }) };
        let does_not_fit = |problem| format!("cannot be written to {topic}: {problem}");
        let bounds = compiled.manifest.limits.message();

        let record = match record.value.clone().map(|value| bounds.parse(value)) {
            // On a topic of JSON, a case may send what is no message, to see what becomes of it.
            Some(Err(_)) if format.has_json_values() => record,
            Some(Err(cause)) => return Err(does_not_fit(format!("it is {cause}"))),
            _ => format.encode(record, has_string_key, &Codec::json(bounds)).map_err(does_not_fit)?,
        };
        Ok(Input { topic: topic.into(), record })
    }
}

/// A record of one of the application's topics, with its key as text and its value as JSON.
pub fn decode(record: Record, topic: &str, compiled: &CompiledApplication) -> Record {
    let Some(format) = compiled.formats.of(topic) else { return record };
    match RecordReader::new(Instant::now()).decode(format, &record) {
        Ok(decoded) => decoded.record,
        // The comparison shows it as unreadable.
        Err(_) => record,
    }
}

/// A decoded record's value as a case would write it. A tombstone is `null`.
pub fn value_of(record: &Record) -> Value {
    let codec = Codec::json(Limits::default().message());
    let parsed = match (codec.decode(record.value.as_ref()), &record.value) {
        (Body::Object(json), _) => serde_json::from_slice(json.bytes()),
        (_, Some(bytes)) => serde_json::from_slice(bytes),
        (_, None) => Ok(Value::Null),
    };
    parsed.unwrap_or_else(|_| "unreadable".into())
}
