//! The operators between instants and numbers. A unit is given in nanoseconds.

use bigdecimal::{BigDecimal, ToPrimitive};

use super::arguments::{Outcome, instant, number, or_null};
use crate::time::Instant;
use crate::value::{Number, Value};

pub fn from_epoch(count: &Value, unit: i128) -> Outcome {
    let nanos = (number(count)?.to_decimal()? * BigDecimal::from(unit)).to_i128();
    Ok(or_null(nanos.and_then(Instant::of_nanos))?.to_string().into())
}

pub fn to_epoch(value: &Value, unit: i128) -> Outcome {
    Ok(Number::of_json(&instant(value)?.nanos().div_euclid(unit).to_string()).into())
}
