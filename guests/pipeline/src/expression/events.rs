//! The `$jes-` operators, which read an aggregate's events and make its ids.

use md5::{Digest, Md5};

use super::arguments::{Outcome, integer, text};
use crate::value::{Path, Value};

/// The operations of an event, each with its path.
fn operations(event: &Value) -> impl DoubleEndedIterator<Item = (&str, &Value)> {
    let all = event.member("_ops").as_array().unwrap_or_default().iter();
    all.filter_map(|operation| Some((operation.member("path").as_str()?, operation)))
}

fn last_operation_at<'v>(event: &'v Value, pointer: &str) -> Option<&'v Value> {
    operations(event).rfind(|(path, _)| *path == pointer).map(|(_, operation)| operation)
}

fn is_removal(operation: &Value) -> bool {
    operation.member("op").as_str() == Some("remove")
}

fn find<'v>(value: &'v Value, pointer: &str) -> Option<&'v Value> {
    Path::of_pointer(pointer)?.find(value)
}

/// A missing value counts as null for `from` and `to`.
pub fn is_changed(event: &Value, pointer: &str, from: Option<Value>, to: Option<Value>) -> bool {
    let before = find(event.member("_before"), pointer);
    let after = match event.get("_after") {
        Some(after) => find(after, pointer),
        None => last_operation_at(event, pointer).and_then(|operation| operation.get("value")),
    };
    let is =
        |wanted: Option<Value>, found: Option<&Value>| wanted.is_none_or(|it| it == *found.unwrap_or(&Value::Null));
    operations(event).any(|(path, _)| path.starts_with(pointer)) && is(from, before) && is(to, after)
}

pub fn is_added(event: &Value, pointer: &str) -> bool {
    let was_missing = event.get("_before").is_some_and(|before| find(before, pointer).is_none());
    was_missing && last_operation_at(event, pointer).is_some_and(|operation| !is_removal(operation))
}

pub fn is_removed(event: &Value, pointer: &str) -> bool {
    last_operation_at(event, pointer).is_some_and(is_removal)
}

/// Takes `app`, `type` and `id`.
pub fn href(arguments: &[Value]) -> Outcome {
    let (application, full_type) = (text(&arguments[0])?, text(&arguments[1])?);
    let own_type = full_type.strip_prefix(&format!("{application}-")).unwrap_or(full_type);
    Ok(Value::from(match &arguments[2] {
        Value::Null => format!("/{application}/{own_type}"),
        id => format!("/{application}/{own_type}/{}", text(id)?),
    }))
}

/// Takes `scope` and `key`.
pub fn name_uuid(arguments: &[Value]) -> Outcome {
    let digest = Md5::digest(format!("{}#{}", text(&arguments[0])?, integer(&arguments[1])?));
    Ok(uuid::Builder::from_md5_bytes(digest.into()).into_uuid().to_string().into())
}
