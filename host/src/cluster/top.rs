//! What the cluster's applications use, as `weir top --json` shows it. Every field's name here is a public promise.

use std::collections::BTreeMap;

use serde::Serialize;

use super::records::Usage;
use super::state::ClusterState;
use crate::telemetry::clock;

/// One team, or the operator.
#[derive(Default, Serialize)]
pub struct TeamUsage {
    pub team: Option<String>,
    #[serde(flatten)]
    pub usage: Usage,
    pub lag: u64,
    pub applications: BTreeMap<String, ApplicationTotals>,
}

/// One application, over all the live instances.
#[derive(Default, Serialize)]
pub struct ApplicationTotals {
    #[serde(flatten)]
    pub usage: Usage,
    pub lag: Option<u64>,
    pub parts: BTreeMap<String, Usage>,
}

/// Adds up what the live instances say. The team that uses the most CPU comes first.
pub fn usage_by_team(state: &ClusterState) -> Vec<TeamUsage> {
    let now = clock::millis();
    let mut teams = BTreeMap::<_, TeamUsage>::new();
    for (name, status) in state.live_instances(now).flat_map(|instance| &instance.heartbeat.applications) {
        let team = teams.entry(status.team.clone()).or_default();
        let application = team.applications.entry(name.clone()).or_default();
        application.lag = state.leader(now).and_then(|leader| leader.heartbeat.lag.get(name).copied());

        let Some(usage) = &status.usage else { continue };
        team.usage.add(&usage.all);
        application.usage.add(&usage.all);
        for (part, usage) in &usage.parts {
            application.parts.entry(part.clone()).or_default().add(usage);
        }
    }

    let mut teams = Vec::from_iter(teams.into_iter().map(|(team, totals)| {
        let lag = totals.applications.values().filter_map(|it| it.lag).fold(0, u64::saturating_add);
        TeamUsage { team, lag, ..totals }
    }));
    teams.sort_by(|a, b| b.usage.cpu.total_cmp(&a.usage.cpu));
    teams
}
