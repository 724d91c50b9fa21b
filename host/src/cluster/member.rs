//! This process as one of a cluster: it keeps a board, and sends its heartbeat.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;

use super::records::{self, Answer, HOST_FORMAT, Heartbeat, Key, Running};
use super::upgrade::EarlierHosts;
use super::{Board, Control, Overview, leader};
use crate::kafka::Result;
use crate::runtime::{Standby, Status, Supervisor};
use crate::telemetry::{Logger, clock, cut};

const TICK: Duration = Duration::from_millis(100);
const RETRY_DELAY: Duration = Duration::from_secs(2);
/// A heartbeat has every application's, and must fit in a record.
const LONGEST_ERROR: usize = 1000;

pub struct Member {
    pub(super) supervisor: Arc<Supervisor>,
    pub(super) control: Control,
    /// There is none until this instance has read its own first heartbeat. So it acts on nothing
    /// stale, and a deployer who does not know of it has nothing to wait for.
    pub(super) board: Mutex<Option<Board>>,
    pub(super) answers: Mutex<BTreeMap<String, Answer>>,
    /// Records that wait to be written.
    pub(super) outbox: Mutex<BTreeMap<Key, Bytes>>,
    /// While it leads, each application's lag.
    pub(super) lead: Mutex<Option<BTreeMap<String, u64>>>,
    earlier_hosts: Mutex<EarlierHosts>,
    follows_deployments: bool,
    is_leaving: AtomicBool,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Member {
    /// From now on no application works until the member has joined, and has found no host of an earlier format.
    pub fn new(supervisor: Arc<Supervisor>, follows_deployments: bool) -> Arc<Self> {
        supervisor.stand_by(Standby::Unknown);
        Arc::new(Self {
            control: Control::new(supervisor.services.kafka.clone(), &supervisor.services.config),
            supervisor,
            board: Mutex::default(),
            answers: Mutex::default(),
            outbox: Mutex::default(),
            lead: Mutex::default(),
            earlier_hosts: Mutex::default(),
            follows_deployments,
            is_leaving: false.into(),
            threads: Mutex::default(),
        })
    }

    pub fn join(self: &Arc<Self>) -> std::io::Result<()> {
        for (name, duty) in [("keepalive", Self::beat as fn(&Self, &Logger) -> Result<()>), ("leader", leader::stand)] {
            let member = self.clone();
            self.threads
                .lock()
                .push(std::thread::Builder::new().name(name.into()).spawn(move || member.keep_at(name, duty))?);
        }
        Ok(())
    }

    /// Withdraws the heartbeat and gives up the lead, if that can be done by the deadline.
    pub fn leave(&self, deadline: Instant) {
        self.is_leaving.store(true, SeqCst);
        while self.board.lock().is_some()
            && Instant::now() < deadline
            && !self.threads.lock().iter().all(JoinHandle::is_finished)
        {
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    pub fn overview(&self) -> Option<Overview> {
        self.board.lock().as_ref().map(Overview::of)
    }

    /// Whether its own heartbeats come back from Kafka.
    pub fn is_heard(&self) -> bool {
        self.board.lock().as_ref().is_some_and(|board| board.live(clock::millis()).any(|(id, _)| id == self.id()))
    }

    pub(super) fn is_leaving(&self) -> bool {
        self.is_leaving.load(SeqCst)
    }

    pub(super) fn is_standing_by(&self) -> bool {
        self.earlier_hosts.lock().is_behind()
    }

    pub(super) fn id(&self) -> &str {
        &self.supervisor.services.config.instance
    }

    fn keep_at(&self, name: &str, duty: fn(&Self, &Logger) -> Result<()>) {
        let (logger, mut reported) = (self.supervisor.services.telemetry.logs.own(name), String::new());
        while let Err(failure) = duty(self, &logger) {
            if std::mem::replace(&mut reported, failure.to_string()) != reported {
                logger.warning(format_args!("waits and tries again: {failure}"));
            }
            let until = Instant::now() + RETRY_DELAY;
            while Instant::now() < until {
                if self.is_leaving() {
                    return;
                }
                std::thread::sleep(TICK);
            }
        }
    }

    fn beat(&self, logger: &Logger) -> Result<()> {
        self.control.ensure()?;
        let (mut pen, mut feed) = (self.control.pen()?, self.control.feed()?);
        let (key, interval) = (Key::Instance(self.id().into()), self.supervisor.services.config.background_interval);
        let mut sent: Option<(Heartbeat, Instant)> = None;
        let (mut next_board, mut has_caught_up) = (Some(Board::default()), false);
        while !self.is_leaving() {
            let heartbeat = self.heartbeat();
            // A change goes out at once, since a deployer may be waiting for it.
            if sent.as_ref().is_none_or(|(last, at)| *last != heartbeat || at.elapsed() >= interval) {
                pen.write(&key, Some(records::encode(&heartbeat)))?;
                logger.finest(format_args!("{} is alive, and runs {:?}", self.id(), heartbeat.applications.keys()));
                sent = Some((heartbeat, Instant::now()));
                self.control.kafka.serve_events();
            }
            let waiting = self.outbox.lock().clone();
            for (key, value) in waiting {
                pen.write(&key, Some(value)).and_then(|()| pen.flush())?;
                self.outbox.lock().remove(&key);
            }
            let mut has_heard_itself = false;
            // Applications wait for the first judgement, so that is not put off.
            let wait = if feed.is_caught_up() && !has_caught_up { Duration::ZERO } else { TICK };
            for (incoming, heard) in feed.poll(wait)? {
                let is_own =
                    heard.is_some() && incoming.record.key.as_deref().and_then(Key::parse).as_ref() == Some(&key);
                has_heard_itself |= is_own;
                let mut board = self.board.lock();
                next_board
                    .as_mut()
                    .or(board.as_mut())
                    .into_iter()
                    .for_each(|board| board.apply(incoming.clone(), heard));
                if let Some(read) = next_board.take_if(|_| is_own) {
                    if !read.unreadable.is_empty() {
                        logger.warning(format_args!(
                            "{} has {} records in a format that this release does not know",
                            self.control.topic,
                            read.unreadable.len()
                        ));
                    }
                    *board = Some(read);
                }
            }
            if feed.is_caught_up() {
                let is_first = !std::mem::replace(&mut has_caught_up, true);
                if let Some(board) = next_board.as_mut().or(self.board.lock().as_mut()) {
                    self.look_for_earlier_hosts(board, is_first || has_heard_itself);
                }
            }
        }
        pen.write(&key, None).and_then(|()| pen.flush())
    }

    /// `is_fresh` says that the board surely has all that was written until a moment ago.
    fn look_for_earlier_hosts(&self, board: &mut Board, is_fresh: bool) {
        let (mut earlier_hosts, now) = (self.earlier_hosts.lock(), clock::millis());
        board.limit_times(now);
        if is_fresh {
            earlier_hosts.note_read(now, self.interval_millis());
        }
        self.supervisor.stand_by(earlier_hosts.judge(board, self.id()));
    }

    fn interval_millis(&self) -> u64 {
        self.supervisor.services.config.background_interval.as_millis() as u64
    }

    fn heartbeat(&self) -> Heartbeat {
        let short = |text: Option<String>| text.map(|text| cut(&text, LONGEST_ERROR).into_owned());
        let running = |Status { revision, health, last_error }| {
            let (application, topics) = (&revision.compiled.manifest, &revision.compiled.topology.topics);
            let running = Running {
                version: application.version.clone(),
                revision: revision.number,
                state: health.state,
                detail: short(health.detail),
                last_error: short(last_error),
                group: application.group.clone(),
                inputs: topics.iter().filter(|topic| topic.is_read).map(|topic| topic.name.to_string()).collect(),
            };
            (application.name.clone(), running)
        };
        // Read before the applications, which are then at least as new as the answers.
        let (answers, lead) = (self.answers.lock().clone(), self.lead.lock().clone());
        Heartbeat {
            version: crate::VERSION.into(),
            host_format: HOST_FORMAT,
            interval_millis: self.interval_millis(),
            follows_deployments: self.follows_deployments,
            is_leader: lead.is_some(),
            applications: self.supervisor.statuses().into_iter().map(running).collect(),
            answers,
            lag: lead.unwrap_or_default(),
        }
    }
}
