//! Compiles one filter with jq, and runs it.

use std::ffi::{CStr, c_void};
use std::ptr;

use super::sys::{self, Jv};
use super::value::Value;

/// How deep the groups of a pattern may nest. The `jq` command sets the same.
const MAX_PATTERN_DEPTH: u32 = 1024;

/// A compiled filter, and how far it has come with its input.
pub struct Interpreter(*mut sys::State);

/// What a filter did next.
pub enum Step {
    Output(Value),
    /// It has no more outputs, or it called `halt`.
    End,
    /// It raised this error, or gave it to `halt_error`.
    Error(Value),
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

    /// Gives the filter an input. The steps end with the first that is not an output.
    pub fn start(&self, input: Value) -> impl Iterator<Item = Step> {
        // SAFETY: the state has a compiled filter. It consumes the input, and forgets any earlier one.
        unsafe { sys::jq_start(self.0, input.into_raw(), 0) };
        let mut has_ended = false;
        std::iter::from_fn(move || {
            let step = (!has_ended).then(|| self.step())?;
            has_ended = !matches!(step, Step::Output(_));
            Some(step)
        })
    }

    fn step(&self) -> Step {
        // SAFETY: the filter has started and not ended. Each function returns a new reference.
        unsafe {
            match Value::from_raw(sys::jq_next(self.0)) {
                Ok(output) => Step::Output(output),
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
    // SAFETY: jq hands over the reference, and a guest has one thread.
    let (value, is_redacting) = unsafe { (Value::from_raw(value), sys::weir_is_redacting) };
    if !is_redacting && let Ok(value) = value {
        println!("{}", format(&value));
    }
}
