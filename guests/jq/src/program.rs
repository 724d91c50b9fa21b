//! Runs the filter on one input, and reports a failure both with and without the message's values.

use serde::Deserialize;
use weir_guest::serde_json::value::RawValue;
use weir_guest::{Context, Error, Result, json, serde_json};

use crate::compile::{Role, compile};
use crate::functions::Functions;
use crate::integers;
use crate::libjq::{Interpreter, Step, Value, with_redacted_errors};
use crate::marks::Mark;

/// What the host sends.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    filter: String,
    /// The part's own settings, which the filter sees as `$settings`.
    settings: Box<RawValue>,
    /// The filter is a window's reducer, and not a command's.
    pub is_window: bool,
    /// The part has `tombstones: deliver`.
    pub delivers_tombstones: bool,
}

impl Source {
    pub fn parse(json: &str) -> Result<Self, String> {
        serde_json::from_str(json).map_err(|error| error.to_string())
    }
}

/// A compiled filter.
pub struct Program(Interpreter);

/// Why an input failed.
enum Failure {
    /// jq or the filter raised this. It may quote the message's values.
    Raised(Value),
    /// This quotes no value.
    Refused(String),
}

impl Program {
    pub fn compile(source: &Source, role: Role) -> Result<Self, String> {
        let settings = Value::parse(source.settings.get()).map_err(|error| error.to_text())?;
        let compiled = compile(&source.filter, settings, role);
        compiled.map(Self).map_err(|problem| format!("the filter does not compile: {problem}"))
    }

    /// Runs the filter on what `read_input` gives, and calls `on_output` with each output. An error ends the run.
    pub fn run(
        &self,
        cx: &mut Context,
        read_input: impl Fn() -> Result<Value, Value>,
        on_output: impl FnMut(&mut Context, Value, Mark) -> Result,
    ) -> Result {
        match self.run_once(cx, read_input(), on_output) {
            Ok(()) => Ok(()),
            Err(Failure::Refused(reason)) => Err(error_for_host(&reason, &reason)),
            Err(Failure::Raised(error)) => Err(error_for_host(&self.redacted_error(cx, read_input), &error.to_text())),
        }
    }

    fn run_once(
        &self,
        cx: &mut Context,
        input: Result<Value, Value>,
        mut on_output: impl FnMut(&mut Context, Value, Mark) -> Result,
    ) -> Result<(), Failure> {
        let mut functions = Functions::default();
        let mut run = self.0.start(input.map_err(Failure::Raised)?);
        while let Some(step) = run.step(&mut |call| functions.call(call, cx)) {
            if let Some(reason) = integers::take_refusal() {
                return Err(Failure::Refused(reason));
            }
            match step {
                Step::Output(output, marks) => on_output(cx, output, functions.marks.at(marks))
                    .map_err(|error| Failure::Refused(error.to_string()))?,
                Step::Error(error) => return Err(Failure::Raised(error)),
                Step::End => {}
            }
        }
        Ok(())
    }

    /// Runs a failed input again, while jq quotes no values.
    ///
    /// A filter can catch an error and raise it in any shape, so the values could not be cut from the first run's text.
    fn redacted_error(&self, cx: &mut Context, read_input: impl Fn() -> Result<Value, Value>) -> String {
        match with_redacted_errors(|| self.run_once(cx, read_input(), |_, _, _| Ok(()))) {
            // jq writes `string ("a") has no keys`, which reads well without the value.
            Err(Failure::Raised(error)) => error.to_text().replace(" (…)", ""),
            // The filter depends on the clock, or on a value in an error's text.
            _ => "the filter raised an error".into(),
        }
    }
}

/// The host logs `shown`, and puts `unredacted` only in the dead letter.
fn error_for_host(shown: &str, unredacted: &str) -> Error {
    Error::new(json!({"shown": shown, "unredacted": unredacted}))
}
