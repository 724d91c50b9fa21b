//! Sends metrics, logs and spans to a collector, from tokio's threads.
//!
//! This uses the protocol's own types and not the OpenTelemetry SDK. The converter's offsets may move only once
//! the collector has accepted its spans or refused them for good, and the SDK does not say when that is.
//!
//! - `exporters` starts a task for metrics and one for logs, whose requests `encode` builds. Workers hand their
//!   `spans` over themselves.
//! - Each `signal` has a `client`, which splits and retries requests, reads a `partial_success`, and keeps a
//!   `problem_log`.
//! - A client sends through `grpc` or `http`, with protobuf or `json`. Both give an `outcome`.

mod client;
mod encode;
mod exporters;
mod grpc;
mod http;
mod json;
mod outcome;
mod partial_success;
mod problem_log;
mod signal;
mod spans;

pub use encode::attribute;
pub use exporters::Exporters;
pub use spans::{Delivery, Span, SpanSender, SpanSink, SpanSource};

const USER_AGENT: &str = concat!("weir/", env!("CARGO_PKG_VERSION"));
