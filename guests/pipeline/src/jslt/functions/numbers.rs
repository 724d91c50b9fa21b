//! The functions for numbers.

use crate::failure::{Failure, Result};
use crate::jslt::operators::add_numbers;
use crate::jslt::types::{Numeric, double, wrong_type};
use crate::value::{Number, Value};

pub fn number(value: &Value, otherwise: Option<&Value>) -> Result<Value> {
    let number = match value {
        Value::Number(_) => Some(value.clone()),
        Value::Null => Some(otherwise.cloned().into()),
        Value::String(text) if text.contains(['.', 'e', 'E']) => {
            Number::parse(text).and_then(|number| double(number.to_double()).ok())
        }
        Value::String(text) => Number::parse(text).map(Value::from),
        _ => None,
    };
    number.or(otherwise.cloned()).ok_or_else(|| wrong_type("a number or its text", value))
}

pub fn round_half_up(double: f64) -> f64 {
    if double - double.floor() >= 0.5 { double.ceil() } else { double.floor() }
}

pub fn to_whole(value: &Value, round: fn(f64) -> f64) -> Result<Value> {
    match Numeric::of(value)? {
        Numeric::Integer(integer) => Ok(integer.into()),
        Numeric::Double(number) if number.abs() < i64::MAX as f64 => Ok((round(number) as i64).into()),
        Numeric::Double(_) => Ok(value.clone()),
    }
}

pub fn sum(terms: &[Value]) -> Result<Value> {
    terms.iter().try_fold(Value::from(0_i64), |total, term| Numeric::of(term).and_then(|_| add_numbers(&total, term)))
}

/// It is never negative.
pub fn modulo(dividend: &Value, divisor: &Value) -> Result<Value> {
    if divisor.is_null() {
        return Ok(Value::Null);
    }
    match (Numeric::of(dividend)?, Numeric::of(divisor)?) {
        (_, Numeric::Integer(0)) => Err(Failure::new("the divisor is zero")),
        (Numeric::Integer(dividend), Numeric::Integer(divisor)) => Ok(dividend.wrapping_rem_euclid(divisor).into()),
        _ => Err(Failure::new("it takes only integers")),
    }
}

/// From 0, and less than 1.
pub fn random() -> f64 {
    const RANGE: u64 = 1 << f64::MANTISSA_DIGITS;
    // A UUID's last bits are all random.
    (uuid::Uuid::new_v4().as_u64_pair().1 % RANGE) as f64 / RANGE as f64
}
