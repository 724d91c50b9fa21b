//! The thread that publishes a member's heartbeat, and keeps its copy of the cluster's state up to date.

use std::time::{Duration, Instant};

use super::member::{ClusterMember, POLL_INTERVAL};
use super::records::{self, ApplicationStatus, HOST_FORMAT, Heartbeat, Key};
use super::state::{ClusterState, ControlRecord};
use super::topic::{ControlReader, ControlWriter};
use crate::kafka::Result;
use crate::runtime::Status;
use crate::telemetry::{Logger, clock, cut};

/// A heartbeat has every application's errors, and must fit in a record.
const MAX_ERROR_BYTES: usize = 1000;

/// Runs until the member leaves, and then withdraws its heartbeat. After a failure it is called again.
pub fn run(member: &ClusterMember, logger: &Logger) -> Result<()> {
    let mut session = HeartbeatSession::open(member, logger)?;
    while !member.is_leaving() {
        session.send_heartbeat_if_due()?;
        session.send_outbox()?;
        let has_read_own_heartbeat = session.read()?;
        if session.reader.is_caught_up() {
            session.look_for_earlier_hosts(has_read_own_heartbeat);
        }
    }
    session.withdraw_heartbeat()
}

/// The thread's clients and progress, from one failure to the next.
struct HeartbeatSession<'a> {
    member: &'a ClusterMember,
    logger: &'a Logger,
    reader: ControlReader,
    writer: ControlWriter,
    /// The key of this member's heartbeat.
    own_key: Key,
    last_sent: Option<SentHeartbeat>,
    /// The state as it is read from the topic's start. It becomes the member's when its own heartbeat comes back.
    loading: Option<ClusterState>,
    has_looked_for_earlier_hosts: bool,
}

/// A heartbeat, and when it was sent.
struct SentHeartbeat {
    heartbeat: Heartbeat,
    at: Instant,
}

impl<'a> HeartbeatSession<'a> {
    fn open(member: &'a ClusterMember, logger: &'a Logger) -> Result<Self> {
        member.topic.ensure()?;
        let writer = member.topic.writer()?;
        let reader = member.topic.reader()?;
        Ok(Self {
            member,
            logger,
            reader,
            writer,
            own_key: Key::Instance(member.id().into()),
            last_sent: None,
            loading: Some(ClusterState::default()),
            has_looked_for_earlier_hosts: false,
        })
    }

    /// A change goes out at once, since a deployer may be waiting for it.
    fn send_heartbeat_if_due(&mut self) -> Result<()> {
        let heartbeat = current_heartbeat(self.member);
        if let Some(last) = &self.last_sent
            && last.heartbeat == without_time_lags(heartbeat.clone())
            && last.at.elapsed() < self.member.config().background_interval
        {
            return Ok(());
        }
        self.writer.put(&self.own_key, records::encode(&heartbeat))?;
        self.logger.finest(format_args!("{} is alive, and runs {:?}", self.member.id(), heartbeat.applications.keys()));
        self.last_sent = Some(SentHeartbeat { heartbeat: without_time_lags(heartbeat), at: Instant::now() });
        self.member.topic.kafka.serve_events();
        Ok(())
    }

    /// A record stays in the outbox until Kafka has it, so it survives a failure.
    fn send_outbox(&mut self) -> Result<()> {
        let waiting = self.member.outbox.lock().clone();
        for (key, value) in waiting {
            self.writer.put(&key, value)?;
            self.writer.flush()?;
            self.member.outbox.lock().remove(&key);
        }
        Ok(())
    }

