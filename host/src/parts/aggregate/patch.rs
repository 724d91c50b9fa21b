//! The built-in `patch` command, which applies RFC 6902 operations to a state within bounds.

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use json_patch::PatchOperation;
use serde_json::Value;

use crate::message::object::Object;

/// A `copy` can double a state, so a few dozen could fill the host's memory.
const MAX_COPIED_BYTES: usize = 16 << 20;
/// Trees are walked by recursion, so no operation may make one much deeper than a message can be.
const MAX_DEPTH: usize = 512;

/// Gives the state after the operations in the command's `_ops`.
pub fn apply(command: &[u8], state: &[u8]) -> Result<Bytes> {
    let operations = Object::parse(command).get("_ops").context("the command has no `_ops`")?;
    let operations = read_operations(operations)?;
    let mut state: Value = serde_json::from_slice(state)?;

    let mut copied_bytes = 0;
    for operation in &operations {
        let mut depth = operation.path().count();
        if let Some(value) = inserted_value(operation, &state) {
            copied_bytes += value.to_string().len();
            depth += height(value);
        }
        ensure!(copied_bytes <= MAX_COPIED_BYTES, "it copies more than {MAX_COPIED_BYTES} bytes");
        ensure!(depth <= MAX_DEPTH, "it nests the state too deep");

        json_patch::patch(&mut state, std::slice::from_ref(operation))
            .map_err(|error| anyhow!("at {}: {}", error.path, error.kind))?;
    }
    ensure!(state.is_object(), "the state would not be an object");
    Ok(state.to_string().into())
}

pub fn read_operations(text: &[u8]) -> serde_json::Result<Vec<PatchOperation>> {
    let operations: Vec<Value> = serde_json::from_slice(text)?;
    operations.into_iter().map(read_operation).collect()
}

/// The value is taken out and put back afterwards, since serde loses a large number inside a tagged enum.
fn read_operation(mut fields: Value) -> serde_json::Result<PatchOperation> {
    let value = fields.get_mut("value").map(Value::take).unwrap_or_default();
    let mut operation = serde_json::from_value(fields)?;
    match &mut operation {
        PatchOperation::Add(add) => add.value = value,
        PatchOperation::Replace(replace) => replace.value = value,
        PatchOperation::Test(test) => test.value = value,
        PatchOperation::Remove(_) | PatchOperation::Move(_) | PatchOperation::Copy(_) => {}
    }
    Ok(operation)
}

/// The value that an operation puts at its path.
fn inserted_value<'a>(operation: &'a PatchOperation, state: &'a Value) -> Option<&'a Value> {
    match operation {
        PatchOperation::Copy(copy) => state.pointer(copy.from.as_str()),
        PatchOperation::Move(moving) => state.pointer(moving.from.as_str()),
        PatchOperation::Add(add) => Some(&add.value),
        PatchOperation::Replace(replace) => Some(&replace.value),
        PatchOperation::Remove(_) | PatchOperation::Test(_) => None,
    }
}

/// How many levels of arrays and objects a value has.
fn height(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(height).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(height).max().unwrap_or(0),
        _ => 0,
    }
}
