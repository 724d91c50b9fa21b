//! One pass over JSON text that validates it and finds `_corr` and `_jwt`, with no tree.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::Corr;
use super::scan::{self, Fault, Name, peek};
use crate::limit::Limit;

/// Why a value is not a message.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{reason}")]
pub struct Malformed {
    reason: Arc<str>,
    /// The limit that was exceeded, if that is the cause.
    pub limit: Option<Limit>,
}

impl Malformed {
    pub fn new(reason: impl std::fmt::Display) -> Self {
        Self { reason: reason.to_string().into(), limit: None }
    }

    pub(super) fn exceeded(limit: Limit, what: impl std::fmt::Display) -> Self {
        Self { limit: Some(limit), ..Self::new(format_args!("{what} ({limit})")) }
    }

    pub(super) fn too_deep(max_depth: usize) -> Self {
        Self::exceeded(Limit::MessageDepth, format_args!("nested more than {max_depth} deep"))
    }
}

/// The text of one valid JSON object.
#[derive(Clone, Debug)]
pub struct Json {
    text: Bytes,
    corr: Option<Corr>,
    /// Where the value of `_jwt` lies. Empty if there is none.
    jwt: Range<u32>,
}

impl Json {
    pub fn parse(text: Bytes, max_depth: usize) -> Result<Self, Malformed> {
        if let Err(error) = if text.is_ascii() { Ok("") } else { str::from_utf8(&text) } {
            return Err(Malformed::new(format_args!("invalid UTF-8 at byte {}", error.valid_up_to())));
        }
        let (mut corr, mut jwt) = (0..0, 0..0);
        let scanned = scan::document(&text, max_depth, |name, value| {
            if name.is("_corr") {
                corr = value;
            } else if name.is("_jwt") {
                jwt = value;
            }
        });
        scanned.map_err(|fault| describe(fault, text.len(), max_depth))?;
        let corr = match &text[corr] {
            [b'"', plain @ .., b'"'] if plain.len() <= 36 => Corr::parse(plain),
            other => string(other).and_then(|corr| Corr::parse(corr.as_bytes())),
        };
        Ok(Self { text, corr, jwt: jwt.start as u32..jwt.end as u32 })
    }

    pub fn bytes(&self) -> &Bytes {
        &self.text
    }

    pub fn corr(&self) -> Option<Corr> {
        self.corr
    }

    /// `_jwt.sub` as JSON text, if it is a string.
    pub fn username(&self) -> Option<&[u8]> {
        member(&self.text[self.jwt.start as usize..self.jwt.end as usize], "sub").filter(|sub| string(sub).is_some())
    }
}

fn describe(fault: Fault, length: usize, max_depth: usize) -> Malformed {
    match fault {
        Fault::TooDeep => Malformed::too_deep(max_depth),
        Fault::NotAnObject(at) if at == length => Malformed::new("empty, where a JSON object is expected"),
        Fault::NotAnObject(_) => Malformed::new("not a JSON object"),
        Fault::Syntax(at) if at == length => Malformed::new("invalid JSON: it ends too soon"),
        Fault::Syntax(at) => Malformed::new(format_args!("invalid JSON at byte {at}")),
    }
}

/// Calls `found` with the name and the value of each member of validated JSON. Anything but an
/// object has no members.
pub(super) fn members<'a>(json: &'a [u8], mut found: impl FnMut(Name<'a>, &'a [u8])) {
    let _ = scan::document(json, usize::MAX, |name, value| found(name, &json[value]));
}

/// The elements of validated JSON. Anything but an array has none.
pub fn elements(json: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut mark = Some(peek(json, 0)).filter(|(first, _)| *first == b'[');
    std::iter::from_fn(move || {
        let next = peek(json, mark?.1 + 1);
        let end = scan::value(json, next, usize::MAX).ok()?;
        mark = Some(peek(json, end)).filter(|(mark, _)| *mark == b',');
        Some(&json[next.1..end])
    })
}

/// The value of the last member with this name in validated JSON.
pub fn member<'a>(json: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let mut last = None;
    members(json, |own, value| {
        if own.is(name) {
            last = Some(value);
        }
    });
    last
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
    let mut end = 0;
    std::iter::from_fn(move || {
        let next = peek(json, end);
        end = match next {
            (b'{' | b'}' | b'[' | b']' | b',' | b':', at) => at + 1,
            _ => scan::value(json, next, 0).ok()?,
        };
        Some(&json[next.1..end])
    })
}

/// Validated JSON on one line.
pub fn compact(json: &[u8]) -> String {
    String::from_utf8_lossy(&tokens(json).collect::<Vec<_>>().concat()).into_owned()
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
