//! What all applications of a process share.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use parking_lot::{Mutex, RwLock};

use super::clients::{Clients, ConfigInForce};
use super::pauses::Pauses;
use super::standby::Standby;
use super::tables::HostTables;
use crate::config::Config;
use crate::document::Result;
use crate::kafka::Kafka;
use crate::manifest::Manifest;
use crate::sandbox::Sandbox;
use crate::state::Tables;
use crate::telemetry::Telemetry;
use crate::telemetry::otlp::SpanSink;

/// The configuration and the facilities that a process sets up once.
pub struct Services {
    pub in_force: RwLock<Arc<ConfigInForce>>,
    pub telemetry: Telemetry,
    pub sandbox: Sandbox,
    /// The state of tasks.
    pub tables: Arc<dyn Tables>,
    /// The tables of `table` parts.
    pub host_tables: HostTables,
    /// Where spans go, if a collector is configured.
    pub spans: Option<Arc<dyn SpanSink>>,
}

impl Services {
    /// The config in force. SIGHUP replaces it.
    pub fn config(&self) -> Arc<Config> {
        self.in_force.read().config.clone()
    }

    /// Kafka, with the host's own credentials.
    pub fn kafka(&self) -> Arc<Kafka> {
        self.in_force.read().host.kafka.clone()
    }

    pub fn clients_of(&self, team: Option<&str>) -> Option<Arc<Clients>> {
        self.in_force.read().clients_of(team).cloned()
    }

    /// The clients of an application's team. It fails if the name has changed hands since the manifest was loaded.
    pub fn clients_for(&self, manifest: &Manifest) -> Result<Arc<Clients>> {
        let in_force = self.in_force.read();
        let team = manifest.team.as_deref();
        let clients = in_force.clients_of(team).filter(|_| in_force.config.teams.team_of(&manifest.name) == team);
        clients.cloned().ok_or_else(|| manifest.at.invalid("the host's config has given its name to another team"))
    }
}

/// The services, together with what the supervisor tells all workers of the process.
pub(super) struct ProcessContext {
    pub services: Arc<Services>,
    /// How many workers the Kafka buffers are shared among.
    pub worker_count: AtomicUsize,
    pub standby: Arc<Mutex<Standby>>,
    pub pauses: Arc<Pauses>,
}
