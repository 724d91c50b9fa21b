//! Field paths, by which a manifest or the config names a value inside a message.

use std::fmt;

use serde_json::Value;

use super::json;
use super::object::Object;

/// A dotted path into a message, such as `$customer.id`. The `$` is optional.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldPath(Vec<String>);

impl FieldPath {
    pub fn parse(text: &str) -> Result<Self, String> {
        let dotted = text.strip_prefix('$').unwrap_or(text);
        let names: Vec<_> = dotted.split('.').map(str::to_owned).collect();
        if names.iter().any(String::is_empty) {
            return Err(format!("{text:?} is not a field path; write one like $customer.id"));
        }
        Ok(Self(names))
    }

    /// The JSON text of the value, unless that is missing or null.
    pub fn find<'a>(&self, object: &'a [u8]) -> Option<&'a [u8]> {
        find_at(&self.0, object)
    }

    /// As [`find`](Self::find), in an object whose top level has been read.
    pub fn find_in<'a>(&self, object: &Object<'a>) -> Option<&'a [u8]> {
        let (first, rest) = self.0.split_first()?;
        find_at(rest, object.get(first)?)
    }

    /// As [`find_in`](Self::find_in), but as an expression reads it: a number names an element of an array.
    pub fn evaluate_in<'a>(&self, object: &Object<'a>) -> Option<&'a [u8]> {
        let (first, rest) = self.0.split_first()?;
        let step = |value: &'a [u8], name: &String| match value {
            [b'[', ..] => json::elements(value).nth(name.parse().ok()?),
            _ => json::member(value, name),
        };
        rest.iter().try_fold(object.get(first)?, step).filter(|value| *value != b"null")
    }

    pub(super) fn names(&self) -> &[String] {
        &self.0
    }

    /// Whether this is the other path, or leads into its value.
    pub fn starts_with(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }

    /// Removes the field. Where the path crosses an array, it is removed from every element.
    pub fn remove(&self, value: &mut Value) {
        remove_at(&self.0, value);
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${}", self.0.join("."))
    }
}

fn find_at<'a>(names: &[String], json: &'a [u8]) -> Option<&'a [u8]> {
    let mut value = json;
    for name in names {
        value = json::member(value, name)?;
    }
    if value == b"null" { None } else { Some(value) }
}

fn remove_at(names: &[String], value: &mut Value) {
    match (names, value) {
        (_, Value::Array(elements)) => {
            for element in elements {
                remove_at(names, element);
            }
        }
        ([name], Value::Object(fields)) => {
            fields.shift_remove(name);
        }
        ([name, rest @ ..], Value::Object(fields)) => {
            if let Some(inner) = fields.get_mut(name) {
                remove_at(rest, inner);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_and_removes_nested_fields() {
        let path = FieldPath::parse("$a.b").unwrap();
        for (text, found) in
            [(r#"{"b":0,"a":{"b": [1] }}"#, Some("[1]")), (r#"{"a":{"b":null}}"#, None), (r#"{"a":"b"}"#, None)]
        {
            let (text, found) = (text.as_bytes(), found.map(str::as_bytes));
            assert_eq!([path.find(text), path.find_in(&Object::parse(text))], [found; 2]);
        }
        let mut value = serde_json::json!({"a": [{"b": 1, "c": 2}, 3], "b": 4});
        path.remove(&mut value);
        assert_eq!(value, serde_json::json!({"a": [{"c": 2}, 3], "b": 4}));
        assert!(FieldPath::parse("$a..b").is_err());
    }
}
