//! Metrics, logs and event traces, and how they leave the process.
//!
//! - [`Telemetry`] (`process`) is the process's handle on `metrics`, `logs` and the sampler.
//! - [`PartTelemetry`] (`part`) binds those to one part, so that a guest cannot report as another.
//!   `subpart_names` and `guest_subparts` decide what a guest may count.
//! - `tracing` decides which trace a message is in, and writes its event traces.
//! - [`instruments`] lists weir's own metrics, and [`declared`] has those of manifests.
//! - [`otlp`] exports metrics, logs and spans, and [`stderr`] takes the log's lines. Event traces go to Kafka, with
//!   the batch that made them.
//! - [`clock`], `thread_clock`, `text` and `value` are what all of these share.

pub mod clock;
mod guest_subparts;
pub mod instruments;
mod logs;
mod metrics;
pub mod otlp;
mod part;
mod process;
pub mod stderr;
mod subpart_names;
mod text;
mod thread_clock;
mod tracing;
mod value;

pub use guest_subparts::GuestSubparts;
pub use logs::{LogRecord, LogSource, Logger, Logs};
pub use metrics::{
    Account, Exemplar, GaugeShare, Instrument, InstrumentKind, Metrics, Number, PendingAges, PendingCounts, Point,
    Series, TEAM, declared,
};
pub use part::{PartTelemetry, Subpart};
pub use process::{DebugSettings, Telemetry};
pub use text::{cut, printable, printable_json};
pub use thread_clock::thread_cpu_time;
pub use tracing::{Event, EventTraces, MAX_SHOWN_BYTES, PartitionHash, Propagator, Samplers, Tracer, attributes};
pub use value::Value;

/// The value of `profile.frame.type`, and the service that the runtime's own telemetry comes from.
pub const SERVICE: &str = "json-streams";
