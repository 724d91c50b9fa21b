//! A JSON object that is read and edited as text, without being parsed into a tree.

use std::fmt;

use crate::json::to_text;
use crate::members::{self, Member};
use crate::{Error, FromJson, Result, ToJson};

/// Most messages have no more fields than this, so their list is allocated once.
const EXPECTED_FIELDS: usize = 24;
/// The room that is reserved for a field that is set, besides its name.
const EXPECTED_VALUE_BYTES: usize = 32;
/// What the quotes around a name add to its length.
const QUOTE_BYTES: usize = 2;

/// A JSON object whose fields are parsed only when you read them.
///
/// This is the fastest kind of input, and the fields that you leave alone pass through exactly as
/// they came, `_corr` and the digits of numbers included. Of a repeated name, the last one counts.
///
/// ```
/// # use weir_guest::Message;
/// let mut order = Message::parse(r#"{"net": 1.10, "customer": {"id": "c7"}}"#)?;
/// let customer: Message = order.get("customer")?;
/// let id: String = customer.get("id")?;
/// order.set("buyer", &id)?;
/// order.remove("customer");
/// assert_eq!(order.to_string(), r#"{"net":1.10,"buyer":"c7"}"#);
/// # Ok::<(), weir_guest::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Message<'a> {
    /// The text that was parsed. It is empty for a new message.
    source: &'a str,
    fields: Vec<Field>,
    is_changed: bool,
}

/// One field of a [`Message`].
#[derive(Clone)]
struct Field {
    /// The `"name":value` of a field that was set. Any other field lies in the message's source.
    new_text: Option<String>,
    /// Where the name and the value lie in whichever of those texts the field has.
    member: Member,
}

impl Field {
    fn new(name: &str, value: &(impl ToJson + ?Sized)) -> Result<Self> {
        let mut text = Vec::with_capacity(name.len() + EXPECTED_VALUE_BYTES);
        name.write_json(&mut text)?;
        let name_end = text.len();
        text.push(b':');
        value.write_json(&mut text)?;

        let name_has_escape = name_end > name.len() + QUOTE_BYTES;
        let member = Member { name: 0..name_end, value: name_end + 1..text.len(), name_has_escape };
        Ok(Self { new_text: Some(String::from_utf8(text)?), member })
    }

    /// The text that `member` points into.
    #[inline]
    fn text<'m>(&'m self, source: &'m str) -> &'m str {
        self.new_text.as_deref().unwrap_or(source)
    }

    #[inline]
    fn quoted_name<'m>(&'m self, source: &'m str) -> &'m [u8] {
        &self.text(source).as_bytes()[self.member.name.clone()]
    }

    #[inline]
    fn is_named(&self, source: &str, name: &str) -> bool {
        if self.member.name_has_escape {
            return unescapes_to(self.quoted_name(source), name);
        }
        // The lengths rule out most fields without a look at their text.
        self.member.name.len() == name.len() + QUOTE_BYTES && self.quoted_name(source)[1..].starts_with(name.as_bytes())
    }

    /// Whether only the colon lies between the name and the value.
    #[inline]
    fn is_compact(&self) -> bool {
        self.member.name.end + 1 == self.member.value.start
    }

    /// Whether this field and the next lie in the source just as they would be written, with only a comma between them.
    #[inline]
    fn can_be_copied_with(&self, next: &Self) -> bool {
        let is_compact_in_source = |field: &Self| field.new_text.is_none() && field.is_compact();
        is_compact_in_source(self) && is_compact_in_source(next) && self.member.value.end + 1 == next.member.name.start
    }
}

#[cold]
fn unescapes_to(quoted_name: &[u8], name: &str) -> bool {
    serde_json::from_slice::<String>(quoted_name).is_ok_and(|unescaped| unescaped == name)
}

impl<'a> Message<'a> {
    /// An object with no fields.
    pub fn new() -> Self {
        Self::default()
    }

    /// Finds the fields of a JSON object. Their values are not checked until they are read.
    pub fn parse(json: &'a str) -> Result<Self> {
        let mut fields = Vec::with_capacity(EXPECTED_FIELDS);
        members::for_each(json.as_bytes(), |member| fields.push(Field { new_text: None, member }))
            .ok_or_else(|| Error::new("expected a JSON object"))?;
        Ok(Self { source: json, fields, is_changed: false })
    }

    /// Reads a field. A missing one reads as `null`, so ask for an `Option` if that may happen.
    pub fn get<'m, T: FromJson<'m>>(&'m self, name: &str) -> Result<T> {
        match self.raw(name) {
            Some(json) => T::from_json(json).map_err(|error| Error::new(format_args!("field `{name}`: {error}"))),
            None => T::from_json("null").map_err(|_| Error::new(format_args!("missing field `{name}`"))),
        }
    }

    /// A field's value as JSON text.
    pub fn raw(&self, name: &str) -> Option<&str> {
        let field = self.fields.iter().rfind(|field| field.is_named(self.source, name))?;
        field.text(self.source).get(field.member.value.clone())
    }

