//! Checks a component against its world.
//!
//! Wasmtime would refuse the same components, but in words that do not tell an author what to do. Each error
//! here is the rest of a sentence that starts with the component's name.

use wasmtime::component::Component;

use super::world::World;

const WASM_MAGIC: &[u8] = b"\0asm";
/// What follows the magic number in a core module. A component has another version there.
const CORE_MODULE_VERSION: &[u8] = &[1, 0, 0, 0];

/// Checks that the bytes start as those of a component do.
pub fn check_header(bytes: &[u8]) -> Result<(), String> {
    if bytes.is_empty() {
        return Err("is empty; build it again".into());
    }
    let Some(after_magic) = bytes.strip_prefix(WASM_MAGIC) else {
        return Err("is not WebAssembly; name the .wasm file that the build makes".into());
    };
    if after_magic.starts_with(CORE_MODULE_VERSION) {
        return Err("is a core Wasm module, not a component; build it for wasm32-wasip2".into());
    }
    Ok(())
}

/// Looks for the imports that authors ask for by mistake. The linker refuses any other that the world lacks.
pub fn check_imports(component: &Component, world: World) -> Result<(), String> {
    let has_timer_handler = has_timer_handler(component);
    for (import, _) in component.component_type().imports(component.engine()) {
        if let Some(objection) = objection_to(import, world, has_timer_handler) {
            return Err(format!("imports {import}, {objection}"));
        }
    }
    Ok(())
}

fn objection_to(import: &str, world: World, has_timer_handler: bool) -> Option<&'static str> {
    let interface = import.split('@').next().unwrap_or_default();
    match (interface, world) {
        ("weir:streams/spans", World::Converter) => None,
        ("weir:streams/spans", _) => Some("which only the converter may; use `trace` instead"),
        ("weir:streams/state" | "weir:streams/timers", World::Stream) => Some("so its part needs `stateful: true`"),
        ("weir:streams/state", World::Reducer) => {
            Some("which a reducer may not; its state is the aggregate's or the window's")
        }
        ("weir:streams/timers", World::Reducer | World::Converter) => Some("which only a stream part may"),
        ("weir:streams/timers", World::Stateful) if !has_timer_handler => {
            Some("but has no handler for them; in Rust, write `stream!(on_message, on_timer = on_timer)`")
        }
        _ if interface.starts_with("wasi:http/") => Some("but a guest has no network; build it without HTTP"),
        _ => None,
    }
}

/// The interface that the guests of a world must export.
struct RequiredExport {
    /// What an error calls such a guest.
    role: &'static str,
    interface: &'static str,
    functions: [&'static str; 2],
}

const PROCESSOR: RequiredExport = RequiredExport {
    role: "a stream part",
    interface: "weir:streams/processor@1.1.0",
    functions: ["start", "process"],
};
const REDUCER: RequiredExport =
    RequiredExport { role: "a reducer", interface: "weir:streams/reducer@1.1.0", functions: ["start", "reduce"] };

/// Checks that the world's functions are exported. Their types are checked when a guest instance is made.
pub fn check_exports(component: &Component, world: World) -> Result<(), String> {
    let RequiredExport { role, interface, functions } = match world {
        World::Reducer => REDUCER,
        World::Stream | World::Stateful | World::Converter => PROCESSOR,
    };
    if functions.iter().all(|function| exports_function(component, interface, function)) {
        return Ok(());
    }

    let component_type = component.component_type();
    let exports: Vec<_> = component_type.exports(component.engine()).map(|(name, _)| name).collect();
    Err(format!("is not {role}: it must export {interface}, and exports [{}]", exports.join(", ")))
}

pub fn has_timer_handler(component: &Component) -> bool {
    exports_function(component, "weir:streams/timer-handler@1.1.0", "fire")
}

fn exports_function(component: &Component, interface: &str, function: &str) -> bool {
    let Some(interface) = component.get_export_index(None, interface) else {
        return false;
    };
    component.get_export_index(Some(&interface), function).is_some()
}
