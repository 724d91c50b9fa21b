//! The process's Wasmtime engine, and what all guests share with it.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use wasmtime::Engine;
use wasmtime::component::{Component, Linker};

use super::cache::ComponentCache;
use super::host_state::HostState;
use super::imports;
use super::world::World;
use crate::telemetry::Logger;

/// How often a running guest is checked against its time limit.
const EPOCH_INTERVAL: Duration = Duration::from_millis(20);
const MAX_BACKTRACE_FRAMES: usize = 32;

/// Compiles and links guests. A process has one.
pub struct Sandbox {
    engine: Engine,
    linkers: Linkers,
    cache: ComponentCache,
}

/// A linker for each world. A privilege is an interface that the other linkers lack.
struct Linkers {
    stream: Linker<HostState>,
    stateful: Linker<HostState>,
    reducer: Linker<HostState>,
    converter: Linker<HostState>,
}

impl Sandbox {
    pub fn new(data_directory: &Path, logger: Logger) -> anyhow::Result<Self> {
        let mut config = wasmtime::Config::new();
        config.epoch_interruption(true);
        config.wasm_backtrace_max_frames(NonZeroUsize::new(MAX_BACKTRACE_FRAMES));
        let engine = Engine::new(&config)?;
        start_epoch_thread(&engine)?;

        let linkers = Linkers {
            stream: imports::linker(&engine, World::Stream)?,
            stateful: imports::linker(&engine, World::Stateful)?,
            reducer: imports::linker(&engine, World::Reducer)?,
            converter: imports::linker(&engine, World::Converter)?,
        };
        let cache = ComponentCache::new(&engine, data_directory, logger);
        Ok(Self { engine, linkers, cache })
    }

    /// Compiles a component, unless the cache has it. `digest` is the SHA-256 of `bytes`.
    pub(super) fn compile(&self, bytes: &[u8], digest: &str) -> wasmtime::Result<Arc<Component>> {
        self.cache.get_or_compile(&self.engine, bytes, digest)
    }

    pub(super) fn linker(&self, world: World) -> &Linker<HostState> {
        match world {
            World::Stream => &self.linkers.stream,
            World::Stateful => &self.linkers.stateful,
            World::Reducer => &self.linkers.reducer,
            World::Converter => &self.linkers.converter,
        }
    }
}

/// Starts the thread that advances the engine's epoch. It ends once the engine is dropped.
fn start_epoch_thread(engine: &Engine) -> std::io::Result<()> {
    let weak_engine = engine.weak();
    std::thread::Builder::new().name("guest-clock".into()).spawn(move || {
        while let Some(engine) = weak_engine.upgrade() {
            engine.increment_epoch();
            drop(engine);
            std::thread::sleep(EPOCH_INTERVAL);
        }
    })?;
    Ok(())
}
