//! Exact arithmetic on decimals, and the functions of doubles.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, Pow, RoundingMode, Signed, ToPrimitive, Zero};

use super::arguments::{NoValue, Outcome, instant, integer, number, or_null};
use crate::failure::{Failure, Result};
use crate::time::{Instant, NANOS_PER_MILLI};
use crate::value::{MAX_DIGITS, Number, Value};

/// The significant digits of a quotient.
const QUOTIENT_DIGITS: u64 = 16;

pub fn sum(left: &Number, right: &Number) -> Result<Number> {
    exactly(left, right, i64::checked_add, |left, right| left + right)
}

pub fn difference(left: &Number, right: &Number) -> Result<Number> {
    exactly(left, right, i64::checked_sub, |left, right| left - right)
}

pub fn product(left: &Number, right: &Number) -> Result<Number> {
    exactly(left, right, i64::checked_mul, |left, right| left * right)
}

/// It is rounded half up.
pub fn quotient(dividend: &Number, divisor: &Number) -> Result<Number> {
    check_divisor(divisor)?;
    let (dividend, divisor) = (dividend.to_decimal()?, divisor.to_decimal()?);

    // A quotient that is cut after one more digit rounds as the exact one does.
    let shift = (QUOTIENT_DIGITS + 1 + divisor.digits()).saturating_sub(dividend.digits());
    let (dividend, dividend_scale) = dividend.into_bigint_and_scale();
    let (divisor, divisor_scale) = divisor.into_bigint_and_scale();
    let digits = dividend * BigInt::from(10).pow(shift) / divisor;
    let cut = BigDecimal::new(digits, dividend_scale - divisor_scale + shift as i64);
    let precision = QUOTIENT_DIGITS.try_into().expect("it is not zero");
    Number::of_decimal(&cut.with_precision_round(precision, RoundingMode::HalfUp).normalized())
}

/// Integers take the quick way, for as long as they fit.
fn exactly(
    left: &Number,
    right: &Number,
    of_integers: fn(i64, i64) -> Option<i64>,
    of_decimals: fn(BigDecimal, BigDecimal) -> BigDecimal,
) -> Result<Number> {
    if let (Number::Integer(left), Number::Integer(right)) = (left, right)
        && let Some(result) = of_integers(*left, *right)
    {
        return Ok(Number::Integer(result));
    }
    Number::of_decimal(&of_decimals(left.to_decimal()?, right.to_decimal()?))
}

fn check_divisor(divisor: &Number) -> Result {
    if divisor.is_zero() { Err(Failure::new("the divisor is zero")) } else { Ok(()) }
}

/// One of the terms may be an instant, and the others are then milliseconds.
pub(super) fn add(terms: &[Value]) -> Outcome {
    let mut total = Number::Integer(0);
    let mut start = None;
    for term in terms {
        match term {
            Value::Number(term) => total = sum(&total, term)?,
            other if start.is_none() => start = Some(instant(other)?),
            _ => return Err(NoValue::Null),
        }
    }
    match start {
        Some(start) => later(start, &total),
        None => Ok(total.into()),
    }
}

pub(super) fn subtract(arguments: &[Value]) -> Outcome {
    match (&arguments[0], &arguments[1]) {
        (Value::Number(left), right) => Ok(difference(left, number(right)?)?.into()),
        (start, Value::Number(millis)) => later(instant(start)?, &difference(&Number::Integer(0), millis)?),
        (end, start) => Ok((((instant(end)?.nanos() - instant(start)?.nanos()) / NANOS_PER_MILLI) as i64).into()),
    }
}

fn later(start: Instant, millis: &Number) -> Outcome {
    let nanos = or_null((millis.to_decimal()? * BigDecimal::from(NANOS_PER_MILLI)).to_i128())?;
    Ok(or_null(start.nanos().checked_add(nanos).and_then(Instant::of_nanos))?.to_string().into())
}

pub(super) fn multiply(factors: &[Value]) -> Outcome {
    let mut numbers = factors.iter().filter_map(Value::as_number);
    let first = or_null(numbers.next())?.clone();
    Ok(numbers.try_fold(first, |total, factor| product(&total, factor))?.into())
}

pub(super) fn divide(arguments: &[Value]) -> Outcome {
    Ok(quotient(number(&arguments[0])?, number(&arguments[1])?)?.into())
}

/// It has the sign of the dividend.
pub(super) fn remainder(arguments: &[Value]) -> Outcome {
    let (dividend, divisor) = (number(&arguments[0])?, number(&arguments[1])?);
    check_divisor(divisor)?;
    Ok(exactly(dividend, divisor, i64::checked_rem, |left, right| left % right)?.into())
}

pub(super) fn abs(value: &Value) -> Outcome {
    Ok(Number::of_decimal(&number(value)?.to_decimal()?.abs())?.into())
}

/// Rounds to the places in the second argument, or else to a whole number. Halves go upward, also below zero.
pub(super) fn round(arguments: &[Value], mode: RoundingMode) -> Outcome {
    let decimal = number(&arguments[0])?.to_decimal()?;
    let places = arguments.get(1).map_or(Ok(0), integer)?;
    if places >= decimal.fractional_digit_count() {
        return Ok(Number::of_decimal(&decimal)?.into());
    }
    let mode = if mode == RoundingMode::HalfUp && decimal.is_negative() { RoundingMode::HalfDown } else { mode };
    Ok(Number::of_decimal(&decimal.with_scale_round(places.max(-(MAX_DIGITS as i64)), mode))?.into())
}

/// It is exact for a whole exponent from 0.
pub(super) fn power(arguments: &[Value]) -> Outcome {
    let Some(exponent) = arguments[1].as_integer() else { return of_two_doubles(arguments, f64::powf) };
    let (digits, scale) = number(&arguments[0])?.to_decimal()?.normalized().into_bigint_and_scale();

    let count = exponent.unsigned_abs();
    let digits_per_factor = if digits.is_zero() { 0.0 } else { (digits.bits() - 1) as f64 * 2_f64.log10() };
    if digits_per_factor.max(scale.abs() as f64) * count as f64 > MAX_DIGITS as f64 {
        return Err(Failure::new(format_args!("the result would have more than {MAX_DIGITS} digits")).into());
    }
    let power = Number::of_decimal(&BigDecimal::new(digits.pow(count), scale * count as i64))?;
    Ok(if exponent < 0 { quotient(&Number::Integer(1), &power)? } else { power }.into())
}

pub(super) fn of_double(value: &Value, function: fn(f64) -> f64) -> Outcome {
    double(function(number(value)?.to_double()))
}

pub(super) fn of_two_doubles(arguments: &[Value], function: fn(f64, f64) -> f64) -> Outcome {
    double(function(number(&arguments[0])?.to_double(), number(&arguments[1])?.to_double()))
}

/// What is no number is null, and an infinite result fails.
fn double(result: f64) -> Outcome {
    if result.is_nan() { Err(NoValue::Null) } else { Ok(Number::of_double(result)?.into()) }
}
