//! Small helpers for the texts and JSON values that tests send and check.

use serde_json::Value;

/// Fails unless `text` contains each of the pieces, in any order.
#[track_caller]
pub fn assert_has(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "{piece:?} is not in:\n{text}");
    }
}

/// A random UUID, as `_corr` needs one.
pub fn uuid() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// An array with one field of each value.
pub fn field(values: &[Value], name: &str) -> Value {
    values.iter().map(|value| value[name].clone()).collect()
}

/// The value with each number as a double, so that `1.50` equals `1.5`.
pub fn with_doubles(value: &Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().map_or_else(|| value.clone(), Value::from),
        Value::Array(items) => items.iter().map(with_doubles).collect(),
        Value::Object(fields) => fields.iter().map(|(name, value)| (name.clone(), with_doubles(value))).collect(),
        _ => value.clone(),
    }
}
