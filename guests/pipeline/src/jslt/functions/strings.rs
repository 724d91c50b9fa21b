//! The functions for strings.

use std::rc::Rc;

use sha2::{Digest, Sha256};

use crate::failure::{Failure, Result};
use crate::jslt::types::{Numeric, text, wrong_type};
use crate::text::{Pattern, substring};
use crate::value::Value;

pub fn pattern(source: &Value) -> Result<Rc<Pattern>> {
    if source.is_null() { Err(wrong_type("a pattern", source)) } else { Pattern::new(&text(source)) }
}

/// The named groups of the first match.
pub fn capture(input: &str, source: &Value) -> Result<Value> {
    let pattern = pattern(source)?;
    let Some(groups) = pattern.find(input, 1)?.pop() else { return Ok(Value::object([])) };
    Ok(Value::object(pattern.names().map(|(number, name)| (name, groups[number].clone().map(|it| &input[it]).into()))))
}

/// The pieces of a text between the matches, and whether any match is empty.
fn pieces<'t>(input: &'t str, source: &Value) -> Result<(Vec<&'t str>, bool)> {
    let (mut pieces, mut has_empty_match) = (Vec::new(), false);
    let mut start = 0;
    for found in pattern(source)?.find(input, usize::MAX)?.into_iter().filter_map(|groups| groups[0].clone()) {
        has_empty_match |= found.is_empty();
        if found.end > 0 {
            pieces.push(&input[start..found.start.max(start)]);
            start = found.end;
        }
    }
    pieces.push(&input[start..]);
    Ok((pieces, has_empty_match))
}

/// Empty pieces at the end are dropped.
pub fn split(input: &str, source: &Value) -> Result<Value> {
    let (mut pieces, _) = pieces(input, source)?;
    while !input.is_empty() && pieces.pop_if(|last| last.is_empty()).is_some() {}
    Ok(pieces.into_iter().map(Value::from).collect())
}

pub fn replace(input: &str, source: &Value, replacement: &str) -> Result<Value> {
    match pieces(input, source)? {
        (_, true) => Err(Failure::new("the pattern has matched an empty string")),
        (pieces, false) => Ok(pieces.join(replacement).into()),
    }
}

pub fn substr(input: &str, start: &Value, end: Option<&Value>) -> Result<Value> {
    let position = |value| Numeric::of(value).map(|it| usize::try_from(it.to_integer().max(0)).unwrap_or(usize::MAX));
    Ok(substring(input, position(start)?, end.map_or(Ok(usize::MAX), position)?).into())
}

pub fn sha256_hex(input: &str) -> Value {
    hex::encode(Sha256::digest(input)).into()
}

/// Blank text is null.
pub fn from_json(input: &str, otherwise: Option<&Value>) -> Result<Value> {
    if input.trim().is_empty() {
        return Ok(Value::Null);
    }
    Value::parse(input).or(otherwise.cloned()).ok_or_else(|| Failure::new("the text is not JSON"))
}
