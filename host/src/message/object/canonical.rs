//! Canonical JSON: no white space, members in the order of their names, and one way to escape each string.
//!
//! Keys and hashes that are made from it are stored, so it must never change.

use std::borrow::Cow;

use super::hash::short_hash;
use super::{Object, quote, sort_members};
use crate::message::json;

/// A number that would need more zeros than this is written with an exponent, so that its text stays short.
const MAX_ZEROS: i128 = 40;
/// Room for so many bytes saves most objects from growing their buffer.
const TYPICAL_OBJECT_BYTES: usize = 1024;

/// How canonical JSON has its numbers.
#[derive(Clone, Copy, PartialEq)]
enum Numbers {
    /// `7` and `7.0` differ.
    AsWritten,
    /// Equal numbers have one text.
    ByValue,
}

/// A string's own text, or the canonical JSON of any other value.
pub fn as_text(json: &[u8]) -> Cow<'_, str> {
    string_or_canonical(json, Numbers::AsWritten)
}

/// As [`as_text`], but equal numbers have one text, at any depth: `7.0` and `0.7e1` give `7`. No digit is lost.
pub fn as_key(json: &[u8]) -> Cow<'_, str> {
    string_or_canonical(json, Numbers::ByValue)
}

/// A hash that is equal for values that differ only in white space, escapes and the order of members.
pub fn content_hash(json: &[u8]) -> [u8; 16] {
    short_hash(&canonical(json, Numbers::AsWritten))
}

/// As [`content_hash`], but equal for equal numbers too.
pub fn value_hash(json: &[u8]) -> [u8; 16] {
    short_hash(&canonical(json, Numbers::ByValue))
}

impl Object<'_> {
    /// The [`content_hash`] of the object's text.
    pub fn content_hash(&self) -> [u8; 16] {
        let mut out = Vec::with_capacity(TYPICAL_OBJECT_BYTES);
        write_object(self, Numbers::AsWritten, &mut out);
        short_hash(&out)
    }
}

fn string_or_canonical(json: &[u8], numbers: Numbers) -> Cow<'_, str> {
    match json::string(json) {
        Some(text) => text,
        None => String::from_utf8_lossy(&canonical(json, numbers)).into_owned().into(),
    }
}

fn canonical(json: &[u8], numbers: Numbers) -> Vec<u8> {
    let mut out = Vec::with_capacity(json.len());
    write_value(json.trim_ascii(), numbers, &mut out);
    out
}

fn write_value(json: &[u8], numbers: Numbers, out: &mut Vec<u8>) {
    match json {
        [b'{', ..] => write_object(&Object::parse(json), numbers, out),
        [b'[', ..] => write_array(json, numbers, out),
        [b'-' | b'0'..=b'9', ..] if numbers == Numbers::ByValue => match plain_number(json) {
            Some(plain) => out.extend_from_slice(plain.as_bytes()),
            None => out.extend_from_slice(json),
        },
        [b'"', ..] if json.contains(&b'\\') => match json::string(json) {
            Some(text) => out.extend(quote(&text)),
            None => out.extend_from_slice(json),
        },
        _ => out.extend_from_slice(json),
    }
}

fn write_object(object: &Object, numbers: Numbers, out: &mut Vec<u8>) {
    out.push(b'{');
    for (index, member) in sort_members(object.0.iter()).into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        if member.escaped_name.is_some() {
            out.extend(quote(&String::from_utf8_lossy(&member.name)));
        } else {
            member.write_name(out);
        }
        out.push(b':');
        write_value(member.value, numbers, out);
    }
    out.push(b'}');
}

fn write_array(json: &[u8], numbers: Numbers, out: &mut Vec<u8>) {
    out.push(b'[');
    for (index, element) in json::elements(json).enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_value(element, numbers, out);
    }
    out.push(b']');
}

