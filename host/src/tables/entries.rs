//! What a table stores, and how a put or a delete changes that. docs/formats.md has the bytes.
//!
//! A table with `on` has two kinds of entry. A row names the record that wrote it, and a pointer names the row that
//! a record key last wrote.

use bytes::{Buf, BufMut, Bytes};

use super::rows::{Row, Rows};
use crate::message::SpanRef;
use crate::message::headers::{put_field, take_field};
use crate::state::{Result, StateError};

/// The bits of an entry's first byte.
const HAS_SPAN: u8 = 1;
const HAS_WRITER: u8 = 2;
const IS_POINTER: u8 = 4;
/// Starts a pointer's key. An `on` value is UTF-8, which never has this byte.
const POINTER_PREFIX: u8 = 0xff;
/// The bytes of a stored writer, apart from its record key.
const WRITER_BYTES: usize = 16;

/// A map of bytes, which one thread writes while others read.
pub trait Entries: Send + Sync {
    fn read(&self, key: &[u8]) -> Result<Option<Bytes>>;

    /// `None` removes the entry.
    fn write(&self, key: &[u8], value: Option<Bytes>);
}

/// The record that wrote a row of a table with `on`.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub record_key: Option<&'a [u8]>,
    pub partition: i32,
    pub timestamp: i64,
}

/// A row as it is stored.
pub struct StoredRow<'a> {
    pub json: &'a [u8],
    pub span: Option<SpanRef>,
    /// Only a table with `on` has these.
    pub writer: Option<Writer<'a>>,
}

impl<E: Entries> Rows for E {
    fn get(&self, key: &[u8]) -> Result<Option<Row>> {
        let Some(mut entry) = self.read(key)? else { return Ok(None) };
        if entry.first() == Some(&IS_POINTER) {
            return Ok(None);
        }
        let StoredRow { json, span, .. } = StoredRow::decode(&entry)?;
        entry.advance(entry.len() - json.len());
        Ok(Some(Row { json: entry, span }))
    }
}

/// Writes the row of a table with `on`, and removes the other row that its record key wrote before.
pub fn put_by_field(entries: &impl Entries, key: &[u8], row: &StoredRow, writer: Writer) -> Result<()> {
    let existing = entries.read(key)?;
    let existing_writer = existing.as_deref().map(StoredRow::decode).transpose()?.and_then(|row| row.writer);
    if !existing_writer.is_some_and(|existing| existing.is_later_than(writer)) {
        entries.write(key, Some(row.encode()));
    }

    let Some(record_key) = writer.record_key else { return Ok(()) };
    let pointer_key = pointer_key(record_key);
    match read_pointer(entries, &pointer_key)? {
        Some(earlier_key) if earlier_key == key => return Ok(()),
        Some(earlier_key) => remove_if_written_by(entries, &earlier_key, record_key)?,
        None => {}
    }
    entries.write(&pointer_key, Some([&[IS_POINTER], key].concat().into()));
    Ok(())
}

/// Removes the row that a record key last wrote in a table with `on`, unless another has written that row since.
pub fn delete_by_field(entries: &impl Entries, record_key: &[u8]) -> Result<()> {
    let pointer_key = pointer_key(record_key);
    let Some(key) = read_pointer(entries, &pointer_key)? else { return Ok(()) };
    remove_if_written_by(entries, &key, record_key)?;
    entries.write(&pointer_key, None);
    Ok(())
}

fn remove_if_written_by(entries: &impl Entries, key: &[u8], record_key: &[u8]) -> Result<()> {
    let Some(entry) = entries.read(key)? else { return Ok(()) };
    if StoredRow::decode(&entry)?.writer.is_some_and(|writer| writer.record_key == Some(record_key)) {
        entries.write(key, None);
    }
    Ok(())
}

fn pointer_key(record_key: &[u8]) -> Vec<u8> {
    [&[POINTER_PREFIX], record_key].concat()
}

/// The key of the row that a pointer names.
fn read_pointer(entries: &impl Entries, pointer_key: &[u8]) -> Result<Option<Bytes>> {
    let Some(mut entry) = entries.read(pointer_key)? else { return Ok(None) };
    if entry.try_get_u8() != Ok(IS_POINTER) {
        return Err(unreadable());
    }
    Ok(Some(entry))
}

impl Writer<'_> {
    /// Whether it is later than a record that was read after it. Partitions are read in any order, so between them
    /// the timestamps decide.
    fn is_later_than(self, other: Writer) -> bool {
        self.partition != other.partition && self.timestamp > other.timestamp
    }
}

impl<'a> StoredRow<'a> {
    pub fn encode(&self) -> Bytes {
        let span_bytes = self.span.map_or(0, |_| SpanRef::BYTES);
        let writer_bytes = self.writer.map_or(0, |writer| WRITER_BYTES + writer.record_key.map_or(0, <[u8]>::len));
        let mut out = Vec::with_capacity(1 + span_bytes + writer_bytes + self.json.len());

        out.put_u8(self.span.map_or(0, |_| HAS_SPAN) | self.writer.map_or(0, |_| HAS_WRITER));
        if let Some(span) = self.span {
            span.put(&mut out);
        }
        if let Some(writer) = self.writer {
            out.put_i32(writer.partition);
            out.put_i64(writer.timestamp);
            put_field(&mut out, writer.record_key);
        }
        out.put_slice(self.json);
        out.into()
    }

    fn decode(entry: &'a [u8]) -> Result<Self> {
        Self::take(entry).ok_or_else(unreadable)
    }

    fn take(mut rest: &'a [u8]) -> Option<Self> {
        let flags = rest.try_get_u8().ok()?;
        let span = if flags & HAS_SPAN == 0 { None } else { Some(SpanRef::take(&mut rest)?) };
        let mut writer = None;
        if flags & HAS_WRITER != 0 {
            let partition = rest.try_get_i32().ok()?;
            let timestamp = rest.try_get_i64().ok()?;
            writer = Some(Writer { partition, timestamp, record_key: take_field(&mut rest)? });
        }
        Some(Self { json: rest, span, writer })
    }
}

fn unreadable() -> StateError {
    StateError("a table has an entry that cannot be read; delete tables-1 in dataDirectory".into())
}
