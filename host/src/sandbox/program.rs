//! A part's logic, compiled and checked against its world.

use std::sync::{Arc, LazyLock};

use serde_json::json;
use wasmtime::component::{Component, InstancePre};

use super::staging::Host;
use super::wit::{processor, reducer};
use super::{Sandbox, World};
use crate::config::Limits;
use crate::document::{Location, Result};
use crate::manifest::{Code, GuestSpec};
use crate::message::object::digest;
use crate::telemetry::{PartTelemetry, cut};

const JQ: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/weir_jq.wasm"));
const CONVERTER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/weir_converter.wasm"));
static JQ_DIGEST: LazyLock<String> = LazyLock::new(|| digest(JQ));

/// Where a component has the functions that the host calls.
pub(super) enum ExportIndices {
    Processor(processor::GuestIndices),
    Reducer(reducer::GuestIndices),
}

pub struct Program {
    /// The component's SHA-256.
    pub digest: String,
    pub(super) world: World,
    /// It is the stock jq guest.
    pub(super) is_jq: bool,
    pub(super) linked: InstancePre<Host>,
    pub(super) exports: ExportIndices,
    pub(super) settings: String,
    pub(super) voice: Arc<PartTelemetry>,
    pub(super) limits: Limits,
    /// What errors call it, and where the manifest has it.
    pub(super) named: (String, Location),
    /// Keeps it in the cache.
    _component: Arc<Component>,
}

impl Program {
    pub fn load(
        sandbox: &Sandbox,
        logic: &GuestSpec,
        world: World,
        voice: Arc<PartTelemetry>,
        limits: Limits,
    ) -> Result<Self> {
        let (name, bytes, digest, settings) = match &logic.code {
            Code::Component { file, bytes } => (file.as_str(), &bytes[..], digest(bytes), logic.settings.clone()),
            Code::Jq(filter) => ("jq", JQ, JQ_DIGEST.clone(), json!({"filter": filter, "settings": logic.settings})),
            Code::StockConverter => ("the converter", CONVERTER, digest(CONVERTER), logic.settings.clone()),
        };
        let invalid = |problem: String| logic.at.invalid(format_args!("{name} {}", cut(&problem, 2048)));
        check_header(bytes).map_err(|problem| invalid(problem.into()))?;
        let component = (sandbox.cache.compile(&sandbox.engine, bytes, &digest))
            .map_err(|error| invalid(format!("is damaged or cut short; build it again ({})", error.root_cause())))?;
        let ty = component.component_type();
        ty.imports(&sandbox.engine).try_for_each(|(import, _)| check_import(import, world)).map_err(invalid)?;

        let (interface, function, kind) = match world {
            World::Reducer => ("weir:streams/reducer@1.0.0", "reduce", "a reducer"),
            _ => ("weir:streams/processor@1.0.0", "process", "a stream part"),
        };
        let export = |name| component.get_export_index(Some(&component.get_export_index(None, interface)?), name);
        if export("start").is_none() || export(function).is_none() {
            let exports: Vec<_> = ty.exports(&sandbox.engine).map(|(name, _)| name).collect();
            return Err(invalid(format!(
                "is not {kind}: it must export {interface}, and exports [{}]",
                exports.join(", ")
            )));
        }
        let linked = (sandbox.linkers[world as usize].instantiate_pre(&component)).map_err(|error| {
            invalid(format!("needs what this host does not have; check its WIT and its SDK's version ({error:#})"))
        })?;
        let exports = match world {
            World::Reducer => reducer::GuestIndices::new(&linked).map(ExportIndices::Reducer),
            _ => processor::GuestIndices::new(&linked).map(ExportIndices::Processor),
        };
        let exports = exports.map_err(|error| invalid(error.to_string()))?;
        Ok(Self {
            digest,
            world,
            is_jq: matches!(logic.code, Code::Jq(_)),
            linked,
            exports,
            settings: settings.to_string(),
            voice,
            limits,
            named: (name.into(), logic.at.clone()),
            _component: component,
        })
    }
}

fn check_header(bytes: &[u8]) -> std::result::Result<(), &'static str> {
    match bytes {
        [] => Err("is empty; build it again"),
        [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => {
            Err("is a core Wasm module, not a component; build it for wasm32-wasip2")
        }
        [0, b'a', b's', b'm', ..] => Ok(()),
        _ => Err("is not WebAssembly; name the .wasm file that the build makes"),
    }
}

/// The linker would refuse these too, but in less helpful words.
fn check_import(import: &str, world: World) -> std::result::Result<(), String> {
    let objection = match (import.split('@').next().unwrap_or_default(), world) {
        ("weir:streams/spans", World::Converter) => return Ok(()),
        ("weir:streams/spans", _) => "which only the converter may; use `trace` instead",
        ("weir:streams/state", World::Stream) => "so its part needs `stateful: true`",
        ("weir:streams/state", World::Reducer) => "which a reducer may not; its state is the aggregate's",
        (name, _) if name.starts_with("wasi:http/") => "but a guest has no network; build it without HTTP",
        _ => return Ok(()),
    };
    Err(format!("imports {import}, {objection}"))
}
