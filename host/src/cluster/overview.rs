//! The cluster as `weir status --json` shows it. Every name here is a public promise.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Board;
use crate::telemetry::clock;

#[derive(Serialize)]
pub struct Overview {
    pub leader: Option<String>,
    pub instances: Vec<Instance>,
    pub applications: Vec<Application>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    pub id: String,
    /// weir's.
    pub version: String,
    /// `deployments` or `files`.
    pub runs: &'static str,
    pub last_heard: String,
    pub applications: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Application {
    pub name: String,
    /// That of the latest revision that runs.
    pub version: String,
    pub revision: u64,
    /// The worst on any instance. With no instance it is `refused` or `deployed`.
    pub state: String,
    pub instances: usize,
    pub lag: Option<u64>,
    pub last_error: Option<String>,
}

impl Overview {
    pub fn of(board: &Board) -> Self {
        let now = clock::millis();
        let (live, leader, mut deployed) = (board.live(now), board.leader(now), board.current());
        deployed.retain(|_, (_, deployment)| !deployment.versions.is_empty());
        let instances = live.clone().map(|(id, heartbeat)| Instance {
            id: id.clone(),
            version: heartbeat.version.clone(),
            runs: if heartbeat.follows_deployments { "deployments" } else { "files" },
            last_heard: clock::text((board.instances[id].1 as u64).saturating_mul(1_000_000)),
            applications: heartbeat.applications.keys().cloned().collect(),
        });
        let running = live.clone().flat_map(|(_, heartbeat)| heartbeat.applications.keys().map(String::as_str));
        let names: BTreeSet<_> = running.chain(deployed.keys().copied()).collect();
        let application = |name: &str| {
            let running: Vec<_> = live.clone().filter_map(|(_, heartbeat)| heartbeat.applications.get(name)).collect();
            let refusal = live.clone().find_map(|(_, heartbeat)| heartbeat.answers.get(name)?.refusal.clone());
            let (worst, latest) =
                (running.iter().max_by_key(|own| own.state), running.iter().max_by_key(|own| own.revision));
            let as_deployed =
                || deployed.get(name).map(|(revision, deployment)| (deployment.versions[0].version.clone(), *revision));
            let (version, revision) =
                latest.map(|own| (own.version.clone(), own.revision)).or_else(as_deployed).unwrap_or_default();
            Application {
                name: name.into(),
                version,
                revision,
                state: worst.map_or_else(
                    || if refusal.is_some() { "refused" } else { "deployed" }.into(),
                    |own| own.state.to_string(),
                ),
                instances: running.len(),
                lag: leader.and_then(|(_, heartbeat)| heartbeat.lag.get(name).copied()),
                last_error: (worst.and_then(|own| own.detail.clone()).or(refusal))
                    .or_else(|| running.iter().find_map(|own| own.last_error.clone()))
                    .or_else(|| deployed.get(name)?.1.cause.clone()),
            }
        };
        Self {
            leader: leader.map(|(id, _)| id.clone()),
            instances: instances.collect(),
            applications: names.into_iter().map(application).collect(),
        }
    }
}
