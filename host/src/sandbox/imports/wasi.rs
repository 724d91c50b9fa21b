//! WASI 0.2. It is Wasmtime's own, except that a sleep counts against the time limit.

use std::time::Duration;

use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;

use crate::sandbox::host_state::HostState;

const NANOS_PER_MILLI: u64 = 1_000_000;

/// Files and sockets are linked, since interpreters import them, but none is granted.
/// The linker must allow shadowing, since this replaces the monotonic clock.
pub fn add_to_linker(linker: &mut Linker<HostState>) -> Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    monotonic_clock::add_to_linker::<_, HasSelf<HostState>>(linker, |host| host)
}

impl monotonic_clock::Host for HostState {
    fn now(&mut self) -> Result<u64> {
        self.clocks().now()
    }

    fn resolution(&mut self) -> Result<u64> {
        self.clocks().resolution()
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        let now = self.now()?;
        self.subscribe_duration(when.saturating_sub(now))
    }

    fn subscribe_duration(&mut self, nanos: u64) -> Result<Resource<DynPollable>> {
        // The timer rounds up to whole milliseconds.
        self.limiter.charge_sleep(Duration::from_millis(nanos.div_ceil(NANOS_PER_MILLI)))?;
        if let Some(repeatable) = &self.wasi.repeatable {
            repeatable.note_sleep(nanos);
        }
        self.clocks().subscribe_duration(nanos)
    }
}
