//! The values of the attributes of log records and spans.

use serde_json::json;

/// An attribute's value. These are the scalar types of OpenTelemetry.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Text(String),
    Integer(i64),
    Real(f64),
    Boolean(bool),
}

impl Value {
    /// The bytes that it holds beyond its own size.
    pub(super) fn text_length(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Integer(_) | Self::Real(_) | Self::Boolean(_) => 0,
        }
    }

    pub(super) fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Text(text) => json!(text),
            Self::Integer(number) => json!(number),
            Self::Real(number) => match non_finite_name(*number) {
                Some(name) => json!(name),
                None => json!(number),
            },
            Self::Boolean(truth) => json!(truth),
        }
    }
}

/// JSON has no infinity and no NaN. This gives the string that protobuf's JSON mapping writes for one.
pub(super) fn non_finite_name(number: f64) -> Option<&'static str> {
    match number {
        f64::INFINITY => Some("Infinity"),
        f64::NEG_INFINITY => Some("-Infinity"),
        _ if number.is_nan() => Some("NaN"),
        _ => None,
    }
}
