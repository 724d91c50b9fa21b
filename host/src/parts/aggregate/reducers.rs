//! The built-in reducers, and the meaning of a guest's answer.

use bytes::Bytes;
use json_patch::PatchOperation::{self, Add, Copy, Move, Replace, Test};

use super::outcome::Reduction;
use crate::message::Bounds;
use crate::message::object::Object;
use crate::parts::seat::Failure;
use crate::sandbox::Output;

/// A `copy` can double a state, so a few dozen could fill the host's memory.
const MAX_COPIED_BYTES: usize = 16 << 20;

#[derive(Clone, Copy)]
pub enum Reducer {
    /// A place among the part's guests.
    Guest(usize),
    /// Takes the command and the state.
    BuiltIn(fn(&[u8], &[u8]) -> Result<Bytes, Failure>),
}

impl Reducer {
    pub fn built_in(command: &str) -> Option<Self> {
        Some(Self::BuiltIn(match command {
            "put" => |command, _| Ok(Object::parse(command).remove("_command").write()),
            "delete" => |_, state| Ok(Object::parse(state).set("_deleted", b"true").write()),
            "patch" => |command, state| {
                patch(command, state).map_err(|error| Failure::new(format!("the patch fails: {error}")))
            },
            _ => return None,
        }))
    }
}

fn patch(command: &[u8], state: &[u8]) -> anyhow::Result<Bytes> {
    let operations = Object::parse(command).get("_ops").ok_or_else(|| anyhow::anyhow!("the command has no `_ops`"))?;
    let operations = read_operations(operations)?;
    let mut state: serde_json::Value = serde_json::from_slice(state)?;
    let mut copied = 0;
    for operation in &operations {
        let moved = match operation {
            Copy(copy) => state.pointer(copy.from.as_str()),
            Move(moving) => state.pointer(moving.from.as_str()),
            Add(add) => Some(&add.value),
            Replace(replace) => Some(&replace.value),
            _ => None,
        };
        // Trees are walked by recursion, so no step may make one much deeper than a message.
        let text = moved.map(ToString::to_string).unwrap_or_default();
        copied += text.len();
        anyhow::ensure!(copied <= MAX_COPIED_BYTES, "it copies more than {MAX_COPIED_BYTES} bytes");
        anyhow::ensure!(operation.path().count() + moved.map_or(0, height) <= 512, "it nests the state too deep");
        json_patch::patch(&mut state, std::slice::from_ref(operation))
            .map_err(|error| anyhow::anyhow!("at {}: {}", error.path, error.kind))?;
    }
    anyhow::ensure!(state.is_object(), "the state would not be an object");
    Ok(state.to_string().into())
}

/// The values are set aside meanwhile, since serde loses a large number inside a tagged enum.
pub fn read_operations(text: &[u8]) -> serde_json::Result<Vec<PatchOperation>> {
    let read = |mut fields: serde_json::Value| {
        let value = fields.get_mut("value").map(serde_json::Value::take).unwrap_or_default();
        let mut operation = serde_json::from_value(fields)?;
        match &mut operation {
            Add(add) => add.value = value,
            Replace(replace) => replace.value = value,
            Test(test) => test.value = value,
            _ => {}
        }
        Ok(operation)
    };
    serde_json::from_slice::<Vec<_>>(text)?.into_iter().map(read).collect()
}

fn height(value: &serde_json::Value) -> usize {
    match value {
        serde_json::Value::Array(items) => 1 + items.iter().map(height).max().unwrap_or(0),
        serde_json::Value::Object(fields) => 1 + fields.values().map(height).max().unwrap_or(0),
        _ => 0,
    }
}

pub fn interpret(outputs: &[Output], bounds: Bounds) -> Result<Reduction, Failure> {
    match outputs {
        [] => Ok(Reduction::Unchanged),
        [output] => {
            let json = bounds
                .parse(output.value.clone())
                .map_err(|error| Failure::malformed("the reducer's result", &error))?;
            let result = Object::parse(json.bytes());
            Ok(match result.get("_error") {
                Some(b"true") => Reduction::Rejected(result.get("errors").map(|errors| json.bytes().slice_ref(errors))),
                _ => Reduction::State(json.bytes().clone()),
            })
        }
        _ => Err(Failure::new("the reducer gave more than one state")),
    }
}
