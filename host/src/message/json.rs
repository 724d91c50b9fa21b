//! One pass over JSON text that validates it and finds `_corr` and `_jwt.sub`, with no tree.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::Corr;

/// Why a value is not a message.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(Arc<str>);

impl Malformed {
    pub fn new(reason: impl std::fmt::Display) -> Self {
        Self(reason.to_string().into())
    }
}

/// The text of one valid JSON object.
#[derive(Clone, Debug)]
pub struct Json {
    text: Bytes,
    corr: Option<Corr>,
    /// Where the string `_jwt.sub` lies, quotes included. Empty if there is none.
    username: Range<u32>,
}

impl Json {
    pub fn parse(text: Bytes, max_depth: usize) -> Result<Self, Malformed> {
        if let Err(error) = str::from_utf8(&text) {
            return Err(Malformed::new(format_args!("invalid UTF-8 at byte {}", error.valid_up_to())));
        }
        let (mut corr, mut jwt) = (None, None);
        let mut scanner = Scanner { bytes: &text, at: 0 };
        let scanned = scanner.document(max_depth, |name, value| {
            if is_named(name, "_corr") {
                corr = Some(value);
            } else if is_named(name, "_jwt") {
                jwt = Some(value);
            }
        });
        if let Err(fault) = scanned {
            return Err(scanner.describe(fault, max_depth));
        }
        let corr = corr.and_then(|at| match &text[at] {
            [b'"', plain @ .., b'"'] if plain.len() <= 36 => Corr::parse(plain),
            other => Corr::parse(string(other)?.as_bytes()),
        });
        let username = jwt.and_then(|at| member(&text[at], "sub")).filter(|sub| string(sub).is_some());
        let username = username.map_or(0..0, |sub| {
            let start = sub.as_ptr() as usize - text.as_ptr() as usize;
            start as u32..(start + sub.len()) as u32
        });
        Ok(Self { text, corr, username })
    }

    pub fn bytes(&self) -> &Bytes {
        &self.text
    }

    pub fn corr(&self) -> Option<Corr> {
        self.corr
    }

    /// `_jwt.sub` as JSON text, if it is a string.
    pub fn username(&self) -> Option<&[u8]> {
        (!self.username.is_empty()).then(|| &self.text[self.username.start as usize..self.username.end as usize])
    }
}

/// Calls `found` with the name, quotes included, and the value of each member of validated JSON.
/// Anything but an object has no members.
pub fn members<'a>(json: &'a [u8], mut found: impl FnMut(&'a [u8], &'a [u8])) {
    let _ = Scanner { bytes: json, at: 0 }.document(usize::MAX, |name, value| found(name, &json[value]));
}

/// The elements of validated JSON. Anything but an array has none.
pub fn elements(json: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut scanner = Scanner { bytes: json, at: 0 };
    let mut has_more = scanner.eat(b'[');
    std::iter::from_fn(move || {
        scanner.peek().filter(|_| has_more)?;
        let start = scanner.at;
        scanner.value(usize::MAX).ok()?;
        let element = &json[start..scanner.at];
        has_more = scanner.eat(b',');
        Some(element)
    })
}

/// The value of the last member with this name in validated JSON.
pub fn member<'a>(json: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let mut last = None;
    members(json, |own, value| {
        if is_named(own, name) {
            last = Some(value);
        }
    });
    last
}

/// Whether a member's name as written, quotes included, means `name`.
#[inline]
pub fn is_named(written: &[u8], name: &str) -> bool {
    let inner = &written[1..written.len() - 1];
    // An escape only ever makes the written form longer.
    if inner.len() > name.len() {
        inner.contains(&b'\\') && string(written).is_some_and(|own| own == name)
    } else {
        inner == name.as_bytes() && !inner.contains(&b'\\')
    }
}

/// The text of a validated JSON value, if it is a string of whole characters.
pub fn string(json: &[u8]) -> Option<Cow<'_, str>> {
    match json {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => str::from_utf8(inner).ok().map(Cow::Borrowed),
        [b'"', ..] => serde_json::from_slice(json).ok().map(Cow::Owned),
        _ => None,
    }
}

/// The strings, numbers, literals and punctuation marks of validated JSON, without white space.
pub fn tokens(json: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut scanner = Scanner { bytes: json, at: 0 };
    std::iter::from_fn(move || {
        let first = scanner.peek()?;
        let start = scanner.at;
        match first {
            b'{' | b'}' | b'[' | b']' | b',' | b':' => scanner.at += 1,
            _ => scanner.value(0).ok()?,
        }
        Some(&json[start..scanner.at])
    })
}

