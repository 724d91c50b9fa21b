//! Finds the members of a JSON object without parsing their values.
//!
//! The host has validated the text. On any other text this gives `None` or nonsense, but it never
//! panics.

use std::ops::Range;

/// Where a name, with its quotes, and its value lie.
#[derive(Clone)]
pub(crate) struct Member {
    pub name: Range<usize>,
    pub value: Range<usize>,
    /// Whether the name has an escape.
    pub is_escaped: bool,
}

#[cfg_attr(target_arch = "wasm32", target_feature(enable = "simd128"))]
pub(crate) fn split(bytes: &[u8], mut found: impl FnMut(Member)) -> Option<()> {
    let mut at = after(bytes, 0, b'{')?;
    if bytes.get(at) == Some(&b'}') {
        return Some(());
    }
    loop {
        if bytes.get(at) != Some(&b'"') {
            return None;
        }
        let (name_end, is_escaped) = string_end(bytes, at + 1)?;
        let value_start = after(bytes, name_end, b':')?;
        let value_end = value_end(bytes, value_start)?;
        found(Member { name: at..name_end, value: value_start..value_end, is_escaped });
        match after(bytes, value_end, b',') {
            Some(next) => at = next,
            None => return after(bytes, value_end, b'}').map(drop),
        }
    }
}

/// Steps over `mark` and the white space on both sides of it.
#[inline(always)]
fn after(bytes: &[u8], at: usize, mark: u8) -> Option<usize> {
    // In Wasm every loop checks the time limit, and most text has no white space.
    match bytes.get(at..at + 2) {
        Some(&[own, next]) if own == mark && next > b' ' => Some(at + 1),
        _ => after_space(bytes, at, mark),
    }
}

#[inline(never)]
fn after_space(bytes: &[u8], at: usize, mark: u8) -> Option<usize> {
    let skip_space = |mut at| {
        while bytes.get(at).is_some_and(|&byte: &u8| byte <= b' ') {
            at += 1;
        }
        at
    };
    let at = skip_space(at);
    (*bytes.get(at)? == mark).then(|| skip_space(at + 1))
}

#[inline]
#[cfg_attr(target_arch = "wasm32", target_feature(enable = "simd128"))]
fn value_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    match *bytes.get(at)? {
        b'"' => string_end(bytes, at + 1).map(|(end, _)| end),
        b'{' | b'[' => {
            let mut depth = 0_usize;
            loop {
                let byte = *bytes.get(at)?;
                at += 1;
                match byte {
                    b'"' => at = string_end(bytes, at)?.0,
                    b'{' | b'[' => depth += 1,
                    b'}' | b']' if depth == 1 => return Some(at),
                    b'}' | b']' => depth -= 1,
                    _ => {}
                }
            }
        }
        _ => {
            let is_end = |&byte: &u8| byte == b',' || byte == b'}' || byte <= b' ';
            Some(at + bytes[at..].iter().position(is_end)?)
        }
    }
}

/// From just inside a string to just past its closing quote. Also says whether it has an escape.
#[inline]
#[cfg_attr(target_arch = "wasm32", target_feature(enable = "simd128"))]
fn string_end(bytes: &[u8], mut at: usize) -> Option<(usize, bool)> {
    let mut is_escaped = false;
    loop {
        if let Some(chunk) = bytes.get(at..)?.first_chunk() {
            let plain = plain_bytes(chunk);
            at += plain;
            if plain == chunk.len() {
                continue;
            }
        }
        match *bytes.get(at)? {
            b'"' => return Some((at + 1, is_escaped)),
            b'\\' => (at, is_escaped) = (at + 2, true),
            _ => at += 1,
        }
    }
}

/// How many come before the first quote or backslash.
#[cfg(target_arch = "wasm32")]
#[inline]
#[target_feature(enable = "simd128")]
#[allow(unsafe_code)]
fn plain_bytes(chunk: &[u8; 16]) -> usize {
    use std::arch::wasm32::{u8x16_bitmask, u8x16_eq, u8x16_splat, v128_load, v128_or};
    // SAFETY: it reads the 16 bytes of `chunk`, which need no alignment.
    let chunk = unsafe { v128_load(chunk.as_ptr().cast()) };
    let marks = v128_or(u8x16_eq(chunk, u8x16_splat(b'"')), u8x16_eq(chunk, u8x16_splat(b'\\')));
    u8x16_bitmask(marks).trailing_zeros() as usize
}

#[cfg(not(target_arch = "wasm32"))]
fn plain_bytes(chunk: &[u8; 16]) -> usize {
    chunk.iter().take_while(|byte| !matches!(byte, b'"' | b'\\')).count()
}
