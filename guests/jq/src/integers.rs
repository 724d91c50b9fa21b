//! Keeps large integers exact, where jq would round them to a double without a sign.
//!
//! This is asked only about a calculation whose result, or one of whose operands, is 2^53 or more in size.

use std::cell::Cell;
use std::cmp::Ordering;

use num_bigint::BigInt;
use num_traits::{Signed, Zero};

use crate::libjq::Value;

/// Every integer below this has a double of its own.
const EXACT_LIMIT: f64 = (1_u64 << 53) as f64;

/// These change as little as their operands do. So from a rounded operand they give as good a fraction as any other.
const SCALING_FUNCTIONS: [&str; 11] =
    ["*", "/", "cbrt", "log", "log10", "log1p", "log2", "logb", "pow", "significand", "sqrt"];

thread_local! {
    /// Why the current input must fail. It is not an error of jq's, since `try` would hide that.
    static REFUSAL: Cell<Option<String>> = const { Cell::new(None) };
}

/// Returns the reason, if a calculation has rounded a large integer since the last call.
pub fn take_refusal() -> Option<String> {
    REFUSAL.take()
}

/// `result` is what the operator or function `name` made of the operands' doubles. Returns the result to use.
pub fn correct(name: &str, result: Value, operands: &[Value]) -> Value {
    let double = result.as_double().unwrap_or(f64::NAN);

    // The range of a double bounds the work, as for `pow(10; 1e9)`.
    if double.is_finite()
        && let Some(integers) = operands.iter().map(as_integer).collect::<Option<Vec<_>>>()
        && let Some(exact) = calculate(name, &integers)
    {
        let is_right_already = double_as_integer(double).as_ref() == Some(&exact);
        return if is_right_already { result } else { Value::integer(&exact) };
    }

    let is_plain_fraction = SCALING_FUNCTIONS.contains(&name) && double.abs() < EXACT_LIMIT;
    if !is_plain_fraction && operands.iter().any(loses_digits) {
        REFUSAL.set(Some(format!(
            "`{name}` would round an integer that is too large for a double; \
             calculate with integers only, or divide it first"
        )));
    }
    result
}

/// Orders two numbers that have the same double.
pub fn compare(left: &Value, right: &Value) -> Ordering {
    match (as_integer(left), as_integer(right)) {
        (Some(left), Some(right)) => left.cmp(&right),
        _ => Ordering::Equal,
    }
}

/// Returns `None` if the result is not an integer, or the function is not one of integers.
fn calculate(name: &str, operands: &[BigInt]) -> Option<BigInt> {
    match (name, operands) {
        ("+", [left, right]) => Some(left + right),
        ("-", [left, right]) => Some(left - right),
        ("*", [left, right]) => Some(left * right),
        ("/", [left, right]) if !right.is_zero() && (left % right).is_zero() => Some(left / right),
        ("%" | "fmod", [left, right]) if !right.is_zero() => Some(left % right),
        ("pow", [base, exponent]) => Some(base.pow(exponent.try_into().ok()?)),
        ("fmax", [left, right]) => Some(left.max(right).clone()),
        ("fmin", [left, right]) => Some(left.min(right).clone()),
        ("fabs", [integer]) => Some(integer.abs()),
        ("ceil" | "floor" | "nearbyint" | "rint" | "round" | "trunc", [integer]) => Some(integer.clone()),
        _ => None,
    }
}

/// A number is an integer if it is written out in digits, or if its double is exactly what jq prints for it.
/// So `1e18` is one, and a measurement such as `6.02e23` is not.
fn as_integer(number: &Value) -> Option<BigInt> {
    written_integer(number).or_else(|| double_as_integer(number.as_double()?))
}

/// The integer, if the number was written without an exponent. A double that jq computed was not written.
pub fn written_integer(number: &Value) -> Option<BigInt> {
    let literal = number.literal()?;
    let (whole, fraction) = literal.split_once('.').unwrap_or((literal, ""));
    fraction.bytes().all(|digit| digit == b'0').then(|| whole.parse().ok())?
}

fn double_as_integer(double: f64) -> Option<BigInt> {
    let shortest = double.to_string();
    let is_exact = shortest == format!("{double:.0}");
    is_exact.then(|| shortest.parse().ok())?
}

/// Whether this is an integer whose double jq would print with other digits.
fn loses_digits(number: &Value) -> bool {
    let printed = number.as_double().and_then(|double| double.to_string().parse().ok());
    written_integer(number).is_some_and(|integer| Some(integer) != printed)
}
