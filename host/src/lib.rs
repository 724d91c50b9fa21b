//! weir's host: it owns Kafka, the counters and the exporters, and runs guests in a sandbox.
//!
//! A module imports only from the groups below its own. docs/architecture.md says what each is for, and follows one
//! message through them.

pub mod cli;

pub mod dev;

pub mod diff;

pub mod project;

pub mod admin;

pub mod operations;

pub mod cluster;

pub mod runtime;

pub mod kafka;

pub mod parts;

pub mod sandbox;

pub mod tables;

pub mod budgets;

pub mod formats;
pub mod layout;
pub mod state;
pub mod telemetry;

pub mod manifest;
pub mod registry;

pub mod sign_in;

pub mod config;

pub mod document;
pub mod schema;

pub mod folder;
pub mod message;

pub mod allocator;
pub mod limit;

/// weir's own version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
