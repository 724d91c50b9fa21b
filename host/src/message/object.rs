//! Works on validated JSON text one level at a time, so that what is not looked at keeps its bytes.

use std::borrow::Cow;

use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::json::{elements, members, string};

/// A number that would need more zeros than this is written with an exponent, so that its text stays short.
const MAX_ZEROS: i128 = 40;

/// How canonical JSON has its numbers.
#[derive(Clone, Copy, PartialEq)]
enum Numbers {
    AsWritten,
    ByValue,
}

/// An object's members. Of a repeated name, the last one counts.
#[derive(Clone, Default)]
pub struct Object<'a>(Vec<Member<'a>>);

#[derive(Clone)]
struct Member<'a> {
    name: Cow<'a, [u8]>,
    /// With its quotes, unless the name needs no escapes.
    written: Option<&'a [u8]>,
    value: &'a [u8],
}

impl Member<'_> {
    #[inline]
    fn is(&self, name: &str) -> bool {
        // The last bytes tell most names apart, without a call.
        self.name.len() == name.len() && self.name.last() == name.as_bytes().last() && *self.name == *name.as_bytes()
    }

    fn write_name(&self, out: &mut Vec<u8>) {
        match self.written {
            Some(written) => out.extend_from_slice(written),
            None => {
                out.push(b'"');
                out.extend_from_slice(&self.name);
                out.push(b'"');
            }
        }
    }
}

impl<'a> Object<'a> {
    /// Anything but an object has no members.
    pub fn parse(json: &'a [u8]) -> Self {
        let mut all = Vec::with_capacity(if json.is_empty() { 0 } else { 20 });
        members(json, |name, value| {
            all.push(match name.is_escaped {
                true => Member {
                    name: name.unescaped().map_or(name.written.into(), |text| text.into_bytes().into()),
                    written: Some(name.written),
                    value,
                },
                false => Member { name: name.inner().into(), written: None, value },
            })
        });
        Self(all)
    }

    /// A member's value, unless it is missing or null.
    pub fn get(&self, name: &str) -> Option<&'a [u8]> {
        self.0.iter().rfind(|member| member.is(name)).map(|member| member.value).filter(|&value| value != b"null")
    }

    pub fn string(&self, name: &str) -> Option<Cow<'a, str>> {
        string(self.get(name)?)
    }

    pub fn values(&self) -> impl Iterator<Item = &'a [u8]> {
        self.0.iter().map(|member| member.value)
    }

    /// The name must need no escapes.
    pub fn set(&mut self, name: &'a str, value: &'a [u8]) -> &mut Self {
        if self.0.iter_mut().filter(|member| member.is(name)).map(|member| member.value = value).count() == 0 {
            self.0.push(Member { name: name.as_bytes().into(), written: None, value });
        }
        self
    }

    /// Takes over a member of another object, if that has it.
    pub fn copy(&mut self, from: &Object<'a>, name: &'a str) -> &mut Self {
        match from.get(name) {
            Some(value) => self.set(name, value),
            None => self,
        }
    }

    pub fn remove(&mut self, name: &str) -> &mut Self {
        self.0.retain(|member| !member.is(name));
        self
    }

    /// The members that `other` lacks or has with other text.
    pub fn differing_from<'s>(&'s self, other: &'s Object) -> impl Iterator<Item = (&'s [u8], &'s [u8])> {
        let others = other.sorted();
        let is_same = move |own: &&Member| {
            others.binary_search_by_key(&&own.name, |other| &other.name).is_ok_and(|at| others[at].value == own.value)
        };
        self.sorted().into_iter().filter(move |own| !is_same(own)).map(|own| (&*own.name, own.value))
    }

    pub fn write(&self) -> Bytes {
        let size = self.0.iter().map(|member| member.name.len() + member.value.len() + 4).sum::<usize>();
        let mut out = Vec::with_capacity(size + 1);
        for member in &self.0 {
            out.push(if out.is_empty() { b'{' } else { b',' });
            member.write_name(&mut out);
            out.push(b':');
            out.extend_from_slice(member.value);
        }
        out.extend_from_slice(if out.is_empty() { b"{}" } else { b"}" });
        out.into()
    }

    /// As [`content_hash`] of its text.
    pub fn content_hash(&self) -> [u8; 16] {
        let mut out = Vec::with_capacity(1024);
        self.write_canonical(Numbers::AsWritten, &mut out);
        short_hash(&out)
    }

    fn write_canonical(&self, numbers: Numbers, out: &mut Vec<u8>) {
        out.push(b'{');
        for (index, member) in self.sorted().into_iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            match member.written {
                Some(_) => out.extend(quote(&String::from_utf8_lossy(&member.name))),
                None => member.write_name(out),
            }
            out.push(b':');
            write_canonical(member.value, numbers, out);
        }
        out.push(b'}');
    }

    /// Each name once.
    fn sorted(&self) -> Vec<&Member<'a>> {
        let mut sorted: Vec<_> = self.0.iter().rev().collect();
        // Names are short, and differ early.
        sorted.sort_by(|a, b| a.name.iter().cmp(b.name.iter()));
        sorted.dedup_by(|a, b| a.name == b.name);
        sorted
    }
}

