//! Runs guests in Wasmtime: loads components, grants them interfaces, holds them to limits and answers their calls.
//!
//! From the longest-lived to the shortest:
//!
//! - [`Sandbox`] (`engine`) is the process's. It has the engine, a linker for each `world`, and the `cache` of what
//!   the `compiler` has made. Both go by `engine_config`. The `profiler` samples guests on request.
//! - [`Program`] is a part's component (`source`), compiled and checked (`validation`). All workers share it.
//! - [`Guest`] is one worker's handle on a program. It makes a new guest instance (`instance`) after each `trap`.
//! - `host_state` is the data of a guest instance's store, with its `limiter` and its `wasi` context. For
//!   `weir diff`, that has `repeatable` clocks and random numbers.
//! - [`CallEffects`] (`effects`) is what one call did. It is staged by input, so a failed input's share can be dropped.
//!
//! `wit` has the generated bindings, and `imports` implements them. A `timer` comes to a guest as a message.

mod cache;
mod compiler;
mod effects;
mod engine;
mod engine_config;
mod failure_reason;
mod guest;
mod host_state;
mod imports;
mod instance;
mod limiter;
mod log_stream;
mod profiler;
mod program;
mod repeatable;
mod source;
mod span_sources;
mod timer;
mod trap;
mod validation;
mod wasi;
mod wit;
mod world;

pub use compiler::{COMPILER_ARGUMENT, compile_in_child_processes, run_compiler};
pub use effects::{BatchTelemetry, CallEffects, Output, OutputOverrides, TimerAction, TimerChange};
pub use engine::Sandbox;
pub use failure_reason::FailureReason;
pub use guest::{CallError, Guest};
pub use host_state::CallInputs;
pub use imports::GUEST_KEY_PREFIX;
pub use profiler::{FunctionSamples, GuestProfile, Profiling, SAMPLE_INTERVAL};
pub use program::Program;
pub use timer::{TimeBase, Timer};
pub use trap::Trap;
pub use wit::TOMBSTONE_TEXT;
