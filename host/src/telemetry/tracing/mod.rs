//! Event traces.
//!
//! The `propagator` decides which trace a message is in, and the `sampler` whether that is kept. The `tracer` writes a
//! part's events and their `attributes` into `event_traces`, after `payload` has removed what may not be shown.

pub mod attributes;
mod event_traces;
mod payload;
mod propagator;
mod sampler;
mod tracer;

pub use event_traces::EventTraces;
pub use propagator::{MAX_SHOWN_BYTES, PartitionHash, Propagator};
pub use sampler::Samplers;
pub use tracer::{Event, Tracer};
