//! Runs a jq filter as a stream part or as a reducer.
//!
//! `program` holds and runs the filter that `compile` makes. `values` converts what goes in and out. `raised` and
//! `errors` let the host tell the filter's own errors from jaq's.

mod compile;
mod errors;
mod program;
mod raised;
mod values;

use weir_guest::__private as sdk;
use weir_guest::serde_json::value::RawValue;
use weir_guest::{Context, FromJson, Result};

use crate::program::Program;
use crate::values::{Json, field, object, parse, unquoted_text};

/// Emits each value that the filter gives. An output whose `_id` differs from its input's gets that as its key.
fn filter(program: &Program, message: &RawValue, cx: &mut Context) -> Result {
    let message = parse(message)?;
    let input_id = field(&message, "_id").cloned();
    program.run(message, |value| {
        let output = cx.emit(&Json(&value))?;
        let output_id = field(&value, "_id");
        if output_id != input_id.as_ref()
            && let Some(key) = output_id.and_then(unquoted_text)
        {
            output.key(key);
        }
        Ok(())
    })
}

/// Gives the filter `{command, state}`. If it gives no value, the state stays as it is.
fn reduce(program: &Program, command: &RawValue, state: &RawValue, cx: &mut Context) -> Result {
    let state = parse(state)?;
    let input = object([("command", parse(command)?), ("state", state.clone())]);
    let mut new_state = None;
    program.run(input, |value| {
        if new_state.is_some() {
            return Err("the jq reducer gave more than one state".into());
        }
        new_state = Some(value);
        Ok(())
    })?;
    cx.emit(&Json(&new_state.unwrap_or(state)))?;
    Ok(())
}

/// Does what the SDK's `stream!` and `reducer!` do, but reads its settings itself. The SDK would report a bad filter as
/// bad settings, at a position in JSON that the filter's author never saw.
struct Jq;

/// What the SDK is given in place of the settings.
const NO_SETTINGS: &str = "{}";

impl sdk::Processor for Jq {
    fn start(settings: &str) -> Result<(), String> {
        let program = Program::compile(settings).map_err(|error| error.to_string())?;
        sdk::start_processor(NO_SETTINGS, move |message, cx| filter(&program, FromJson::from_json(message)?, cx))
    }
}

impl sdk::Reducer for Jq {
    fn start(settings: &str) -> Result<(), String> {
        let program = Program::compile(settings).map_err(|error| error.to_string())?;
        sdk::start_reducer(NO_SETTINGS, move |command, state, cx| {
            reduce(&program, FromJson::from_json(command)?, FromJson::from_json(state)?, cx)
        })
    }
}

sdk::processor::export_processor!(Jq with_types_in sdk::processor);
sdk::reducer::export_reducer!(Jq with_types_in sdk::reducer);
