//! What all applications of a process share.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use parking_lot::Mutex;

use super::standby::Standby;
use super::tables::HostTables;
use crate::config::Config;
use crate::kafka::Kafka;
use crate::registry::Registry;
use crate::sandbox::Sandbox;
use crate::state::Tables;
use crate::telemetry::Telemetry;
use crate::telemetry::otlp::SpanSink;

/// The configuration and the facilities that a process sets up once.
pub struct Services {
    pub config: Config,
    pub telemetry: Telemetry,
    pub sandbox: Sandbox,
    pub kafka: Arc<Kafka>,
    /// The schema registry, if one is configured.
    pub registry: Option<Arc<Registry>>,
    /// The state of tasks.
    pub tables: Arc<dyn Tables>,
    /// The tables of `table` parts.
    pub host_tables: HostTables,
    /// Where spans go, if a collector is configured.
    pub spans: Option<Arc<dyn SpanSink>>,
}

/// The services, together with what the supervisor tells all workers of the process.
pub(super) struct ProcessContext {
    pub services: Arc<Services>,
    /// How many workers the Kafka buffers are shared among.
    pub worker_count: AtomicUsize,
    pub standby: Arc<Mutex<Standby>>,
}
