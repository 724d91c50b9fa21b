//! Wasmtime: loads components, grants them interfaces, holds them to limits, and answers their calls.

mod cache;
mod guest;
mod imports;
mod jq_errors;
mod meter;
mod program;
mod reason;
mod span_sources;
mod staging;
mod wasi;
mod wit;

use std::path::Path;
use std::time::Duration;

use wasmtime::Engine;
use wasmtime::component::Linker;

pub use guest::{CallError, Guest, Trap};
pub use program::Program;
pub use reason::FailureReason;
pub use staging::{Output, Reply};

use self::cache::Cache;
use self::staging::Host;
use crate::telemetry::Logger;

/// How often a running guest is checked against its time limit.
const TICK: Duration = Duration::from_millis(20);

/// What a guest is for, which decides what it must export and what it may import.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum World {
    Stream,
    Stateful,
    Reducer,
    Converter,
}

pub struct Sandbox {
    engine: Engine,
    /// One for each world. A privilege is an interface that the other linkers lack.
    linkers: Vec<Linker<Host>>,
    cache: Cache,
}

impl Sandbox {
    pub fn new(data_directory: &Path, logger: Logger) -> anyhow::Result<Self> {
        let mut config = wasmtime::Config::new();
        config.epoch_interruption(true).wasm_backtrace_max_frames(32.try_into().ok());
        let engine = Engine::new(&config)?;
        let ticked = engine.weak();
        std::thread::Builder::new().name("guest-clock".into()).spawn(move || {
            while ticked.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                std::thread::sleep(TICK);
            }
        })?;
        let worlds = [World::Stream, World::Stateful, World::Reducer, World::Converter];
        let linkers = worlds.into_iter().map(|world| imports::linker(&engine, world)).collect::<Result<_, _>>()?;
        Ok(Self { cache: Cache::new(&engine, data_directory, logger), engine, linkers })
    }
}