    /// Polls the topic once. Says whether a new heartbeat of this member has come back.
    fn read(&mut self) -> Result<bool> {
        // Applications wait for the first look for earlier hosts, so that is not put off.
        let is_first_look_due = self.reader.is_caught_up() && !self.has_looked_for_earlier_hosts;
        let wait = if is_first_look_due { Duration::ZERO } else { POLL_INTERVAL };

        let mut has_read_own_heartbeat = false;
        for record in self.reader.poll(wait)? {
            let is_own_heartbeat = self.is_own_heartbeat(&record);

            let mut shared = self.member.state.lock();
            if let Some(state) = self.loading.as_mut().or(shared.as_mut()) {
                state.apply(record);
            }
            if is_own_heartbeat {
                has_read_own_heartbeat = true;
                if let Some(loaded) = self.loading.take() {
                    self.warn_of_unreadable_records(&loaded);
                    *shared = Some(loaded);
                }
            }
        }
        Ok(has_read_own_heartbeat)
    }

    /// One in the backlog does not count: it is from an earlier connection, or an earlier process with this id.
    fn is_own_heartbeat(&self, record: &ControlRecord) -> bool {
        let key = record.record.key.as_deref().and_then(Key::parse);
        record.received_at.is_some() && key.as_ref() == Some(&self.own_key)
    }

    fn warn_of_unreadable_records(&self, state: &ClusterState) {
        let count = state.unreadable_keys.len();
        if count > 0 {
            let topic = &self.member.topic.name;
            self.logger
                .warning(format_args!("{topic} has {count} records in a format that this release does not know"));
        }
    }

    /// Tells the supervisor whether to stand by. The reader must have caught up.
    fn look_for_earlier_hosts(&mut self, has_read_own_heartbeat: bool) {
        // In either case the state surely has all that was written until a moment ago.
        let is_state_fresh = has_read_own_heartbeat || !self.has_looked_for_earlier_hosts;
        self.has_looked_for_earlier_hosts = true;

        let mut shared = self.member.state.lock();
        let Some(state) = self.loading.as_mut().or(shared.as_mut()) else { return };
        let mut earlier_hosts = self.member.earlier_hosts.lock();
        let now = clock::millis();

        state.clamp_last_seen(now);
        if is_state_fresh {
            earlier_hosts.note_read(now, interval_millis(self.member));
        }
        self.member.supervisor.stand_by(earlier_hosts.decide(state, self.member.id()));
    }

    fn withdraw_heartbeat(&mut self) -> Result<()> {
        self.writer.delete(&self.own_key)?;
        self.writer.flush()
    }
}

fn current_heartbeat(member: &ClusterMember) -> Heartbeat {
    // These are read before the applications, which are then at least as new as the answers.
    let acks = member.acks.lock().clone();
    let leader_lags = member.leader_lags.lock().clone();

    let statuses = member.supervisor.statuses().into_iter();
    let applications =
        statuses.map(|status| (status.revision.compiled.manifest.name.clone(), application_status(status)));
    Heartbeat {
        version: crate::VERSION.into(),
        host_format: HOST_FORMAT,
        interval_millis: interval_millis(member),
        follows_deployments: member.follows_deployments(),
        is_leader: leader_lags.is_some(),
        applications: applications.collect(),
        acks,
        lag: leader_lags.unwrap_or_default(),
    }
}

fn application_status(Status { revision, health, last_error, time_lags }: Status) -> ApplicationStatus {
    let manifest = &revision.compiled.manifest;
    let topics = &revision.compiled.topology.topics;
    ApplicationStatus {
        version: manifest.version.clone(),
        revision: revision.number,
        state: health.state,
        detail: health.detail.as_deref().map(shortened),
        last_error: last_error.as_deref().map(shortened),
        group: manifest.group.clone(),
        inputs: topics.iter().filter(|topic| topic.is_read).map(|topic| topic.name.to_string()).collect(),
        time_lags,
    }
}

/// Those change all the time, so they wait for the next heartbeat that is due.
fn without_time_lags(mut heartbeat: Heartbeat) -> Heartbeat {
    heartbeat.applications.values_mut().for_each(|status| status.time_lags.clear());
    heartbeat
}

fn shortened(error: &str) -> String {
    cut(error, MAX_ERROR_BYTES).into_owned()
}

fn interval_millis(member: &ClusterMember) -> u64 {
    member.config().background_interval.as_millis() as u64
}
