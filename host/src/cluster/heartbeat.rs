//! The thread that publishes a member's heartbeat in one control topic, and keeps its copy of that topic's state.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::link::ControlLink;
use super::member::{ClusterMember, POLL_INTERVAL};
use super::own_heartbeat::{current_heartbeat, encode_within_limit, without_time_lags};
use super::pausing::pause_orders;
use super::records::{Heartbeat, Key};
use super::state::{ClusterState, ControlRecord};
use super::state_limit::MAX_STATE_BYTES;
use super::topic::{ControlReader, ControlTopic, ControlWriter};
use crate::kafka::Result;
use crate::telemetry::{Logger, TEAM, clock, instruments};

/// A team's topic is read no faster than this, so that a flood of it costs the host little.
const TEAM_RECORDS_PER_SECOND: f64 = 20_000.0;
const TEAM_BYTES_PER_SECOND: f64 = 50e6;

/// Looking for a change takes longer the more applications there are, so it is done less often.
const LOOK_INTERVAL_PER_APPLICATION: Duration = Duration::from_millis(5);

/// Runs until the member is done with the link, and then withdraws its heartbeat.
pub fn run(member: &Arc<ClusterMember>, link: &Arc<ControlLink>, logger: &Logger) -> Result<()> {
    let topic = member.topic_of(link);
    let mut session = HeartbeatSession::open(member, link, &topic, logger)?;
    while member.keeps_using(link, &topic) {
        session.send_heartbeat_if_due()?;
        session.send_outbox()?;

        let has_read_own_heartbeat = session.read()?;
        // This comes first, since applications start once the host no longer stands by.
        session.pass_on_pauses();
        if link.team.is_none() && session.reader.is_caught_up() {
            session.look_for_earlier_hosts(has_read_own_heartbeat);
        }
    }
    if member.is_done_with(link) { session.withdraw_heartbeat() } else { Ok(()) }
}

/// The thread's clients and progress, from one failure to the next.
struct HeartbeatSession<'a> {
    member: &'a ClusterMember,
    link: &'a ControlLink,
    topic: &'a ControlTopic,
    logger: &'a Logger,
    reader: ControlReader,
    writer: ControlWriter,
    /// The key of this member's heartbeat.
    own_key: Key,
    last_sent: Option<SentHeartbeat>,
    /// When it next looks whether its heartbeat has changed.
    next_look: Instant,
    /// The state as it is read from the topic's start. It becomes the member's when its own heartbeat comes back.
    loading: Option<ClusterState>,
    has_looked_for_earlier_hosts: bool,
    /// How many records that had no room in the state it has counted.
    dropped: u64,
}

/// A heartbeat, and when it was sent.
struct SentHeartbeat {
    heartbeat: Heartbeat,
    at: Instant,
}

impl<'a> HeartbeatSession<'a> {
    fn open(
        member: &'a ClusterMember,
        link: &'a ControlLink,
        topic: &'a ControlTopic,
        logger: &'a Logger,
    ) -> Result<Self> {
        topic.ensure()?;
        let writer = topic.writer()?;
        let reader = topic.reader()?;
        Ok(Self {
            member,
            link,
            topic,
            logger,
            reader,
            writer,
            own_key: Key::Instance(member.id.clone()),
            last_sent: None,
            next_look: Instant::now(),
            loading: Some(if link.team.is_some() { ClusterState::with_limit() } else { ClusterState::default() }),
            has_looked_for_earlier_hosts: link.team.is_some(),
            dropped: 0,
        })
    }

    /// A change goes out at once, since a deployer may be waiting for it.
    fn send_heartbeat_if_due(&mut self) -> Result<()> {
        if Instant::now() < self.next_look {
            return Ok(());
        }
        let mut heartbeat = current_heartbeat(self.member, self.link);
        let look_interval = LOOK_INTERVAL_PER_APPLICATION * heartbeat.applications.len() as u32;
        self.next_look = Instant::now() + look_interval.min(self.member.config().background_interval / 5);

        let steady = without_time_lags(heartbeat.clone());
        if let Some(last) = &self.last_sent
            && last.heartbeat == steady
            && last.at.elapsed() < self.member.config().background_interval
        {
            return Ok(());
        }

        for (name, status) in &mut heartbeat.applications {
            status.usage = self.member.usage.lock().get(name).cloned();
        }
        self.logger.finest(format_args!("{} is alive, and runs {:?}", self.member.id, heartbeat.applications.keys()));
        self.writer.put(&self.own_key, encode_within_limit(heartbeat))?;
        self.last_sent = Some(SentHeartbeat { heartbeat: steady, at: Instant::now() });

        if let Some(clients) = self.member.services().clients_of(self.link.team.as_deref()) {
            clients.kafka.serve_events();
        }
        self.report_dropped_records();
        Ok(())
    }

