//! Runs a jq filter as a stream part or as a reducer, on jq's own C library.
//!
//! `program` runs the filter that `compile` makes, and `json` writes its outputs. The filter can call weir's
//! `functions`, two of which set `marks` on outputs. `libjq` is the interface to the C code, which calls back through
//! `hooks` for exact `integers` and for formats of `time`.

mod compile;
mod functions;
mod hooks;
mod integers;
mod json;
mod libjq;
mod marks;
mod program;
mod time;

use std::cell::RefCell;

use weir_guest::__private as sdk;
use weir_guest::{Context, Result, ToJson};

use crate::compile::Role;
use crate::libjq::{Kind, Value};
use crate::program::Program;

/// Emits each value that the filter gives. Without `setkey`, an `_id` other than the input's becomes the key.
fn filter(program: &Program, message: &str, cx: &mut Context) -> Result {
    let input_id = RefCell::new(None);
    let read_input = || Value::parse(message).inspect(|message| *input_id.borrow_mut() = message.field("_id"));
    program.run(cx, read_input, |cx, value, mark| {
        let mut output = cx.emit(&value)?;
        if let Some(route) = mark.route.as_ref().and_then(Value::as_str) {
            output = output.route(route);
        }
        if let Some(key) = &mark.key {
            match key.kind() {
                Kind::Null => output.without_key(),
                _ => output.key(key_for(key)?),
            };
        } else if let Some(id) = value.field("_id")
            && id.kind() != Kind::Null
            && input_id.borrow().as_ref() != Some(&id)
        {
            output.key(key_for(&id)?);
        }
        Ok(())
    })
}

/// A string is the key without its quotes. Any other value is the key as the output has it.
fn key_for(id: &Value) -> Result<Vec<u8>> {
    let mut key = Vec::new();
    match id.as_str() {
        Some(text) => key.extend(text.as_bytes()),
        None => id.write_json(&mut key)?,
    }
    Ok(key)
}

/// Gives the filter `{command, state}`. If it gives no value, the state stays as it is.
fn reduce(program: &Program, command: &str, state: &str, cx: &mut Context) -> Result {
    let read_input = || Ok(Value::object([("command", Value::parse(command)?), ("state", Value::parse(state)?)]));
    let mut has_state = false;
    program.run(cx, read_input, |cx, new_state, _| {
        if std::mem::replace(&mut has_state, true) {
            return Err("the reducer gave more than one state".into());
        }
        cx.emit(&new_state)?;
        Ok(())
    })
}

/// Does what the SDK's `stream!` and `reducer!` do, but reads its settings itself. The SDK would report a bad filter as
/// bad settings, at a position in JSON that the filter's author never saw.
struct Jq;

/// What the SDK is given in place of the settings.
const NO_SETTINGS: &str = "{}";

impl sdk::Processor for Jq {
    fn start(settings: &str) -> Result<(), String> {
        let program = Program::compile(settings, Role::Stream)?;
        sdk::start_processor(NO_SETTINGS, move |message, cx| filter(&program, message, cx))
    }
}

impl sdk::Reducer for Jq {
    fn start(settings: &str) -> Result<(), String> {
        let program = Program::compile(settings, Role::Reducer)?;
        sdk::start_reducer(NO_SETTINGS, move |command, state, cx| reduce(&program, command, state, cx))
    }
}

sdk::processor::export_processor!(Jq with_types_in sdk::processor);
sdk::reducer::export_reducer!(Jq with_types_in sdk::reducer);
