//! Goes through a store's keys in order: the table's and the uncommitted ones together, and long keys too.

use std::collections::BTreeSet;

use bytes::Bytes;

use super::error::Result;
use super::table::{ORDERED_KEY_BYTES, Table, Write};

/// A page ends after so many keys even if all have expired or been deleted, so that it takes a bounded time.
pub const MAX_KEYS_EXAMINED: usize = 2000;

/// The keys that a page may have.
#[derive(Clone, Copy)]
pub struct KeyRange<'a> {
    pub prefix: &'a [u8],
    /// Only greater keys count.
    pub after: Option<&'a [u8]>,
}

impl<'a> KeyRange<'a> {
    /// Where to start, unless `after` is past all keys with the prefix.
    pub(super) fn start(self) -> Option<&'a [u8]> {
        let start = self.after.unwrap_or_default().max(self.prefix);
        start.starts_with(self.prefix).then_some(start)
    }

    pub(super) fn contains(self, key: &[u8]) -> bool {
        key.starts_with(self.prefix) && self.after.is_none_or(|after| key > after)
    }
}

/// Merges two sorted sequences. Where both have a key, the write in memory hides the stored entry.
pub fn merge<'a>(
    in_memory: impl Iterator<Item = (&'a Bytes, &'a Option<Bytes>)>,
    stored: impl Iterator<Item = Result<Write>>,
) -> impl Iterator<Item = Result<Write>> {
    let mut in_memory = in_memory.peekable();
    let mut stored = stored.peekable();
    std::iter::from_fn(move || {
        let write = match stored.peek() {
            Some(Ok((other_key, _))) => in_memory.next_if(|(key, _)| *key <= other_key),
            Some(Err(_)) => None,
            None => in_memory.next(),
        };
        let Some((key, value)) = write else { return stored.next() };
        stored.next_if(|entry| matches!(entry, Ok((hidden_key, _)) if hidden_key == key));
        Some(Ok((key.clone(), value.clone())))
    })
}

/// A table's entries in the order of their whole keys. Only the first [`MAX_KEYS_EXAMINED`] and one more are right.
///
/// A table orders keys by their stems. So the keys of one stem are all read, and the least of them are kept.
pub fn in_key_order<'a>(
    table: &'a dyn Table,
    start: &[u8],
    range: KeyRange<'a>,
) -> impl Iterator<Item = Result<Write>> + 'a {
    let entries = table.range(stem(start), stem(range.prefix));
    let mut entries =
        entries.filter(move |entry| entry.as_ref().map_or(true, |(key, _)| range.contains(key))).peekable();
    let mut long_keys = BTreeSet::new();

    let mut next_entry = move || -> Result<Option<Write>> {
        if long_keys.is_empty() {
            let Some((first_key, stored)) = entries.next().transpose()? else { return Ok(None) };
            if first_key.len() <= ORDERED_KEY_BYTES {
                return Ok(Some((first_key, Some(stored))));
            }

            let has_other_stem = |(key, _): &(Bytes, Bytes)| stem(key) != stem(&first_key);
            long_keys.insert(first_key.clone());
            while let Some(entry) = entries.next_if(|entry| !entry.as_ref().is_ok_and(has_other_stem)) {
                long_keys.insert(entry?.0);
                if long_keys.len() > MAX_KEYS_EXAMINED + 1 {
                    long_keys.pop_last();
                }
            }
        }

        // The values are read again, since so many of them might not fit in memory.
        let Some(key) = long_keys.pop_first() else { return Ok(None) };
        let stored = table.get(&key)?;
        Ok(Some((key, stored)))
    };
    std::iter::from_fn(move || next_entry().transpose())
}

/// The part of a key by which a table orders it.
fn stem(key: &[u8]) -> &[u8] {
    &key[..key.len().min(ORDERED_KEY_BYTES)]
}
