//! The cluster as `weir status --json` shows it. Every field's name here is a public promise.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Serialize;

use super::records::PauseRequest;
use super::state::{ClusterState, CurrentDeployment, Instance};
use crate::parts::time::TimeLag;
use crate::runtime::State;
use crate::telemetry::clock;

/// The live instances, and the applications that they run or that are deployed.
#[derive(Serialize)]
pub struct Overview {
    /// The leader's id.
    pub leader: Option<String>,
    pub instances: Vec<InstanceOverview>,
    pub applications: Vec<ApplicationOverview>,
}

/// One live instance.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceOverview {
    pub id: String,
    /// The version of weir.
    pub version: String,
    /// Either `deployments` or `files`.
    pub runs: &'static str,
    /// The time of its latest heartbeat.
    pub last_heard: String,
    pub applications: Vec<String>,
}

/// One application, over all the live instances.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationOverview {
    pub name: String,
    /// The operator's applications have none, and nor has one that no instance runs.
    pub team: Option<String>,
    /// The version of the latest revision that runs, or else of the one that is deployed.
    pub version: String,
    pub revision: u64,
    /// The worst state on any instance. With no instance it is `refused` or `deployed`.
    pub state: String,
    pub instances: usize,
    pub lag: Option<u64>,
    pub last_error: Option<String>,
    /// One for each part that has a time.
    pub time_lags: Vec<TimeLag>,
    /// What `weir debug` has in force on some instance.
    pub debug: Option<DebugOverview>,
    /// Who has paused it and when, if someone has.
    pub paused: Option<String>,
    /// The worst state, and the id of an instance that is in it.
    #[serde(skip)]
    pub worst: Option<(State, String)>,
}

/// One application's settings from `weir debug`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DebugOverview {
    pub log_level: Option<String>,
    pub sample_percentage: Option<u8>,
    pub until: String,
}

impl Overview {
    pub fn of(state: &ClusterState) -> Self {
        let now = clock::millis();
        let live: Vec<_> = state.live_instances(now).collect();
        let leader = state.leader(now);
        let mut deployed = state.current_deployments();
        deployed.retain(|_, current| !current.deployment.is_deletion());

        let mut names: BTreeSet<_> = deployed.keys().copied().collect();
        for instance in &live {
            names.extend(instance.heartbeat.applications.keys().map(String::as_str));
        }
        let applications = names.into_iter().map(|name| {
            ApplicationOverview::of(name, &live, leader, deployed.get(name), state.pause_requests.get(name))
        });
        Self {
            leader: leader.map(|leader| leader.id.clone()),
            instances: live.iter().copied().map(InstanceOverview::of).collect(),
            applications: applications.collect(),
        }
    }
}

impl InstanceOverview {
    fn of(Instance { id, heartbeat, last_seen }: &Instance) -> Self {
        Self {
            id: id.clone(),
            version: heartbeat.version.clone(),
            runs: if heartbeat.follows_deployments { "deployments" } else { "files" },
            last_heard: clock::text_of_millis(*last_seen),
            applications: heartbeat.applications.keys().cloned().collect(),
        }
    }
}

impl ApplicationOverview {
    /// `deployed` is no deletion.
    fn of(
        name: &str,
        live: &[&Instance],
        leader: Option<&Instance>,
        deployed: Option<&CurrentDeployment>,
        pause: Option<&PauseRequest>,
    ) -> Self {
        let statuses: Vec<_> = live.iter().filter_map(|instance| instance.heartbeat.applications.get(name)).collect();
        let refusal = live.iter().find_map(|instance| instance.heartbeat.acks.get(name)?.refusal.clone());
        // A stop on one instance can bring about others, so the earliest has the cause.
        let worst = statuses.iter().max_by_key(|status| (status.state, Reverse(status.stopped_at)));
        let worst_instance = live.iter().find(|instance| {
            instance.heartbeat.applications.get(name).zip(worst).is_some_and(|(own, worst)| std::ptr::eq(own, *worst))
        });
        let latest = statuses.iter().max_by_key(|status| status.revision);

        let (version, revision) = match (latest, deployed) {
            (Some(status), _) => (status.version.clone(), status.revision),
            (None, Some(current)) => (current.deployment.versions[0].version.clone(), current.key.revision),
            (None, None) => Default::default(),
        };
        let state = match worst {
            Some(status) => status.state.to_string(),
            None if refusal.is_some() => "refused".into(),
            None if pause.is_some() => State::Paused.to_string(),
            None => "deployed".into(),
        };

        // A rest is no error, and must not hide a refusal.
        let (reason_for_rest, reason_for_state) = match worst {
            Some(status) if status.state == State::Throttled => (status.detail.clone(), None),
            Some(status) if status.state == State::Paused => (None, None),
            _ => (None, worst.and_then(|status| status.detail.clone())),
        };
        let earlier_error = statuses.iter().find_map(|status| status.last_error.clone());
        let reason_for_pause = statuses.iter().find(|it| it.state == State::Paused).and_then(|it| it.detail.clone());
        let cause_of_rollback = deployed.and_then(|current| current.deployment.cause.clone());
        Self {
            name: name.into(),
            worst: worst.zip(worst_instance).map(|(status, instance)| (status.state, instance.id.clone())),
            team: latest.and_then(|status| status.team.clone()),
            debug: statuses.iter().find_map(|status| status.debug.clone()).map(|request| DebugOverview {
                log_level: request.log_level,
                sample_percentage: request.sample_percentage,
                until: clock::text_of_millis(request.until),
            }),
            paused: reason_for_pause.or(pause.map(|request| request.describe(None))),
            version,
            revision,
            state,
            instances: statuses.len(),
            lag: leader.and_then(|leader| leader.heartbeat.lag.get(name).copied()),
            last_error: reason_for_state.or(refusal).or(reason_for_rest).or(earlier_error).or(cause_of_rollback),
            time_lags: TimeLag::greatest(statuses.iter().flat_map(|status| status.time_lags.clone())),
        }
    }
}
