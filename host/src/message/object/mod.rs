//! Works on validated JSON text one level at a time, so that what is not looked at keeps its bytes.
//!
//! This file has the [`Object`], whose members can be read and edited. `canonical` gives equal values one text, for
//! keys and for the hashes in `hash`.

mod canonical;
mod hash;

use std::borrow::Cow;

use bytes::Bytes;

pub use self::canonical::{as_key, as_text, content_hash, value_hash};
pub use self::hash::{digest, short_hash};
use super::json;
use super::scan::Name;

/// Room for so many members saves most messages from growing their list.
const TYPICAL_MEMBERS: usize = 20;
/// What a written member has besides its name and its value.
const MEMBER_PUNCTUATION: &str = r#","":"#;

/// An object's members. Of a repeated name, the last one counts.
#[derive(Clone, Default)]
pub struct Object<'a>(Vec<Member<'a>>);

/// A name with the JSON text of its value.
#[derive(Clone)]
struct Member<'a> {
    /// The name's text, with any escapes resolved.
    name: Cow<'a, [u8]>,
    /// The name as it was written, with its quotes, if it has escapes.
    escaped_name: Option<&'a [u8]>,
    value: &'a [u8],
}

impl<'a> Member<'a> {
    #[inline]
    fn new(name: Name<'a>, value: &'a [u8]) -> Self {
        if !name.has_escapes {
            return Self { name: name.unquoted().into(), escaped_name: None, value };
        }
        let text = match name.unescaped() {
            Some(text) => text.into_bytes().into(),
            // A name with half a surrogate pair has no text, so it goes by how it is written.
            None => name.quoted.into(),
        };
        Self { name: text, escaped_name: Some(name.quoted), value }
    }

    #[inline]
    fn is(&self, name: &str) -> bool {
        // The last bytes tell most names apart, without a call.
        self.name.len() == name.len() && self.name.last() == name.as_bytes().last() && *self.name == *name.as_bytes()
    }

    fn write_name(&self, out: &mut Vec<u8>) {
        match self.escaped_name {
            Some(escaped) => out.extend_from_slice(escaped),
            None => {
                out.push(b'"');
                out.extend_from_slice(&self.name);
                out.push(b'"');
            }
        }
    }
}

impl<'a> Object<'a> {
    /// Reads the top level of validated JSON. Anything but an object has no members.
    pub fn parse(json: &'a [u8]) -> Self {
        if json.is_empty() {
            return Self::default();
        }
        let mut members = Vec::with_capacity(TYPICAL_MEMBERS);
        json::for_each_member(json, |name, value| members.push(Member::new(name, value)));
        Self(members)
    }

    /// A member's value, unless it is missing or null.
    pub fn get(&self, name: &str) -> Option<&'a [u8]> {
        let member = self.0.iter().rfind(|member| member.is(name))?;
        if member.value == b"null" { None } else { Some(member.value) }
    }

    /// A member's text, if it is a string.
    pub fn string(&self, name: &str) -> Option<Cow<'a, str>> {
        json::string(self.get(name)?)
    }

    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(|member| &*member.name)
    }

    pub fn values(&self) -> impl Iterator<Item = &'a [u8]> {
        self.0.iter().map(|member| member.value)
    }

    /// Replaces a member's value, or adds the member at the end. The name must need no escapes.
    pub fn set(&mut self, name: &'a str, value: &'a [u8]) -> &mut Self {
        let mut is_new = true;
        for member in &mut self.0 {
            if member.is(name) {
                member.value = value;
                is_new = false;
            }
        }
        if is_new {
            self.0.push(Member { name: name.as_bytes().into(), escaped_name: None, value });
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

    /// The names and values of the members that are wanted, in the order of their names.
    pub fn sorted(&self, is_wanted: impl Fn(&[u8]) -> bool) -> Vec<(&[u8], &[u8])> {
        let sorted = sort_members(self.0.iter().filter(|member| is_wanted(&member.name)));
        sorted.into_iter().map(|member| (&*member.name, member.value)).collect()
    }

    /// The object's JSON text.
    pub fn write(&self) -> Bytes {
        let member_size = |member: &Member| member.name.len() + member.value.len() + MEMBER_PUNCTUATION.len();
        let mut out = Vec::with_capacity(self.0.iter().map(member_size).sum::<usize>() + 1);
        out.push(b'{');
        for (index, member) in self.0.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            member.write_name(&mut out);
            out.push(b':');
            out.extend_from_slice(member.value);
        }
        out.push(b'}');
        out.into()
    }
}

/// The members in the order of their names. Of a repeated name, only the last is there.
fn sort_members<'m, 'a>(members: impl DoubleEndedIterator<Item = &'m Member<'a>>) -> Vec<&'m Member<'a>> {
    let mut sorted: Vec<_> = members.rev().collect();
    // Names are short and differ early, so comparing byte by byte is quicker than a call.
    sorted.sort_by(|a, b| a.name.iter().cmp(b.name.iter()));
    sorted.dedup_by(|a, b| a.name == b.name);
    sorted
}

/// Text as a JSON string.
pub fn quote(text: &str) -> Vec<u8> {
    serde_json::to_vec(text).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_that_are_left_alone_keep_their_bytes() {
        let mut object = Object::parse(br#"{"a": 1, "\u0062": 1.10, "a": 2, "c": [ ]}"#);
        assert_eq!(object.get("a"), Some(&b"2"[..]));
        assert_eq!(object.remove("a").set("c", b"3").set("d", b"4").write(), br#"{"\u0062":1.10,"c":3,"d":4}"#[..]);
        assert_eq!(Object::default().write(), "{}");
    }
}
