//! This process as one of a cluster: what its threads share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;

use super::overview::Overview;
use super::records::{DeploymentAck, Key};
use super::state::ClusterState;
use super::topic::ControlTopic;
use super::upgrade::EarlierHosts;
use crate::config::Config;
use crate::runtime::{Standby, Supervisor};
use crate::telemetry::clock;

/// The longest that a member's thread waits before it looks whether the member is leaving.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How often [`ClusterMember::leave`] looks whether the threads have ended.
const LEAVE_POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Where a host gets the applications that it runs.
#[derive(Clone, Copy, PartialEq)]
pub enum ApplicationSource {
    /// It runs what is deployed to the cluster.
    Deployments,
    /// It runs files of its own.
    Files,
}

/// A host's membership of its cluster. [`join`](super::join) starts it.
pub struct ClusterMember {
    pub(super) supervisor: Arc<Supervisor>,
    pub(super) topic: ControlTopic,
    /// There is none until this instance has read its own first heartbeat. So it acts on nothing
    /// stale, and a deployer who does not know of it has nothing to wait for.
    pub(super) state: Mutex<Option<ClusterState>>,
    /// The answer to each application's latest deployment, for the heartbeat.
    pub(super) acks: Mutex<BTreeMap<String, DeploymentAck>>,
    /// Records that wait for the heartbeat's thread to write them.
    pub(super) outbox: Mutex<BTreeMap<Key, Bytes>>,
    /// Each application's lag. It is there exactly while this member leads.
    pub(super) leader_lags: Mutex<Option<BTreeMap<String, u64>>>,
    /// Whoever locks both this and `state` locks `state` first.
    pub(super) earlier_hosts: Mutex<EarlierHosts>,
    source: ApplicationSource,
    is_leaving: AtomicBool,
    pub(super) threads: Mutex<Vec<JoinHandle<()>>>,
}

impl ClusterMember {
    /// From now on no application works until the member has joined, and has found no host of an earlier format.
    pub fn new(supervisor: Arc<Supervisor>, source: ApplicationSource) -> Arc<Self> {
        supervisor.stand_by(Standby::Unknown);
        Arc::new(Self {
            topic: ControlTopic::new(supervisor.services.kafka.clone(), &supervisor.services.config),
            supervisor,
            state: Mutex::default(),
            acks: Mutex::default(),
            outbox: Mutex::default(),
            leader_lags: Mutex::default(),
            earlier_hosts: Mutex::default(),
            source,
            is_leaving: AtomicBool::new(false),
            threads: Mutex::default(),
        })
    }

    /// Withdraws the heartbeat and gives up the lead, if that can be done by the deadline.
    pub fn leave(&self, deadline: Instant) {
        self.is_leaving.store(true, SeqCst);
        // A member that has never reached Kafka has nothing to withdraw.
        while self.has_joined() && Instant::now() < deadline && !self.have_threads_ended() {
            std::thread::sleep(LEAVE_POLL_INTERVAL);
        }
    }

    /// Gives nothing until the member has joined.
    pub fn overview(&self) -> Option<Overview> {
        self.state.lock().as_ref().map(Overview::of)
    }

    /// Whether its own heartbeats come back from Kafka.
    pub fn is_connected(&self) -> bool {
        let state = self.state.lock();
        let Some(state) = state.as_ref() else { return false };
        state.instances.get(self.id()).is_some_and(|instance| instance.is_live(clock::millis()))
    }

    pub fn follows_deployments(&self) -> bool {
        self.source == ApplicationSource::Deployments
    }

    pub(super) fn has_joined(&self) -> bool {
        self.state.lock().is_some()
    }

    pub(super) fn is_leaving(&self) -> bool {
        self.is_leaving.load(SeqCst)
    }

    /// Whether it leaves the work to a host of an earlier format.
    pub(super) fn is_standing_by(&self) -> bool {
        self.earlier_hosts.lock().is_behind()
    }

    pub(super) fn id(&self) -> &str {
        &self.config().instance
    }

    pub(super) fn config(&self) -> &Config {
        &self.supervisor.services.config
    }

    fn have_threads_ended(&self) -> bool {
        self.threads.lock().iter().all(JoinHandle::is_finished)
    }
}