/// The one text of a JSON number's value. Gives none if its exponent does not fit in 64 bits.
fn plain_number(json: &[u8]) -> Option<String> {
    let written = str::from_utf8(json).ok()?;
    let sign = if written.starts_with('-') { "-" } else { "" };
    let unsigned = &written[sign.len()..];
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));

    let all_digits = [whole, fraction].concat();
    let without_leading_zeros = all_digits.trim_start_matches('0');
    let digits = without_leading_zeros.trim_end_matches('0');
    if digits.is_empty() {
        return Some("0".into());
    }

    let trailing_zeros = (without_leading_zeros.len() - digits.len()) as i128;
    let exponent: i64 = exponent.parse().ok()?;
    let power = i128::from(exponent) + trailing_zeros - fraction.len() as i128;
    Some(format_number(sign, digits, power))
}

/// Writes `digits` times ten to the `power`. The digits neither start nor end with a zero.
fn format_number(sign: &str, digits: &str, power: i128) -> String {
    let digits_before_point = digits.len() as i128 + power;
    if power > MAX_ZEROS || digits_before_point < -MAX_ZEROS {
        format!("{sign}{digits}e{power}")
    } else if power >= 0 {
        format!("{sign}{digits}{}", "0".repeat(power as usize))
    } else if digits_before_point > 0 {
        let (whole, fraction) = digits.split_at(digits_before_point as usize);
        format!("{sign}{whole}.{fraction}")
    } else {
        format!("{sign}0.{}{digits}", "0".repeat(-digits_before_point as usize))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_is_equal_whatever_its_layout() {
        let plain = br#"{"a":[1,{"x":"A","y":null}],"b":1.10}"#;
        let spread = br#" { "b": 0, "\u0061": [ 1, {"y": null, "x": "\u0041"} ], "b": 1.10 } "#;
        assert_eq!(canonical(spread, Numbers::AsWritten), plain);
        assert_eq!(Object::parse(plain).content_hash(), content_hash(plain));
        assert_ne!(content_hash(plain), content_hash(br#"{"a":[{"x":"A","y":null},1],"b":1.10}"#));
        assert_eq!((as_text(br#""\u00e9""#), as_text(b"[1, 2]")), ("é".into(), "[1,2]".into()));
    }

    #[test]
    fn a_key_has_numbers_in_their_plainest_form() {
        for (json, key) in [
            ("7.0", "7"),
            ("0.7E+1", "7"),
            ("-0.0", "0"),
            ("0e99999999999999999999", "0"),
            ("1e2", "100"),
            ("-1.50", "-1.5"),
            ("25e-4", "0.0025"),
            ("1790000000000000123", "1790000000000000123"),
            ("10e999999999", "1e1000000000"),
            ("1e99999999999999999999", "1e99999999999999999999"),
            (r#""7.0""#, "7.0"),
            (r#"{"b": [1.0, "1.0"], "a": true}"#, r#"{"a":true,"b":[1,"1.0"]}"#),
        ] {
            assert_eq!(as_key(json.as_bytes()), key);
        }
        assert_eq!((as_text(b"7.0"), value_hash(b"[7.0]")), ("7.0".into(), content_hash(b"[7]")));
    }

    #[test]
    fn numbers_have_one_key_only_if_they_are_equal() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut values = std::collections::HashMap::new();
        let mut keys = std::collections::HashMap::new();
        for _ in 0..20_000 {
            // No last digit is 0, so each value has one such triple.
            let digits = [1, 7, 15, 101, 1_790_000_000_000_000_123_u64][random.usize(..5)];
            let value @ (sign, _, power) = (["", "-"][random.usize(..2)], digits, random.i64(-70..70));
            let zeros = random.usize(..50);
            let padded = format!("{digits}{}", "0".repeat(zeros));
            let (whole, fraction) = padded.split_at(random.usize(..=padded.len()));
            let exponent = power - zeros as i64 + fraction.len() as i64;
            let whole = if whole.is_empty() { "0" } else { whole };
            let point = if fraction.is_empty() { "" } else { "." };
            let written = format!("{sign}{whole}{point}{fraction}e{exponent}");

            let key = as_key(written.as_bytes()).into_owned();
            assert_eq!(key.parse::<f64>(), written.parse::<f64>(), "{written}");
            assert_eq!(as_key(key.as_bytes()), key, "{written}");
            assert_eq!(*values.entry(key.clone()).or_insert(value), value, "{written}");
            assert_eq!(*keys.entry(value).or_insert(key.clone()), key, "{written}");
        }
    }
}
