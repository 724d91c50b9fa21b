//! JSON's grammar. Each function starts at a place in the text, and gives the place after what it read.

use std::ops::Range;

use wide::u8x16;

#[derive(Clone, Copy)]
pub enum Fault {
    NotAnObject(usize),
    TooDeep,
    Syntax(usize),
}

type Scanned<T = usize> = Result<T, Fault>;

/// A member's name as it is written.
#[derive(Clone, Copy)]
pub struct Name<'a> {
    /// With its quotes.
    pub written: &'a [u8],
    pub is_escaped: bool,
}

impl<'a> Name<'a> {
    #[inline]
    pub fn inner(self) -> &'a [u8] {
        &self.written[1..self.written.len() - 1]
    }

    /// Its text, unless it has half a surrogate pair.
    #[cold]
    pub fn unescaped(self) -> Option<String> {
        serde_json::from_slice(self.written).ok()
    }

    #[inline(always)]
    pub fn is(self, name: &str) -> bool {
        match self.is_escaped {
            true => self.unescaped().is_some_and(|own| own == name),
            false => self.inner() == name.as_bytes(),
        }
    }
}

/// Reads one object and nothing else. `found` gets each member's name and the place of its value.
#[inline]
pub fn document<'a>(text: &'a [u8], depth: usize, found: impl FnMut(Name<'a>, Range<usize>)) -> Scanned<()> {
    let (b'{', at) = peek(text, 0) else { return Err(Fault::NotAnObject(peek(text, 0).1)) };
    let (_, end) = peek(text, rest_of_object(text, at + 1, depth, found)?);
    if end == text.len() { Ok(()) } else { Err(Fault::Syntax(end)) }
}

/// The first byte that is no white space, and its place. At the end it is zero.
#[inline(always)]
pub fn peek(text: &[u8], mut at: usize) -> (u8, usize) {
    loop {
        match text.get(at) {
            Some(&byte) if byte > b' ' => return (byte, at),
            Some(b' ' | b'\n' | b'\r' | b'\t') => at += 1,
            _ => return (0, at),
        }
    }
}

/// Takes what [`peek`] gives.
#[inline(always)]
pub fn value(text: &[u8], (first, at): (u8, usize), depth: usize) -> Scanned {
    let literal = |word: &[u8]| text[at..].starts_with(word).then_some(at + word.len()).ok_or(Fault::Syntax(at));
    match first {
        b'"' => rest_of_string(text, at + 1).map(|(end, _)| end),
        b'{' => rest_of_inner_object(text, at + 1, depth),
        b'[' => rest_of_array(text, at + 1, depth),
        b't' => literal(b"true"),
        b'f' => literal(b"false"),
        b'n' => literal(b"null"),
        _ => number(text, at),
    }
}

#[inline(never)]
fn rest_of_inner_object(text: &[u8], at: usize, depth: usize) -> Scanned {
    rest_of_object(text, at, depth, |_, _| {})
}

#[inline(always)]
fn rest_of_object<'a>(
    text: &'a [u8],
    at: usize,
    depth: usize,
    mut found: impl FnMut(Name<'a>, Range<usize>),
) -> Scanned {
    let (depth, mut next) = (depth.checked_sub(1).ok_or(Fault::TooDeep)?, peek(text, at));
    if next.0 == b'}' {
        return Ok(next.1 + 1);
    }
    loop {
        let (b'"', start) = next else { return Err(Fault::Syntax(next.1)) };
        let (name_end, is_escaped) = rest_of_string(text, start + 1)?;
        next = match peek(text, name_end) {
            (b':', at) => peek(text, at + 1),
            (_, at) => return Err(Fault::Syntax(at)),
        };
        let end = value(text, next, depth)?;
        found(Name { written: &text[start..name_end], is_escaped }, next.1..end);
        next = match peek(text, end) {
            (b',', at) => peek(text, at + 1),
            (b'}', at) => return Ok(at + 1),
            (_, at) => return Err(Fault::Syntax(at)),
        };
    }
}

#[inline(never)]
fn rest_of_array(text: &[u8], at: usize, depth: usize) -> Scanned {
    let (depth, mut next) = (depth.checked_sub(1).ok_or(Fault::TooDeep)?, peek(text, at));
    if next.0 == b']' {
        return Ok(next.1 + 1);
    }
    loop {
        next = match peek(text, value(text, next, depth)?) {
            (b',', at) => peek(text, at + 1),
            (b']', at) => return Ok(at + 1),
            (_, at) => return Err(Fault::Syntax(at)),
        };
    }
}

/// Also says whether the string has an escape.
#[inline(always)]
fn rest_of_string(text: &[u8], mut at: usize) -> Scanned<(usize, bool)> {
    let mut is_escaped = false;
    loop {
        // Sixteen bytes at a time, up to a quote, a backslash or a control character.
        if let Some(chunk) = text.get(at..at + 16).and_then(<[u8]>::as_array) {
            let chunk = u8x16::from_array(*chunk);
            let is = |byte| chunk.simd_eq(u8x16::splat(byte));
            let marks = (is(b'"') | is(b'\\') | chunk.min(u8x16::splat(0x1f)).simd_eq(chunk)).to_bitmask();
            if marks == 0 {
                at += 16;
                continue;
            }
            at += marks.trailing_zeros() as usize;
        }
        match text.get(at) {
            Some(b'"') => return Ok((at + 1, is_escaped)),
            Some(b'\\') => (at, is_escaped) = (escape(text, at)?, true),
            Some(0x20..) => at += 1,
            _ => return Err(Fault::Syntax(at)),
        }
    }
}

#[cold]
fn escape(text: &[u8], at: usize) -> Scanned {
    match text[at + 1..] {
        [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Ok(at + 2),
        [b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => Ok(at + 6),
        _ => Err(Fault::Syntax(at)),
    }
}

#[inline]
fn number(text: &[u8], mut at: usize) -> Scanned {
    let digits = |at: usize| match text[at..].iter().take_while(|byte| byte.is_ascii_digit()).count() {
        0 => Err(Fault::Syntax(at)),
        count => Ok(at + count),
    };
    at += usize::from(text.get(at) == Some(&b'-'));
    at = if text.get(at) == Some(&b'0') { at + 1 } else { digits(at)? };
    if text.get(at) == Some(&b'.') {
        at = digits(at + 1)?;
    }
    if let Some(b'e' | b'E') = text.get(at) {
        at = digits(at + 1 + usize::from(matches!(text.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Ok(at)
}
