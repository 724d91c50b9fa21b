//! This process as one of a cluster: what its threads share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::history::RevisionOverview;
use super::link::{ControlLink, Target};
use super::overview::Overview;
use super::records::{ApplicationUsage, DebugRequest};
use super::topic::ControlTopic;
use super::upgrade::EarlierHosts;
use crate::config::Config;
use crate::runtime::{Services, Standby, Supervisor};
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
    /// The instance's id.
    pub(super) id: String,
    /// Only this link says who is live and who leads.
    pub(super) operator: Arc<ControlLink>,
    /// By name.
    pub(super) teams: Mutex<BTreeMap<String, Arc<ControlLink>>>,
    /// The operator's deployments of names that a team lists. Each is in force until that team has its own.
    pub(super) inherited: Mutex<BTreeMap<String, Target>>,
    /// These two are by application, for the heartbeats.
    pub(super) debugging: Mutex<BTreeMap<String, DebugRequest>>,
    pub(super) usage: Mutex<BTreeMap<String, ApplicationUsage>>,
    pub(super) is_leader: AtomicBool,
    /// Whoever locks both this and the operator's state locks the state first.
    pub(super) earlier_hosts: Mutex<EarlierHosts>,
    source: ApplicationSource,
    is_leaving: AtomicBool,
    /// Those that have something to do when the member leaves.
    pub(super) threads: Mutex<Vec<JoinHandle<()>>>,
}

impl ClusterMember {
    /// From now on no application works until the member has joined, and has found no host of an earlier format.
    pub fn new(supervisor: Arc<Supervisor>, source: ApplicationSource) -> Arc<Self> {
        supervisor.stand_by(Standby::Unknown);
        Arc::new(Self {
            id: supervisor.services.config().instance.clone(),
            supervisor,
            operator: Arc::default(),
            teams: Mutex::default(),
            inherited: Mutex::default(),
            debugging: Mutex::default(),
            usage: Mutex::default(),
            is_leader: AtomicBool::new(false),
            earlier_hosts: Mutex::default(),
            source,
            is_leaving: AtomicBool::new(false),
            threads: Mutex::default(),
        })
    }

    /// Withdraws the heartbeats and gives up the lead, if that can be done by the deadline.
    pub fn leave(&self, deadline: Instant) {
        self.is_leaving.store(true, SeqCst);

        // A member that has never reached Kafka has nothing to withdraw.
        while self.has_joined() && Instant::now() < deadline && !self.have_threads_ended() {
            std::thread::sleep(LEAVE_POLL_INTERVAL);
        }
    }

    /// The cluster as a team sees it, or with none the operator. Gives nothing until the member has joined.
    pub fn overview(&self, team: Option<&str>) -> Option<Overview> {
        let link = self.links().into_iter().find(|link| link.team.as_deref() == team)?;
        link.state.lock().as_ref().map(Overview::of)
    }

    /// An application's revisions, from the topic of the team that has its name, or else from the operator's.
    pub fn revisions_of(&self, application: &str) -> Vec<RevisionOverview> {
        let config = self.config();
        let links = self.links().into_iter().rev().filter(|link| link.sees(&config, application));
        let mut histories = links.filter_map(|link| Some(link.state.lock().as_ref()?.revisions_of(application)));
        histories.find(|revisions| !revisions.is_empty()).unwrap_or_default()
    }

    /// Whether its own heartbeats come back from Kafka.
    pub fn is_connected(&self) -> bool {
        let state = self.operator.state.lock();
        let Some(state) = state.as_ref() else { return false };
        state.instances.get(&self.id).is_some_and(|instance| instance.is_live(clock::millis()))
    }

    pub fn follows_deployments(&self) -> bool {
        self.source == ApplicationSource::Deployments
    }

    /// Whether the host has been through every team's deployments once.
    pub fn have_teams_started(&self) -> bool {
        !self.follows_deployments() || self.teams.lock().values().all(|link| link.has_started.load(SeqCst))
    }

    /// The operator's link, and then the teams'.
    pub(super) fn links(&self) -> Vec<Arc<ControlLink>> {
        [&self.operator].into_iter().chain(self.teams.lock().values()).cloned().collect()
    }

    /// A link's topic, with the host's credentials as they are now.
    pub(super) fn topic_of(&self, link: &ControlLink) -> ControlTopic {
        ControlTopic::of_team(self.services().kafka(), &self.config(), link.team.as_deref())
    }

    /// Whether a thread should go on with its clients for a topic. It should not once the credentials have changed.
    pub(super) fn keeps_using(&self, link: &ControlLink, topic: &ControlTopic) -> bool {
        !self.is_done_with(link) && Arc::ptr_eq(&topic.kafka, &self.services().kafka())
    }

    /// Whether the threads of a link should end.
    pub(super) fn is_done_with(&self, link: &ControlLink) -> bool {
        self.is_leaving.load(SeqCst) || link.is_closed.load(SeqCst)
    }

    pub(super) fn has_joined(&self) -> bool {
        self.operator.state.lock().is_some()
    }

    /// Whether it leaves the work to a host of an earlier format.
    pub(super) fn is_standing_by(&self) -> bool {
        self.earlier_hosts.lock().is_behind()
    }

    pub(super) fn config(&self) -> Arc<Config> {
        self.services().config()
    }

    pub(super) fn services(&self) -> &Services {
        &self.supervisor.services
    }

    fn have_threads_ended(&self) -> bool {
        self.threads.lock().iter().all(JoinHandle::is_finished)
    }
}
