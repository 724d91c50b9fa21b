//! weir's host: it owns Kafka, the counters and the exporters, and runs guests in a sandbox.
//!
//! A module imports only from those below it in this list.

pub mod manifest;

pub mod config;

pub mod document;
pub mod message;

/// weir's own version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
