//! Runs a jq filter as a stream part or as a reducer.
//!
//! `program` holds and runs the filter that `compile` makes. `values` converts what goes in and out. `raised` and
//! `errors` let the host tell the filter's own errors from jaq's.

mod compile;
mod errors;
mod program;
mod raised;
mod values;

use jaq_json::Val;
use weir_guest::serde_json::value::RawValue;
use weir_guest::{Context, Result};

use crate::program::Program;
use crate::values::{Json, field, object, parse, unquoted_text};

/// Emits each value that the filter gives. An output whose `_id` differs from its input's gets that as its key.
fn filter(message: &RawValue, cx: &mut Context<Program>) -> Result {
    let message = parse(message)?;
    let input_id = field(&message, "_id").cloned();
    cx.settings().run(message, |value| {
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
fn reduce(command: &RawValue, state: &RawValue, cx: &mut Context<Program>) -> Result<Json<Val>> {
    let state = parse(state)?;
    let input = object([("command", parse(command)?), ("state", state.clone())]);
    let mut new_state = None;
    cx.settings().run(input, |value| {
        if new_state.is_some() {
            return Err("the jq reducer gave more than one state".into());
        }
        new_state = Some(value);
        Ok(())
    })?;
    Ok(Json(new_state.unwrap_or(state)))
}

weir_guest::stream!(filter);
weir_guest::reducer!(reduce);
