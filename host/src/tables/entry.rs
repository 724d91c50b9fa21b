//! What a table stores under one key. docs/formats.md has the bytes.

use bytes::{Buf, BufMut, Bytes};

use crate::message::SpanRef;
use crate::message::headers::{put_field, take_field};
use crate::state::{Result, StateError};

/// The bits of an entry's first byte.
const HAS_SPAN: u8 = 1;
const HAS_WRITER: u8 = 2;
const IS_POINTER: u8 = 4;
const IS_DELETION: u8 = 8;
/// The flags and the stamp.
const HEADER_BYTES: usize = 1 + size_of::<i32>() + size_of::<i64>();

/// What one record has left in a table.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub stamp: Stamp,
    pub content: Content<'a>,
}

/// Where and when a record was written.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub partition: i32,
    pub timestamp: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Content<'a> {
    /// In a table with `on`, `writer` is the record's key.
    Row { json: &'a [u8], span: Option<SpanRef>, writer: Option<&'a [u8]> },
    /// The key of the row that a record key last wrote, in a table with `on`.
    Pointer(&'a [u8]),
    /// It keeps out an earlier record of its key, which another partition may have.
    Deletion,
}

impl Stamp {
    /// Whether it is later than a record that was read after it.
    ///
    /// Adding partitions moves keys, and partitions are read in any order. So between them the timestamps decide.
    pub fn is_later_than(self, other: Self) -> bool {
        self.partition != other.partition && (self.timestamp, self.partition) > (other.timestamp, other.partition)
    }
}

impl<'a> Entry<'a> {
    pub fn encode(&self) -> Bytes {
        let (kind, span, writer, rest) = match self.content {
            Content::Row { json, span, writer } => (0, span, writer, json),
            Content::Pointer(key) => (IS_POINTER, None, None, key),
            Content::Deletion => (IS_DELETION, None, None, &[][..]),
        };
        let span_bytes = span.map_or(0, |_| SpanRef::BYTES);
        let writer_bytes = writer.map_or(0, |writer| size_of::<i32>() + writer.len());
        let mut out = Vec::with_capacity(HEADER_BYTES + span_bytes + writer_bytes + rest.len());

        out.put_u8(kind | span.map_or(0, |_| HAS_SPAN) | writer.map_or(0, |_| HAS_WRITER));
        out.put_i32(self.stamp.partition);
        out.put_i64(self.stamp.timestamp);
        if let Some(span) = span {
            span.put(&mut out);
        }
        if writer.is_some() {
            put_field(&mut out, writer);
        }
        out.put_slice(rest);
        out.into()
    }

    #[inline]
    pub fn decode(stored: &'a [u8]) -> Result<Self> {
        Self::take(stored).ok_or_else(unreadable)
    }

    #[inline]
    fn take(mut rest: &'a [u8]) -> Option<Self> {
        let flags = rest.try_get_u8().ok()?;
        let stamp = Stamp { partition: rest.try_get_i32().ok()?, timestamp: rest.try_get_i64().ok()? };
        let span = if flags & HAS_SPAN == 0 { None } else { Some(SpanRef::take(&mut rest)?) };
        let writer = if flags & HAS_WRITER == 0 { None } else { take_field(&mut rest)? };
        let content = match flags {
            IS_POINTER => Content::Pointer(rest),
            IS_DELETION => Content::Deletion,
            _ => Content::Row { json: rest, span, writer },
        };
        Some(Self { stamp, content })
    }
}

/// Whether these are the bytes of a [`Content::Deletion`].
pub fn is_deletion(stored: &[u8]) -> bool {
    stored.len() == HEADER_BYTES && stored[0] == IS_DELETION
}

fn unreadable() -> StateError {
    StateError("a table has an entry that cannot be read; delete tables-1 in dataDirectory".into())
}
