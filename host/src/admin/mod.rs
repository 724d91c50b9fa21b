//! The read-only HTTP server.
//!
//! `server` listens, and routes requests to `health`, to the metrics' `exposition` and to the `console`. All read
//! from the [`Admin`] in `state`. [`traces`] reads event traces back and [`totals`] sums up a metric, for the
//! console and for the commands.

mod console;
mod exposition;
mod health;
mod server;
mod state;
pub mod totals;
pub mod traces;

pub use state::Admin;
