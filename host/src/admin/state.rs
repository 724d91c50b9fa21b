//! What the server's handlers share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::cluster::ClusterMember;
use crate::runtime::{Services, Supervisor};

/// The admin server's view of the host.
pub struct Admin {
    /// Start-up is over, and no shutdown has begun.
    pub is_ready: AtomicBool,
    pub(super) supervisor: Arc<Supervisor>,
    pub(super) member: Arc<ClusterMember>,
}

impl Admin {
    pub fn new(supervisor: Arc<Supervisor>, member: Arc<ClusterMember>) -> Self {
        Self { is_ready: AtomicBool::new(false), supervisor, member }
    }

    pub(super) fn services(&self) -> &Services {
        &self.supervisor.services
    }

    /// Whether this instance hears from Kafka.
    pub(super) fn is_connected(&self) -> bool {
        self.member.is_connected()
    }
}
