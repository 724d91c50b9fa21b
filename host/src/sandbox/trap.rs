//! Describes the error that ended a guest's call, in words for the guest's author.

use wasmtime::{Error, FrameInfo, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use super::host_state::HostState;
use super::limiter::LimitExceeded;
use crate::limit::Limit;
use crate::telemetry::cut;

const MAX_FUNCTION_NAME_BYTES: usize = 200;

/// A call that ended early, by a trap, at a limit, or because the guest broke the WIT's rules.
pub struct Trap {
    pub reason: String,
    /// A line for each frame. Each starts with a newline, so this can follow `reason` directly.
    pub backtrace: String,
    /// The limit that was exceeded, if that is the cause.
    pub limit: Option<Limit>,
}

impl Trap {
    pub(super) fn describe(error: &Error, host: &HostState) -> Self {
        let backtrace = format_backtrace(error);
        if let Some(exceeded) = error.downcast_ref::<LimitExceeded>() {
            return Self::at_limit(exceeded, backtrace);
        }
        if is_out_of_hostcall_fuel(error) {
            return Self::at_limit(&host.limiter.too_much_output(), backtrace);
        }
        Self { reason: reason(error, host), backtrace, limit: None }
    }

    fn at_limit(exceeded: &LimitExceeded, backtrace: String) -> Self {
        Self { reason: exceeded.to_string(), backtrace, limit: Some(exceeded.limit) }
    }
}

/// Whether the guest passed more bytes at once than `limits.batchOutput`.
///
/// Wasmtime keeps the type of this error private, so only its text tells. If an upgrade changes the text, the
/// `emit-padding` case of the quick test `a_guest_that_passes_a_limit_or_traps_fails_only_that_record` fails.
fn is_out_of_hostcall_fuel(error: &Error) -> bool {
    error.root_cause().to_string().contains("fuel allocated for hostcalls")
}

fn reason(error: &Error, host: &HostState) -> String {
    if error.downcast_ref::<I32Exit>().is_some() {
        return "the guest exited".into();
    }
    if let Some(wasmtime::Trap::StackOverflow) = error.downcast_ref() {
        return "the guest's calls nested too deep for its stack of 512 KiB".into();
    }
    // An SDK's panic handler fails the current input, with the panic's message, just before it traps.
    match host.effects.failures.last_key_value() {
        Some((_, failure)) => failure.shown.clone(),
        None => error.root_cause().to_string(),
    }
}

fn format_backtrace(error: &Error) -> String {
    match error.downcast_ref::<WasmBacktrace>() {
        Some(backtrace) => backtrace.frames().iter().map(format_frame).collect(),
        None => String::new(),
    }
}

fn format_frame(frame: &FrameInfo) -> String {
    let Some(name) = frame.func_name() else {
        return format!("\nat function {}", frame.func_index());
    };
    // The alternate form leaves out the symbol's hash.
    let name = format!("{:#}", rustc_demangle::demangle(name));
    format!("\nat {}", cut(&name, MAX_FUNCTION_NAME_BYTES))
}
