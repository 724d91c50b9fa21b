//! Takes the messages out of a join's state of format 1, a chunk at a time. docs/formats.md has the bytes.
//!
//! A chunk's entries are deleted in the transaction that stores its messages anew, so the work can stop at any point.

use std::ops::ControlFlow;

use bytes::{Buf, Bytes};

use super::encoding::{Hash, damaged, take_expiry, take_hash, take_side, take_text};
use crate::parts::side::Side;
use crate::state::{Entry, Expiry, Result, StateStore};

/// Starts the key of an entry that has a whole group. No key of format 1 comes before these.
const GROUP_PREFIX: u8 = b'j';
/// Starts the key of an entry that has one message of the left side.
const LEFT_PREFIX: u8 = b'l';
/// Starts the key of an entry that has one message of the right side. No key of format 1 comes after these.
const RIGHT_PREFIX: u8 = b'r';
/// Holds the key to go on from, since a scan from the start would pass all that has been deleted.
const CURSOR_KEY: &[u8] = b"M";
/// A chunk ends once it has so many entries, or so many messages.
const MAX_CHUNK_LENGTH: usize = 1000;
const MAX_CHUNK_BYTES: usize = 1 << 20;

/// A message as format 1 stored it.
pub struct StoredMessage {
    /// The hash of its `on` value, with numbers as they were written.
    pub group: Hash,
    pub side: Side,
    pub expiry: Expiry,
    /// Its record time.
    pub time: i64,
    pub text: Bytes,
}

/// The messages that one transaction migrates.
pub struct Chunk {
    pub messages: Vec<StoredMessage>,
    pub is_last: bool,
}

/// What a scan of the entries of format 1 has found.
#[derive(Default)]
struct Scan {
    keys: Vec<Bytes>,
    messages: Vec<StoredMessage>,
    bytes: usize,
    /// The first key that did not fit in the chunk.
    next_key: Option<Bytes>,
    is_damaged: bool,
}

/// Deletes the next entries of format 1, and gives those of their messages that have not expired.
pub fn take_chunk(store: &mut StateStore) -> Result<Chunk> {
    let cursor = store.get(CURSOR_KEY)?;
    let first_key = cursor.as_deref().unwrap_or(&[GROUP_PREFIX]);
    let mut scan = Scan::default();
    store.scan_between(first_key, &[RIGHT_PREFIX], |entry| scan.add(entry))?;
    if scan.is_damaged {
        return Err(damaged());
    }

    for key in scan.keys {
        store.delete(key);
    }
    match &scan.next_key {
        Some(next_key) => store.put(CURSOR_KEY.into(), next_key, Expiry::NEVER),
        None if cursor.is_some() => store.delete(CURSOR_KEY.into()),
        None => {}
    }

    let mut messages = scan.messages;
    messages.retain(|message| !store.has_passed(message.expiry));
    Ok(Chunk { messages, is_last: scan.next_key.is_none() })
}

impl Scan {
    fn add(&mut self, entry: Entry) -> ControlFlow<()> {
        let is_full = self.keys.len().max(self.messages.len()) >= MAX_CHUNK_LENGTH || self.bytes >= MAX_CHUNK_BYTES;
        if is_full {
            self.next_key = Some(entry.key);
            return ControlFlow::Break(());
        }

        self.bytes += entry.value.len();
        self.keys.push(entry.key.clone());
        let Some(messages) = read_entry(entry) else {
            self.is_damaged = true;
            return ControlFlow::Break(());
        };
        self.messages.extend(messages);
        ControlFlow::Continue(())
    }
}

/// Gives none if the entry is damaged.
fn read_entry(entry: Entry) -> Option<Vec<StoredMessage>> {
    let Entry { mut key, mut value, expiry } = entry;
    let prefix = key.try_get_u8().ok()?;
    let group = take_hash(&mut key)?;
    let side = match prefix {
        GROUP_PREFIX => return read_group(group, value),
        LEFT_PREFIX => Side::Left,
        RIGHT_PREFIX => Side::Right,
        _ => return None,
    };
    let time = value.try_get_i64().ok()?;
    Some(vec![StoredMessage { group, side, expiry, time, text: value }])
}

fn read_group(group: Hash, mut value: Bytes) -> Option<Vec<StoredMessage>> {
    let mut messages = Vec::new();
    while !value.is_empty() {
        let side = take_side(&mut value)?;
        let _id_hash = take_hash(&mut value)?;
        let expiry = take_expiry(&mut value)?;
        let time = value.try_get_i64().ok()?;
        let text = take_text(&mut value)?;
        messages.push(StoredMessage { group, side, expiry, time, text });
    }
    Some(messages)
}
