use std::fmt;

use crate::json::to_text;
use crate::members::{self, Member};
use crate::{Error, FromJson, Result, ToJson};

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
    given: &'a str,
    fields: Vec<Field>,
    is_changed: bool,
}

#[derive(Clone)]
struct Field {
    /// The text of one that was set. Any other lies in the message's.
    own: Option<String>,
    at: Member,
}

impl Field {
    #[inline]
    fn text<'m>(&'m self, given: &'m str) -> &'m str {
        self.own.as_deref().unwrap_or(given)
    }

    #[inline]
    fn is_named(&self, given: &str, name: &str) -> bool {
        let written = || &self.text(given).as_bytes()[self.at.name.clone()];
        match self.at.is_escaped {
            true => means(written(), name),
            false => self.at.name.len() == name.len() + 2 && written()[1..].starts_with(name.as_bytes()),
        }
    }
}

#[cold]
fn means(written: &[u8], name: &str) -> bool {
    serde_json::from_slice::<String>(written).is_ok_and(|own| own == name)
}

impl<'a> Message<'a> {
    /// An object with no fields.
    pub fn new() -> Self {
        Self::default()
    }

    /// Finds the fields of a JSON object. Their values are not checked until they are read.
    pub fn parse(json: &'a str) -> Result<Self> {
        let mut fields = Vec::with_capacity(24);
        members::split(json.as_bytes(), |at| fields.push(Field { own: None, at }))
            .ok_or_else(|| Error::new("expected a JSON object"))?;
        Ok(Self { given: json, fields, is_changed: false })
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
        let field = self.fields.iter().rfind(|field| field.is_named(self.given, name))?;
        field.text(self.given).get(field.at.value.clone())
    }

    /// Whether the field is there, even as `null`.
    pub fn contains(&self, name: &str) -> bool {
        self.raw(name).is_some()
    }

    /// Replaces a field where it stands, or adds it at the end.
    pub fn set(&mut self, name: &str, value: &(impl ToJson + ?Sized)) -> Result {
        let mut text = Vec::with_capacity(name.len() + 32);
        name.write_json(&mut text)?;
        let name_end = text.len();
        text.push(b':');
        value.write_json(&mut text)?;
        let at = Member { name: 0..name_end, value: name_end + 1..text.len(), is_escaped: name_end > name.len() + 2 };
        let new = Field { own: Some(String::from_utf8(text)?), at };
        let mut named = self.fields.iter_mut().filter(|field| field.is_named(self.given, name));
        match named.next() {
            Some(first) => {
                named.for_each(|repeat| repeat.clone_from(&new));
                *first = new;
            }
            None => self.fields.push(new),
        }
        self.is_changed = true;
        Ok(())
    }

    /// Removes a field, if it is there.
    pub fn remove(&mut self, name: &str) {
        self.fields.retain(|field| !field.is_named(self.given, name));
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
        if !self.is_changed && !self.given.is_empty() {
            out.extend_from_slice(self.given.as_bytes());
            return Ok(());
        }
        out.push(b'{');
        // Neighbours that were left alone are copied together, since in Wasm each copy is a call.
        let is_tight = |field: &Field| field.at.name.end + 1 == field.at.value.start;
        let is_run = |a: &Field, b: &Field| {
            [a, b].iter().all(|field| field.own.is_none() && is_tight(field)) && a.at.value.end + 1 == b.at.name.start
        };
        for (index, run) in self.fields.chunk_by(is_run).enumerate() {
            let (first, last, text) = (&run[0].at, &run[run.len() - 1].at, run[0].text(self.given).as_bytes());
            if index > 0 {
                out.push(b',');
            }
            if is_tight(&run[0]) {
                out.extend_from_slice(&text[first.name.start..last.value.end]);
            } else {
                out.extend_from_slice(&text[first.name.clone()]);
                out.push(b':');
                out.extend_from_slice(&text[first.value.clone()]);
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
        let member = |random: &mut fastrand::Rng| match random.u32(..3 + depth.min(1) * 2) {
            0 => json!(random.i64(..)),
            1 => json!(text(random)),
            2 => json!(random.bool()),
            3 => json!([object(random, depth - 1), null]),
            _ => json!(object(random, depth - 1)),
        };
        (0..random.usize(..6)).map(|_| (text(random), member(random))).collect()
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
