//! Turns the host's batches into calls of a function of one message.

use std::cell::{Cell, RefCell};

use serde::de::DeserializeOwned;

use crate::bindings::processor::exports::weir::streams::processor;
use crate::bindings::reducer::exports::weir::streams::reducer;
use crate::bindings::weir::streams::types::{Batch, Results};
use crate::emit::Emitted;
use crate::error::Cause;
use crate::host::{outputs, telemetry};
use crate::{Context, Error, Level, Result, json};

/// Takes the messages or commands, and for a reducer the states.
type Handler = Box<dyn Fn(&Batch, Option<&Batch>) -> Results>;

thread_local! {
    static HANDLER: RefCell<Option<Handler>> = const { RefCell::new(None) };
    pub static CURRENT_INPUT: Cell<Option<u32>> = const { Cell::new(None) };
}

/// Implemented by `stream!`.
pub trait Processor {
    /// Calls [`start_processor`] with the author's function.
    fn start(settings: &str) -> Result<(), String>;
}

/// Implemented by `reducer!`.
pub trait Reducer {
    /// Calls [`start_reducer`] with the author's function.
    fn start(settings: &str) -> Result<(), String>;
}

impl<T: Processor> processor::Guest for T {
    fn start(settings: String) -> Result<(), String> {
        <T as Processor>::start(&settings)
    }

    fn process(messages: Batch) -> Results {
        handle(&messages, None)
    }
}

impl<T: Reducer> reducer::Guest for T {
    fn start(settings: String) -> Result<(), String> {
        <T as Reducer>::start(&settings)
    }

    fn reduce(commands: Batch, states: Batch) -> Results {
        handle(&commands, Some(&states))
    }
}

/// Reads the settings and installs a stream's function.
pub fn start_processor<S: DeserializeOwned + 'static>(
    settings: &str,
    function: impl Fn(&str, &mut Context<S>) -> Result + 'static,
) -> Result<(), String> {
    install(settings, move |message, _, cx| function(message, cx))
}

/// Reads the settings and installs a reducer's function.
pub fn start_reducer<S: DeserializeOwned + 'static>(
    settings: &str,
    function: impl Fn(&str, &str, &mut Context<S>) -> Result + 'static,
) -> Result<(), String> {
    install(settings, move |command, state, cx| answer_rejection(function(command, state, cx), cx))
}

pub fn answer_rejection<S>(reduced: Result, cx: &mut Context<S>) -> Result {
    match reduced {
        Err(Error(Cause::Rejection(errors))) => cx.emit(&json!({"_error": true, "errors": errors})).map(drop),
        other => other,
    }
}

fn install<S: DeserializeOwned + 'static>(
    settings: &str,
    function: impl Fn(&str, &str, &mut Context<S>) -> Result + 'static,
) -> Result<(), String> {
    std::panic::set_hook(Box::new(report_panic));
    let settings: S = serde_json::from_str(settings).map_err(|error| format!("settings: {error}"))?;
    // After the settings, whose type may have set a logger of its own.
    crate::logging::install();
    HANDLER.set(Some(Box::new(move |messages, states| {
        let mut emitted = Emitted::with_room_for(messages);
        let mut states = states.into_iter().flat_map(texts);
        for (input, message) in (0..).zip(texts(messages)) {
            CURRENT_INPUT.set(Some(input));
            let cx = &mut Context { settings: &settings, input, emitted: &mut emitted };
            if let Err(error) = function(message, states.next().unwrap_or_default(), cx) {
                outputs::fail(input, &error.to_string());
            }
        }
        CURRENT_INPUT.set(None);
        emitted.0
    })));
    Ok(())
}

fn handle(messages: &Batch, states: Option<&Batch>) -> Results {
    HANDLER.with_borrow(|handler| handler.as_ref().expect("the host calls `start` first")(messages, states))
}

pub fn texts(batch: &Batch) -> impl Iterator<Item = &str> {
    let text = str::from_utf8(&batch.text).expect("the host sends UTF-8");
    batch.ends.iter().scan(0, move |start, &end| Some(&text[std::mem::replace(start, end as usize)..end as usize]))
}

/// A panic is about to become a trap, which has no text of its own.
fn report_panic(panic: &std::panic::PanicHookInfo) {
    let place = panic.location().map(|place| format!(" at {place}")).unwrap_or_default();
    let text = format!("panicked{place}: {}", panic.payload_as_str().unwrap_or("no message"));
    match CURRENT_INPUT.get() {
        Some(input) => outputs::fail(input, &text),
        None => telemetry::log(None, Level::Severe, &text, &[]),
    }
}
