//! What a worker is given from outside.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::budgets::{CpuGate, MemoryShare};
use crate::layout::Layout;
use crate::parts::Topology;
use crate::runtime::pauses::{Pause, PauseWatch};
use crate::runtime::standby::Standby;
use crate::runtime::worker_handle::WorkerHandle;
use crate::state::Tables;
use crate::telemetry::otlp::SpanSink;
use crate::telemetry::{Logger, Metrics};

/// The application that a worker runs and the services that it uses. It stays the same for one connection to Kafka.
pub struct WorkerContext {
    /// The topology, with its changelogs named as `layout` has them.
    pub topology: Arc<Topology>,
    /// The layout that was in force when the worker was admitted.
    pub layout: Layout,
    pub handle: Arc<WorkerHandle>,
    pub standby: Arc<Mutex<Standby>>,
    pub pause_watch: PauseWatch,
    /// The pause under which the worker connected. It ends once that changes.
    pub pause: Pause,
    pub tables: Arc<dyn Tables>,
    pub cpu: Arc<CpuGate>,
    /// Counts a large pending commit towards `limits.totalMemory`.
    pub uncommitted: MemoryShare,
    pub spans: Option<Arc<dyn SpanSink>>,
    pub metrics: Arc<Metrics>,
    pub logger: Logger,
    /// The configured time between two commits. Without it, the guarantee decides.
    pub commit_interval: Option<Duration>,
}
