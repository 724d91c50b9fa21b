//! Describes the error that ended a guest's call, in words for the guest's author.

use wasmtime::{Error, FrameInfo, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use super::host_state::HostState;
use super::limiter::LimitExceeded;
use crate::budgets::OutOfMemory;
use crate::limit::Limit;
use crate::telemetry::cut;

const MAX_FUNCTION_NAME_BYTES: usize = 200;
const MAX_SHOWN_FRAMES: usize = 32;

/// A call that ended early, by a trap, at a limit, or because the guest broke the WIT's rules.
pub struct Trap {
    pub reason: String,
    /// A line for each frame. Each starts with a newline, so this can follow `reason` directly.
    pub backtrace: String,
    /// The limit that was exceeded, if that is the cause.
    pub limit: Option<Limit>,
    /// It made room in memory for other calls, so no message is to blame.
    pub gave_way: bool,
}

impl Trap {
    pub(super) fn describe(error: &Error, host: &HostState) -> Self {
        let backtrace = format_backtrace(error);
        if let Some(exceeded) = error.downcast_ref::<LimitExceeded>() {
            return Self::at_limit(exceeded, backtrace);
        }
        if let Some(OutOfMemory { exceeded, gave_way }) = error.downcast_ref() {
            return Self { reason: exceeded.to_string(), backtrace, limit: Some(exceeded.limit), gave_way: *gave_way };
        }
        if is_out_of_hostcall_fuel(error) {
            return Self::at_limit(&host.limiter.too_much_output(), backtrace);
        }
        Self { reason: reason(error, host), backtrace, limit: None, gave_way: false }
    }

    fn at_limit(exceeded: &LimitExceeded, backtrace: String) -> Self {
        Self { reason: exceeded.to_string(), backtrace, limit: Some(exceeded.limit), gave_way: false }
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
    let frames = error.downcast_ref::<WasmBacktrace>().map(WasmBacktrace::frames).unwrap_or_default();
    frames.iter().take(MAX_SHOWN_FRAMES).map(|frame| format!("\nat {}", function_name(frame))).collect()
}

pub(super) fn function_name(frame: &FrameInfo) -> String {
    let Some(name) = frame.func_name() else {
        return format!("function {}", frame.func_index());
    };
    // The alternate form leaves out the symbol's hash.
    let name = format!("{:#}", rustc_demangle::demangle(name));
    cut(&name, MAX_FUNCTION_NAME_BYTES).into_owned()
}
