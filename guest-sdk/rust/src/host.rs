//! The host's functions: the WIT's imports in a component, and the tester's fakes anywhere else.

#[cfg(target_family = "wasm")]
pub use crate::bindings::weir::streams::{clock, inputs, metrics, outputs, state, tables, telemetry, timers};
#[cfg(not(target_family = "wasm"))]
pub use crate::testing::fake_host::{clock, inputs, metrics, outputs, state, tables, telemetry, timers};
