//! Wasmtime's settings, which the host and its compiler must have in common.

use std::num::NonZeroUsize;

use wasmtime::Engine;

/// The most frames of a guest's stack that a backtrace has.
pub const MAX_BACKTRACE_FRAMES: usize = 256;

pub fn new_engine() -> wasmtime::Result<Engine> {
    let mut config = wasmtime::Config::new();
    config.epoch_interruption(true);
    config.wasm_backtrace_max_frames(NonZeroUsize::new(MAX_BACKTRACE_FRAMES));
    Engine::new(&config)
}
