//! Kafka records, and where they are read and written.

use bytes::Bytes;

use super::headers::Headers;

/// A topic's index in its application's list of topics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicId(pub usize);

/// One partition of one of an application's topics.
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
    const FRAMING: usize = 128;

    /// At least the bytes that Kafka counts against a size limit, with the record alone in a batch.
    pub fn size(&self) -> usize {
        Self::FRAMING + self.content_size()
    }

    /// The bytes of its key, its value and its headers.
    #[inline]
    pub fn content_size(&self) -> usize {
        let length = |bytes: &Option<Bytes>| bytes.as_ref().map_or(0, Bytes::len);
        length(&self.key) + length(&self.value) + self.headers.packed().len()
    }

    /// A record with another value, and this one's key, headers and timestamp.
    #[inline]
    pub fn with_value(&self, value: Option<Bytes>) -> Self {
        Self { key: self.key.clone(), value, headers: self.headers.clone(), timestamp: self.timestamp }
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
    /// With none, the key decides the partition.
    pub partition: Option<i32>,
    pub record: Record,
}
