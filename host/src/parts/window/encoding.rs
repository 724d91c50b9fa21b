//! What a window's stored formats share. Each `take` function gives none if its bytes are damaged.

use bytes::{Buf, BufMut, Bytes};

use crate::message::headers::take_field;
use crate::message::object::short_hash;
use crate::message::{Message, scramble};
use crate::state::StateError;

/// The error for stored bytes that cannot be read.
pub fn damaged() -> StateError {
    StateError("a window's state is damaged".into())
}

/// Reads what `put_field` wrote, without a copy. The inner `None` is a field that is null.
pub fn take_shared(bytes: &mut Bytes) -> Option<Option<Bytes>> {
    let mut rest = &bytes[..];
    let field = take_field(&mut rest)?.map(|field| bytes.slice_ref(field));
    bytes.advance(bytes.len() - rest.len());
    Some(field)
}

/// The start of a group's keys of one kind. They have one length, so the keys that go on from one stay in order.
pub fn group_prefix(kind: u8, group_id: &[u8]) -> Vec<u8> {
    [&[kind][..], &short_hash(group_id)].concat()
}

/// Puts messages in an order that no fetch can change: by time, and then by where they were read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub time: i64,
    partition: i32,
    offset: i64,
    topic_hash: u64,
}

impl Place {
    pub fn of(message: &Message, time: i64) -> Self {
        let origin = &message.origin;
        let topic_hash = origin.topic.bytes().fold(0, |hash, byte| scramble(hash ^ u64::from(byte)));
        Self { time, partition: origin.partition, offset: origin.offset, topic_hash }
    }

    /// No number of a place is negative, so the bytes sort as the places do.
    pub fn put(self, out: &mut Vec<u8>) {
        out.put_i64(self.time);
        out.put_i32(self.partition);
        out.put_i64(self.offset);
        out.put_u64(self.topic_hash);
    }

    pub fn take(bytes: &mut impl Buf) -> Option<Self> {
        Some(Self {
            time: bytes.try_get_i64().ok()?,
            partition: bytes.try_get_i32().ok()?,
            offset: bytes.try_get_i64().ok()?,
            topic_hash: bytes.try_get_u64().ok()?,
        })
    }
}
