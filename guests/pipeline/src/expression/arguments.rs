//! How an operator reads its arguments. One of the wrong type makes its result null.

use crate::failure::{Failure, Result};
use crate::time::Instant;
use crate::value::{Number, Object, Value};

pub type Outcome<T = Value> = std::result::Result<T, NoValue>;

/// Why an operator ends early.
pub enum NoValue {
    Null,
    Failure(Failure),
}

impl From<Failure> for NoValue {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

/// The value of a call of the operator `name`.
pub fn finish(name: &str, outcome: Outcome) -> Result<Value> {
    match outcome {
        Ok(value) => Ok(value),
        Err(NoValue::Null) => Ok(Value::Null),
        Err(NoValue::Failure(failure)) => Err(failure.within(format_args!("`{name}`"))),
    }
}

pub fn or_null<T>(value: Option<T>) -> Outcome<T> {
    value.ok_or(NoValue::Null)
}

pub fn text(value: &Value) -> Outcome<&str> {
    or_null(value.as_str())
}

pub fn number(value: &Value) -> Outcome<&Number> {
    or_null(value.as_number())
}

pub fn integer(value: &Value) -> Outcome<i64> {
    or_null(value.as_integer())
}

/// A whole number from 0.
pub fn position(value: &Value) -> Outcome<usize> {
    let unsigned = or_null(u64::try_from(integer(value)?).ok())?;
    Ok(unsigned.try_into().unwrap_or(usize::MAX))
}

/// The optional arguments `start` and `end` of a search, with the end made exclusive.
pub fn search_range(bounds: &[Value]) -> Outcome<(usize, usize)> {
    let start = bounds.first().map_or(Ok(0), position)?;
    let last = bounds.get(1).map_or(Ok(usize::MAX), position)?;
    Ok((start, last.saturating_add(1)))
}

pub fn array(value: &Value) -> Outcome<&[Value]> {
    or_null(value.as_array())
}

pub fn arrays(values: &[Value]) -> Outcome<Vec<&[Value]>> {
    values.iter().map(array).collect()
}

pub fn object(value: &Value) -> Outcome<&Object> {
    or_null(value.as_object())
}

pub fn instant(value: &Value) -> Outcome<Instant> {
    or_null(Instant::parse(text(value)?))
}
