//! The duties of the leader: it removes obsolete records from the control topic, and measures lag.
//!
//! The leader is the instance to which a consumer group has given that topic's partition. Two may lead for a moment,
//! so each duty can be done twice without harm.

use std::collections::BTreeMap;
use std::time::Instant;

use super::member::{ClusterMember, POLL_INTERVAL};
use super::records::{ApplicationStatus, Key};
use super::state::ClusterState;
use super::topic::ControlWriter;
use crate::kafka::{GroupLag, LagMeter, LeaderElection, Leadership, Result};
use crate::runtime::State;
use crate::telemetry::{Logger, clock, instruments};

/// A file that nothing refers to is kept for this many heartbeats, since a deploy may be under way.
const ORPHAN_INTERVALS: u32 = 120;

/// Stands for election, and leads when it is elected, until the member leaves. After a failure it is called again.
pub fn run(member: &ClusterMember, logger: &Logger) -> Result<()> {
    while !member.has_joined() {
        if member.is_leaving() {
            return Ok(());
        }
        std::thread::sleep(POLL_INTERVAL);
    }

    let group = format!("{}.leader", member.config().prefix());
    let mut election = LeaderElection::join(&member.topic.kafka, &group, &member.topic.name)?;
    let mut leader: Option<Leader> = None;
    while !member.is_leaving() {
        match election.poll(POLL_INTERVAL)? {
            Some(Leadership::Gained) if leader.is_none() => leader = Some(Leader::begin(member, logger)?),
            Some(Leadership::Lost) => leader = None,
            _ => {}
        }
        if let Some(leader) = &mut leader
            && leader.is_round_due()
        {
            leader.do_round()?;
        }
    }
    Ok(())
}

/// A member while it leads. Dropping it withdraws what only a leader publishes.
struct Leader<'a> {
    member: &'a ClusterMember,
    logger: &'a Logger,
    writer: ControlWriter,
    lag_meter: LagMeter<'a>,
    last_round: Option<Instant>,
    /// When each chunk that nothing refers to was first seen so, by its offset.
    orphaned_since: BTreeMap<i64, Instant>,
}

/// What was measured of one application.
struct Load {
    lag: u64,
    /// How many instances that lag calls for.
    desired_instances: u64,
}

impl<'a> Leader<'a> {
    fn begin(member: &'a ClusterMember, logger: &'a Logger) -> Result<Self> {
        let writer = member.topic.writer()?;
        logger.fine(format_args!("{} leads", member.id()));
        *member.leader_lags.lock() = Some(BTreeMap::new());
        let lag_meter = LagMeter::new(&member.topic.kafka);
        Ok(Self { member, logger, writer, lag_meter, last_round: None, orphaned_since: BTreeMap::new() })
    }

    fn is_round_due(&self) -> bool {
        self.last_round.is_none_or(|at| at.elapsed() >= self.member.config().background_interval)
    }

    fn do_round(&mut self) -> Result<()> {
        // A member whose own heartbeats do not come back cannot tell whose else are missing.
        if !self.member.is_connected() {
            return Ok(());
        }
        let Some(state) = self.member.state.lock().clone() else { return Ok(()) };
        self.last_round = Some(Instant::now());

        let mut obsolete = self.expired_instances(&state);
        obsolete.extend(replaced_deployments(&state));
        obsolete.extend(self.expired_chunks(&state));
        for key in obsolete {
            self.logger.finest(format_args!("clears out {key}"));
            self.writer.delete(&key)?;
        }

        self.measure_all(&state);
        Ok(())
    }

    fn expired_instances(&self, state: &ClusterState) -> Vec<Key> {
        let now = clock::millis();
        // After an outage, a host that this one stands by for may only seem to be gone.
        if self.member.is_standing_by() {
            return Vec::new();
        }
        let expired = state.instances.values().filter(|instance| !instance.is_live(now));
        expired.map(|instance| Key::Instance(instance.id.clone())).collect()
    }

