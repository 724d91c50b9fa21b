//! Starts, swaps and stops applications, each on threads of its own.

mod admission;
mod adoption;
mod backlog;
mod cleaner;
mod connector;
mod desk;
mod probation;
mod runner;
#[cfg(test)]
mod simulation;
mod standby;
mod succession;
mod supervisor;
mod watcher;
mod worker;

use std::sync::Arc;

pub use desk::{Health, Rollback, State};
pub use standby::Standby;
pub use supervisor::{Status, Supervisor};
pub use watcher::Watcher;

use crate::config::Config;
use crate::kafka::Kafka;
use crate::parts::CompiledApplication;
use crate::sandbox::Sandbox;
use crate::state::Tables;
use crate::telemetry::Telemetry;
use crate::telemetry::otlp::SpanSink;

/// What all applications of a process share.
pub struct Services {
    pub config: Config,
    pub telemetry: Telemetry,
    pub sandbox: Sandbox,
    pub kafka: Arc<Kafka>,
    pub tables: Arc<dyn Tables>,
    pub spans: Option<Arc<dyn SpanSink>>,
}

/// A revision with its place in the application's history.
#[derive(Clone)]
pub struct Revision {
    /// It only ever rises: a rollback has a new one.
    pub number: u64,
    /// The digest of the manifest and the files that it names.
    pub bundle: String,
    pub compiled: Arc<CompiledApplication>,
}

impl std::fmt::Display for Revision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "version {} (revision {})", self.compiled.manifest.version, self.number)
    }
}
