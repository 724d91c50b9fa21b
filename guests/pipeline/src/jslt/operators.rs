//! The operators that take the values of both their sides.

use std::cmp::Ordering;

use super::syntax::Operator;
use super::types::{Numeric, double, text};
use crate::failure::{Failure, Result};
use crate::value::Value;

const MAX_REPEATED_BYTES: usize = 16 << 20;

pub fn apply(operator: Operator, left: &Value, right: &Value) -> Result<Value> {
    match operator {
        Operator::Equal => Ok((left == right).into()),
        Operator::Unequal => Ok((left != right).into()),
        Operator::Less => Ok(compare(left, right)?.is_lt().into()),
        Operator::LessOrEqual => Ok(compare(left, right)?.is_le().into()),
        Operator::Greater => Ok(compare(left, right)?.is_gt().into()),
        Operator::GreaterOrEqual => Ok(compare(left, right)?.is_ge().into()),
        Operator::Plus => add(left, right),
        Operator::Minus => calculate(left, right, i64::checked_sub, |left, right| left - right),
        Operator::Times => multiply(left, right),
        Operator::Divide => divide(left, right),
        Operator::Pipe | Operator::Or | Operator::And => unreachable!("these decide how their right side is evaluated"),
    }
}

/// Null is less than all else.
pub fn compare(left: &Value, right: &Value) -> Result<Ordering> {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => Ok(left.compare(right)),
        (Value::String(left), Value::String(right)) => Ok(left.cmp(right)),
        (Value::Null, _) | (_, Value::Null) => Ok(right.is_null().cmp(&left.is_null())),
        _ => Err(Failure::new(format_args!("{} and {} have no order", left.kind(), right.kind()))),
    }
}

fn add(left: &Value, right: &Value) -> Result<Value> {
    match (left, right) {
        (Value::String(_), _) | (_, Value::String(_)) => Ok([text(left), text(right)].concat().into()),
        (Value::Array(left), Value::Array(right)) => Ok(left.iter().chain(right.iter()).cloned().collect()),
        (Value::Object(left), Value::Object(_)) => {
            let mut merged = right.clone();
            merged.make_object().extend(left.iter().map(|(key, value)| (key.clone(), value.clone())));
            Ok(merged)
        }
        (whole @ (Value::Array(_) | Value::Object(_)), Value::Null)
        | (Value::Null, whole @ (Value::Array(_) | Value::Object(_))) => Ok(whole.clone()),
        _ => add_numbers(left, right),
    }
}

pub fn add_numbers(left: &Value, right: &Value) -> Result<Value> {
    calculate(left, right, i64::checked_add, |left, right| left + right)
}

fn multiply(left: &Value, right: &Value) -> Result<Value> {
    let ((Value::String(text), count) | (count, Value::String(text))) = (left, right) else {
        return calculate(left, right, i64::checked_mul, |left, right| left * right);
    };
    let count = if count.is_null() { 0 } else { Numeric::of(count)?.to_integer().max(0) };
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    if text.len().saturating_mul(count) > MAX_REPEATED_BYTES {
        return Err(Failure::new(format_args!("the repeated string would have more than {MAX_REPEATED_BYTES} bytes")));
    }
    Ok(text.repeat(count).into())
}

/// It gives an integer if that is exact.
fn divide(left: &Value, right: &Value) -> Result<Value> {
    if left.is_null() || right.is_null() {
        return Ok(Value::Null);
    }
    match (Numeric::of(left)?, Numeric::of(right)?) {
        (_, divisor) if divisor.to_double() == 0.0 => Err(Failure::new("the divisor is zero")),
        (Numeric::Integer(left), Numeric::Integer(right)) if left.checked_rem(right) == Some(0) => {
            Ok((left / right).into())
        }
        (left, right) => double(left.to_double() / right.to_double()),
    }
}

fn calculate(
    left: &Value,
    right: &Value,
    of_integers: fn(i64, i64) -> Option<i64>,
    of_doubles: fn(f64, f64) -> f64,
) -> Result<Value> {
    if left.is_null() || right.is_null() {
        return Ok(Value::Null);
    }
    match (Numeric::of(left)?, Numeric::of(right)?) {
        (Numeric::Integer(left), Numeric::Integer(right)) => {
            of_integers(left, right).map(Value::from).ok_or_else(|| Failure::new("the result does not fit in 64 bits"))
        }
        (left, right) => double(of_doubles(left.to_double(), right.to_double())),
    }
}
