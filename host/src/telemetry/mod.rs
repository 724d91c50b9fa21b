//! Metrics, logs and event traces, and how they leave the process.
//!
//! - [`Telemetry`] (`process`) is the process's handle on `metrics`, `logs` and the `sampler`.
//! - [`PartTelemetry`] (`part`) binds those to one part, so that a guest cannot report as another.
//!   `subpart_names` and `guest_subparts` decide what a guest may count.
//! - `tracer` writes a part's event traces into `event_traces`, after `payload` has removed what may not be shown.
//! - [`instruments`] lists every metric.
//! - [`otlp`] exports metrics, logs and spans, and [`stderr`] takes the log's lines. Event traces go to Kafka, with
//!   the batch that made them.
//! - [`clock`], `text` and `value` are what all of these share.

pub mod clock;
mod event_traces;
mod guest_subparts;
pub mod instruments;
mod logs;
mod metrics;
pub mod otlp;
mod part;
mod payload;
mod process;
mod sampler;
pub mod stderr;
mod subpart_names;
mod text;
mod tracer;
mod value;

pub use event_traces::EventTraces;
pub use guest_subparts::GuestSubparts;
pub use logs::{LogRecord, LogSource, Logger, Logs};
pub use metrics::{GaugeShare, Instrument, InstrumentKind, Metrics, PendingCounts, Point, Series};
pub use part::{PartTelemetry, Subpart};
pub use process::Telemetry;
pub use sampler::Sampler;
pub use subpart_names::check_subpart;
pub use text::{cut, printable};
pub use value::Value;

/// The value of `profile.frame.type`, and the service that the runtime's own telemetry comes from.
pub const SERVICE: &str = "json-streams";
