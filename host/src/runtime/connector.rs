//! One worker's connections: for each, its admission to the group, its clients and its work.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::admission::{Admission, Applicant, admit};
use super::desk::{Connection, Desk, Handover, Health, State};
use super::succession::Succession;
use super::worker::{Carried, Surroundings, Worker};
use super::{Services, Standby};
use crate::kafka::{ClientOptions, Failure, Inspector, KafkaBroker};
use crate::layout::Layout;
use crate::limit::Limit;
use crate::parts::Topology;
use crate::telemetry::{Logger, instruments};

const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(3);
/// How often it asks while other hosts may be about to leave, and for how long that is no cause for concern.
const ASKING_INTERVAL: Duration = Duration::from_millis(100);
const USUAL_WAIT: Duration = Duration::from_secs(5);
/// A host whose graph another has replaced puts its own back only once the others have been gone for this long.
const ABSENCE: Duration = Duration::from_secs(30);
/// Buffers are shared out as if there were at least this many workers, so that later ones find room.
const FEWEST_SHARES: usize = 8;

/// How a connection ended, if the application need not stop.
pub enum Ending {
    /// It was told to.
    Left,
    Retry(Duration),
    /// The version that is stored must first process what these topics hold.
    Backlog {
        topics: Vec<String>,
        reason: String,
    },
}

pub struct Connector<'a> {
    services: &'a Services,
    index: usize,
    desk: &'a Arc<Desk>,
    logger: &'a Logger,
    topology: Arc<Topology>,
    declared: Layout,
    carried: Carried,
    /// Kept while it waits to be let in.
    inspector: Option<Inspector>,
    delay: Duration,
    waiting_since: Option<Instant>,
    /// Once it has been let in: when another graph was last seen to be in use, or that time.
    others_seen: Option<Instant>,
}