    /// Whether the field is there, even as `null`.
    pub fn contains(&self, name: &str) -> bool {
        self.raw(name).is_some()
    }

    /// Replaces a field where it stands, or adds it at the end.
    pub fn set(&mut self, name: &str, value: &(impl ToJson + ?Sized)) -> Result {
        let new_field = Field::new(name, value)?;
        let mut same_name = self.fields.iter_mut().filter(|field| field.is_named(self.source, name));
        if let Some(first) = same_name.next() {
            // Readers differ in which of a repeated name they take, so all get the new value.
            for repeat in same_name {
                repeat.clone_from(&new_field);
            }
            *first = new_field;
        } else {
            self.fields.push(new_field);
        }
        self.is_changed = true;
        Ok(())
    }

    /// Removes a field, if it is there.
    pub fn remove(&mut self, name: &str) {
        self.fields.retain(|field| !field.is_named(self.source, name));
        self.is_changed = true;
    }
}

impl<'a> FromJson<'a> for Message<'a> {
    fn from_json(json: &'a str) -> Result<Self> {
        Self::parse(json)
    }
}

impl ToJson for Message<'_> {
    fn write_json(&self, out: &mut Vec<u8>) -> Result {
        if !self.is_changed && !self.source.is_empty() {
            out.extend_from_slice(self.source.as_bytes());
            return Ok(());
        }

        out.push(b'{');
        // Neighbours that were left alone are copied together, since in Wasm each copy is a call.
        for (index, neighbours) in self.fields.chunk_by(Field::can_be_copied_with).enumerate() {
            if index > 0 {
                out.push(b',');
            }
            let first = &neighbours[0];
            let last = &neighbours[neighbours.len() - 1];
            let text = first.text(self.source).as_bytes();
            if first.is_compact() {
                out.extend_from_slice(&text[first.member.name.start..last.member.value.end]);
            } else {
                // A field with white space around its colon is always alone in its chunk.
                out.extend_from_slice(&text[first.member.name.clone()]);
                out.push(b':');
                out.extend_from_slice(&text[first.member.value.clone()]);
            }
        }
        out.push(b'}');
        Ok(())
    }
}

/// The message as JSON text.
impl fmt::Display for Message<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&to_text(self).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Message<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, Value, json};

    use super::*;

    fn text(random: &mut fastrand::Rng) -> String {
        let alphabet = ['a', 'b', '"', '\\', '{', '}', '[', ',', ':', 'é', '\n', ' '];
        (0..random.usize(..20)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
    }

    fn object(random: &mut fastrand::Rng, depth: u32) -> Map<String, Value> {
        (0..random.usize(..6)).map(|_| (text(random), value(random, depth))).collect()
    }

    /// At depth 0 the value is a scalar.
    fn value(random: &mut fastrand::Rng, depth: u32) -> Value {
        let kinds = if depth == 0 { 3 } else { 5 };
        match random.u32(..kinds) {
            0 => json!(random.i64(..)),
            1 => json!(text(random)),
            2 => json!(random.bool()),
            3 => json!([object(random, depth - 1), null]),
            _ => json!(object(random, depth - 1)),
        }
    }

    #[test]
    fn reads_and_edits_agree_with_a_parsed_tree() {
        let random = &mut fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut tree = object(random, 2);
            let write = if random.bool() { serde_json::to_string } else { serde_json::to_string_pretty };
            let json = write(&tree).unwrap();
            let mut message = Message::parse(&json).unwrap();
            for (name, value) in &tree {
                assert_eq!(&message.get::<Value>(name).unwrap(), value, "{json}");
            }
            if let Some(first) = tree.keys().next().cloned() {
                tree.remove(&first);
                message.remove(&first);
            }
            let name = text(random);
            tree.insert(name.clone(), json!(7));
            message.set(&name, &7).unwrap();
            assert_eq!(serde_json::from_str::<Map<_, _>>(&message.to_string()).unwrap(), tree);
        }
    }

    #[test]
    fn a_cut_object_is_an_error() {
        let json = r#"{"a\"":[1,{"b":"\\"}],"é":12}"#;
        for (end, _) in json.char_indices() {
            assert!(Message::parse(&json[..end]).is_err(), "{}", &json[..end]);
        }
    }

    #[test]
    fn the_last_of_a_repeated_name_counts_however_it_is_escaped() {
        let mut message = Message::parse(r#"{"a":1,"\u0061":2,"n":123456789012345678901234567890.10}"#).unwrap();
        assert_eq!(message.get::<u8>("a").unwrap(), 2);
        message.remove("a");
        assert_eq!(message.to_string(), r#"{"n":123456789012345678901234567890.10}"#);
    }

    #[test]
    fn errors_name_the_field() {
        let message = Message::parse(r#"{"net":"x"}"#).unwrap();
        assert_eq!(message.get::<f64>("vat").unwrap_err().to_string(), "missing field `vat`");
        assert!(message.get::<f64>("net").unwrap_err().to_string().starts_with("field `net`: invalid type"));
        assert_eq!(message.get::<Option<f64>>("vat").unwrap(), None);
    }
}
