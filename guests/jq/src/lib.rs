//! Runs a jq filter as a stream part or as a reducer, on jq's own C library.
//!
//! `program` runs the filter that `compile` makes, and `json` writes its outputs. The filter can call weir's
//! `functions`, two of which set `marks` on outputs, and one of which makes a `table_key`. `libjq` is the interface to
//! the C code, which calls back through `hooks` for exact `integers` and for formats of `time`.

mod compile;
mod functions;
mod hooks;
mod integers;
mod json;
mod libjq;
mod marks;
mod program;
mod table_key;
mod time;

use std::cell::RefCell;

use weir_guest::__private as sdk;
use weir_guest::{Context, Result, ToJson};

use crate::compile::Role;
use crate::libjq::{Kind, Value};
use crate::program::{Program, Source};

/// Emits each value that the filter gives. Without `setkey`, an `_id` other than the input's becomes the key.
///
/// `null` is a tombstone only in a part that gets those too. Elsewhere the host fails the message for it.
fn filter(program: &Program, delivers_tombstones: bool, message: &str, cx: &mut Context) -> Result {
    let input_id = RefCell::new(None);
    let read_input = || Value::parse(message).inspect(|message| *input_id.borrow_mut() = message.field("_id"));
    program.run(cx, read_input, |cx, value, mark| {
        let is_tombstone = delivers_tombstones && value.kind() == Kind::Null;
        let mut output = if is_tombstone { cx.emit_tombstone() } else { cx.emit(&value)? };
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

/// Gives the filter the input under `input_name`, and `state`. If it gives no value, the state stays as it is.
fn reduce(program: &Program, input_name: &str, input: &str, state: &str, cx: &mut Context) -> Result {
    let read_input = || Ok(Value::object([(input_name, Value::parse(input)?), ("state", Value::parse(state)?)]));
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
        let source = Source::parse(settings)?;
        let program = Program::compile(&source, Role::Stream)?;
        sdk::start_processor(NO_SETTINGS, move |message, cx| filter(&program, source.delivers_tombstones, message, cx))
    }
}

impl sdk::Reducer for Jq {
    fn start(settings: &str) -> Result<(), String> {
        let source = Source::parse(settings)?;
        let program = Program::compile(&source, Role::Reducer)?;
        let input_name = if source.is_window { "message" } else { "command" };
        sdk::start_reducer(NO_SETTINGS, move |input, state, cx| reduce(&program, input_name, input, state, cx))
    }
}

sdk::processor::export_processor!(Jq with_types_in sdk::processor);
sdk::reducer::export_reducer!(Jq with_types_in sdk::reducer);
