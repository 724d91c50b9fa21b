//! The operators on strings. Lengths and positions count code points.

use std::rc::Rc;

use super::arguments::{Outcome, position, search_range, text};
use crate::text::{Pattern, substring};
use crate::value::Value;

fn text_or_empty(value: &Value) -> Outcome<&str> {
    if value.is_null() { Ok("") } else { text(value) }
}

pub fn change_case(value: &Value, change: fn(&str) -> String) -> Outcome {
    Ok(change(text_or_empty(value)?).into())
}

pub fn compare_ignoring_case(arguments: &[Value]) -> Outcome {
    let order = text(&arguments[0])?.to_lowercase().cmp(&text(&arguments[1])?.to_lowercase());
    Ok((order as i64).into())
}

/// The ends of a string that are trimmed.
#[derive(Clone, Copy, PartialEq)]
pub enum Ends {
    Both,
    Start,
    End,
}

/// Takes `input` and `chars`.
pub fn trim(arguments: &[Value], ends: Ends) -> Outcome {
    let listed = if arguments[1].is_null() { None } else { Some(text(&arguments[1])?) };
    let is_trimmed = |character: char| match listed {
        Some(listed) => listed.contains(character),
        None => character.is_whitespace() || character == '\0',
    };
    let input = text(&arguments[0])?;
    Ok(Value::from(match ends {
        Ends::Both => input.trim_matches(is_trimmed),
        Ends::Start => input.trim_start_matches(is_trimmed),
        Ends::End => input.trim_end_matches(is_trimmed),
    }))
}

/// Empty pieces at the end are dropped.
pub fn split(arguments: &[Value]) -> Outcome {
    let (input, separator) = (text(&arguments[0])?, text(&arguments[1])?);
    if input.is_empty() {
        return Ok(vec![input.into()].into());
    }
    let mut pieces: Vec<_> = input.split(separator).skip(separator.is_empty().into()).collect();
    while pieces.pop_if(|last| last.is_empty()).is_some() {}
    Ok(pieces.into_iter().map(Value::from).collect())
}

pub fn substr(arguments: &[Value]) -> Outcome {
    let (start, count) = (position(&arguments[1])?, position(&arguments[2])?);
    Ok(substring(text_or_empty(&arguments[0])?, start, start.saturating_add(count)).into())
}

pub fn index_of(arguments: &[Value]) -> Outcome {
    let (input, wanted) = (text(&arguments[0])?, text(&arguments[1])?);
    let (start, end) = search_range(&arguments[2..])?;
    let searched = substring(input, start, end);
    let found = searched.find(wanted).filter(|_| start <= input.chars().count());
    Ok(found.map_or(Value::from(-1_i64), |byte| (start + searched[..byte].chars().count()).into()))
}

/// Takes `input`, `find` and `replacement`.
pub fn replace(arguments: &[Value], count: usize) -> Outcome {
    Ok(text(&arguments[0])?.replacen(text(&arguments[1])?, text(&arguments[2])?, count).into())
}

/// This and the next take `input`, `regex` and `options`.
fn input_and_pattern(arguments: &[Value]) -> Outcome<(&str, Rc<Pattern>)> {
    Ok((text(&arguments[0])?, Pattern::with_options(text(&arguments[1])?, text_or_empty(&arguments[2])?)?))
}

pub fn is_match(arguments: &[Value]) -> Outcome {
    let (input, pattern) = input_and_pattern(arguments)?;
    Ok(pattern.is_match(input)?.into())
}

pub fn find(arguments: &[Value], limit: usize) -> Outcome<Vec<Value>> {
    let (input, pattern) = input_and_pattern(arguments)?;
    let (mut byte, mut index) = (0, 0);
    let mut found = Vec::new();
    for groups in pattern.find(input, limit)? {
        let start = groups[0].as_ref().map_or(byte, |whole| whole.start.max(byte));
        index += input[byte..start].chars().count();
        byte = start;

        let mut texts = groups.into_iter().map(|group| Value::from(group.map(|range| &input[range])));
        found.push(Value::object([
            ("match", texts.next().into()),
            ("idx", index.into()),
            ("captures", texts.collect()),
        ]));
    }
    Ok(found)
}

/// It reads only objects and arrays.
pub fn parse_json(value: &Value) -> Outcome {
    Ok(Value::parse(text(value)?).filter(|parsed| matches!(parsed, Value::Object(_) | Value::Array(_))).into())
}
