//! The two orders of values.

use std::cmp::Ordering;

use super::tree::{Object, Value};
use crate::time::{Instant, is_date};

/// The order of `$gt` and its like, which holds only within numbers, strings or booleans.
pub fn compare_alike(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => Some(left.compare(right)),
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Bool(left), Value::Bool(right)) => Some(left.cmp(right)),
        _ => None,
    }
}

/// The order of `$cmp`, which holds between any two values.
pub fn compare_any(left: &Value, right: &Value) -> Ordering {
    let rank = Rank::of(left);
    rank.cmp(&Rank::of(right)).then_with(|| match (left, right) {
        (Value::Array(left), Value::Array(right)) => compare_lists(left, right),
        (Value::Object(left), Value::Object(right)) => compare_lists(&sorted_members(left), &sorted_members(right)),
        _ if matches!(rank, Rank::Instant(_)) => Ordering::Equal,
        _ => compare_alike(left, right).unwrap_or(Ordering::Equal),
    })
}

/// The kinds of value, least first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Null,
    Number,
    String,
    Object,
    Array,
    Bool,
    Date,
    Instant(Instant),
}

impl Rank {
    fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Number(_) => Self::Number,
            Value::String(text) if is_date(text) => Self::Date,
            Value::String(text) => Instant::parse(text).map_or(Self::String, Self::Instant),
            Value::Object(_) => Self::Object,
            Value::Array(_) => Self::Array,
            Value::Bool(_) => Self::Bool,
        }
    }
}

fn compare_lists(left: &[Value], right: &[Value]) -> Ordering {
    let mut orders = left.iter().zip(right).map(|(left, right)| compare_any(left, right));
    orders.find(|order| order.is_ne()).unwrap_or_else(|| left.len().cmp(&right.len()))
}

/// Each name and then its value, in the order of the names.
fn sorted_members(object: &Object) -> Vec<Value> {
    let mut members = Vec::from_iter(object);
    members.sort_by_key(|(name, _)| *name);
    members.into_iter().flat_map(|(name, value)| [Value::String(name.clone()), value.clone()]).collect()
}
