//! The read-only HTTP server.
//!
//! `server` listens, and routes requests to `health`, to the metrics' `exposition` and to the `console`. All read
//! from the [`Admin`] in `state`, and show what the `viewer` may see. [`traces`] reads event traces back and
//! [`largest_series`] sums up a metric, for the console and for the commands.

mod console;
mod exposition;
mod health;
pub mod largest_series;
mod server;
mod state;
pub mod traces;
mod viewer;

pub use state::Admin;