    fn report_dropped_records(&mut self) {
        let shared = self.link.state.lock();
        let state = self.loading.as_ref().or(shared.as_ref());
        let dropped = state.and_then(|state| state.limit.as_ref()).map_or(0, |limit| limit.dropped);
        let (Some(team), new @ 1..) = (&self.link.team, dropped.saturating_sub(self.dropped)) else { return };

        self.dropped = dropped;
        self.member.services().telemetry.metrics.series(&instruments::IGNORED_CONTROL, &[(TEAM, team)]).add(new);
        self.logger.warning(format_args!(
            "ignores {new} records of {}, since they are too large or the topic has more than {} MiB of them",
            self.topic.name,
            MAX_STATE_BYTES >> 20
        ));
    }

    /// A record stays in the outbox until Kafka has it, so it survives a failure.
    fn send_outbox(&mut self) -> Result<()> {
        let waiting = self.link.outbox.lock().clone();
        for (key, value) in waiting {
            self.writer.put(&key, value)?;
            self.writer.flush()?;
            self.link.outbox.lock().remove(&key);
        }
        Ok(())
    }

    /// Polls the topic once. Says whether a new heartbeat of this member has come back.
    fn read(&mut self) -> Result<bool> {
        // Applications wait for the first look for earlier hosts, so that is not put off.
        let is_first_look_due = self.reader.is_caught_up() && !self.has_looked_for_earlier_hosts;
        let wait = if is_first_look_due { Duration::ZERO } else { POLL_INTERVAL };

        let mut has_read_own_heartbeat = false;
        let records = self.reader.poll(wait)?;
        let reading_time = reading_time_of(&records);
        for record in records {
            let is_own_heartbeat = self.is_own_heartbeat(&record);

            let mut shared = self.link.state.lock();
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

        if self.link.team.is_some() {
            std::thread::sleep(reading_time);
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
            let topic = &self.topic.name;
            self.logger
                .warning(format_args!("{topic} has {count} records in a format that this release does not know"));
        }
    }

    fn pass_on_pauses(&self) {
        let shared = self.link.state.lock();
        if let Some(state) = self.loading.as_ref().or(shared.as_ref()).filter(|_| self.reader.is_caught_up()) {
            self.member
                .supervisor
                .set_pauses(self.link.team.as_deref(), pause_orders(state, self.link.team.as_deref()));
        }
    }

    /// Tells the supervisor whether to stand by. The reader must have caught up.
    fn look_for_earlier_hosts(&mut self, has_read_own_heartbeat: bool) {
        // In either case the state surely has all that was written until a moment ago.
        let is_state_fresh = has_read_own_heartbeat || !self.has_looked_for_earlier_hosts;
        self.has_looked_for_earlier_hosts = true;

        let mut shared = self.link.state.lock();
        let Some(state) = self.loading.as_mut().or(shared.as_mut()) else { return };
        let mut earlier_hosts = self.member.earlier_hosts.lock();
        let now = clock::millis();

        state.clamp_last_seen(now);
        if is_state_fresh {
            earlier_hosts.note_read(now, self.member.config().background_interval.as_millis() as u64);
        }
        self.member.supervisor.stand_by(earlier_hosts.decide(state, &self.member.id));
    }

    fn withdraw_heartbeat(&mut self) -> Result<()> {
        self.writer.delete(&self.own_key)?;
        self.writer.flush()
    }
}

/// The least time that these records of a team's topic may take.
fn reading_time_of(records: &[ControlRecord]) -> Duration {
    let bytes: usize = records.iter().map(|it| it.record.content_size()).sum();
    Duration::from_secs_f64(records.len() as f64 / TEAM_RECORDS_PER_SECOND + bytes as f64 / TEAM_BYTES_PER_SECOND)
}
