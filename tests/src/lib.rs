//! What the tests need to drive the `weir` binary from outside.
//!
//! A test begins with a [`Rig`], which has a folder, a config and a broker. It writes manifests there, sends records
//! with [`kafka`], starts a [`Host`], and waits for the outcome with [`until`].
//!
//! - [`collector`] receives a host's telemetry, and [`services`] queries the real tools that show it.
//! - [`instrumented`] is a service before or after weir, which traces with the OpenTelemetry SDK.
//! - [`kafka_streams`] does the same work as weir, for comparison.
//! - [`nodes`] starts brokers that a test may kill, and [`link`] is a network that it may cut.
//! - [`issuer`] gives tokens, and [`stub`] is any other HTTP server.
//! - [`registry`] is a schema registry that a test may break.
//! - [`load`] and [`workload`] keep an application busy meanwhile.

mod certificates;
pub mod collector;
mod exposition;
mod files;
mod finished;
mod host;
pub mod instrumented;
pub mod issuer;
pub mod kafka;
pub mod kafka_streams;
pub mod link;
pub mod load;
mod net;
pub mod nodes;
pub mod registry;
mod rig;
pub mod secured;
pub mod services;
pub mod stub;
pub mod terminal;
pub mod trace_context;
mod values;
mod wait;
pub mod workload;

pub use certificates::certificates;
pub use files::{binary, distinct, distinct_guest, example_guest, fixture, guest, release_binary, repository, target};
pub use finished::{Finished, peak_memory_of};
pub use host::{Footprint, Host, cpu_seconds_in};
pub use kafka::Record;
pub use net::{free_port, get, http};
pub use registry::{Fault, Registry};
pub use rig::Rig;
pub use serde_json::{Value, json};
pub use values::{assert_has, field, uuid, with_doubles};
pub use wait::{size, until, until_equal};
