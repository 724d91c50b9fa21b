//! The host's side of the interfaces that guests import.
//!
//! Each file implements the generated trait of one interface, and `time` those of two.
//! An error that a function returns traps the guest.
//! Wasmtime checks the size of a call's arguments against the store's host-call fuel before it copies them.

mod inputs;
mod metrics;
mod outputs;
mod spans;
mod state;
mod tables;
mod telemetry;
mod time;
mod wasi;

pub use state::GUEST_KEY_PREFIX;

use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Engine, Result};

use super::host_state::HostState;
use super::wit;
use super::world::World;

/// Tells the generated bindings that the store's data itself implements their traits.
type Implementor = HasSelf<HostState>;

/// Makes a linker with the interfaces that a guest of `world` may import, and no others.
pub fn linker(engine: &Engine, world: World) -> Result<Linker<HostState>> {
    let mut linker = Linker::new(engine);
    // A few functions are first linked with their interface, and then replaced.
    linker.allow_shadowing(true);

    wasi::add_to_linker(&mut linker)?;
    wit::types::add_to_linker::<_, Implementor>(&mut linker, |host| host)?;
    wit::inputs::add_to_linker::<_, Implementor>(&mut linker, |host| host)?;
    wit::outputs::add_to_linker::<_, Implementor>(&mut linker, |host| host)?;
    wit::telemetry::add_to_linker::<_, Implementor>(&mut linker, |host| host)?;
    telemetry::link_in_place_functions(&mut linker)?;
    wit::metrics::add_to_linker::<_, Implementor>(&mut linker, |host| host)?;
    wit::tables::add_to_linker::<_, Implementor>(&mut linker, |host| host)?;
    wit::clock::add_to_linker::<_, Implementor>(&mut linker, |host| host)?;

    if matches!(world, World::Stateful | World::Converter) {
        wit::state::add_to_linker::<_, Implementor>(&mut linker, |host| host)?;
    }
    if world == World::Stateful {
        wit::timers::add_to_linker::<_, Implementor>(&mut linker, |host| host)?;
    }
    if world == World::Converter {
        wit::spans::add_to_linker::<_, Implementor>(&mut linker, |host| host)?;
    }
    Ok(linker)
}

/// The `types` interface has no functions.
impl wit::types::Host for HostState {}