/// Validated JSON on one line.
pub fn compact(json: &[u8]) -> String {
    String::from_utf8_lossy(&tokens(json).collect::<Vec<_>>().concat()).into_owned()
}

#[derive(Clone, Copy)]
enum Fault {
    NotAnObject,
    TooDeep,
    Syntax,
}

struct Scanner<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Scanner<'a> {
    fn document(&mut self, depth: usize, found: impl FnMut(&'a [u8], Range<usize>)) -> Result<(), Fault> {
        if self.peek() != Some(b'{') {
            return Err(Fault::NotAnObject);
        }
        self.object(depth, found)?;
        self.peek().map_or(Ok(()), |_| Err(Fault::Syntax))
    }

    fn describe(&self, fault: Fault, max_depth: usize) -> Malformed {
        match (fault, self.bytes.get(self.at)) {
            (Fault::TooDeep, _) => {
                Malformed::new(format_args!("nested more than {max_depth} deep (limits.messageDepth)"))
            }
            (Fault::NotAnObject, None) => Malformed::new("empty, where a JSON object is expected"),
            (Fault::NotAnObject, Some(_)) => Malformed::new("not a JSON object"),
            (Fault::Syntax, None) => Malformed::new("invalid JSON: it ends too soon"),
            (Fault::Syntax, Some(_)) => Malformed::new(format_args!("invalid JSON at byte {}", self.at)),
        }
    }

    /// Skips white space, and gives the byte after it.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.bytes.get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn eat(&mut self, mark: u8) -> bool {
        let found = self.peek() == Some(mark);
        self.at += usize::from(found);
        found
    }

    #[inline(always)]
    fn expect(&mut self, mark: u8) -> Result<(), Fault> {
        if self.eat(mark) { Ok(()) } else { Err(Fault::Syntax) }
    }

    #[inline(always)]
    fn value(&mut self, depth: usize) -> Result<(), Fault> {
        match self.peek().ok_or(Fault::Syntax)? {
            b'"' => {
                self.at += 1;
                self.rest_of_string()
            }
            b'{' | b'[' => self.container(depth),
            b't' => self.literal(b"true"),
            b'f' => self.literal(b"false"),
            b'n' => self.literal(b"null"),
            _ => self.number(),
        }
    }

    #[inline(never)]
    fn container(&mut self, depth: usize) -> Result<(), Fault> {
        if !self.eat(b'[') {
            return self.object(depth, |_, _| {});
        }
        let depth = depth.checked_sub(1).ok_or(Fault::TooDeep)?;
        if self.eat(b']') {
            return Ok(());
        }
        loop {
            self.value(depth)?;
            if !self.eat(b',') {
                return self.expect(b']');
            }
        }
    }

    #[inline(always)]
    fn object(&mut self, depth: usize, mut found: impl FnMut(&'a [u8], Range<usize>)) -> Result<(), Fault> {
        let depth = depth.checked_sub(1).ok_or(Fault::TooDeep)?;
        self.expect(b'{')?;
        if self.eat(b'}') {
            return Ok(());
        }
        loop {
            self.expect(b'"')?;
            let name_start = self.at - 1;
            self.rest_of_string()?;
            let name = &self.bytes[name_start..self.at];
            self.expect(b':')?;
            self.peek();
            let value_start = self.at;
            self.value(depth)?;
            found(name, value_start..self.at);
            if !self.eat(b',') {
                return self.expect(b'}');
            }
        }
    }

    #[inline(always)]
    fn rest_of_string(&mut self) -> Result<(), Fault> {
        const ONES: u64 = u64::MAX / 0xff;
        let bytes_below = |word: u64, bound: u64| word.wrapping_sub(ONES * bound) & !word & (ONES << 7);
        loop {
            // Eight bytes at a time, up to a quote, a backslash or a control character.
            while let Some(chunk) = self.bytes.get(self.at..).and_then(<[u8]>::first_chunk) {
                let word = u64::from_le_bytes(*chunk);
                let marks = bytes_below(word ^ (ONES * u64::from(b'"')), 1)
                    | bytes_below(word ^ (ONES * u64::from(b'\\')), 1)
                    | bytes_below(word, 0x20);
                if marks != 0 {
                    self.at += marks.trailing_zeros() as usize / 8;
                    break;
                }
                self.at += 8;
            }
            match self.bytes[self.at..] {
                [b'"', ..] => {
                    self.at += 1;
                    return Ok(());
                }
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => self.at += 2,
                [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => self.at += 6,
                [] | [b'\\' | ..0x20, ..] => return Err(Fault::Syntax),
                _ => self.at += 1,
            }
        }
    }

    #[inline(always)]
    fn literal(&mut self, word: &[u8]) -> Result<(), Fault> {
        if !self.bytes[self.at..].starts_with(word) {
            return Err(Fault::Syntax);
        }
        self.at += word.len();
        Ok(())
    }

    fn number(&mut self) -> Result<(), Fault> {
        self.skip_one_of(b"-");
        if !self.skip_one_of(b"0") {
            self.digits()?;
        }
        if self.skip_one_of(b".") {
            self.digits()?;
        }
        if self.skip_one_of(b"eE") {
            self.skip_one_of(b"+-");
            self.digits()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn skip_one_of<const N: usize>(&mut self, marks: &[u8; N]) -> bool {
        let found = self.bytes.get(self.at).is_some_and(|byte| marks.iter().any(|mark| mark == byte));
        self.at += usize::from(found);
        found
    }

    #[inline(always)]
    fn digits(&mut self) -> Result<(), Fault> {
        let count = self.bytes[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count > 0 { Ok(()) } else { Err(Fault::Syntax) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::random;

    const ID: &str = "93024f6a-2124-4819-953a-997cf941256f";

    fn parse(text: impl Into<Vec<u8>>) -> Result<Json, Malformed> {
        Json::parse(text.into().into(), 128)
    }

    #[test]
    fn accepts_exactly_the_objects_that_serde_json_does() {
        let random = &mut fastrand::Rng::with_seed(2);
        for _ in 0..10_000 {
            let write = if random.bool() { serde_json::to_vec } else { serde_json::to_vec_pretty };
            let value = random::object(random, 2);
            let mut text = write(&value).unwrap();
            assert!(parse(text.clone()).is_ok());
            assert_eq!(tokens(&text).collect::<Vec<_>>().concat(), serde_json::to_vec(&value).unwrap());
            random::damage(random, &mut text);
            let expected = serde_json::from_slice::<&serde_json::value::RawValue>(&text)
                .is_ok_and(|raw| raw.get().starts_with('{'));
            assert_eq!(parse(text.clone()).is_ok(), expected, "{}", String::from_utf8_lossy(&text));
        }
    }

    #[test]
    fn finds_the_last_top_level_corr_and_sub_however_they_are_escaped() {
        let escaped = ID.replace('9', "\\u0039");
        let text = format!(
            r#"{{"_corr":1,"\u005fcorr":"{escaped}","_jwt":{{"sub":1,"s\u0075b" : "a\"b"}},"x":{{"_corr":2}}}}"#
        );
        let json = parse(text).unwrap();
        assert_eq!(json.corr(), Corr::parse(ID.as_bytes()));
        assert_eq!(json.username(), Some(&br#""a\"b""#[..]));
    }

    #[test]
    fn a_corr_or_sub_of_another_shape_is_absent() {
        for text in [
            format!(r#"{{"x":{{"_corr":"{ID}","_jwt":{{"sub":"a"}}}}}}"#),
            format!(r#"{{"_corr":["{ID}"],"_jwt":"a"}}"#),
            format!(r#"{{"_corr":"{ID}","_corr":null,"_jwt":{{"sub":7}}}}"#),
            r#"{"_corr":"order-1","_jwt":{"sub":"\ud800"}}"#.to_owned(),
        ] {
            let json = parse(text.clone()).unwrap();
            assert_eq!((json.corr(), json.username()), (None, None), "{text}");
        }
    }

    #[test]
    fn errors_name_the_cause() {
        let nested = |depth: usize| format!("{{\"a\":{}{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1));
        assert!(parse(nested(128)).is_ok());
        for (text, cause) in [
            (nested(129).into_bytes(), "nested more than 128 deep (limits.messageDepth)"),
            (b"".into(), "empty, where a JSON object is expected"),
            (b"[1]".into(), "not a JSON object"),
            (b"{\"a\":01}".into(), "invalid JSON at byte 6"),
            (b"{\"a\":".into(), "invalid JSON: it ends too soon"),
            (b"{\"a\":\"\xff\"}".into(), "invalid UTF-8 at byte 6"),
        ] {
            assert_eq!(parse(text).unwrap_err().to_string(), cause);
        }
    }
}
