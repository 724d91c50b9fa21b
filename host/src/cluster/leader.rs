//! The duties of the leader: it removes obsolete records from the control topics, and measures lag.
//!
//! The leader is the instance to which a consumer group has given the partition of the operator's topic. Two may lead
//! for a moment, so each duty can be done twice without harm. Each team's duties have a thread of their own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use super::debugging::MAX_DEBUG_TIME;
use super::link::ControlLink;
use super::member::{ClusterMember, POLL_INTERVAL};
use super::profiling::KEPT_TIME;
use super::records::{ApplicationStatus, Key};
use super::state::ClusterState;
use super::topic::{ControlTopic, ControlWriter};
use crate::kafka::{GroupLag, LagMeter, LeaderElection, Leadership, Result};
use crate::runtime::State;
use crate::telemetry::{Logger, clock, instruments};

/// A file that nothing refers to is kept for this many heartbeats, since a deploy may be under way.
const ORPHAN_INTERVALS: u32 = 120;

/// Stands for election, and does the operator's duties while it is elected.
pub fn stand_for_election(member: &Arc<ClusterMember>, link: &Arc<ControlLink>, logger: &Logger) -> Result<()> {
    if !member.has_joined() {
        std::thread::sleep(POLL_INTERVAL);
        return Ok(());
    }

    let topic = member.topic_of(link);
    let group = format!("{}.leader", member.config().prefix());
    let mut election = LeaderElection::join(&topic.kafka, &group, &topic.name)?;
    let mut leader: Option<Leader> = None;
    while member.keeps_using(link, &topic) {
        match election.poll(POLL_INTERVAL)? {
            Some(Leadership::Gained) if leader.is_none() => leader = Some(Leader::begin(member, link, &topic, logger)?),
            Some(Leadership::Lost) => leader = None,
            _ => {}
        }
        if let Some(leader) = &mut leader {
            leader.do_round_if_due()?;
        }
    }
    Ok(())
}

