//! Runs the filter on one input, and reports a failure both with and without the message's values.

use weir_guest::{Context, Error, Result, json};

use crate::compile::{Role, Script, compile};
use crate::functions::Functions;
use crate::integers;
use crate::libjq::{Interpreter, Step, Value, with_redacted_errors};
use crate::marks::Mark;

/// A compiled filter.
pub struct Program(Interpreter);

/// Why an input failed.
pub struct Failure {
    /// The host logs this, so it quotes no value of the message.
    pub shown: String,
    /// The host puts this only in the dead letter.
    pub unredacted: String,
}

/// Why one run of the filter ended early.
enum Interruption {
    /// jq or the filter raised this. It may quote the message's values.
    Raised(Value),
    /// This quotes no value.
    Refused(String),
}

impl Program {
    /// `settings` is the JSON that the filter sees as `$settings`.
    pub fn compile(script: &Script, settings: &str, role: Role) -> Result<Self, String> {
        let settings = Value::parse(settings).map_err(|error| error.to_text())?;
        let compiled = compile(script, settings, role);
        compiled.map(Self).map_err(|problem| format!("the filter does not compile: {problem}"))
    }

    /// Runs the filter on what `read_input` gives, and calls `on_output` with each output. An error ends the run.
    ///
    /// With a `key`, that is `$key`, whatever the input's is.
    pub fn run(
        &self,
        cx: &mut Context,
        key: Option<&Value>,
        read_input: impl Fn() -> Result<Value, Value>,
        on_output: impl FnMut(&mut Context, Value, Mark) -> Result,
    ) -> Result<(), Failure> {
        match self.run_once(cx, key, read_input(), on_output) {
            Ok(()) => Ok(()),
            Err(Interruption::Refused(reason)) => Err(Failure { shown: reason.clone(), unredacted: reason }),
            Err(Interruption::Raised(error)) => {
                Err(Failure { shown: self.redacted_error(cx, key, read_input), unredacted: error.to_text() })
            }
        }
    }

    fn run_once(
        &self,
        cx: &mut Context,
        key: Option<&Value>,
        input: Result<Value, Value>,
        mut on_output: impl FnMut(&mut Context, Value, Mark) -> Result,
    ) -> Result<(), Interruption> {
        let mut functions = Functions::new(key.cloned());
        let mut run = self.0.start(input.map_err(Interruption::Raised)?);
        while let Some(step) = run.step(&mut |call| functions.call(call, cx)) {
            if let Some(reason) = integers::take_refusal() {
                return Err(Interruption::Refused(reason));
            }
            match step {
                Step::Output(output, marks) => on_output(cx, output, functions.marks.at(marks))
                    .map_err(|error| Interruption::Refused(error.to_string()))?,
                Step::Error(error) => return Err(Interruption::Raised(error)),
                Step::End => {}
            }
        }
        Ok(())
    }

    /// Runs a failed input again, while jq quotes no values.
    ///
    /// A filter can catch an error and raise it in any shape, so the values could not be cut from the first run's text.
    fn redacted_error(
        &self,
        cx: &mut Context,
        key: Option<&Value>,
        read_input: impl Fn() -> Result<Value, Value>,
    ) -> String {
        match with_redacted_errors(|| self.run_once(cx, key, read_input(), |_, _, _| Ok(()))) {
            // jq writes `string ("a") has no keys`, which reads well without the value.
            Err(Interruption::Raised(error)) => error.to_text().replace(" (…)", ""),
            // The filter depends on the clock, or on a value in an error's text.
            _ => "the filter raised an error".into(),
        }
    }
}

impl Failure {
    /// The form in which the host takes a stock guest's reason.
    pub fn into_error(self) -> Error {
        Error::new(json!({"shown": self.shown, "unredacted": self.unredacted}))
    }
}
