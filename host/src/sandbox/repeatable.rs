//! Clocks and random numbers that depend on a guest's inputs alone, so that two runs give the same.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtxBuilder};
use xxhash_rust::xxh3::xxh3_64;

use crate::message::{Origin, scramble};
use crate::telemetry::clock::NANOS_PER_MILLI;

/// Each reading moves the monotonic clock on by this, so that a guest which waits for it gets to its end.
const NANOS_PER_READING: u64 = 1000;

/// The source of one guest instance's times and random numbers. Its clones share it.
#[derive(Clone)]
pub struct Repeatable(Arc<Mutex<State>>);

struct State {
    part_hash: u64,
    /// What the latest call's seed was made of.
    seed: u64,
    random: fastrand::Rng,
    wall_nanos: u64,
    monotonic_nanos: u64,
}

impl Repeatable {
    /// Until the first call the clocks stand at `now`, in milliseconds since the epoch.
    pub fn new(part: &str, now: i64) -> Self {
        let (part_hash, nanos) = (xxh3_64(part.as_bytes()), nanos_of(now));
        let random = fastrand::Rng::with_seed(part_hash);
        Self(Arc::new(Mutex::new(State { part_hash, seed: 0, random, wall_nanos: nanos, monotonic_nanos: nanos })))
    }

    pub fn install(&self, builder: &mut WasiCtxBuilder) {
        builder.wall_clock(self.clone()).monotonic_clock(self.clone());
        builder.secure_random(self.clone()).insecure_random(self.clone()).insecure_random_seed(0);
    }

    /// The numbers start anew for each source record. So a version that draws more for one is not off for the rest.
    pub fn begin_call(&self, origin: &Origin, now: i64) {
        let mut state = self.0.lock();
        let seed = scramble(scramble(state.part_hash ^ origin.offset as u64) ^ now as u64);
        if seed != state.seed {
            (state.seed, state.random) = (seed, fastrand::Rng::with_seed(seed));
        }
        state.wall_nanos = nanos_of(now);
        state.monotonic_nanos = state.monotonic_nanos.max(state.wall_nanos);
    }

    pub fn note_sleep(&self, nanos: u64) {
        let mut state = self.0.lock();
        state.wall_nanos = state.wall_nanos.saturating_add(nanos);
        state.monotonic_nanos = state.monotonic_nanos.saturating_add(nanos);
    }
}

fn nanos_of(millis: i64) -> u64 {
    u64::try_from(millis).unwrap_or(0).saturating_mul(NANOS_PER_MILLI)
}

impl HostWallClock for Repeatable {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(NANOS_PER_MILLI)
    }

    fn now(&self) -> Duration {
        Duration::from_nanos(self.0.lock().wall_nanos)
    }
}

impl HostMonotonicClock for Repeatable {
    fn resolution(&self) -> u64 {
        NANOS_PER_READING
    }

    fn now(&self) -> u64 {
        let mut state = self.0.lock();
        state.monotonic_nanos = state.monotonic_nanos.saturating_add(NANOS_PER_READING);
        state.monotonic_nanos
    }
}

impl rand::TryRng for Repeatable {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(self.0.lock().random.u32(..))
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.0.lock().random.u64(..))
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.0.lock().random.fill(bytes);
        Ok(())
    }
}
