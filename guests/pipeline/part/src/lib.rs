//! The stock guest that runs pipelines, validators and JSLT. `host` gives a program the imports, and `filters` jq.

mod filters;
mod host;

use std::rc::Rc;

use weir_guest::__private as sdk;
use weir_guest::{Context, Error, Result, Timer, ToJson, json};
use weir_pipeline::{Failure, Key, Output, Program, Refusal, Value};

use crate::filters::Filters;
use crate::host::Imports;

/// What the SDK is given in place of the settings.
const NO_SETTINGS: &str = "{}";

/// A program, with its jq filters.
struct Started {
    program: Program,
    filters: Filters,
}

impl Started {
    /// The host sends `{warns, settings, program}`. It gets a refusal as JSON, and finds the line by its path.
    fn compile(source: &str) -> Result<Rc<Self>, String> {
        let source = Value::parse(source).ok_or("it is nested too deeply")?;
        let mut filters = Filters::new(source.member("settings"), source.member("warns").is_true());
        match Program::compile(source.member("program"), &mut filters) {
            Ok(program) => Ok(Rc::new(Self { program, filters })),
            Err(Refusal { path, problem }) => Err(json!({"path": path, "problem": problem}).to_string()),
        }
    }

    fn process(&self, input: &str, cx: &mut Context) -> Result {
        let outputs = self.program.process(parse(input)?, &mut Imports { cx, filters: &self.filters });
        emit(outputs.map_err(for_host)?, cx)
    }

    fn fire(&self, timer: Timer, cx: &mut Context) -> Result {
        let payload = parse(timer.payload::<&weir_guest::serde_json::value::RawValue>()?.get())?;
        let outputs = self.program.fire(&timer.name, &payload, &mut Imports { cx, filters: &self.filters });
        emit(outputs.map_err(for_host)?, cx)
    }

    fn reduce(&self, input: &str, state: &str, cx: &mut Context) -> Result {
        let state = self.program.reduce(parse(input)?, parse(state)?, &mut Imports { cx, filters: &self.filters });
        if let Some(state) = state.map_err(for_host)? {
            cx.emit(&Json(&state))?;
        }
        Ok(())
    }
}

fn parse(json: &str) -> Result<Value> {
    Value::parse(json).ok_or_else(|| for_host(Failure::new("it is nested too deeply")))
}

fn emit(outputs: Vec<Output>, cx: &mut Context) -> Result {
    for Output { value, key, route } in outputs {
        let mut output = cx.emit(&Json(&value))?;
        if let Some(route) = route {
            output = output.route(&route);
        }
        match key {
            Key::Unchanged => output,
            Key::New(Some(key)) => output.key(key),
            Key::New(None) => output.without_key(),
        };
    }
    Ok(())
}

fn for_host(Failure { shown, unredacted }: Failure) -> Error {
    weir_jq::Failure { shown, unredacted }.into_error()
}

struct Json<'a>(&'a Value);

impl ToJson for Json<'_> {
    fn write_json(&self, out: &mut Vec<u8>) -> Result {
        self.0.write_json(out);
        Ok(())
    }
}

struct Pipeline;

impl sdk::Processor for Pipeline {
    fn start(settings: &str) -> Result<(), String> {
        let started = Started::compile(settings)?;
        let for_timers = started.clone();
        sdk::start_processor_with_timers(
            NO_SETTINGS,
            move |input, cx| started.process(input, cx),
            move |timer, cx| for_timers.fire(timer, cx),
        )
    }
}

impl sdk::Reducer for Pipeline {
    fn start(settings: &str) -> Result<(), String> {
        let started = Started::compile(settings)?;
        sdk::start_reducer(NO_SETTINGS, move |input, state, cx| started.reduce(input, state, cx))
    }
}

sdk::processor::export_processor!(Pipeline with_types_in sdk::processor);
sdk::timer_handler::export_timer_handler!(Pipeline with_types_in sdk::timer_handler);
sdk::reducer::export_reducer!(Pipeline with_types_in sdk::reducer);
