//! The operators that test one value against their operand.

use std::cmp::Ordering;
use std::rc::Rc;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{RoundingMode, Zero};

use crate::failure::{Failure, Result};
use crate::text::Pattern;
use crate::time::{is_date, is_timestamp};
use crate::value::{Number, Value, compare_alike};

type TypeTest = fn(&Value) -> bool;

const TYPES: [(&str, TypeTest); 11] = [
    ("string", |it| it.as_str().is_some()),
    ("bool", |it| matches!(it, Value::Bool(_))),
    ("null", Value::is_null),
    ("array", |it| it.as_array().is_some()),
    ("object", |it| it.as_object().is_some()),
    ("int", |it| it.as_integer().is_some_and(|integer| i32::try_from(integer).is_ok())),
    ("long", |it| it.as_integer().is_some()),
    ("double", |it| it.as_number().is_some()),
    ("decimal", |it| it.as_number().is_some()),
    ("date", |it| it.as_str().is_some_and(is_date)),
    ("timestamp", |it| it.as_str().is_some_and(is_timestamp)),
];
const MAX_BIT_POSITION: i64 = 1 << 16;

/// The operators that [`Check::new`] takes.
pub const CHECKS: [&str; 18] = [
    "$eq",
    "$ne",
    "$gt",
    "$gte",
    "$lt",
    "$lte",
    "$in",
    "$nin",
    "$exists",
    "$type",
    "$mod",
    "$regex",
    "$all",
    "$size",
    "$bitsAllSet",
    "$bitsAnySet",
    "$bitsAllClear",
    "$bitsAnyClear",
];

/// An operator with its operand.
pub enum Check {
    /// It fits a missing field, unless the inner check does.
    Not(Box<Check>),
    Exists,
    Order(Value, fn(Ordering) -> bool),
    /// The value is one of these, or matches one of the patterns.
    OneOf(Vec<Value>, Vec<Rc<Pattern>>),
    Type(Vec<TypeTest>),
    Remainder {
        divisor: BigInt,
        remainder: BigInt,
    },
    HasAll(Vec<Value>),
    Size(i64),
    /// The function gets the value's bits in the mask, and the mask.
    Bits(BigInt, fn(&BigInt, &BigInt) -> bool),
}

impl Check {
    /// `options` are those of a `$regex`.
    pub fn new(operator: &str, operand: &Value, options: &Value) -> Result<Self> {
        let needs = |what: &str| Failure::new(format_args!("`{operator}` needs {what}"));
        let list = || operand.as_array().ok_or_else(|| needs("a list"));
        let bits = |test| Ok(Self::Bits(mask(operand).ok_or_else(|| needs("a mask, or a list of positions"))?, test));
        let not = |check| Self::Not(Box::new(check));
        let order = |test| Ok(Self::Order(operand.clone(), test));

        match operator {
            "$eq" => Ok(Self::OneOf(vec![operand.clone()], Vec::new())),
            "$ne" => Self::new("$eq", operand, options).map(not),
            "$gt" => order(Ordering::is_gt),
            "$gte" => order(Ordering::is_ge),
            "$lt" => order(Ordering::is_lt),
            "$lte" => order(Ordering::is_le),
            "$in" => one_of(list()?),
            "$nin" => one_of(list()?).map(not),
            "$exists" => Ok(if operand.is_true() { Self::Exists } else { not(Self::Exists) }),
            "$type" => types(operand.as_array().unwrap_or(std::slice::from_ref(operand))),
            "$mod" => remainder(list()?).ok_or_else(|| needs("a divisor other than 0, and a remainder")),
            "$regex" => {
                let source = operand.as_str().ok_or_else(|| needs("text"))?;
                Ok(Self::OneOf(Vec::new(), vec![Pattern::with_options(source, options.as_str().unwrap_or_default())?]))
            }
            "$all" => Ok(Self::HasAll(list()?.to_vec())),
            "$size" => operand.as_integer().map(Self::Size).ok_or_else(|| needs("a whole number")),
            "$bitsAllSet" => bits(|bits, mask| bits == mask),
            "$bitsAnySet" => bits(|bits, _| !bits.is_zero()),
            "$bitsAllClear" => bits(|bits, _| bits.is_zero()),
            "$bitsAnyClear" => bits(|bits, mask| bits != mask),
            _ => Err(Failure::new(format_args!("`{operator}` is no operator of a query"))),
        }
    }

    /// A field that is missing has no value.
    pub fn fits(&self, value: Option<&Value>) -> Result<bool> {
        Ok(match (self, value) {
            (Self::Not(check), _) => !check.fits(value)?,
            (_, None) => false,
            (Self::Exists, _) => true,
            (Self::Order(bound, test), Some(value)) => compare_alike(value, bound).is_some_and(test),
            (Self::OneOf(values, patterns), Some(value)) => values.contains(value) || matches_any(patterns, value)?,
            (Self::Type(tests), Some(value)) => tests.iter().any(|test| test(value)),
            (Self::Remainder { divisor, remainder }, Some(Value::Number(it))) => truncated(it)? % divisor == *remainder,
            (Self::HasAll(wanted), Some(Value::Array(items))) => {
                !wanted.is_empty() && wanted.iter().all(|item| items.contains(item))
            }
            (Self::Size(size), Some(Value::Array(items))) => items.len() as i64 == *size,
            (Self::Bits(mask, test), Some(Value::Number(number))) => test(&(truncated(number)? & mask), mask),
            _ => false,
        })
    }
}

fn one_of(choices: &[Value]) -> Result<Check> {
    let (mut values, mut patterns) = (Vec::new(), Vec::new());
    for choice in choices {
        match choice.as_str().filter(|text| Pattern::between_slashes(text).is_some()) {
            Some(source) => patterns.push(Pattern::with_options(source, "")?),
            None => values.push(choice.clone()),
        }
    }
    Ok(Check::OneOf(values, patterns))
}

fn matches_any(patterns: &[Rc<Pattern>], value: &Value) -> Result<bool> {
    let Some(text) = value.as_str() else { return Ok(false) };
    patterns.iter().try_fold(false, |has_matched, pattern| Ok(has_matched || pattern.is_match(text)?))
}

fn types(names: &[Value]) -> Result<Check> {
    let test_for = |name: &Value| {
        let known = TYPES.iter().find(|(known, _)| name.as_str() == Some(known));
        known.map(|(_, test)| *test).ok_or_else(|| {
            let reason = format_args!("`$type` knows only {}", TYPES.map(|(name, _)| name).join(", "));
            Failure::with_detail(reason, format_args!("it has {}", name.to_json()))
        })
    };
    names.iter().map(test_for).collect::<Result<_>>().map(Check::Type)
}

fn remainder(operands: &[Value]) -> Option<Check> {
    let [Value::Number(divisor), Value::Number(remainder)] = operands else { return None };
    let divisor = truncated(divisor).ok().filter(|divisor| !divisor.is_zero())?;
    Some(Check::Remainder { divisor, remainder: truncated(remainder).ok()? })
}

fn mask(operand: &Value) -> Option<BigInt> {
    let Some(positions) = operand.as_array() else { return truncated(operand.as_number()?).ok() };
    let mut mask = BigInt::zero();
    for position in positions {
        mask.set_bit(position.as_integer().filter(|position| (0..MAX_BIT_POSITION).contains(position))? as u64, true);
    }
    Some(mask)
}

fn truncated(number: &Number) -> Result<BigInt> {
    Ok(number.to_decimal()?.with_scale_round(0, RoundingMode::Down).into_bigint_and_scale().0)
}
