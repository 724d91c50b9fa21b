//! The operators on arrays and objects.

use std::cmp::Ordering;

use super::arguments::{NoValue, Outcome, array, arrays, integer, object, or_null, position, search_range, text};
use crate::failure::Failure;
use crate::value::{Object, Path, Value, compare_any};

const MAX_RANGE: i128 = 1_000_000;

/// A negative index counts from the end.
pub fn element_at(arguments: &[Value]) -> Outcome {
    let (items, index) = (array(&arguments[0])?, integer(&arguments[1])?);
    let index = if index < 0 { index + items.len() as i64 } else { index };
    Ok(usize::try_from(index).ok().and_then(|index| items.get(index)).cloned().into())
}

/// Takes `[array, count]` or `[array, start, count]`.
pub fn slice(arguments: &[Value]) -> Outcome {
    let items = array(&arguments[0])?;
    let (start, count) = match (integer(&arguments[1])?, arguments.get(2)) {
        (start, Some(count)) => (start, position(count)?),
        (count @ ..0, None) => (count, usize::MAX),
        (_, None) => (0, position(&arguments[1])?),
    };
    let length = items.len() as i64;
    let start = if start < 0 { start + length } else { start }.clamp(0, length);
    Ok(items[start as usize..].iter().take(count).cloned().collect())
}

pub fn range(arguments: &[Value]) -> Outcome {
    let (start, end) = (i128::from(integer(&arguments[0])?), i128::from(integer(&arguments[1])?));
    let step = i128::from(arguments.get(2).map_or(Ok(1), integer)?);
    let count = or_null((end - start + step - step.signum()).checked_div(step))?;
    if count > MAX_RANGE {
        return Err(Failure::new(format_args!("it would have more than {MAX_RANGE} elements")).into());
    }
    Ok((0..count).map(|index| Value::from((start + index * step) as i64)).collect())
}

pub fn index_of(arguments: &[Value]) -> Outcome {
    let (start, end) = search_range(&arguments[2..])?;
    let mut searched = (0_i64..).zip(array(&arguments[0])?).take(end).skip(start);
    Ok(searched.find(|(_, item)| **item == arguments[1]).map_or(-1, |(index, _)| index).into())
}

/// Takes `inputs`, `useLongestLength` and `defaults`.
pub fn zip(arguments: &[Value]) -> Outcome {
    let inputs = arrays(array(&arguments[0])?)?;
    let lengths = inputs.iter().map(|input| input.len());
    let length = if arguments[1].is_true() { lengths.max() } else { lengths.min() };
    let defaults = arguments[2].as_array().unwrap_or_default();
    let row = |index| -> Value {
        let cell = |(column, input): (usize, &&[Value])| input.get(index).or(defaults.get(column)).cloned().into();
        inputs.iter().enumerate().map(cell).collect()
    };
    Ok((0..length.unwrap_or(0)).map(row).collect())
}

/// Takes `input`, `direction` and `paths`.
pub fn sort(arguments: &[Value]) -> Outcome {
    let mut items = array(&arguments[0])?.to_vec();
    let directed = match &arguments[1] {
        Value::Null => std::convert::identity,
        direction => match text(direction)? {
            "asc" => std::convert::identity,
            "desc" => Ordering::reverse,
            _ => return Err(NoValue::Null),
        },
    };

    let mut paths = Vec::new();
    for path in arguments[2].as_array().unwrap_or_default() {
        paths.push(Path::dotted(text(path)?));
    }
    if paths.is_empty() {
        paths.push(Path::default());
    } else {
        items.retain(|item| item.as_object().is_some());
    }

    items.sort_by(|left, right| {
        let by = |path: &Path| {
            compare_any(path.find(left).unwrap_or(&Value::Null), path.find(right).unwrap_or(&Value::Null))
        };
        directed(paths.iter().map(by).find(|order| order.is_ne()).unwrap_or(Ordering::Equal))
    });
    Ok(items.into())
}

/// Each element is `[name, value]` or `{k, v}`.
pub fn to_object(pairs: &Value) -> Outcome {
    let mut members = Object::default();
    for pair in array(pairs)? {
        let (name, value) = match pair.as_array() {
            Some([name, value]) => (name, value),
            _ => or_null(pair.get("k").zip(pair.get("v")))?,
        };
        members.insert(text(name)?.into(), value.clone());
    }
    Ok(members.into())
}

pub fn to_pairs(value: &Value) -> Outcome {
    let pairs = object(value)?.iter().map(|(name, value)| [("k", Value::String(name.clone())), ("v", value.clone())]);
    Ok(pairs.map(Value::object).collect())
}

pub fn merge_objects(objects: &[Value]) -> Outcome {
    let mut merged = Object::default();
    for value in objects {
        let members = object(value)?.iter().filter(|(_, value)| !value.is_null());
        merged.extend(members.map(|(name, value)| (name.clone(), value.clone())));
    }
    Ok(merged.into())
}

/// Turns the names `#$x` into `$x`, at any depth.
pub fn unescape(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(unescape).collect(),
        Value::Object(members) => Value::object(
            members
                .iter()
                .map(|(name, value)| (if name.starts_with("#$") { &name[1..] } else { name }, unescape(value))),
        ),
        scalar => scalar.clone(),
    }
}
