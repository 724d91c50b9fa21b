//! What the server's handlers share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::cluster::ClusterMember;
use crate::registry::Lookups;
use crate::runtime::{Services, Supervisor};

/// The admin server's view of the host.
pub struct Admin {
    /// Start-up is over, and no shutdown has begun.
    pub is_ready: AtomicBool,
    pub(super) supervisor: Arc<Supervisor>,
    pub(super) member: Arc<ClusterMember>,
    /// The console's way to the schema registry, if there is one.
    pub(super) lookups: Option<Arc<Lookups>>,
}

impl Admin {
    pub fn new(supervisor: Arc<Supervisor>, member: Arc<ClusterMember>) -> Self {
        let lookups = supervisor.services.registry.clone().map(Lookups::new);
        Self { is_ready: AtomicBool::new(false), supervisor, member, lookups }
    }

    pub(super) fn services(&self) -> &Services {
        &self.supervisor.services
    }

    /// Whether this instance hears from Kafka.
    pub(super) fn is_connected(&self) -> bool {
        self.member.is_connected()
    }
}