/// Text as a JSON string.
pub fn quote(text: &str) -> Vec<u8> {
    serde_json::to_vec(text).unwrap_or_default()
}

/// A string's own text, or the canonical JSON of any other value.
pub fn as_text(json: &[u8]) -> Cow<'_, str> {
    text(json, Numbers::AsWritten)
}

/// As [`as_text`], but equal numbers have one text, at any depth: `7.0` and `0.7e1` give `7`. No digit is lost.
pub fn as_key(json: &[u8]) -> Cow<'_, str> {
    text(json, Numbers::ByValue)
}

fn text(json: &[u8], numbers: Numbers) -> Cow<'_, str> {
    string(json).unwrap_or_else(|| String::from_utf8_lossy(&canonical(json, numbers)).into_owned().into())
}

/// Equal for values that differ only in white space, escapes and the order of members.
pub fn content_hash(json: &[u8]) -> [u8; 16] {
    short_hash(&canonical(json, Numbers::AsWritten))
}

/// As [`content_hash`], but equal for equal numbers too.
pub fn value_hash(json: &[u8]) -> [u8; 16] {
    short_hash(&canonical(json, Numbers::ByValue))
}

/// SHA-256 in hexadecimal.
pub fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The first half of the SHA-256.
pub fn short_hash(bytes: &[u8]) -> [u8; 16] {
    let digest = Sha256::digest(bytes);
    std::array::from_fn(|index| digest[index])
}

fn canonical(json: &[u8], numbers: Numbers) -> Vec<u8> {
    let mut out = Vec::with_capacity(json.len());
    write_canonical(json.trim_ascii(), numbers, &mut out);
    out
}

fn write_canonical(json: &[u8], numbers: Numbers, out: &mut Vec<u8>) {
    match json {
        [b'{', ..] => Object::parse(json).write_canonical(numbers, out),
        [b'[', ..] => {
            out.push(b'[');
            for (index, element) in elements(json).enumerate() {
                out.extend((index > 0).then_some(b','));
                write_canonical(element, numbers, out);
            }
            out.push(b']');
        }
        [b'-' | b'0'..=b'9', ..] if numbers == Numbers::ByValue => match plain_number(json) {
            Some(plain) => out.extend_from_slice(plain.as_bytes()),
            None => out.extend_from_slice(json),
        },
        scalar => match scalar.contains(&b'\\').then(|| string(scalar)).flatten() {
            Some(unescaped) => out.extend(quote(&unescaped)),
            None => out.extend_from_slice(scalar),
        },
    }
}

/// The one text of a JSON number's value. Gives none if its exponent does not fit in 64 bits.
fn plain_number(json: &[u8]) -> Option<String> {
    let written = str::from_utf8(json).ok()?;
    let (sign, unsigned) = written.strip_prefix('-').map_or(("", written), |rest| ("-", rest));
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all_digits = [whole, fraction].concat();
    let from_first = all_digits.trim_start_matches('0');
    let digits = from_first.trim_end_matches('0');
    if digits.is_empty() {
        return Some("0".into());
    }
    // The value is `digits` times ten to this power.
    let trailing_zeros = (from_first.len() - digits.len()) as i128;
    let power = i128::from(exponent.parse::<i64>().ok()?) + trailing_zeros - fraction.len() as i128;
    let before_point = digits.len() as i128 + power;
    Some(if power > MAX_ZEROS || before_point < -MAX_ZEROS {
        format!("{sign}{digits}e{power}")
    } else if power >= 0 {
        format!("{sign}{digits}{}", "0".repeat(power as usize))
    } else if before_point > 0 {
        let (whole, fraction) = digits.split_at(before_point as usize);
        format!("{sign}{whole}.{fraction}")
    } else {
        format!("{sign}0.{}{digits}", "0".repeat(-before_point as usize))
    })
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

    #[test]
    fn members_that_are_left_alone_keep_their_bytes() {
        let mut object = Object::parse(br#"{"a": 1, "\u0062": 1.10, "a": 2, "c": [ ]}"#);
        assert_eq!(object.get("a"), Some(&b"2"[..]));
        assert_eq!(object.remove("a").set("c", b"3").set("d", b"4").write(), br#"{"\u0062":1.10,"c":3,"d":4}"#[..]);
        assert_eq!(Object::default().write(), "{}");
    }
}
