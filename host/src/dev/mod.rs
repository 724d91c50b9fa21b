//! What `weir dev` runs in place of real services, and what it shows.
//!
//! - `broker`, `registry` and `collector` stand in for Kafka, a schema registry and an OpenTelemetry collector.
//!   `listener` finds their ports.
//! - `rebuild` compiles guests when their sources change.
//! - `demo` runs the example applications when no others are named, and `demo_traffic` sends them messages.
//! - `report` prints counts, a `metrics_table` and traces. Other commands use its `text` and `timeline` too.

mod broker;
mod collector;
pub mod demo;
mod demo_traffic;
mod listener;
mod metrics_table;
pub mod rebuild;
mod registry;
pub mod report;
mod text;
mod timeline;

pub use broker::Broker;
pub use collector::Collector;
pub use registry::Registry;
pub use text::table;
pub use timeline::timeline;
