//! A part's logic, compiled, checked against its world and linked.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wasmtime::component::InstancePre;

use super::cache::CompiledComponent;
use super::compiler::CompileError;
use super::engine::Sandbox;
use super::host_state::{GuestKind, HostState};
use super::profiler::{ProfileTarget, Profiles, interpreter_in};
use super::source::{ComponentSource, Settings};
use super::validation;
use super::wit::{processor, reducer, timer_handler};
use super::world::World;
use crate::budgets::{Exceeded, MemoryBudget};
use crate::config::Limits;
use crate::document::{Invalid, Location};
use crate::manifest::{Code, GuestSpec, Part};
use crate::telemetry::{PartTelemetry, cut};

const MAX_PROBLEM_BYTES: usize = 2048;

/// All that is needed to make the guest instances of one part. Every worker shares it.
pub struct Program {
    /// The component's SHA-256.
    pub digest: String,
    pub(super) world: World,
    pub(super) kind: GuestKind,
    pub(super) instance_pre: InstancePre<HostState>,
    pub(super) exports: ExportIndices,
    pub(super) settings: Settings,
    /// The names in the part's `tables`.
    pub(super) listed_tables: Arc<[String]>,
    pub(super) telemetry: Arc<PartTelemetry>,
    pub(super) limits: Limits,
    /// What errors call the component.
    pub(super) name: String,
    /// Where the manifest names it.
    pub(super) location: Location,
    pub(super) memory: Arc<MemoryBudget>,
    /// When a call last trapped for `totalMemory`, and its reason.
    pub(super) memory_shortage: Mutex<Option<(Instant, String)>>,
    /// It is as in the [`Sandbox`].
    pub(super) repeatable_from: Option<i64>,
    pub(super) profiles: Arc<Profiles>,
    pub(super) profile_target: Arc<ProfileTarget>,
    /// The cache shares a component for as long as a program holds it.
    _compiled: Arc<CompiledComponent>,
}

/// Where a component has the functions that the host calls.
pub(super) enum ExportIndices {
    Processor(processor::GuestIndices, Option<timer_handler::GuestIndices>),
    Reducer(reducer::GuestIndices),
}

impl Program {
    /// Why a call has trapped for `totalMemory`, if one has within this time.
    pub fn memory_shortage_within(&self, time: Duration) -> Option<String> {
        self.memory_shortage.lock().clone().filter(|(at, _)| at.elapsed() < time).map(|(_, reason)| reason)
    }

    /// Whether the guest has a handler for timers.
    pub fn has_timers(&self) -> bool {
        matches!(self.exports, ExportIndices::Processor(_, Some(_)))
    }

    /// `spec` is one of the part's guests.
    pub fn load(
        sandbox: &Sandbox,
        part: &Part,
        spec: &GuestSpec,
        telemetry: Arc<PartTelemetry>,
        limits: Limits,
    ) -> Result<Self, Invalid> {
        let world = World::of(&part.kind);
        let ComponentSource { name, bytes, digest, settings, kind } = ComponentSource::of(spec, &part.kind);
        let invalid = |problem: String| spec.at.invalid(format_args!("{name} {}", cut(&problem, MAX_PROBLEM_BYTES)));

        validation::check_header(bytes).map_err(invalid)?;
        let compiled = match spec.code {
            Code::Component { .. } => sandbox.compile(bytes, &digest, telemetry.team.as_deref()),
            Code::Jq(_) | Code::Pipeline(_) | Code::StockConverter => sandbox.compile_stock(bytes, &digest),
        };
        let compiled = compiled.map_err(|error| match error {
            CompileError::Damaged(cause) => invalid(format!("is damaged or cut short; build it again ({cause})")),
            CompileError::Failed(cause) => invalid(format!("does not compile, since the compiler failed ({cause})")),
            CompileError::Exceeded(it) => Exceeded { what: format!("{name} {}", it.what), ..it }.at(&spec.at),
        })?;
        let component = compiled.component.clone();
        // The one guest of all pipelines imports all that any of them needs.
        let linked_as = if kind == GuestKind::StockPipeline { World::Stateful } else { world };
        validation::check_imports(&component, linked_as).map_err(invalid)?;
        validation::check_exports(&component, world).map_err(invalid)?;

        let instance_pre = sandbox.linker(linked_as).instantiate_pre(&component).map_err(|error| {
            invalid(format!("needs what this host does not have; check its WIT and its SDK's version ({error:#})"))
        })?;
        let has_handler = match &spec.code {
            Code::Pipeline(program) => program.has_timers,
            _ => validation::has_timer_handler(&component),
        };
        let exports =
            ExportIndices::find(&instance_pre, world, has_handler).map_err(|error| invalid(error.to_string()))?;

        let profile_target = ProfileTarget {
            application: telemetry.application.clone(),
            part: part.written_name().into(),
            digest: digest.clone(),
            interpreter: match kind {
                GuestKind::StockJq => Some("jq"),
                GuestKind::StockPipeline => Some("pipeline"),
                GuestKind::Other => interpreter_in(bytes),
            },
            component,
        };

        Ok(Self {
            digest,
            world,
            kind,
            instance_pre,
            exports,
            settings,
            listed_tables: part.tables.iter().map(|table| table.name.clone()).collect(),
            telemetry,
            limits,
            name: name.into(),
            location: spec.at.clone(),
            memory: sandbox.budgets.memory.clone(),
            memory_shortage: Mutex::default(),
            repeatable_from: sandbox.repeatable_from,
            profiles: sandbox.profiles.clone(),
            profile_target: Arc::new(profile_target),
            _compiled: compiled,
        })
    }
}

impl ExportIndices {
    fn find(instance_pre: &InstancePre<HostState>, world: World, has_handler: bool) -> wasmtime::Result<Self> {
        match world {
            World::Reducer => reducer::GuestIndices::new(instance_pre).map(Self::Reducer),
            World::Stream | World::Stateful | World::Converter => {
                let handler = has_handler.then(|| timer_handler::GuestIndices::new(instance_pre)).transpose()?;
                Ok(Self::Processor(processor::GuestIndices::new(instance_pre)?, handler))
            }
        }
    }
}
