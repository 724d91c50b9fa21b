//! Finds the members of a JSON object without parsing their values.
//!
//! The host has validated the text. On any other text this gives `None` or nonsense, but it never
//! panics.

use std::ops::Range;

/// How many bytes of a string are searched at once. It is the width of a Wasm SIMD vector.
const CHUNK_BYTES: usize = 16;

/// Where a member lies in a text.
#[derive(Clone)]
pub(crate) struct Member {
    /// The name, with its quotes.
    pub name: Range<usize>,
    pub value: Range<usize>,
    /// Whether the name has a backslash, and so must be parsed before it is compared.
    pub name_has_escape: bool,
}

/// Calls `visit` with each member of an object, in order. Returns `None` if the text is not an object.
#[cfg_attr(target_arch = "wasm32", target_feature(enable = "simd128"))]
pub(crate) fn for_each(bytes: &[u8], mut visit: impl FnMut(Member)) -> Option<()> {
    let mut at = skip_delimiter(bytes, 0, b'{')?;
    if bytes.get(at) == Some(&b'}') {
        return Some(());
    }
    loop {
        if bytes.get(at) != Some(&b'"') {
            return None;
        }
        let name = scan_string(bytes, at + 1)?;
        let value_start = skip_delimiter(bytes, name.end, b':')?;
        let value_end = find_value_end(bytes, value_start)?;
        visit(Member { name: at..name.end, value: value_start..value_end, name_has_escape: name.has_escape });

        let Some(next_member) = skip_delimiter(bytes, value_end, b',') else {
            skip_delimiter(bytes, value_end, b'}')?;
            return Some(());
        };
        at = next_member;
    }
}

/// In valid JSON, the only bytes up to a space that lie outside a string are white space.
#[inline(always)]
fn is_white_space(byte: u8) -> bool {
    byte <= b' '
}

/// Steps over `delimiter` and the white space on both sides of it. Returns `None` if something else comes next.
#[inline(always)]
fn skip_delimiter(bytes: &[u8], at: usize, delimiter: u8) -> Option<usize> {
    // Most text has no white space. That case needs no loop, which in Wasm would check the time limit.
    match bytes.get(at..at + 2) {
        Some(&[byte, next]) if byte == delimiter && !is_white_space(next) => Some(at + 1),
        _ => skip_delimiter_and_white_space(bytes, at, delimiter),
    }
}

#[inline(never)]
fn skip_delimiter_and_white_space(bytes: &[u8], at: usize, delimiter: u8) -> Option<usize> {
    let at = skip_white_space(bytes, at);
    if *bytes.get(at)? != delimiter {
        return None;
    }
    Some(skip_white_space(bytes, at + 1))
}

#[inline]
fn skip_white_space(bytes: &[u8], mut at: usize) -> usize {
    while bytes.get(at).is_some_and(|&byte| is_white_space(byte)) {
        at += 1;
    }
    at
}

/// Returns the index just past the value that starts at `at`.
#[inline]
#[cfg_attr(target_arch = "wasm32", target_feature(enable = "simd128"))]
fn find_value_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    match *bytes.get(at)? {
        b'"' => Some(scan_string(bytes, at + 1)?.end),
        b'{' | b'[' => {
            let mut depth = 0_usize;
            loop {
                let byte = *bytes.get(at)?;
                at += 1;
                match byte {
                    b'"' => at = scan_string(bytes, at)?.end,
                    b'{' | b'[' => depth += 1,
                    b'}' | b']' if depth == 1 => return Some(at),
                    b'}' | b']' => depth -= 1,
                    _ => {}
                }
            }
        }
        // This is a number, `true`, `false` or `null`.
        _ => {
            let length = bytes[at..].iter().position(|&byte| byte == b',' || byte == b'}' || is_white_space(byte))?;
            Some(at + length)
        }
    }
}

/// What a scan of a string found.
struct ScannedString {
    /// The index just past the closing quote.
    end: usize,
    has_escape: bool,
}

/// Scans a string from `at`, which is just past its opening quote.
#[inline]
#[cfg_attr(target_arch = "wasm32", target_feature(enable = "simd128"))]
fn scan_string(bytes: &[u8], mut at: usize) -> Option<ScannedString> {
    let mut has_escape = false;
    loop {
        if let Some(chunk) = bytes.get(at..)?.first_chunk() {
            let plain_bytes = count_plain_bytes(chunk);
            at += plain_bytes;
            if plain_bytes == CHUNK_BYTES {
                continue;
            }
        }
        match *bytes.get(at)? {
            b'"' => return Some(ScannedString { end: at + 1, has_escape }),
            b'\\' => {
                has_escape = true;
                // The escaped character is skipped too, since it may be a quote.
                at += 2;
            }
            _ => at += 1,
        }
    }
}

/// Counts the bytes before the first quote or backslash. With neither, the result is [`CHUNK_BYTES`].
#[cfg(target_arch = "wasm32")]
#[inline]
#[target_feature(enable = "simd128")]
#[allow(unsafe_code)]
fn count_plain_bytes(chunk: &[u8; CHUNK_BYTES]) -> usize {
    use std::arch::wasm32::{u8x16_bitmask, u8x16_eq, u8x16_splat, v128_load, v128_or};
    // SAFETY: it reads the 16 bytes of `chunk`, which need no alignment.
    let chunk = unsafe { v128_load(chunk.as_ptr().cast()) };
    let quotes = u8x16_eq(chunk, u8x16_splat(b'"'));
    let backslashes = u8x16_eq(chunk, u8x16_splat(b'\\'));
    // The mask has a bit for each byte, with the first byte's lowest.
    u8x16_bitmask(v128_or(quotes, backslashes)).trailing_zeros() as usize
}

#[cfg(not(target_arch = "wasm32"))]
fn count_plain_bytes(chunk: &[u8; CHUNK_BYTES]) -> usize {
    chunk.iter().take_while(|byte| !matches!(byte, b'"' | b'\\')).count()
}
