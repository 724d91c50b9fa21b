//! Compiles one filter with jq, and runs it.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::{ptr, slice};

use super::sys::{self, Jv};
use super::value::Value;

/// How deep the groups of a pattern may nest. The `jq` command sets the same.
const MAX_PATTERN_DEPTH: u32 = 1024;

/// A compiled filter, and how far it has come with its input.
pub struct Interpreter(*mut sys::State);

/// What a filter did next.
pub enum Step {
    /// It gave a value, to which this many [marks](Call::marks) apply.
    Output(Value, usize),
    /// It has no more outputs, or it called `halt`.
    End,
    /// It raised this error, or gave it to `halt_error`.
    Error(Value),
}

/// A filter's work on one input.
pub struct Run<'a> {
    interpreter: &'a Interpreter,
    has_ended: bool,
}

/// A filter's call of one of the functions or variables in `libjq/functions.c`.
pub struct Call<'a> {
    pub name: &'a [u8],
    pub arguments: &'a [Value],
    /// How many marks have been set on the way here. A function may raise it, and jq restores it when it backtracks.
    pub marks: &'a mut usize,
}

/// Gives a call's value, or the text of the error that it raises.
type OnCall<'a> = &'a mut dyn FnMut(Call) -> Result<Value, String>;

thread_local! {
    /// Points to an [`OnCall`] while a step runs.
    static ON_CALL: Cell<*mut c_void> = const { Cell::new(ptr::null_mut()) };
}

impl Run<'_> {
    /// The steps end with the first that is not an output.
    pub fn step(&mut self, mut on_call: OnCall) -> Option<Step> {
        if self.has_ended {
            return None;
        }
        ON_CALL.set((&raw mut on_call).cast());
        let step = self.interpreter.step();
        ON_CALL.set(ptr::null_mut());
        self.has_ended = !matches!(step, Step::Output(..));
        Some(step)
    }
}

impl Interpreter {
    /// `variables` is an object of the filter's global variables. The error is what jq reports, in order.
    pub fn compile(filter: &CStr, variables: Value) -> Result<Self, Vec<String>> {
        sys::onig_set_parse_depth_limit(MAX_PATTERN_DEPTH);
        let interpreter = Self(sys::jq_init());
        assert!(!interpreter.0.is_null(), "jq has no memory");

        let mut reports: Vec<String> = Vec::new();
        // SAFETY: the state is live, and the callback that points to `reports` is removed before they are used.
        let is_compiled = unsafe {
            sys::jq_set_debug_cb(interpreter.0, Some(on_debug), ptr::null_mut());
            sys::jq_set_stderr_cb(interpreter.0, Some(on_stderr), ptr::null_mut());
            sys::jq_set_error_cb(interpreter.0, Some(on_report), (&raw mut reports).cast());
            let status = sys::jq_compile_args(interpreter.0, filter.as_ptr(), variables.into_raw());
            sys::jq_set_error_cb(interpreter.0, None, ptr::null_mut());
            status != 0
        };
        if is_compiled { Ok(interpreter) } else { Err(reports) }
    }

    /// Gives the filter an input.
    pub fn start(&self, input: Value) -> Run<'_> {
        // SAFETY: the state has a compiled filter. It consumes the input, and forgets any earlier one.
        unsafe { sys::jq_start(self.0, input.into_raw(), 0) };
        Run { interpreter: self, has_ended: false }
    }

    fn step(&self) -> Step {
        // SAFETY: the filter has started and not ended. Each function returns a new reference.
        unsafe {
            match Value::from_raw(sys::jq_next(self.0)) {
                Ok(output) => Step::Output(output, sys::weir_marks),
                Err(Some(error)) => Step::Error(error),
                // Only `halt_error` leaves a message.
                Err(None) => Value::from_raw(sys::jq_get_error_message(self.0)).map_or(Step::End, Step::Error),
            }
        }
    }
}

impl Drop for Interpreter {
    fn drop(&mut self) {
        // SAFETY: the state is not used again.
        unsafe { sys::jq_teardown(&raw mut self.0) }
    }
}

/// While `work` runs, jq's errors have `…` in place of each value, and filters write nothing to the log.
pub fn with_redacted_errors<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: a guest has one thread.
    unsafe { sys::weir_is_redacting = true };
    let result = work();
    // SAFETY: as above.
    unsafe { sys::weir_is_redacting = false };
    result
}

/// Whether [`with_redacted_errors`] is at work.
pub fn is_redacting() -> bool {
    // SAFETY: a guest has one thread.
    unsafe { sys::weir_is_redacting }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weir_call(name: *const c_char, arguments: *const Value, count: usize) -> Jv {
    // SAFETY: jq calls this only during a step, passes a C string, and lends that many values. A guest has one thread.
    unsafe {
        let on_call = ON_CALL.get().cast::<OnCall>().as_mut().expect("a step is running");
        let (name, arguments) = (CStr::from_ptr(name).to_bytes(), slice::from_raw_parts(arguments, count));
        let mut marks = sys::weir_marks;
        let result = on_call(Call { name, arguments, marks: &mut marks });
        sys::weir_marks = marks;
        match result {
            Ok(value) => value.into_raw(),
            Err(error) => sys::jv_invalid_with_msg(Value::string(&error).into_raw()),
        }
    }
}

extern "C" fn on_report(reports: *mut c_void, report: Jv) {
    // SAFETY: jq hands over the reference, and `compile` gave it this pointer.
    let (report, reports) = unsafe { (Value::from_raw(report), &mut *reports.cast::<Vec<String>>()) };
    reports.extend(report.ok().map(|report| report.to_text()));
}

extern "C" fn on_debug(_: *mut c_void, value: Jv) {
    log(value, |value| format!(r#"["DEBUG:",{}]"#, value.to_json()));
}

extern "C" fn on_stderr(_: *mut c_void, value: Jv) {
    log(value, Value::to_text);
}

/// The host sends a guest's standard output to the application's log.
fn log(value: Jv, format: impl Fn(&Value) -> String) {
    // SAFETY: jq hands over the reference.
    let value = unsafe { Value::from_raw(value) };
    if !is_redacting()
        && let Ok(value) = value
    {
        println!("{}", format(&value));
    }
}
