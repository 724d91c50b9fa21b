//! JSLT's view of a value: its truth, its text, and its numbers, which are 64-bit integers or doubles.

use std::borrow::Cow;

use crate::failure::{Failure, Result};
use crate::value::{Number, Value};

/// A number to calculate with.
#[derive(Clone, Copy)]
pub enum Numeric {
    Integer(i64),
    Double(f64),
}

impl Numeric {
    pub fn of(value: &Value) -> Result<Self> {
        match value {
            Value::Number(Number::Integer(integer)) => Ok(Self::Integer(*integer)),
            Value::Number(number) => Ok(Self::Double(number.to_double())),
            other => Err(wrong_type("a number", other)),
        }
    }

    pub fn to_double(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Double(double) => double,
        }
    }

    /// A fraction is cut off.
    pub fn to_integer(self) -> i64 {
        match self {
            Self::Integer(integer) => integer,
            Self::Double(double) => double as i64,
        }
    }
}

pub fn double(double: f64) -> Result<Value> {
    Number::of_double(double).map(Value::from)
}

pub fn wrong_type(wanted: &str, found: &Value) -> Failure {
    Failure::new(format_args!("expected {wanted}, found {}", found.kind()))
}

pub fn array(value: &Value) -> Result<&[Value]> {
    value.as_array().ok_or_else(|| wrong_type("an array", value))
}

/// An array's elements, or an object's members as `{key, value}`.
pub fn elements(value: &Value) -> Result<Cow<'_, [Value]>> {
    let Value::Object(members) = value else { return array(value).map(Cow::from) };
    let pairs = members.iter().map(|(key, value)| [("key", Value::String(key.clone())), ("value", value.clone())]);
    Ok(pairs.map(Value::object).collect())
}

/// Whether it is anything but null, `[]` and `{}`.
pub fn has_content(value: &Value) -> bool {
    match value {
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        other => !other.is_null(),
    }
}

pub fn is_true(value: &Value) -> bool {
    has_content(value) && value.is_true() && value.as_str() != Some("")
}

/// A string's own text, or any other value's JSON. A double is written as Java does.
pub fn text(value: &Value) -> Cow<'_, str> {
    let Some(number) = value.as_number().filter(|number| !number.is_written_whole()) else { return value.to_text() };
    let double = number.to_double();
    if double == 0.0 || (1e-3..1e7).contains(&double.abs()) {
        return format!("{double:?}").into();
    }
    let scientific = format!("{double:E}");
    if scientific.contains('.') { scientific } else { scientific.replace('E', ".0E") }.into()
}
