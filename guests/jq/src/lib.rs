//! Runs a jq filter as a stream part or as a reducer.

mod errors;
mod program;
mod values;

use jaq_json::Val;
use weir_guest::serde_json::value::RawValue;
use weir_guest::{Context, Result};

use crate::program::Program;
use crate::values::{Json, field, key_text, object, parse};

fn filter(message: &RawValue, cx: &mut Context<Program>) -> Result {
    let message = parse(message)?;
    let id = field(&message, "_id").cloned();
    cx.settings().run(message, |value| {
        let output = cx.emit(&Json(&value))?;
        if let Some(key) = field(&value, "_id").filter(|&new| Some(new) != id.as_ref()).and_then(key_text) {
            output.key(key);
        }
        Ok(())
    })
}

fn reduce(command: &RawValue, state: &RawValue, cx: &mut Context<Program>) -> Result<Json<Val>> {
    let state = parse(state)?;
    let mut next = None;
    cx.settings().run(object([("command", parse(command)?), ("state", state.clone())]), |value| {
        match next.replace(value) {
            Some(_) => Err("the jq reducer gave more than one state".into()),
            None => Ok(()),
        }
    })?;
    Ok(Json(next.unwrap_or(state)))
}

weir_guest::stream!(filter);
weir_guest::reducer!(reduce);
