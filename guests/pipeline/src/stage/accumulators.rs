//! What a group keeps for each field, and what it gives for that.

use crate::expression::arithmetic::{difference, product, quotient, sum};
use crate::failure::Result;
use crate::value::{Number, Value, compare_any};

const ZERO: Number = Number::Integer(0);
const ONE: Number = Number::Integer(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Accumulator {
    Sum,
    Count,
    Average,
    Deviation,
    Min,
    Max,
    Last,
    Push,
    AddToSet,
    MergeObjects,
}

const NAMES: [(&str, Accumulator); 10] = [
    ("$sum", Accumulator::Sum),
    ("$count", Accumulator::Count),
    ("$avg", Accumulator::Average),
    ("$stdDevPop", Accumulator::Deviation),
    ("$min", Accumulator::Min),
    ("$max", Accumulator::Max),
    ("$last", Accumulator::Last),
    ("$push", Accumulator::Push),
    ("$addToSet", Accumulator::AddToSet),
    ("$mergeObjects", Accumulator::MergeObjects),
];

impl Accumulator {
    pub fn named(name: &str) -> std::result::Result<Self, String> {
        NAMES.iter().find(|(known, _)| *known == name).map(|(_, accumulator)| *accumulator).ok_or_else(|| {
            let known = NAMES.map(|(name, _)| name).join(", ");
            format!("weir has no accumulator `{name}`; write a `component` in its place, or use one of {known}")
        })
    }

    /// Gives the state after one more value. It starts as null.
    pub fn add(self, mut state: Value, value: Value) -> Result<Value> {
        let plus = |total: &Value, term: &Number| sum(total.as_number().unwrap_or(&ZERO), term).map(Value::from);
        Ok(match (self, &value) {
            (Self::Count, _) => plus(&state, &ONE)?,
            (Self::Sum, _) => plus(&state, value.as_number().unwrap_or(&ZERO))?,
            (Self::Average | Self::Deviation, Value::Number(number)) => {
                let mut terms = vec![("count", ONE), ("sum", number.clone())];
                if self == Self::Deviation {
                    terms.push(("squares", product(number, number)?));
                }
                let totals = terms.iter().map(|(name, term)| Ok((*name, plus(state.member(name), term)?)));
                Value::object(totals.collect::<Result<Vec<_>>>()?)
            }
            (Self::Last, _) => value,
            (Self::Push, _) => state.as_array().unwrap_or_default().iter().cloned().chain([value]).collect(),
            (_, Value::Null) => state,
            (Self::Min, _) if state.is_null() || compare_any(&value, &state).is_lt() => value,
            (Self::Max, _) if compare_any(&value, &state).is_gt() => value,
            (Self::AddToSet, _) => with_element(state.as_array().unwrap_or_default(), value),
            (Self::MergeObjects, Value::Object(members)) => {
                state.make_object().extend(members.iter().map(|(name, value)| (name.clone(), value.clone())));
                state
            }
            _ => state,
        })
    }

    pub fn result(self, state: &Value) -> Result<Value> {
        let total = |name| state.member(name).as_number().unwrap_or(&ZERO);
        Ok(match self {
            _ if state.is_null() => Value::Null,
            Self::Average => quotient(total("sum"), total("count"))?.into(),
            // The sums are exact, so no digits cancel out.
            Self::Deviation => {
                let spread =
                    difference(&product(total("count"), total("squares"))?, &product(total("sum"), total("sum"))?)?;
                Number::of_double(spread.to_double().sqrt() / total("count").to_double())?.into()
            }
            _ => state.clone(),
        })
    }
}

fn with_element(sorted: &[Value], element: Value) -> Value {
    let mut set = sorted.to_vec();
    if !set.contains(&element) {
        set.insert(set.partition_point(|other| compare_any(other, &element).is_le()), element);
    }
    set.into()
}
