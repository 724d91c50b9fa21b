use serde_json::Value;

use super::json;
use super::object::Object;

/// A dotted way into a message, such as `$customer.id`. The `$` is optional.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldPath(Vec<String>);

impl FieldPath {
    pub fn parse(text: &str) -> Result<Self, String> {
        let names: Vec<_> = text.strip_prefix('$').unwrap_or(text).split('.').map(str::to_owned).collect();
        if names.iter().any(String::is_empty) {
            return Err(format!("{text:?} is not a field path; write one like $customer.id"));
        }
        Ok(Self(names))
    }

    /// The JSON text of the value, unless that is missing or null.
    pub fn find<'a>(&self, object: &'a [u8]) -> Option<&'a [u8]> {
        descend(&self.0, object)
    }

    /// As [`find`](Self::find), where the top level has been read.
    pub fn find_in<'a>(&self, object: &Object<'a>) -> Option<&'a [u8]> {
        let (first, rest) = self.0.split_first()?;
        descend(rest, object.get(first)?)
    }

    /// Removes the field, from every element where the path crosses an array.
    pub fn remove(&self, value: &mut Value) {
        fn remove(names: &[String], value: &mut Value) {
            match (names, value) {
                (_, Value::Array(items)) => items.iter_mut().for_each(|item| remove(names, item)),
                ([name], Value::Object(fields)) => drop(fields.shift_remove(name)),
                ([name, rest @ ..], Value::Object(fields)) => {
                    fields.get_mut(name).into_iter().for_each(|inner| remove(rest, inner))
                }
                _ => {}
            }
        }
        remove(&self.0, value);
    }
}

fn descend<'a>(names: &[String], json: &'a [u8]) -> Option<&'a [u8]> {
    names.iter().try_fold(json, |object, name| json::member(object, name)).filter(|&value| value != b"null")
}

impl std::fmt::Display for FieldPath {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "${}", self.0.join("."))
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
