//! The host's side of `weir debug`: puts the requests in force that have not ended.

use std::collections::BTreeMap;
use std::time::Duration;

use super::member::ClusterMember;
use super::records::DebugRequest;
use crate::config::Level;
use crate::telemetry::{DebugSettings, clock};

pub const MAX_DEBUG_TIME: Duration = Duration::from_secs(24 * 3600);
/// How far the clock of whoever asks may be ahead.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(300);

pub(super) fn apply_debug_requests(member: &ClusterMember) {
    let wanted = requests_in_force(member);
    let before = member.debugging.lock().clone();
    if wanted == before {
        return;
    }

    // A level that is raised must not hide the line that says so, and the heartbeat must not be ahead of the facts.
    let telemetry = &member.services().telemetry;
    for (name, request) in wanted.iter().filter(|(name, request)| before.get(*name) != Some(request)) {
        telemetry.logs.about_name(name).info(format_args!("{name} is debugged: {request}"));
    }
    telemetry.debug(&wanted.iter().map(|(name, request)| (name.clone(), request.settings())).collect());
    for name in before.keys().filter(|name| !wanted.contains_key(*name)) {
        telemetry.logs.about_name(name).info(format_args!("{name} is no longer debugged"));
    }
    *member.debugging.lock() = wanted;
}

/// By application.
fn requests_in_force(member: &ClusterMember) -> BTreeMap<String, DebugRequest> {
    let (config, now) = (member.config(), clock::millis());
    let mut latest = BTreeMap::<String, DebugRequest>::new();
    for link in member.links() {
        let state = link.state.lock();
        for (name, request) in state.iter().flat_map(|state| &state.debug_requests) {
            let is_later = latest.get(name).is_none_or(|other| request.since > other.since);
            if is_later && link.sees(&config, name) && request.is_valid(now) {
                latest.insert(name.clone(), request.clone());
            }
        }
    }
    latest.retain(|name, request| now < request.until && member.supervisor.clients_in_use(name).is_some());
    latest
}

impl DebugRequest {
    /// One that `weir debug` would not have written is ignored.
    fn is_valid(&self, now: i64) -> bool {
        self.since <= now + MAX_CLOCK_SKEW.as_millis() as i64
            && self.until.saturating_sub(self.since) <= MAX_DEBUG_TIME.as_millis() as i64
            && self.log_level.as_deref().is_none_or(|level| Level::parse(level).is_some())
            && self.sample_percentage.is_none_or(|percentage| (1..=100).contains(&percentage))
    }

    fn settings(&self) -> DebugSettings {
        let log_level = self.log_level.as_deref().and_then(Level::parse);
        DebugSettings { log_level, sample_percentage: self.sample_percentage }
    }
}
