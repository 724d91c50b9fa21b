//! The functions for arrays and objects.

use std::rc::Rc;

use crate::failure::{Failure, Result};
use crate::jslt::types::{array, text, wrong_type};
use crate::value::{Path, Value};

const COLLECTION: &str = "an array, an object or a string";

pub fn contains(wanted: &Value, collection: &Value) -> Result<Value> {
    Ok(Value::from(match collection {
        Value::Array(items) => items.contains(wanted),
        Value::Object(members) => !wanted.is_null() && members.contains_key(&*text(wanted)),
        Value::String(whole) => !wanted.is_null() && whole.contains(&*text(wanted)),
        Value::Null => false,
        other => return Err(wrong_type(COLLECTION, other)),
    }))
}

pub fn size(collection: &Value) -> Result<Value> {
    match collection {
        Value::Array(items) => Ok(items.len().into()),
        Value::Object(members) => Ok(members.len().into()),
        Value::String(text) => Ok(text.chars().count().into()),
        other => Err(wrong_type(COLLECTION, other)),
    }
}

pub fn get_key(object: &Value, key: &Value, otherwise: Option<&Value>) -> Result<Value> {
    if key.is_null() {
        return Ok(Value::Null);
    }
    let members = object.as_object().ok_or_else(|| wrong_type("an object", object))?;
    Ok(members.get(&*text(key)).or(otherwise).cloned().into())
}

pub fn flatten(items: &[Value]) -> Vec<Value> {
    items.iter().flat_map(|item| item.as_array().map_or_else(|| vec![item.clone()], flatten)).collect()
}

pub fn zip(left: &Value, right: &Value) -> Result<Value> {
    if right.is_null() {
        return Ok(Value::Null);
    }
    let (left, right) = (array(left)?, array(right)?);
    if left.len() != right.len() {
        return Err(Failure::new("the arrays differ in length"));
    }
    Ok(left.iter().zip(right).map(|(left, right)| Value::from(vec![left.clone(), right.clone()])).collect())
}

pub fn zip_with_index(items: &[Value]) -> Value {
    let pairs = items.iter().enumerate().map(|(index, item)| [("index", index.into()), ("value", item.clone())]);
    pairs.map(Value::object).collect()
}

pub fn index_of(items: &[Value], wanted: &Value) -> Value {
    items.iter().position(|item| item == wanted).map_or(Value::from(-1_i64), Value::from)
}

/// It skips what is no string.
pub fn pointer(names: &[Value]) -> Value {
    format!("/{}", Vec::from_iter(names.iter().filter_map(Value::as_str)).join("/")).into()
}

/// Only an object has pointers.
pub fn get_pointer(object: &Value, pointer: &Value, otherwise: Option<&Value>) -> Value {
    let Some(pointer) = pointer.as_str().filter(|_| object.as_object().is_some()) else { return Value::Null };
    Path::of_pointer(pointer).and_then(|path| path.find(object)).or(otherwise).cloned().into()
}

/// In an array, `-` and the length stand for a new element at the end.
pub fn set_pointer(object: &Value, pointer: &Value, value: &Value) -> Result<Value> {
    let Some(pointer) = pointer.as_str().filter(|_| object.as_object().is_some()) else { return Ok(Value::Null) };
    let path = Path::of_pointer(pointer).ok_or_else(|| Failure::new("a pointer starts with `/`"))?;

    let mut changed = object.clone();
    if let Some(old_value) = path.find_mut(&mut changed) {
        *old_value = value.clone();
        return Ok(changed);
    }
    match (path.parent().find_mut(&mut changed), path.0.last()) {
        (Some(Value::Object(members)), Some(name)) => _ = Rc::make_mut(members).insert(name.clone(), value.clone()),
        (Some(Value::Array(items)), Some(index)) if **index == *"-" || index.parse() == Ok(items.len()) => {
            Rc::make_mut(items).push(value.clone());
        }
        _ => return Err(Failure::new("the pointer's parent is missing")),
    }
    Ok(changed)
}
