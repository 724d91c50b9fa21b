//! JSON's grammar. Each function starts at an index into the text, and gives the index after what it has read.
//!
//! Every byte of every message passes through here, which is why it is written by hand and inlined with care.

use std::ops::Range;

use wide::u8x16;

/// How many bytes of a string are looked at together.
pub const CHUNK_BYTES: usize = 16;
/// The bytes up to this one are control characters, which a string must escape.
const LAST_CONTROL_BYTE: u8 = 0x1f;

/// Why text is not one JSON object.
#[derive(Clone, Copy)]
pub enum ScanError {
    NotAnObject { at: usize },
    TooDeep,
    Syntax { at: usize },
}

pub type Result<T> = std::result::Result<T, ScanError>;

/// The first byte after any white space, and its index.
#[derive(Clone, Copy)]
pub struct Peeked {
    /// It is zero at the end of the text, and for a control character.
    pub byte: u8,
    pub at: usize,
}

/// A member's name as it is written.
#[derive(Clone, Copy)]
pub struct Name<'a> {
    /// The name with its quotes.
    pub quoted: &'a [u8],
    pub has_escapes: bool,
}

impl<'a> Name<'a> {
    /// What is between the quotes. That is the name's text, unless it has escapes.
    #[inline]
    pub fn unquoted(self) -> &'a [u8] {
        &self.quoted[1..self.quoted.len() - 1]
    }

    /// The name's text, unless it has half a surrogate pair.
    #[cold]
    pub fn unescaped(self) -> Option<String> {
        serde_json::from_slice(self.quoted).ok()
    }

    #[inline(always)]
    pub fn is(self, name: &str) -> bool {
        if self.has_escapes {
            return self.unescaped().is_some_and(|text| text == name);
        }
        self.unquoted() == name.as_bytes()
    }
}

/// A string that has been read.
pub struct ScannedString {
    pub end: usize,
    pub has_escapes: bool,
}

/// Reads one object and nothing else. `on_member` gets each top-level member's name, and the range of its value.
#[inline]
pub fn document<'a>(text: &'a [u8], max_depth: usize, on_member: impl FnMut(Name<'a>, Range<usize>)) -> Result<()> {
    let first = peek(text, 0);
    if first.byte != b'{' {
        return Err(ScanError::NotAnObject { at: first.at });
    }
    rest_of_document(text, first.at + 1, max_depth, on_member)
}

/// As [`document`], from after the opening brace or from the name of a top-level member.
#[inline]
pub fn rest_of_document<'a>(
    text: &'a [u8],
    at: usize,
    max_depth: usize,
    on_member: impl FnMut(Name<'a>, Range<usize>),
) -> Result<()> {
    let end = rest_of_object(text, at, max_depth, on_member)?;
    let after = peek(text, end);
    if after.at != text.len() {
        return Err(ScanError::Syntax { at: after.at });
    }
    Ok(())
}

/// Skips white space.
#[inline(always)]
pub fn peek(text: &[u8], mut at: usize) -> Peeked {
    loop {
        match text.get(at) {
            Some(&byte) if byte > b' ' => return Peeked { byte, at },
            Some(b' ' | b'\n' | b'\r' | b'\t') => at += 1,
            _ => return Peeked { byte: 0, at },
        }
    }
}

/// Reads the value that starts at `first`.
#[inline(always)]
pub fn value(text: &[u8], first: Peeked, max_depth: usize) -> Result<usize> {
    let at = first.at;
    match first.byte {
        b'"' => rest_of_string(text, at + 1).map(|string| string.end),
        b'{' => rest_of_inner_object(text, at + 1, max_depth),
        b'[' => rest_of_array(text, at + 1, max_depth),
        b't' => literal(text, at, b"true"),
        b'f' => literal(text, at, b"false"),
        b'n' => literal(text, at, b"null"),
        _ => number(text, at),
    }
}

#[inline(always)]
fn literal(text: &[u8], at: usize, word: &[u8]) -> Result<usize> {
    if text[at..].starts_with(word) { Ok(at + word.len()) } else { Err(ScanError::Syntax { at }) }
}

/// The recursion goes through this function, so that the others can be inlined.
#[inline(never)]
fn rest_of_inner_object(text: &[u8], at: usize, max_depth: usize) -> Result<usize> {
    rest_of_object(text, at, max_depth, |_, _| {})
}

/// Reads an object from after its opening brace.
#[inline(always)]
fn rest_of_object<'a>(
    text: &'a [u8],
    at: usize,
    max_depth: usize,
    mut on_member: impl FnMut(Name<'a>, Range<usize>),
) -> Result<usize> {
    let inner_depth = max_depth.checked_sub(1).ok_or(ScanError::TooDeep)?;
    members(
        text,
        at,
        #[inline(always)]
        |name, first| {
            let end = value(text, first, inner_depth)?;
            on_member(name, first.at..end);
            Ok(end)
        },
    )
}