/// Does a team's duties for as long as the member leads.
pub fn lead_team(member: &Arc<ClusterMember>, link: &Arc<ControlLink>, logger: &Logger) -> Result<()> {
    std::thread::sleep(POLL_INTERVAL);
    if !member.is_leader.load(SeqCst) {
        return Ok(());
    }

    let topic = member.topic_of(link);
    let mut leader = Leader::begin(member, link, &topic, logger)?;
    while member.is_leader.load(SeqCst) && member.keeps_using(link, &topic) {
        leader.do_round_if_due()?;
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

/// A member while it leads for one link. Dropping it withdraws what only a leader publishes.
struct Leader<'a> {
    member: &'a ClusterMember,
    link: &'a ControlLink,
    logger: &'a Logger,
    writer: ControlWriter,
    /// It has the team's credentials, since the host's may not see the team's topics.
    lag_meter: Option<LagMeter>,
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
    fn begin(
        member: &'a ClusterMember,
        link: &'a ControlLink,
        topic: &ControlTopic,
        logger: &'a Logger,
    ) -> Result<Self> {
        let writer = topic.writer()?;
        if link.team.is_none() {
            logger.fine(format_args!("{} leads", member.id));
            member.is_leader.store(true, SeqCst);
        }
        Ok(Self { member, link, logger, writer, lag_meter: None, last_round: None, orphaned_since: BTreeMap::new() })
    }

    fn do_round_if_due(&mut self) -> Result<()> {
        let is_due = self.last_round.is_none_or(|at| at.elapsed() >= self.member.config().background_interval);
        // A member whose own heartbeats do not come back cannot tell whose else are missing.
        if !is_due || !self.member.is_connected() {
            return Ok(());
        }
        let Some(state) = self.link.state.lock().clone() else { return Ok(()) };
        self.last_round = Some(Instant::now());

        let mut obsolete = self.expired_instances(&state);
        obsolete.extend(replaced_deployments(&state));
        obsolete.extend(expired_requests(&state));
        obsolete.extend(self.expired_chunks(&state));
        for key in obsolete {
            self.logger.finest(format_args!("clears out {key}"));
            self.writer.delete(&key)?;
        }

        self.measure_all();
        Ok(())
    }

    fn expired_instances(&self, state: &ClusterState) -> Vec<Key> {
        let now = clock::millis();
        // After an outage, a host that this one stands by for may only seem to be gone.
        let hears_itself = state.instances.get(&self.member.id).is_some_and(|own| own.is_live(now));
        if self.member.is_standing_by() || !hears_itself {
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

    /// Publishes the lag and the instances of each of the link's applications, and how many instances they call for.
    fn measure_all(&mut self) {
        let Some(clients) = self.member.services().clients_of(self.link.team.as_deref()) else { return };
        let mut meter = self.lag_meter.take().filter(|meter| Arc::ptr_eq(&meter.kafka, &clients.kafka));
        let lag_meter = meter.get_or_insert_with(|| LagMeter::new(clients.kafka.clone()));

        let applications = self.statuses_by_application();
        let inputs = applications.values().flat_map(|statuses| &statuses[0].inputs).map(String::as_str);
        lag_meter.begin_round(&Vec::from_iter(BTreeSet::from_iter(inputs)));
        let mut lags = BTreeMap::new();
        let mut desired_instances = 1;
        for (name, statuses) in &applications {
            if let Some(load) = self.measure(lag_meter, name, statuses) {
                lags.insert(name.clone(), load.lag);
                desired_instances = desired_instances.max(load.desired_instances);
            }
            // While Kafka is away, each application would take a whole timeout.
            if self.member.is_done_with(self.link) || !self.member.is_connected() {
                return;
            }
        }
        self.lag_meter = meter;

        self.remove_gauges(|name| !applications.contains_key(name));
        *self.link.lags.lock() = lags;
        self.link.desired_instances.store(desired_instances, SeqCst);
        if self.link.team.is_none() {
            let most = self.member.links().iter().map(|link| link.desired_instances.load(SeqCst)).max();
            let metrics = &self.member.services().telemetry.metrics;
            metrics.series(&instruments::DESIRED_INSTANCES, &[]).set(most.unwrap_or(1));
        }
    }

    /// What the live instances say of each of the link's applications. Only the operator's topic can be believed.
    fn statuses_by_application(&self) -> BTreeMap<String, Vec<ApplicationStatus>> {
        let config = self.member.config();
        let mut applications = BTreeMap::<_, Vec<_>>::new();
        for instance in self.member.operator.state.lock().iter().flat_map(|it| it.live_instances(clock::millis())) {
            for (name, status) in instance.heartbeat.applications.iter().filter(|(it, _)| self.link.owns(&config, it)) {
                applications.entry(name.clone()).or_default().push(status.clone());
            }
        }
        applications
    }

    fn remove_gauges(&self, is_stale: impl Fn(&str) -> bool) {
        let config = self.member.config();
        for instrument in [&instruments::APPLICATION_INSTANCES, &instruments::LAG] {
            let metrics = &self.member.services().telemetry.metrics;
            metrics.remove(instrument, |name| name.is_some_and(|name| self.link.owns(&config, name) && is_stale(name)));
        }
    }

    /// Sets one application's gauges. `statuses` has one entry for each instance that has it, so it is not empty.
    fn measure(&self, lag_meter: &mut LagMeter, name: &str, statuses: &[ApplicationStatus]) -> Option<Load> {
        let metrics = &self.member.supervisor.services.telemetry.metrics;
        let active = statuses.iter().filter(|status| status.state != State::Stopped).count() as u64;
        metrics.of_application(&instruments::APPLICATION_INSTANCES, name).set(active);

        let inputs: Vec<_> = statuses[0].inputs.iter().map(String::as_str).collect();
        // A heartbeat that was too large has left them out.
        if inputs.is_empty() {
            return None;
        }
        let GroupLag { offsets: lag, partitions } = match lag_meter.measure(&statuses[0].group, &inputs) {
            Ok(measured) => measured,
            Err(failure) => {
                self.logger.fine(format_args!("cannot measure the lag of {name}: {failure}"));
                return None;
            }
        };
        self.logger.finest(format_args!("{name} runs on {active} instances, with a lag of {lag}"));
        metrics.of_application(&instruments::LAG, name).set(lag);

        // More instances help neither an application that is held up, nor one that has no partitions for them.
        let is_held_up = !statuses.iter().any(|status| status.state.is_healthy() && status.state != State::Paused);
        if is_held_up {
            return Some(Load { lag, desired_instances: 0 });
        }
        let desired_instances = lag.div_ceil(self.member.config().lag_per_instance).min(partitions as u64);
        Some(Load { lag, desired_instances })
    }
}

impl Drop for Leader<'_> {
    fn drop(&mut self) {
        self.link.lags.lock().clear();
        self.link.desired_instances.store(0, SeqCst);
        self.remove_gauges(|_| true);
        if self.link.team.is_none() {
            self.logger.fine(format_args!("{} no longer leads", self.member.id));
            self.member.is_leader.store(false, SeqCst);
            self.member.services().telemetry.metrics.remove(&instruments::DESIRED_INSTANCES, |_| true);
        }
    }
}

fn replaced_deployments(state: &ClusterState) -> Vec<Key> {
    let current = state.current_deployments();
    let replaced = state.deployments.keys().filter(|&key| current[key.application.as_str()].key != key);
    replaced.cloned().map(Key::Deployment).collect()
}

fn expired_requests(state: &ClusterState) -> Vec<Key> {
    let is_older = |at: i64, age: std::time::Duration| clock::millis().saturating_sub(at) > age.as_millis() as i64;
    let mut expired = Vec::new();
    // A request that has ended may still override an earlier one in another topic.
    for (application, _) in state.debug_requests.iter().filter(|(_, it)| is_older(it.since, MAX_DEBUG_TIME)) {
        expired.push(Key::Debug(application.clone()));
    }
    for (application, _) in state.profile_requests.iter().filter(|(_, it)| is_older(it.at, KEPT_TIME)) {
        expired.push(Key::Profile(application.clone()));
    }
    for ((application, instance), _) in state.profile_answers.iter().filter(|(_, it)| is_older(it.at, KEPT_TIME)) {
        expired.push(Key::Profiled { application: application.clone(), instance: instance.clone() });
    }
    expired
}
