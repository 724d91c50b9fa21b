//! How a put or a delete changes what a table stores.
//!
//! A record key's entry says which record it last had: a row or a deletion. In a table with `on` it is a pointer in
//! place of the row, and the row names the record key that wrote it.

use bytes::Bytes;

use super::entry::{Content, Entry, Stamp};
use super::rows::{Row, Rows};
use crate::message::SpanRef;
use crate::state::Result;

/// Starts a record key's entry in a table with `on`. An `on` value is UTF-8, which never has this byte.
const POINTER_PREFIX: u8 = 0xff;

/// A map of bytes, which one thread writes while others read.
pub trait Entries: Send + Sync {
    fn read(&self, key: &[u8]) -> Result<Option<Bytes>>;

    /// `None` removes the entry.
    fn write(&self, key: &[u8], value: Option<Bytes>);
}

/// A record that has a value.
pub struct Put<'a> {
    pub stamp: Stamp,
    pub json: &'a [u8],
    pub span: Option<SpanRef>,
}

impl<E: Entries> Rows for E {
    fn get(&self, key: &[u8]) -> Result<Option<Row>> {
        let Some(stored) = self.read(key)? else { return Ok(None) };
        let Content::Row { json, span, .. } = Entry::decode(&stored)?.content else { return Ok(None) };
        Ok(Some(Row { json: stored.slice_ref(json), span }))
    }
}

pub fn put_by_key(entries: &impl Entries, key: &[u8], put: &Put) -> Result<()> {
    write_if_latest(entries, key, put.to_row(None))
}

pub fn delete_by_key(entries: &impl Entries, key: &[u8], stamp: Stamp) -> Result<()> {
    write_if_latest(entries, key, Entry { stamp, content: Content::Deletion })
}

/// Writes the row of a table with `on`, and removes the other row that its record key wrote before.
pub fn put_by_field(entries: &impl Entries, key: &[u8], record_key: Option<&[u8]>, put: &Put) -> Result<()> {
    let pointer = Entry { stamp: put.stamp, content: Content::Pointer(key) };
    if let Some(record_key) = record_key
        && !move_pointer(entries, record_key, pointer)?
    {
        return Ok(());
    }
    write_if_latest(entries, key, put.to_row(record_key))
}

/// Removes the row that a record key last wrote in a table with `on`, unless another has written that row since.
pub fn delete_by_field(entries: &impl Entries, record_key: &[u8], stamp: Stamp) -> Result<()> {
    move_pointer(entries, record_key, Entry { stamp, content: Content::Deletion })?;
    Ok(())
}

fn write_if_latest(entries: &impl Entries, key: &[u8], entry: Entry) -> Result<()> {
    let stored = entries.read(key)?;
    let existing = stored.as_deref().map(Entry::decode).transpose()?;
    if !existing.is_some_and(|existing| existing.stamp.is_later_than(entry.stamp)) {
        entries.write(key, Some(entry.encode()));
    }
    Ok(())
}

/// Gives a record key another pointer, or a deletion, unless it has had a later record. Says whether it did.
fn move_pointer(entries: &impl Entries, record_key: &[u8], entry: Entry) -> Result<bool> {
    let pointer_key = [&[POINTER_PREFIX], record_key].concat();
    if let Some(stored) = entries.read(&pointer_key)? {
        let existing = Entry::decode(&stored)?;
        if existing.stamp.is_later_than(entry.stamp) {
            return Ok(false);
        }
        // A row that stays under its key is replaced in one write, so that no lookup misses it meanwhile.
        if let Content::Pointer(earlier_key) = existing.content
            && existing.content != entry.content
        {
            remove_if_written_by(entries, earlier_key, record_key)?;
        }
    }
    entries.write(&pointer_key, Some(entry.encode()));
    Ok(true)
}

fn remove_if_written_by(entries: &impl Entries, key: &[u8], record_key: &[u8]) -> Result<()> {
    let Some(stored) = entries.read(key)? else { return Ok(()) };
    if matches!(Entry::decode(&stored)?.content, Content::Row { writer, .. } if writer == Some(record_key)) {
        entries.write(key, None);
    }
    Ok(())
}

impl<'a> Put<'a> {
    fn to_row(&self, writer: Option<&'a [u8]>) -> Entry<'a> {
        Entry { stamp: self.stamp, content: Content::Row { json: self.json, span: self.span, writer } }
    }
}
