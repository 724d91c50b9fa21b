//! How an entry with a long key is stored on disk.
//!
//! The database keeps the top of its index in memory, and with keys as long as a block that is as large as the data.
//! So a long key is cut and gets its digest. The rest of it goes before the value, after its length in 32 bits.

use std::borrow::Cow;

use bytes::Bytes;
use sha2::{Digest, Sha256};

use crate::state::error::{Result, StateError};
use crate::state::table::{ORDERED_KEY_BYTES, Write};

/// How much of a long key stays in its stored key.
const KEPT_BYTES: usize = ORDERED_KEY_BYTES;

/// Whether a key is long. The answer is the same for the key and for its stored form.
pub fn is_long(key: &[u8]) -> bool {
    key.len() > KEPT_BYTES
}

pub fn encode_key(key: &[u8]) -> Cow<'_, [u8]> {
    if !is_long(key) {
        return key.into();
    }
    [&key[..KEPT_BYTES], &Sha256::digest(key)].concat().into()
}

/// A write as it is stored.
pub fn encode_write((key, value): Write) -> Write {
    if !is_long(&key) {
        return (key, value);
    }
    let rest_of_key = &key[KEPT_BYTES..];
    let encode_value = |value: Bytes| [&(rest_of_key.len() as u32).to_be_bytes(), rest_of_key, &value].concat().into();
    (encode_key(&key).into_owned().into(), value.map(encode_value))
}

/// The key and the value that a stored entry stands for.
pub fn decode_entry(stored_key: Bytes, stored_value: Bytes) -> Result<(Bytes, Bytes)> {
    if !is_long(&stored_key) {
        return Ok((stored_key, stored_value));
    }
    let (rest_of_key, value) = split_rest_of_key(&stored_value)?;
    let key = [&stored_key[..KEPT_BYTES], rest_of_key].concat();
    Ok((key.into(), stored_value.slice_ref(value)))
}

/// The value that is stored for a key.
pub fn decode_value(key: &[u8], stored_value: Bytes) -> Result<Bytes> {
    if !is_long(key) {
        return Ok(stored_value);
    }
    let (_, value) = split_rest_of_key(&stored_value)?;
    Ok(stored_value.slice_ref(value))
}

/// Splits what is stored under a long key into the rest of that key, and the value.
fn split_rest_of_key(stored_value: &[u8]) -> Result<(&[u8], &[u8])> {
    let damaged = || StateError("the local state has a damaged entry; delete state-1 in dataDirectory".into());
    let (length, rest) = stored_value.split_first_chunk().ok_or_else(damaged)?;
    rest.split_at_checked(u32::from_be_bytes(*length) as usize).ok_or_else(damaged)
}
