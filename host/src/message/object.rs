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
    name: Cow<'a, str>,
    /// With its quotes. A name that was set has none, and needs no escapes.
    written: Option<&'a [u8]>,
    value: &'a [u8],
}

impl<'a> Object<'a> {
    /// Anything but an object has no members.
    pub fn parse(json: &'a [u8]) -> Self {
        let mut all = Vec::with_capacity(if json.is_empty() { 0 } else { 16 });
        members(json, |written, value| {
            let name = string(written).unwrap_or_else(|| String::from_utf8_lossy(written));
            all.push(Member { name, written: Some(written), value });
        });
        Self(all)
    }

    /// A member's value, unless it is missing or null.
    pub fn get(&self, name: &str) -> Option<&'a [u8]> {
        self.0.iter().rfind(|member| member.name == name).map(|member| member.value).filter(|&value| value != b"null")
    }

    pub fn string(&self, name: &str) -> Option<Cow<'a, str>> {
        string(self.get(name)?)
    }

    pub fn set(&mut self, name: &'a str, value: &'a [u8]) -> &mut Self {
        if self.0.iter_mut().filter(|member| member.name == name).map(|member| member.value = value).count() == 0 {
            self.0.push(Member { name: name.into(), written: None, value });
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
        self.0.retain(|member| member.name != name);
        self
    }

    /// The members that `other` lacks or has with other text.
    pub fn differing_from<'s>(&'s self, other: &'s Object) -> impl Iterator<Item = (&'s str, &'s [u8])> {
        let others = other.sorted();
        let is_same = move |own: &(&str, &[u8])| {
            others.binary_search_by_key(&own.0, |(name, _)| name).is_ok_and(|at| others[at] == *own)
        };
        self.sorted().into_iter().filter(move |own| !is_same(own))
    }

    pub fn write(&self) -> Bytes {
        let mut out = Vec::with_capacity(
            2 + self.0.iter().map(|member| member.name.len() + member.value.len() + 4).sum::<usize>(),
        );
        for member in &self.0 {
            out.push(if out.is_empty() { b'{' } else { b',' });
            match member.written {
                Some(written) => out.extend_from_slice(written),
                None => [b"\"", member.name.as_bytes(), b"\""].iter().for_each(|piece| out.extend_from_slice(piece)),
            }
            out.push(b':');
            out.extend_from_slice(member.value);
        }
        out.extend_from_slice(if out.is_empty() { b"{}" } else { b"}" });
        out.into()
    }

    /// Each name once.
    fn sorted(&self) -> Vec<(&str, &'a [u8])> {
        let mut sorted: Vec<_> = self.0.iter().rev().map(|member| (&*member.name, member.value)).collect();
        sorted.sort_by_key(|(name, _)| *name);
        sorted.dedup_by_key(|(name, _)| *name);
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
    fn write(json: &[u8], out: &mut Vec<u8>) {
        let mut list = |[open, close]: [u8; 2], items: &mut dyn Iterator<Item = (Option<&str>, &[u8])>| {
            out.push(open);
            for (index, (name, value)) in items.enumerate() {
                out.extend((index > 0).then_some(b','));
                if let Some(name) = name {
                    let _ = serde_json::to_writer(&mut *out, name);
                    out.push(b':');
                }
                write(value, out);
            }
            out.push(close);
        };
        match json.trim_ascii() {
            [b'{', ..] => {
                list(*b"{}", &mut Object::parse(json).sorted().into_iter().map(|(name, value)| (Some(name), value)))
            }
            [b'[', ..] => list(*b"[]", &mut elements(json).map(|value| (None, value))),
            scalar => match string(scalar) {
                Some(Cow::Owned(unescaped)) => out.extend(quote(&unescaped)),
                _ => out.extend_from_slice(scalar),
            },
        }
    }
    let mut out = Vec::with_capacity(json.len());
    write(json, &mut out);
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_is_equal_whatever_its_layout() {
        let plain = br#"{"a":[1,{"x":"A","y":null}],"b":1.10}"#;
        assert_eq!(canonical(br#" { "b": 0, "\u0061": [ 1, {"y": null, "x": "\u0041"} ], "b": 1.10 } "#), plain);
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
