//! Bounds the work of listing a value's errors.
//!
//! The validator lists the errors of every branch of an `anyOf`, each with a copy of its value. Where branches recurse,
//! that doubles with each level, and it has no limit of its own. So each schema that branches gets one more keyword,
//! which counts the work and leaves the validator by unwinding.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use jsonschema::{Keyword, ValidationError, Validator};
use serde_json::{Map, Value};

pub const KEYWORD: &str = "weir:budget";
const BRANCHING_KEYWORDS: [&str; 6] = ["anyOf", "oneOf", "allOf", "if", "patternProperties", "dependentSchemas"];

/// The unit of work is the copy of one small value.
const BASE_WORK: usize = 200_000;
const WORK_PER_VALUE: usize = 16;
const WORK_PER_BRANCHING: usize = 4;
const TEXT_BYTES_PER_WORK: usize = 64;

thread_local! {
    static WORK_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
}

pub struct Meter;

/// What the unwinding carries.
struct Spent;

pub fn add_meter(schema: &mut Map<String, Value>) {
    if BRANCHING_KEYWORDS.iter().any(|&keyword| schema.contains_key(keyword)) {
        schema.insert(KEYWORD.into(), true.into());
    }
}

/// Gives none if the errors are too many to list.
pub fn errors<'a>(validator: &'a Validator, value: &'a Value) -> Option<Vec<ValidationError<'a>>> {
    WORK_LEFT.set(BASE_WORK + WORK_PER_VALUE * weight(value));
    let listed = catch_unwind(AssertUnwindSafe(|| validator.iter_errors(value).collect()));
    WORK_LEFT.set(usize::MAX);
    match listed {
        Ok(errors) => Some(errors),
        Err(cause) if cause.is::<Spent>() => None,
        Err(panic) => resume_unwind(panic),
    }
}

impl<'i> Keyword<'i> for Meter {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        // This is no panic, and so nothing is printed.
        let left = WORK_LEFT.get().checked_sub(WORK_PER_BRANCHING + weight(value));
        WORK_LEFT.set(left.unwrap_or_else(|| resume_unwind(Box::new(Spent))));
        Ok(())
    }

    /// The validator remembers these answers, so they do not multiply.
    fn is_valid(&self, _: &'i Value) -> bool {
        true
    }
}

fn weight(value: &Value) -> usize {
    1 + match value {
        Value::Array(elements) => elements.iter().map(weight).sum(),
        Value::Object(members) => members.iter().map(|(name, it)| name.len() / TEXT_BYTES_PER_WORK + weight(it)).sum(),
        Value::String(text) => text.len() / TEXT_BYTES_PER_WORK,
        Value::Number(number) => number.as_str().len() / TEXT_BYTES_PER_WORK,
        Value::Null | Value::Bool(_) => 0,
    }
}
