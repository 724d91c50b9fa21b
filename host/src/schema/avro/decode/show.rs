//! Writes single values as JSON text.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use uuid::Uuid;
use wide::u8x16;

use crate::message::scan::{self, CHUNK_BYTES};

#[inline]
pub fn integer(value: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

#[inline(never)]
pub fn uuid(bytes: uuid::Bytes, out: &mut Vec<u8>) {
    string(Uuid::from_bytes(bytes).hyphenated().encode_lower(&mut Uuid::encode_buffer()), out);
}

pub fn base64(bytes: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    let start = out.len();
    out.resize(start + bytes.len().div_ceil(3) * 4, 0);
    BASE64_STANDARD.encode_slice(bytes, &mut out[start..]).expect("there is room for it");
    out.push(b'"');
}

pub fn string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a vector takes every write");
}

/// The length of a text once it is escaped, which can be six times its own.
pub fn escaped_length(text: &str) -> usize {
    let length_of = |byte| match byte {
        b'"' | b'\\' | b'\x08' | b'\x0c' | b'\n' | b'\r' | b'\t' => r"\n".len(),
        ..b' ' => r"\u0000".len(),
        _ => 1,
    };
    text.bytes().map(length_of).sum()
}

/// Whether the first `length` bytes are ASCII that needs no escape. The bytes after them let it read whole chunks.
#[inline(always)]
pub fn is_plain(bytes: &[u8], length: usize) -> bool {
    let mut at = 0;
    while at < length {
        let Some(chunk) = bytes[at..].first_chunk() else {
            return bytes[at..length].iter().all(|byte| matches!(byte, b' '..=0x7f) && !matches!(byte, b'"' | b'\\'));
        };
        let not_ascii = u8x16::from_array(*chunk).to_bitmask();
        let others = scan::special_bytes(chunk) | not_ascii;
        if others != 0 {
            return at + others.trailing_zeros() as usize >= length;
        }
        at += CHUNK_BYTES;
    }
    true
}
