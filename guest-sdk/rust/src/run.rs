//! Turns the host's batches into calls of a function of one message or one timer.

use std::cell::RefCell;
use std::rc::Rc;

use serde::de::DeserializeOwned;

use crate::batch::json_texts;
use crate::bindings::processor::exports::weir::streams::processor;
use crate::bindings::reducer::exports::weir::streams::reducer;
use crate::bindings::timer_handler::exports::weir::streams::timer_handler;
use crate::bindings::weir::streams::timers;
use crate::bindings::weir::streams::types::{Batch, Results};
use crate::current_input::CURRENT_INPUT;
use crate::emit::OutputBuffer;
use crate::error::Cause;
use crate::host::{outputs, telemetry};
use crate::{Context, Error, Level, Result, Timer, json};

/// Handles one call from the host. It takes the messages or commands, and for a reducer also the states.
type BatchHandler = Box<dyn Fn(&Batch, Option<&Batch>) -> Results>;
/// Handles one call from the host with timers.
type TimersHandler = Box<dyn Fn(Vec<timers::Timer>) -> Results>;

thread_local! {
    /// `start` puts the author's function and its settings here, for the calls that follow.
    static BATCH_HANDLER: RefCell<Option<BatchHandler>> = const { RefCell::new(None) };
    /// Likewise for the author's function of a timer, if there is one.
    static TIMERS_HANDLER: RefCell<Option<TimersHandler>> = const { RefCell::new(None) };
}

/// The guest of a stream part. `stream!` implements it.
pub trait Processor {
    /// Calls [`start_processor`] with the author's function.
    fn start(settings: &str) -> Result<(), String>;
}

/// The guest of an aggregate or a window. `reducer!` implements it.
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

impl<T: Processor> timer_handler::Guest for T {
    fn fire(timers: Vec<timers::Timer>) -> Results {
        TIMERS_HANDLER.with_borrow(|handler| {
            let handler = handler.as_ref().expect("the host calls `start` first");
            handler(timers)
        })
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
    install(read_settings(settings)?, move |message, _state, cx| function(message, cx));
    Ok(())
}

/// As [`start_processor`], for a stream that also has a function for its timers.
pub fn start_processor_with_timers<S: DeserializeOwned + 'static>(
    settings: &str,
    on_message: impl Fn(&str, &mut Context<S>) -> Result + 'static,
    on_timer: impl Fn(Timer, &mut Context<S>) -> Result + 'static,
) -> Result<(), String> {
    let settings: Rc<S> = read_settings(settings)?;
    install(settings.clone(), move |message, _state, cx| on_message(message, cx));

    let handler: TimersHandler = Box::new(move |timers| {
        call_for_each(timers.into_iter().map(Timer::from), &on_timer, &*settings, OutputBuffer::empty())
    });
    TIMERS_HANDLER.set(Some(handler));
    Ok(())
}

/// Reads the settings and installs a reducer's function.
pub fn start_reducer<S: DeserializeOwned + 'static>(
    settings: &str,
    function: impl Fn(&str, &str, &mut Context<S>) -> Result + 'static,
) -> Result<(), String> {
    install(read_settings(settings)?, move |command, state, cx| {
        let result = function(command, state, cx);
        emit_if_rejected(result, cx)
    });
    Ok(())
}

/// Turns a reducer's rejection into the output by which the host knows one. Any other result is returned as it is.
pub fn emit_if_rejected<S>(result: Result, cx: &mut Context<S>) -> Result {
    let Err(Error(Cause::Rejection(errors))) = result else { return result };
    cx.emit(&json!({"_error": true, "errors": errors}))?;
    Ok(())
}

/// Reads the settings, and has panics and the `log` crate go to the host.
fn read_settings<S: DeserializeOwned>(settings: &str) -> Result<Rc<S>, String> {
    std::panic::set_hook(Box::new(report_panic));
    let settings = serde_json::from_str(settings).map_err(|error| format!("settings: {error}"))?;
    // This comes after the settings, whose type may have set a logger of its own.
    crate::logging::install();
    Ok(Rc::new(settings))
}

/// `function` takes the text of a message and of its state. A stream's state is empty.
fn install<S: 'static>(settings: Rc<S>, function: impl Fn(&str, &str, &mut Context<S>) -> Result + 'static) {
    let handler: BatchHandler = Box::new(move |messages, states| {
        let mut states = states.into_iter().flat_map(json_texts);
        let inputs = json_texts(messages).map(|message| (message, states.next().unwrap_or_default()));
        let call = |(message, state), cx: &mut Context<S>| function(message, state, cx);
        call_for_each(inputs, call, &*settings, OutputBuffer::with_room_for(messages))
    });
    BATCH_HANDLER.set(Some(handler));
}

fn handle_batch(messages: &Batch, states: Option<&Batch>) -> Results {
    BATCH_HANDLER.with_borrow(|handler| {
        let handler = handler.as_ref().expect("the host calls `start` first");
        handler(messages, states)
    })
}

/// An input that fails does not stop the others. The host drops what it had emitted.
fn call_for_each<T, S>(
    inputs: impl Iterator<Item = T>,
    function: impl Fn(T, &mut Context<S>) -> Result,
    settings: &S,
    mut buffer: OutputBuffer,
) -> Results {
    for (input, argument) in (0..).zip(inputs) {
        CURRENT_INPUT.set(Some(input));
        let mut cx = Context { settings, input, outputs: &mut buffer };
        if let Err(error) = function(argument, &mut cx) {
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
