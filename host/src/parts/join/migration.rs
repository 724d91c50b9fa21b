//! Takes the messages out of a join's state of format 1, a piece at a time.
//!
//! A piece's entries are deleted in the transaction that stores its messages anew, so the work can stop at any point.

use std::ops::ControlFlow;

use bytes::{Buf, Bytes};

use super::damaged;
use super::label::{Hash, take_hash, take_one_of};
use crate::state::{Entry, Expiry, Result, StateStore};

/// The keys of format 1 start with `j`, `l` or `r`.
const FIRST_KEY: &[u8] = b"j";
const LAST_KEY: &[u8] = b"r";
/// Holds the key to go on from, since a scan from the start would pass all that has been deleted.
const CURSOR_KEY: &[u8] = b"M";
const MAX_MESSAGES: usize = 1000;
const MAX_BYTES: usize = 1 << 20;

pub struct Stored {
    /// The hash of its `on` value, with numbers as they were written.
    pub group: Hash,
    pub side: usize,
    pub expiry: Expiry,
    pub time: i64,
    pub text: Bytes,
}

pub struct Piece {
    pub messages: Vec<Stored>,
    pub is_last: bool,
}

pub fn take_piece(store: &mut StateStore) -> Result<Piece> {
    let cursor = store.get(CURSOR_KEY)?;
    let (mut keys, mut messages, mut size) = (Vec::new(), Vec::new(), 0);
    let (mut next, mut is_damaged) = (None, false);
    store.scan_between(cursor.as_deref().unwrap_or(FIRST_KEY), LAST_KEY, |entry| {
        if keys.len().max(messages.len()) >= MAX_MESSAGES || size >= MAX_BYTES {
            next = Some(entry.key);
            return ControlFlow::Break(());
        }
        size += entry.value.len();
        keys.push(entry.key.clone());
        is_damaged = read(entry, &mut messages).is_none();
        if is_damaged { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    if is_damaged {
        return Err(damaged());
    }
    keys.into_iter().for_each(|key| store.delete(key));
    match &next {
        Some(next) => store.put(CURSOR_KEY.into(), next, Expiry::NEVER),
        None if cursor.is_some() => store.delete(CURSOR_KEY.into()),
        None => {}
    }
    messages.retain(|message| !store.has_passed(message.expiry));
    Ok(Piece { messages, is_last: next.is_none() })
}

fn read(Entry { mut key, mut value, expiry }: Entry, messages: &mut Vec<Stored>) -> Option<()> {
    let (kind, group) = (key.try_get_u8().ok()?, take_hash(&mut key)?);
    if kind != b'j' {
        let side = b"lr".iter().position(|&own| own == kind)?;
        messages.push(Stored { group, side, expiry, time: value.try_get_i64().ok()?, text: value });
        return Some(());
    }
    while !value.is_empty() {
        let (side, _identity) = (take_one_of(&mut value, [0, 1])?, take_hash(&mut value)?);
        let expiry = Expiry { clock: value.try_get_i64().ok()?, record_time: value.try_get_i64().ok()? };
        let (time, length) = (value.try_get_i64().ok()?, value.try_get_u32().ok()? as usize);
        let text = (length <= value.len()).then(|| value.split_to(length))?;
        messages.push(Stored { group, side, expiry, time, text });
    }
    Some(())
}
