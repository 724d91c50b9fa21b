//! The operators that change a scalar's type, or name it.

use super::arguments::{NoValue, Outcome, or_null};
use crate::time::{Instant, NANOS_PER_MILLI};
use crate::value::{Number, Value};

type Conversion = fn(&Value) -> Outcome;

/// The types that `$convert` knows, each with its name and MongoDB's number.
const TYPES: [(&str, i64, Conversion); 6] = [
    ("double", 1, to_double),
    ("string", 2, to_string),
    ("bool", 8, to_bool),
    ("int", 16, to_int),
    ("long", 18, to_long),
    ("decimal", 19, to_decimal),
];

/// Takes `input`, `to`, `onError` and `onNull`.
pub fn convert(arguments: &[Value]) -> Outcome {
    let (input, to) = (&arguments[0], &arguments[1]);
    if input.is_null() {
        return Ok(arguments[3].clone());
    }
    let known = TYPES.iter().find(|(name, number, _)| to.as_str() == Some(name) || to.as_integer() == Some(*number));
    Ok(known.and_then(|(.., conversion)| conversion(input).ok()).unwrap_or_else(|| arguments[2].clone()))
}

fn to_number(value: &Value) -> Outcome<Number> {
    match value {
        Value::Number(number) => Ok(number.clone()),
        Value::Bool(boolean) => Ok(Number::Integer((*boolean).into())),
        Value::String(text) => match Instant::parse(text) {
            Some(instant) => Ok(Number::Integer(instant.nanos().div_euclid(NANOS_PER_MILLI) as i64)),
            None => or_null(Number::parse(text)),
        },
        _ => Err(NoValue::Null),
    }
}

pub fn to_decimal(value: &Value) -> Outcome {
    to_number(value).map(Value::from)
}

pub fn to_double(value: &Value) -> Outcome {
    or_null(Number::of_double(to_number(value)?.to_double()).ok()).map(Value::from)
}

pub fn to_long(value: &Value) -> Outcome {
    or_null(to_number(value)?.to_integer()).map(Value::from)
}

pub fn to_int(value: &Value) -> Outcome {
    or_null(to_number(value)?.to_integer().filter(|&integer| i32::try_from(integer).is_ok())).map(Value::from)
}

pub fn to_bool(value: &Value) -> Outcome {
    Ok(scalar(value)?.is_true().into())
}

pub fn to_string(value: &Value) -> Outcome {
    Ok(scalar(value)?.to_text().as_ref().into())
}

fn scalar(value: &Value) -> Outcome<&Value> {
    or_null(Some(value).filter(|value| matches!(value, Value::Bool(_) | Value::Number(_) | Value::String(_))))
}

/// A number's type goes by its value.
pub fn type_of(value: &Value) -> Outcome {
    Ok(Value::from(match value {
        Value::Null => return Err(NoValue::Null),
        Value::Bool(_) => "bool",
        Value::Number(number) => match number.to_integer().map(i32::try_from) {
            Some(Ok(_)) => "int",
            Some(Err(_)) => "long",
            None => "double",
        },
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }))
}
