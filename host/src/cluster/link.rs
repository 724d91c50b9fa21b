//! A member's link to one control topic: the operator's, or a team's.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64};

use bytes::Bytes;
use parking_lot::Mutex;

use super::records::{Deployment, DeploymentAck, Key};
use super::state::ClusterState;
use crate::config::Config;

/// What the threads that serve one topic share.
///
/// A team's deployers can write anything to its topic. So what that says decides only about the team's own
/// applications, and its threads are its own.
#[derive(Default)]
pub(super) struct ControlLink {
    pub team: Option<String>,
    /// There is none until this instance has read its own first heartbeat. So it acts on nothing
    /// stale, and a deployer who does not know of it has nothing to wait for.
    pub state: Mutex<Option<ClusterState>>,
    /// The answer to each application's latest deployment, for the heartbeat.
    pub acks: Mutex<BTreeMap<String, DeploymentAck>>,
    /// Records that wait for the heartbeat's thread to write them.
    pub outbox: Mutex<BTreeMap<Key, Bytes>>,
    /// The lag of each of the team's applications, and the instances that they call for, while this member leads.
    pub lags: Mutex<BTreeMap<String, u64>>,
    pub desired_instances: AtomicU64,
    /// The host has been through every deployment once.
    pub has_started: AtomicBool,
    /// The config no longer has the team.
    pub is_closed: AtomicBool,
}

/// A deployment that is in force in its topic.
#[derive(Clone)]
pub(super) struct Target {
    pub application: String,
    pub revision: u64,
    pub deployment: Deployment,
    /// It is the operator's, from before its name became a team's.
    pub is_inherited: bool,
}

impl ControlLink {
    /// Whether an application's name belongs to this link's team, or to the operator if it is the operator's link.
    pub fn owns(&self, config: &Config, application: &str) -> bool {
        config.teams.team_of(application) == self.team.as_deref()
    }

    /// Whether some instance has answered a deployment in this link's topic with a refusal.
    pub fn is_refused_by_any(&self, Target { application, deployment, .. }: &Target) -> bool {
        let state = self.state.lock();
        let mut acks = state.iter().flat_map(|state| state.acks_for(application));
        acks.any(|ack| ack.deployment_id == deployment.id && ack.refusal.is_some())
    }

    /// Whether the topic may hear of an application, and ask to look at it. The operator's may for all.
    pub fn sees(&self, config: &Config, application: &str) -> bool {
        self.team.is_none() || self.owns(config, application)
    }
}
