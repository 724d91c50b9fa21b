//! The stock guest that runs a jq filter as a stream part or as a reducer.

use std::cell::RefCell;

use serde::Deserialize;
use weir_guest::__private as sdk;
use weir_guest::serde_json::value::RawValue;
use weir_guest::{Context, Result, serde_json};
use weir_jq::{Failure, Kind, Program, Role, Script, Value, key_for};

/// What the host sends.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    filter: Script,
    /// The part's own settings, which the filter sees as `$settings`.
    settings: Box<RawValue>,
    /// The filter is a window's reducer, and not a command's.
    is_window: bool,
    /// The part has `tombstones: deliver`.
    delivers_tombstones: bool,
}

impl Source {
    fn parse(json: &str) -> Result<Self, String> {
        serde_json::from_str(json).map_err(|error| error.to_string())
    }

    fn compile(&self, role: Role) -> Result<Program, String> {
        Program::compile(&self.filter, self.settings.get(), role)
    }
}

/// Emits each value that the filter gives. Without `setkey`, an `_id` other than the input's becomes the key.
///
/// `null` is a tombstone only in a part that gets those too. Elsewhere the host fails the message for it.
fn filter(program: &Program, delivers_tombstones: bool, message: &str, cx: &mut Context) -> Result {
    let input_id = RefCell::new(None);
    let read_input = || Value::parse(message).inspect(|message| *input_id.borrow_mut() = message.field("_id"));
    let outcome = program.run(cx, None, read_input, |cx, value, mark| {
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
    });
    outcome.map_err(Failure::into_error)
}

/// Gives the filter the input under `input_name`, and `state`. If it gives no value, the state stays as it is.
fn reduce(program: &Program, input_name: &str, input: &str, state: &str, cx: &mut Context) -> Result {
    let read_input = || Ok(Value::object([(input_name, Value::parse(input)?), ("state", Value::parse(state)?)]));
    let mut has_state = false;
    let outcome = program.run(cx, None, read_input, |cx, new_state, _| {
        if std::mem::replace(&mut has_state, true) {
            return Err("the reducer gave more than one state".into());
        }
        cx.emit(&new_state)?;
        Ok(())
    });
    outcome.map_err(Failure::into_error)
}

/// Does what the SDK's `stream!` and `reducer!` do, but reads its settings itself. The SDK would report a bad filter as
/// bad settings, at a position in JSON that the filter's author never saw.
struct Jq;

/// What the SDK is given in place of the settings.
const NO_SETTINGS: &str = "{}";

impl sdk::Processor for Jq {
    fn start(settings: &str) -> Result<(), String> {
        let source = Source::parse(settings)?;
        let program = source.compile(Role::Stream)?;
        sdk::start_processor(NO_SETTINGS, move |message, cx| filter(&program, source.delivers_tombstones, message, cx))
    }
}

impl sdk::Reducer for Jq {
    fn start(settings: &str) -> Result<(), String> {
        let source = Source::parse(settings)?;
        let program = source.compile(Role::Reducer)?;
        let input_name = if source.is_window { "message" } else { "command" };
        sdk::start_reducer(NO_SETTINGS, move |input, state, cx| reduce(&program, input_name, input, state, cx))
    }
}

sdk::processor::export_processor!(Jq with_types_in sdk::processor);
sdk::reducer::export_reducer!(Jq with_types_in sdk::reducer);
