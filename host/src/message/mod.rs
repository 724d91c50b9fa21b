//! Records as Kafka holds them, messages as parts see them, and the two wire formats between.

mod cbor_read;
mod cbor_write;
mod corr;
pub mod headers;
pub mod json;
pub mod object;
mod path;
mod scan;
pub mod wire;

use std::sync::Arc;

use bytes::Bytes;

pub use corr::Corr;
pub use headers::Headers;
pub use json::{Json, Malformed};
pub use path::FieldPath;
pub use wire::{Bounds, Codec, Format, gzip};

/// A topic's place in its application's list of topics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partition {
    pub topic: TopicId,
    pub number: i32,
}

/// What Kafka stores for one offset.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
    pub headers: Headers,
    /// Milliseconds since the epoch. A record sent without one gets the time of sending.
    pub timestamp: Option<i64>,
}

impl Record {
    /// At least the bytes that Kafka counts against a size limit, with the record alone in a batch.
    pub fn size(&self) -> usize {
        const FRAMING: usize = 128;
        let length = |bytes: &Option<Bytes>| bytes.as_ref().map_or(0, Bytes::len);
        FRAMING + length(&self.key) + length(&self.value) + self.headers.packed().len()
    }
}

/// A record that was read.
#[derive(Clone, Debug)]
pub struct Incoming {
    pub offset: i64,
    pub record: Record,
}

/// A record to be written.
#[derive(Clone, Debug)]
pub struct Outgoing {
    pub topic: TopicId,
    /// `None` leaves it to the key.
    pub partition: Option<i32>,
    pub record: Record,
}

/// Where the application read the record that led to a message.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub topic: Arc<str>,
    pub partition: i32,
    pub offset: i64,
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "topic {}, partition {}, offset {}", self.topic, self.partition, self.offset)
    }
}

#[derive(Clone, Debug)]
pub enum Body {
    Object(Json),
    Tombstone,
    /// Why it could not be decoded. It fails at each part that it enters.
    Undecodable(Malformed),
}

/// A record on its way through an application's parts.
#[derive(Clone, Debug)]
pub struct Message {
    /// The value here is as it was read, or as the previous part gave it.
    pub record: Record,
    pub body: Body,
    pub origin: Origin,
    /// The place in the batch of the record that led to it, which keeps order where streams meet.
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
        let Record { key, headers, timestamp, .. } = &self.record;
        let record = Record {
            key: key.clone(),
            value: Some(json.bytes().clone()),
            headers: headers.clone(),
            timestamp: *timestamp,
        };
        Self { record, body: Body::Object(json), origin: self.origin.clone(), ordinal: self.ordinal }
    }
}

/// Random JSON for property tests.
#[cfg(test)]
pub(crate) mod random {
    use serde_json::{Map, Value, json};

    pub fn text(random: &mut fastrand::Rng) -> String {
        let alphabet = ['a', 'b', '"', '\\', '/', '{', ']', ',', 'é', '😀', '\n', '\u{1}', ' '];
        (0..random.usize(..24)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
    }

    fn number(random: &mut fastrand::Rng) -> String {
        let digits = |random: &mut fastrand::Rng| (0..random.usize(..30)).map(|_| random.digit(10)).collect::<String>();
        let whole = format!("{}{}{}", ["", "-"][random.usize(..2)], random.u8(1..10), digits(random));
        if random.bool() { whole } else { format!("{whole}.{}{}", random.digit(10), digits(random)) }
    }

    pub fn object(random: &mut fastrand::Rng, depth: u32) -> Value {
        let value = |random: &mut fastrand::Rng| match random.u32(..4 + depth.min(1) * 2) {
            0 => serde_json::from_str(&number(random)).unwrap(),
            1 => json!(text(random)),
            2 => json!(random.bool()),
            3 => [json!(null), json!([])][random.usize(..2)].clone(),
            4 => json!([object(random, depth - 1), 0]),
            _ => object(random, depth - 1),
        };
        Value::Object((0..random.usize(..6)).map(|_| (text(random), value(random))).collect::<Map<_, _>>())
    }

    pub fn damage(random: &mut fastrand::Rng, bytes: &mut Vec<u8>) {
        let at = random.usize(..bytes.len());
        let likely = b"{}[]\",:\\0-e.u \x1f\xff";
        match random.u32(..4) {
            0 => bytes.truncate(at),
            1 => drop(bytes.remove(at)),
            2 => bytes.insert(at, likely[random.usize(..likely.len())]),
            _ => bytes[at] = random.u8(..),
        }
    }
}
