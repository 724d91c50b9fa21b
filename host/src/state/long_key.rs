//! How an entry with a long key lies on disk.
//!
//! The store keeps the top of its index in memory, and with keys as long as a block that is as large as the data.
//! So such a key is cut and gets its digest, and the rest of it goes before the value, after its length in 32 bits.

use std::borrow::Cow;

use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::{Result, StateError};

const KEPT_BYTES: usize = 128;

/// It holds for a key just if it holds for its stored form.
pub fn is_long(key: &[u8]) -> bool {
    key.len() > KEPT_BYTES
}

pub fn stored_key(key: &[u8]) -> Cow<'_, [u8]> {
    if is_long(key) { [&key[..KEPT_BYTES], &Sha256::digest(key)].concat().into() } else { key.into() }
}

pub fn stored_value<'v>(key: &[u8], value: &'v [u8]) -> Cow<'v, [u8]> {
    if !is_long(key) {
        return value.into();
    }
    let rest = &key[KEPT_BYTES..];
    [&(rest.len() as u32).to_be_bytes(), rest, value].concat().into()
}

/// The key and the value that a stored entry stands for.
pub fn entry(key: &[u8], value: &[u8]) -> Result<(Bytes, Bytes)> {
    if !is_long(key) {
        return Ok((Bytes::copy_from_slice(key), Bytes::copy_from_slice(value)));
    }
    let (rest, value) = split(value)?;
    Ok(([&key[..KEPT_BYTES], rest].concat().into(), Bytes::copy_from_slice(value)))
}

pub fn value(key: &[u8], stored: Bytes) -> Result<Bytes> {
    if is_long(key) { Ok(stored.slice_ref(split(&stored)?.1)) } else { Ok(stored) }
}

fn split(stored: &[u8]) -> Result<(&[u8], &[u8])> {
    let parts = stored
        .split_first_chunk()
        .and_then(|(length, rest)| rest.split_at_checked(u32::from_be_bytes(*length) as usize));
    parts.ok_or_else(|| StateError("the local state has a damaged entry; delete state-1 in dataDirectory".into()))
}
