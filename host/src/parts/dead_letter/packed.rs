//! The form of an input that is too large for a plain dead letter: its key and value as fields and then its headers,
//! all in gzip.

use bytes::Bytes;

use crate::message::headers::{put_field, take_field};
use crate::message::{Headers, Record, gunzip, gzip};

/// No Kafka client takes a larger record.
const MAX_INPUT_BYTES: usize = 1 << 30;

pub fn pack(input: &Record) -> Bytes {
    let mut plain = Vec::with_capacity(input.size());
    put_field(&mut plain, input.key.as_deref());
    put_field(&mut plain, input.value.as_deref());
    plain.extend_from_slice(input.headers.packed());
    // The buffer has room for the worst case, and a boxed slice gives that back.
    gzip(&plain).into_boxed_slice().into()
}

/// Gives none if the bytes are damaged.
pub fn unpack(packed: &[u8]) -> Option<Record> {
    let plain = Bytes::from(gunzip(packed, MAX_INPUT_BYTES).ok()?);
    let mut rest = &plain[..];
    let key = take_field(&mut rest)?.map(|key| plain.slice_ref(key));
    let value = take_field(&mut rest)?.map(|value| plain.slice_ref(value));
    // The headers are read and packed again, which drops one that is cut short.
    let headers = Headers::from_packed(plain.slice_ref(rest)).iter().collect();
    Some(Record { key, value, headers, timestamp: None })
}
