//! The process's Wasmtime engine, and what all guests share with it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use wasmtime::Engine;
use wasmtime::component::Linker;

use super::cache::{CompiledComponent, ComponentCache};
use super::compiler::CompileError;
use super::engine_config::new_engine;
use super::host_state::HostState;
use super::imports;
use super::profiler::{Profiles, SAMPLE_INTERVAL};
use super::world::World;
use crate::budgets::{Budgets, CompileLimits, Need};
use crate::config::Config;
use crate::telemetry::Logger;

/// How often a running guest is checked against its time limit.
const EPOCH_INTERVAL: Duration = Duration::from_millis(20);

/// Compiles and links guests. A process has one.
pub struct Sandbox {
    pub budgets: Arc<Budgets>,
    pub profiles: Arc<Profiles>,
    /// If this is set, the guests that are loaded get repeatable clocks and random numbers, and start at this time.
    pub repeatable_from: Option<i64>,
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
    /// Makes a sandbox with the config's data directory and budgets.
    pub fn configured(config: &Config, logger: Logger) -> anyhow::Result<Self> {
        let sandbox = Self::new(&config.data_directory, logger)?;
        sandbox.budgets.configure(config);
        Ok(sandbox)
    }

    /// Makes a sandbox with no budgets.
    pub fn new(data_directory: &Path, logger: Logger) -> anyhow::Result<Self> {
        let engine = new_engine()?;
        let profiles = Arc::<Profiles>::default();
        start_epoch_thread(&engine, profiles.clone())?;

        let linkers = Linkers {
            stream: imports::linker(&engine, World::Stream)?,
            stateful: imports::linker(&engine, World::Stateful)?,
            reducer: imports::linker(&engine, World::Reducer)?,
            converter: imports::linker(&engine, World::Converter)?,
        };
        let cache = ComponentCache::new(&engine, data_directory, logger);
        Ok(Self { budgets: Arc::default(), profiles, repeatable_from: None, engine, linkers, cache })
    }

    /// Compiles a team's component, unless the cache has it. `digest` is the SHA-256 of `bytes`.
    pub(super) fn compile(
        &self,
        bytes: &[u8],
        digest: &str,
        team: Option<&str>,
    ) -> Result<Arc<CompiledComponent>, CompileError> {
        let reserve = |size| self.budgets.room.reserve(team, Need::of_bytes(size), None);
        self.cache.get_or_compile(&self.engine, bytes, digest, &self.budgets.compile_limits(team), reserve)
    }

    /// As [`compile`](Self::compile), for a component that is built into weir. That has no time limit.
    pub(super) fn compile_stock(&self, bytes: &[u8], digest: &str) -> Result<Arc<CompiledComponent>, CompileError> {
        let limits = CompileLimits { time: Duration::MAX, ..self.budgets.compile_limits(None) };
        let reserve = |_| self.budgets.room.reserve(None, Need::default(), None);
        self.cache.get_or_compile(&self.engine, bytes, digest, &limits, reserve)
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
fn start_epoch_thread(engine: &Engine, profiles: Arc<Profiles>) -> std::io::Result<()> {
    let weak_engine = engine.weak();
    std::thread::Builder::new().name("guest-clock".into()).spawn(move || {
        while let Some(engine) = weak_engine.upgrade() {
            engine.increment_epoch();
            drop(engine);
            std::thread::sleep(if profiles.is_on() { SAMPLE_INTERVAL } else { EPOCH_INTERVAL });
        }
    })?;
    Ok(())
}