    /// Notes the chunks that nothing refers to, and gives those for which that has been so for long.
    fn expired_chunks(&mut self, state: &ClusterState) -> Vec<Key> {
        let known_orphans = std::mem::take(&mut self.orphaned_since);
        // A record of a later release may refer to anything.
        if !state.unreadable_keys.is_empty() {
            return Vec::new();
        }

        let referenced = state.referenced_digests();
        let grace = self.member.config().background_interval * ORPHAN_INTERVALS;
        let mut expired = Vec::new();
        for (chunk, &offset) in &state.chunk_offsets {
            if referenced.contains(chunk.digest.as_str()) {
                continue;
            }
            let since = known_orphans.get(&offset).copied().unwrap_or_else(Instant::now);
            self.orphaned_since.insert(offset, since);
            if since.elapsed() >= grace {
                expired.push(Key::Chunk(chunk.clone()));
            }
        }
        expired
    }

    /// Publishes each application's lag and instances, and how many instances the cluster should have.
    fn measure_all(&mut self, state: &ClusterState) {
        let applications = statuses_by_application(state);
        let mut lags = BTreeMap::new();
        let mut desired_instances = 1;
        for (&name, statuses) in &applications {
            if let Some(load) = self.measure(name, statuses) {
                lags.insert(name.to_owned(), load.lag);
                desired_instances = desired_instances.max(load.desired_instances);
            }
            // While Kafka is away, each application would take a whole timeout.
            if self.member.is_leaving() || !self.member.is_connected() {
                return;
            }
        }

        let metrics = &self.member.supervisor.services.telemetry.metrics;
        metrics.series(&instruments::DESIRED_INSTANCES, &[]).set(desired_instances);
        for instrument in [&instruments::APPLICATION_INSTANCES, &instruments::LAG] {
            metrics.remove(instrument, |name| name.is_none_or(|name| !applications.contains_key(name)));
        }
        *self.member.leader_lags.lock() = Some(lags);
    }

    /// Sets one application's gauges. `statuses` has one entry for each instance that has it, so it is not empty.
    fn measure(&mut self, name: &str, statuses: &[&ApplicationStatus]) -> Option<Load> {
        let metrics = &self.member.supervisor.services.telemetry.metrics;
        let active = statuses.iter().filter(|status| status.state != State::Stopped).count() as u64;
        metrics.of_application(&instruments::APPLICATION_INSTANCES, name).set(active);

        let inputs: Vec<_> = statuses[0].inputs.iter().map(String::as_str).collect();
        let GroupLag { offsets: lag, partitions } = match self.lag_meter.measure(&statuses[0].group, &inputs) {
            Ok(measured) => measured,
            Err(failure) => {
                self.logger.fine(format_args!("cannot measure the lag of {name}: {failure}"));
                return None;
            }
        };
        self.logger.finest(format_args!("{name} runs on {active} instances, with a lag of {lag}"));
        metrics.of_application(&instruments::LAG, name).set(lag);

        // More instances help neither an application that is held up, nor one that has no partitions for them.
        let is_held_up = !statuses.iter().any(|status| status.state.is_healthy());
        if is_held_up {
            return Some(Load { lag, desired_instances: 0 });
        }
        let desired_instances = lag.div_ceil(self.member.config().lag_per_instance).min(partitions as u64);
        Some(Load { lag, desired_instances })
    }
}

impl Drop for Leader<'_> {
    fn drop(&mut self) {
        self.logger.fine(format_args!("{} no longer leads", self.member.id()));
        *self.member.leader_lags.lock() = None;
        for instrument in [&instruments::APPLICATION_INSTANCES, &instruments::DESIRED_INSTANCES, &instruments::LAG] {
            self.member.supervisor.services.telemetry.metrics.remove(instrument, |_| true);
        }
    }
}

fn replaced_deployments(state: &ClusterState) -> Vec<Key> {
    let current = state.current_deployments();
    let replaced = state.deployments.keys().filter(|&key| current[key.application.as_str()].key != key);
    replaced.cloned().map(Key::Deployment).collect()
}

/// What the live instances say of each application.
fn statuses_by_application(state: &ClusterState) -> BTreeMap<&str, Vec<&ApplicationStatus>> {
    let mut applications = BTreeMap::<_, Vec<_>>::new();
    for instance in state.live_instances(clock::millis()) {
        for (name, status) in &instance.heartbeat.applications {
            applications.entry(name.as_str()).or_default().push(status);
        }
    }
    applications
}