/// Reads an object from after its opening brace. `read_value` reads the value of each member.
#[inline(always)]
pub fn members<'a>(
    text: &'a [u8],
    at: usize,
    mut read_value: impl FnMut(Name<'a>, Peeked) -> Result<usize>,
) -> Result<usize> {
    let mut name_start = peek(text, at);
    if name_start.byte == b'}' {
        return Ok(name_start.at + 1);
    }
    loop {
        if name_start.byte != b'"' {
            return Err(ScanError::Syntax { at: name_start.at });
        }
        let name = rest_of_string(text, name_start.at + 1)?;

        let colon = peek(text, name.end);
        if colon.byte != b':' {
            return Err(ScanError::Syntax { at: colon.at });
        }

        let name = Name { quoted: &text[name_start.at..name.end], has_escapes: name.has_escapes };
        let value_end = read_value(name, peek(text, colon.at + 1))?;

        let separator = peek(text, value_end);
        match separator.byte {
            b',' => name_start = peek(text, separator.at + 1),
            b'}' => return Ok(separator.at + 1),
            _ => return Err(ScanError::Syntax { at: separator.at }),
        }
    }
}

/// Reads an array from after its opening bracket.
#[inline(never)]
fn rest_of_array(text: &[u8], at: usize, max_depth: usize) -> Result<usize> {
    let inner_depth = max_depth.checked_sub(1).ok_or(ScanError::TooDeep)?;
    let mut element_start = peek(text, at);
    if element_start.byte == b']' {
        return Ok(element_start.at + 1);
    }
    loop {
        let element_end = value(text, element_start, inner_depth)?;
        let separator = peek(text, element_end);
        match separator.byte {
            b',' => element_start = peek(text, separator.at + 1),
            b']' => return Ok(separator.at + 1),
            _ => return Err(ScanError::Syntax { at: separator.at }),
        }
    }
}

/// Reads a string from after its opening quote.
#[inline(always)]
pub fn rest_of_string(text: &[u8], mut at: usize) -> Result<ScannedString> {
    let mut has_escapes = false;
    loop {
        // Ordinary bytes are skipped a chunk at a time, except near the end of the text.
        if let Some(chunk) = text.get(at..at + CHUNK_BYTES).and_then(<[u8]>::as_array) {
            let special = special_bytes(chunk);
            if special == 0 {
                at += CHUNK_BYTES;
                continue;
            }
            at += special.trailing_zeros() as usize;
        }
        match text.get(at) {
            Some(b'"') => return Ok(ScannedString { end: at + 1, has_escapes }),
            Some(b'\\') => {
                at = escape(text, at)?;
                has_escapes = true;
            }
            Some(&byte) if byte > LAST_CONTROL_BYTE => at += 1,
            _ => return Err(ScanError::Syntax { at }),
        }
    }
}

/// Has a bit set for each quote, backslash and control character in a chunk. The lowest bit is for the first byte.
#[inline(always)]
pub fn special_bytes(chunk: &[u8; CHUNK_BYTES]) -> u32 {
    let chunk = u8x16::from_array(*chunk);
    let quotes = chunk.simd_eq(u8x16::splat(b'"'));
    let backslashes = chunk.simd_eq(u8x16::splat(b'\\'));
    let controls = chunk.min(u8x16::splat(LAST_CONTROL_BYTE)).simd_eq(chunk);
    (quotes | backslashes | controls).to_bitmask()
}

/// Reads an escape from its backslash.
#[cold]
fn escape(text: &[u8], at: usize) -> Result<usize> {
    match text[at + 1..] {
        [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Ok(at + 2),
        [b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => Ok(at + 6),
        _ => Err(ScanError::Syntax { at }),
    }
}

#[inline]
fn number(text: &[u8], mut at: usize) -> Result<usize> {
    if text.get(at) == Some(&b'-') {
        at += 1;
    }
    // A leading zero is the whole of the integer part.
    at = if text.get(at) == Some(&b'0') { at + 1 } else { digits(text, at)? };

    if text.get(at) == Some(&b'.') {
        at = digits(text, at + 1)?;
    }

    if let Some(b'e' | b'E') = text.get(at) {
        at += 1;
        if let Some(b'+' | b'-') = text.get(at) {
            at += 1;
        }
        at = digits(text, at)?;
    }
    Ok(at)
}

/// Reads one digit or more.
#[inline(always)]
fn digits(text: &[u8], at: usize) -> Result<usize> {
    match text[at..].iter().take_while(|byte| byte.is_ascii_digit()).count() {
        0 => Err(ScanError::Syntax { at }),
        count => Ok(at + count),
    }
}
