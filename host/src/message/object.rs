//! Works on validated JSON text one level at a time, so that what is not looked at keeps its bytes.

use std::borrow::Cow;

use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::json::{elements, members, string};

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
        self.write_canonical(&mut out);
        short_hash(&out)
    }

    fn write_canonical(&self, out: &mut Vec<u8>) {
        out.push(b'{');
        for (index, member) in self.sorted().into_iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            match member.written {
                Some(_) => out.extend(quote(&String::from_utf8_lossy(&member.name))),
                None => member.write_name(out),
            }
            out.push(b':');
            write_canonical(member.value, out);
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
    string(json).unwrap_or_else(|| String::from_utf8_lossy(&canonical(json)).into_owned().into())
}

/// Equal for values that differ only in white space, escapes and the order of members.
pub fn content_hash(json: &[u8]) -> [u8; 16] {
    short_hash(&canonical(json))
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

fn canonical(json: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(json.len());
    write_canonical(json.trim_ascii(), &mut out);
    out
}

fn write_canonical(json: &[u8], out: &mut Vec<u8>) {
    match json {
        [b'{', ..] => Object::parse(json).write_canonical(out),
        [b'[', ..] => {
            out.push(b'[');
            for (index, element) in elements(json).enumerate() {
                out.extend((index > 0).then_some(b','));
                write_canonical(element, out);
            }
            out.push(b']');
        }
        scalar => match scalar.contains(&b'\\').then(|| string(scalar)).flatten() {
            Some(unescaped) => out.extend(quote(&unescaped)),
            None => out.extend_from_slice(scalar),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_is_equal_whatever_its_layout() {
        let plain = br#"{"a":[1,{"x":"A","y":null}],"b":1.10}"#;
        assert_eq!(canonical(br#" { "b": 0, "\u0061": [ 1, {"y": null, "x": "\u0041"} ], "b": 1.10 } "#), plain);
        assert_eq!(Object::parse(plain).content_hash(), content_hash(plain));
        assert_ne!(content_hash(plain), content_hash(br#"{"a":[{"x":"A","y":null},1],"b":1.10}"#));
        assert_eq!((as_text(br#""\u00e9""#), as_text(b"[1, 2]")), ("é".into(), "[1,2]".into()));
    }

    #[test]
    fn members_that_are_left_alone_keep_their_bytes() {
        let mut object = Object::parse(br#"{"a": 1, "\u0062": 1.10, "a": 2, "c": [ ]}"#);
        assert_eq!(object.get("a"), Some(&b"2"[..]));
        assert_eq!(object.remove("a").set("c", b"3").set("d", b"4").write(), br#"{"\u0062":1.10,"c":3,"d":4}"#[..]);
        assert_eq!(Object::default().write(), "{}");
    }
}
