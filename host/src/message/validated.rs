//! JSON text that is known to be one object. One pass validates it and finds `_corr` and `_jwt`, with no tree.

use std::ops::Range;

use bytes::Bytes;

use super::corr::{self, Corr};
use super::json;
use super::malformed::Malformed;
use super::scan::{self, ScanError};

/// The text of one valid JSON object.
#[derive(Clone, Debug)]
pub struct Json {
    text: Bytes,
    corr: Option<Corr>,
    /// Where the value of `_jwt` is in the text. The range is empty if there is none.
    jwt: Range<u32>,
}

/// Where the values of the last top-level `_corr` and `_jwt` are in a text. A range is empty if there is none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KnownMembers {
    corr: Range<usize>,
    jwt: Range<usize>,
}

impl KnownMembers {
    /// Takes note of a top-level member.
    #[inline]
    pub fn note(&mut self, name: &str, value: Range<usize>) {
        match name {
            "_corr" => self.corr = value,
            "_jwt" => self.jwt = value,
            _ => {}
        }
    }
}

impl Json {
    pub fn parse(text: Bytes, max_depth: usize) -> Result<Self, Malformed> {
        // Most text is ASCII, for which the check is quicker.
        if !text.is_ascii()
            && let Err(error) = str::from_utf8(&text)
        {
            return Err(Malformed::new(format_args!("invalid UTF-8 at byte {}", error.valid_up_to())));
        }

        let mut corr = 0..0;
        let mut jwt = 0..0;
        let scanned = scan::document(&text, max_depth, |name, value| {
            if name.is("_corr") {
                corr = value;
            } else if name.is("_jwt") {
                jwt = value;
            }
        });
        if let Err(error) = scanned {
            return Err(describe(error, text.len(), max_depth));
        }

        Ok(Self::trusted(text, KnownMembers { corr, jwt }))
    }

    /// Validates text that is this object with more members at its end, and reads only those. Many outputs are such.
    ///
    /// Gives none for any other text, valid or not. This object must be within `max_depth`.
    #[inline]
    pub fn extended_to(&self, text: &Bytes, max_depth: usize) -> Option<Self> {
        let unclosed = self.text.strip_suffix(b"}").filter(|unclosed| !unclosed.trim_ascii_end().ends_with(b"{"))?;
        let added = text.strip_prefix(unclosed)?.strip_prefix(b",").filter(|added| added.starts_with(b"\""))?;
        if !added.is_ascii() {
            str::from_utf8(added).ok()?;
        }

        let (mut corr, mut jwt) = (self.corr, self.jwt.clone());
        let scanned = scan::rest_of_document(text, text.len() - added.len(), max_depth, |name, value| {
            if name.is("_corr") {
                corr = read_corr(&text[value]);
            } else if name.is("_jwt") {
                jwt = value.start as u32..value.end as u32;
            }
        });
        scanned.ok().map(|()| Self { text: text.clone(), corr, jwt })
    }

    /// Takes an object that the host itself has written, and so need not scan.
    #[inline]
    pub fn trusted(text: Bytes, KnownMembers { corr, jwt }: KnownMembers) -> Self {
        let corr = read_corr(&text[corr]);
        Self { text, corr, jwt: jwt.start as u32..jwt.end as u32 }
    }

    pub fn bytes(&self) -> &Bytes {
        &self.text
    }

    pub fn corr(&self) -> Option<Corr> {
        self.corr
    }

    /// `_jwt.sub` as JSON text, if it is a string.
    pub fn username(&self) -> Option<&[u8]> {
        let jwt = &self.text[self.jwt.start as usize..self.jwt.end as usize];
        json::member(jwt, "sub").filter(|subject| json::string(subject).is_some())
    }
}

#[inline]
fn read_corr(value: &[u8]) -> Option<Corr> {
    match value {
        // A UUID with an escape in it would be longer, so this string need not be searched for one.
        [b'"', unquoted @ .., b'"'] if unquoted.len() <= corr::LENGTH => Corr::parse(unquoted),
        _ => Corr::parse(json::string(value)?.as_bytes()),
    }
}

fn describe(error: ScanError, text_length: usize, max_depth: usize) -> Malformed {
    match error {
        ScanError::TooDeep => Malformed::too_deep(max_depth),
        ScanError::NotAnObject { at } if at == text_length => Malformed::new("empty, where a JSON object is expected"),
        ScanError::NotAnObject { .. } => Malformed::new("not a JSON object"),
        ScanError::Syntax { at } if at == text_length => Malformed::new("invalid JSON: it ends too soon"),
        ScanError::Syntax { at } => Malformed::new(format_args!("invalid JSON at byte {at}")),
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
            assert_eq!(json::tokens(&text).collect::<Vec<_>>().concat(), serde_json::to_vec(&value).unwrap());
            random::damage(random, &mut text);
            let expected = serde_json::from_slice::<&serde_json::value::RawValue>(&text)
                .is_ok_and(|raw| raw.get().starts_with('{'));
            assert_eq!(parse(text.clone()).is_ok(), expected, "{}", String::from_utf8_lossy(&text));
        }
    }

    #[test]
    fn an_extended_object_is_taken_only_if_it_is_valid_and_then_reads_the_same() {
        let random = &mut fastrand::Rng::with_seed(4);
        let known =
            [format!(r#""_corr":"{ID}""#), r#""_corr":1"#.into(), r#""_jwt":{"sub":"é"}"#.into(), r#""_jwt":0"#.into()];
        let object = |random: &mut fastrand::Rng| match random.usize(..8) {
            0 => b"{ }".to_vec(),
            1..4 => format!("{{{}}}", known[random.usize(..known.len())]).into(),
            _ => serde_json::to_vec(&random::object(random, 2)).unwrap(),
        };
        let mut taken = 0;
        for _ in 0..20_000 {
            let input = parse(object(random)).unwrap();
            let mut added = [b",", &object(random)[1..]].concat();
            if random.bool() {
                random::damage(random, &mut added);
            }
            let text = Bytes::from([&input.text[..input.text.len() - 1], &added].concat());
            let max_depth = if random.bool() {
                128
            } else {
                (1..).find(|&depth| Json::parse(input.text.clone(), depth).is_ok()).unwrap()
            };

            if let Some(extended) = input.extended_to(&text, max_depth) {
                let whole = Json::parse(text, max_depth).unwrap();
                assert_eq!((extended.corr(), extended.username()), (whole.corr(), whole.username()));
                taken += 1;
            }
        }
        assert!(taken > 2000, "{taken}");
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
