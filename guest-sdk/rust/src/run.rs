//! Turns the host's batches into calls of a function of one message.

use std::cell::RefCell;

use serde::de::DeserializeOwned;

use crate::batch::json_texts;
use crate::bindings::processor::exports::weir::streams::processor;
use crate::bindings::reducer::exports::weir::streams::reducer;
use crate::bindings::weir::streams::types::{Batch, Results};
use crate::current_input::CURRENT_INPUT;
use crate::emit::OutputBuffer;
use crate::error::Cause;
use crate::host::{outputs, telemetry};
use crate::{Context, Error, Level, Result, json};

/// Handles one call from the host. It takes the messages or commands, and for a reducer also the states.
type BatchHandler = Box<dyn Fn(&Batch, Option<&Batch>) -> Results>;

thread_local! {
    /// `start` puts the author's function and its settings here, for the calls that follow.
    static BATCH_HANDLER: RefCell<Option<BatchHandler>> = const { RefCell::new(None) };
}

/// The guest of a stream part. `stream!` implements it.
pub trait Processor {
    /// Calls [`start_processor`] with the author's function.
    fn start(settings: &str) -> Result<(), String>;
}

/// The guest of an aggregate. `reducer!` implements it.
pub trait Reducer {
    /// Calls [`start_reducer`] with the author's function.
    fn start(settings: &str) -> Result<(), String>;
}

impl<T: Processor> processor::Guest for T {
    fn start(settings: String) -> Result<(), String> {
        <T as Processor>::start(&settings)
    }

    fn process(messages: Batch) -> Results {
        handle_batch(&messages, None)
    }
}

impl<T: Reducer> reducer::Guest for T {
    fn start(settings: String) -> Result<(), String> {
        <T as Reducer>::start(&settings)
    }

    fn reduce(commands: Batch, states: Batch) -> Results {
        handle_batch(&commands, Some(&states))
    }
}

/// Reads the settings and installs a stream's function.
pub fn start_processor<S: DeserializeOwned + 'static>(
    settings: &str,
    function: impl Fn(&str, &mut Context<S>) -> Result + 'static,
) -> Result<(), String> {
    install(settings, move |message, _state, cx| function(message, cx))
}

/// Reads the settings and installs a reducer's function.
pub fn start_reducer<S: DeserializeOwned + 'static>(
    settings: &str,
    function: impl Fn(&str, &str, &mut Context<S>) -> Result + 'static,
) -> Result<(), String> {
    install(settings, move |command, state, cx| {
        let result = function(command, state, cx);
        emit_if_rejected(result, cx)
    })
}

/// Turns a reducer's rejection into the output by which the host knows one. Any other result is returned as it is.
pub fn emit_if_rejected<S>(result: Result, cx: &mut Context<S>) -> Result {
    let Err(Error(Cause::Rejection(errors))) = result else { return result };
    cx.emit(&json!({"_error": true, "errors": errors}))?;
    Ok(())
}

/// `function` takes the text of a message and of its state. A stream's state is empty.
fn install<S: DeserializeOwned + 'static>(
    settings: &str,
    function: impl Fn(&str, &str, &mut Context<S>) -> Result + 'static,
) -> Result<(), String> {
    std::panic::set_hook(Box::new(report_panic));
    let settings: S = serde_json::from_str(settings).map_err(|error| format!("settings: {error}"))?;
    // This comes after the settings, whose type may have set a logger of its own.
    crate::logging::install();

    let handler: BatchHandler = Box::new(move |messages, states| call_for_each(&function, &settings, messages, states));
    BATCH_HANDLER.set(Some(handler));
    Ok(())
}

fn handle_batch(messages: &Batch, states: Option<&Batch>) -> Results {
    BATCH_HANDLER.with_borrow(|handler| {
        let handler = handler.as_ref().expect("the host calls `start` first");
        handler(messages, states)
    })
}

/// A message that fails does not stop the others. The host drops what it had emitted.
fn call_for_each<S>(
    function: &impl Fn(&str, &str, &mut Context<S>) -> Result,
    settings: &S,
    messages: &Batch,
    states: Option<&Batch>,
) -> Results {
    let mut buffer = OutputBuffer::with_room_for(messages);
    let mut states = states.into_iter().flat_map(json_texts);
    for (input, message) in (0..).zip(json_texts(messages)) {
        CURRENT_INPUT.set(Some(input));
        let state = states.next().unwrap_or_default();
        let mut cx = Context { settings, input, outputs: &mut buffer };
        if let Err(error) = function(message, state, &mut cx) {
            outputs::fail(input, &error.to_string());
        }
    }
    CURRENT_INPUT.set(None);
    buffer.into_results()
}

/// Tells the host the text of a panic, since the trap that follows has none.
fn report_panic(panic: &std::panic::PanicHookInfo) {
    let location = panic.location().map(|location| format!(" at {location}")).unwrap_or_default();
    let text = format!("panicked{location}: {}", panic.payload_as_str().unwrap_or("no message"));
    match CURRENT_INPUT.get() {
        Some(input) => outputs::fail(input, &text),
        None => telemetry::log(None, Level::Severe, &text, &[]),
    }
}
