//! A message: a record whose value has been decoded, as parts pass it to each other.

use std::fmt;
use std::sync::Arc;

use super::corr::Corr;
use super::malformed::Malformed;
use super::record::Record;
use super::validated::Json;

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
    /// The value could not be decoded. The message fails at each part that it enters.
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
}

impl Message {
    pub fn json(&self) -> Option<&Json> {
        match &self.body {
            Body::Object(json) => Some(json),
            Body::Tombstone | Body::Undecodable(_) => None,
        }
    }

    pub fn corr(&self) -> Option<Corr> {
        self.json()?.corr()
    }

    /// A message with another value, and this one's key, headers, timestamp and origin.
    pub fn with_value(&self, json: Json) -> Self {
        let record = self.record.with_value(Some(json.bytes().clone()));
        Self { record, body: Body::Object(json), origin: self.origin.clone(), ordinal: self.ordinal }
    }
}