impl<'a> Connector<'a> {
    pub fn new(
        services: &'a Services,
        (index, desk): (usize, &'a Arc<Desk>),
        logger: &'a Logger,
        handover: Handover,
    ) -> Self {
        let compiled = handover.revision.compiled.clone();
        let handover_time = services.telemetry.metrics.of_application(&instruments::HANDOVER, &compiled.manifest.name);
        Self {
            services,
            index,
            desk,
            logger,
            topology: compiled.topology.clone(),
            declared: compiled.layout.clone(),
            carried: Carried::new(Succession::new(handover, services.config.probation, handover_time)),
            inspector: None,
            delay: FIRST_DELAY,
            waiting_since: None,
            others_seen: None,
        }
    }

    /// Asks to be let in, and if it is, works until that ends. An error is why the application must stop.
    /// `note` hears which layout is stored, and whether it is this one.
    pub fn connect(
        mut self,
        standby: &Arc<Mutex<Standby>>,
        workers: usize,
        note: impl FnOnce(Option<&Layout>, bool),
    ) -> (Self, Result<Ending, String>) {
        let began = Instant::now();
        if let Some(delay) = self.stand_by(standby) {
            return (self, Ok(Ending::Retry(delay)));
        }
        let mut inspector =
            self.inspector.take().unwrap_or_else(|| Inspector::new(&self.services.kafka, &self.topology.prefix));
        let is_draining = self.desk.drain_order().is_some();
        let may_change = !is_draining && self.others_seen.is_none_or(|seen| seen.elapsed() > ABSENCE);
        let applicant = Applicant { topology: &self.topology, declared: &self.declared, may_change };
        let admission = admit(&applicant, &mut inspector, &mut self.carried.stored);
        note(self.carried.stored.layout.as_ref(), matches!(admission, Ok(Admission::Granted(_))));
        let outcome = match admission {
            Ok(Admission::Granted(layout)) => {
                let outcome;
                (self, outcome) = self.work(layout, inspector, standby, workers);
                (self.waiting_since, self.others_seen) = (None, Some(Instant::now()));
                outcome.map(|()| Ending::Left)
            }
            // Its successor finds out what is left to drain.
            Ok(_) if is_draining => Ok(Ending::Left),
            Ok(obstacle) => {
                self.inspector = Some(inspector);
                Ok(self.meet(obstacle))
            }
            Err(failure) => Err(failure),
        };
        let ending = match outcome {
            Ok(ending) => Ok(ending),
            Err(Failure::Fatal(reason)) => Err(reason),
            Err(failure) => {
                self.wait(&failure.to_string());
                let has_worked = began.elapsed() > 10 * LONGEST_DELAY;
                self.delay = if has_worked { FIRST_DELAY } else { LONGEST_DELAY.min(self.delay * 2) };
                Ok(Ending::Retry(self.delay))
            }
        };
        (self, ending)
    }

    pub fn wait(&self, reason: &str) {
        report_wait(self.desk, self.logger, &self.topology.application, reason);
    }

    /// Gives the time until it should look again, if the host must not work.
    fn stand_by(&mut self, standby: &Mutex<Standby>) -> Option<Duration> {
        let standby = standby.lock().clone();
        let reason = standby.obstacle()?;
        // The heartbeats cannot be read while Kafka is down, which is then the thing to say.
        let outage = || self.services.kafka.connect().err().map(|failure| failure.to_string());
        match standby {
            Standby::Unknown => match outage() {
                Some(cause) => self.wait(&cause),
                None => _ = self.wait_briefly(reason),
            },
            _ => self.wait(&reason),
        }
        Some(ASKING_INTERVAL / 5)
    }

    /// Says whether the wait is still a usual one.
    fn wait_briefly(&mut self, reason: String) -> bool {
        let is_usual = self.waiting_since.get_or_insert_with(Instant::now).elapsed() < USUAL_WAIT;
        match is_usual {
            true => _ = self.desk.report(Health::new(State::Starting, reason)),
            false => self.wait(&reason),
        }
        is_usual
    }

    fn meet(&mut self, obstacle: Admission) -> Ending {
        let reason = match obstacle {
            Admission::Drain { topics, reason } => return Ending::Backlog { topics, reason },
            Admission::Wait(reason) => {
                self.others_seen = self.others_seen.map(|_| Instant::now());
                reason
            }
            Admission::Withheld | Admission::Granted(_) => "another host has changed its graph".into(),
        };
        Ending::Retry(if self.wait_briefly(reason) { ASKING_INTERVAL } else { 5 * ASKING_INTERVAL })
    }

    fn work(
        mut self,
        layout: Layout,
        inspector: Inspector,
        standby: &Arc<Mutex<Standby>>,
        workers: usize,
    ) -> (Self, Result<(), Failure>) {
        let Services { config, telemetry, kafka, tables, spans, .. } = self.services;
        let topology = Arc::new(self.topology.bound(&layout));
        let seating = ClientOptions {
            instance: &config.instance,
            worker: self.index,
            buffer_bytes: config.limits.kafka_buffers / workers.max(FEWEST_SHARES),
            full: telemetry.metrics.limit_exceeded(&topology.application, None, Limit::KafkaBuffers),
        };
        let session = match KafkaBroker::open(kafka, (&topology, &layout), &seating, inspector) {
            Ok(session) => session,
            Err(failure) => return (self, Err(failure)),
        };
        let around = Surroundings {
            topology,
            layout,
            desk: self.desk.clone(),
            standby: standby.clone(),
            tables: tables.clone(),
            spans: spans.clone(),
            metrics: telemetry.metrics.clone(),
            logger: self.logger.clone(),
            commit_interval: config.kafka.commit_interval,
        };
        *self.desk.connection.lock() = Connection::Open;
        let mut worker = Worker::new(session, around, self.carried);
        let outcome = worker.run();
        *self.desk.connection.lock() = Connection::Idle(Instant::now());
        // Closing the clients can take long, and `running` would no longer be true.
        if let Err(Failure::Broken(reason)) = &outcome {
            report_wait(self.desk, self.logger, &self.topology.application, reason);
        }
        self.carried = worker.close();
        *self.desk.connection.lock() = Connection::None;
        (self, outcome)
    }
}

/// Shows that a worker waits, and warns of each new reason.
fn report_wait(desk: &Desk, logger: &Logger, application: &str, reason: &str) {
    if desk.report(Health::new(State::Waiting, logger.mask(reason).into_owned())) {
        logger.warning(format_args!("{application} waits and tries again: {reason}"));
    }
}
