//! The threads of one running application.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Services;
use super::desk::{Connection, Desk, Handover, Health, State};
use super::succession::Succession;
use super::worker::{Surroundings, Worker};
use crate::kafka::{Failure, Seating, Session};
use crate::parts::Topology;
use crate::telemetry::{Logger, Series, instruments};

const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(3);
/// Buffers are shared out as if there were at least this many workers, so that later ones find room.
const FEWEST_SHARES: usize = 8;

pub struct Runner {
    pub desks: Vec<Arc<Desk>>,
    threads: Vec<JoinHandle<()>>,
    shared: Arc<Shared>,
}

struct Shared {
    services: Arc<Services>,
    topology: Arc<Topology>,
    logger: Logger,
    /// An earlier topology's workers, which must have left first.
    predecessor: Mutex<Option<Box<Runner>>>,
    workers_in_process: Arc<AtomicUsize>,
    /// Counted by the first worker that has reason to.
    stops: Mutex<Option<Series>>,
}

impl Runner {
    /// Starts a worker for each handover.
    pub fn start(
        services: &Arc<Services>,
        handovers: Vec<Handover>,
        predecessor: Option<Runner>,
        workers_in_process: Arc<AtomicUsize>,
    ) -> Self {
        let (revision, metrics) = (handovers[0].release.revision.clone(), &services.telemetry.metrics);
        let name = &revision.application.name;
        predecessor.iter().for_each(Runner::stop);
        metrics.of_application(&instruments::STARTS, name).add(1);
        let shared = Arc::new(Shared {
            services: services.clone(),
            topology: revision.topology.clone(),
            logger: services.telemetry.runtime_logger().masking(&revision.application.secrets),
            predecessor: Mutex::new(predecessor.map(Box::new)),
            workers_in_process,
            stops: Mutex::new(Some(metrics.of_application(&instruments::STOPS, name))),
        });
        let stopping = Arc::new(AtomicBool::new(false));
        let mut runner = Self { desks: Vec::new(), threads: Vec::new(), shared: shared.clone() };
        for (index, handover) in handovers.into_iter().enumerate() {
            let desk = runner.desks.push_mut(Arc::new(Desk::new(stopping.clone())));
            let (own, shared) = (desk.clone(), shared.clone());
            // Room for a guest's stack, and for the host's recursion over the deepest message.
            match std::thread::Builder::new()
                .name(name.clone())
                .stack_size(8 << 20)
                .spawn(move || shared.work(index, &own, handover))
            {
                Ok(thread) => runner.threads.push(thread),
                Err(error) => runner.shared.give_up(desk, format!("no thread can be started for it: {error}")),
            }
        }
        runner
    }

    /// Asks the workers to commit and leave.
    pub fn stop(&self) {
        self.desks.iter().for_each(|desk| desk.stop());
        self.shared.count_stop();
    }

    pub fn is_stopping(&self) -> bool {
        self.desks.iter().any(|desk| desk.is_stopping())
    }

    /// Whether, after a stop, nothing is left to commit.
    pub fn is_drained(&self) -> bool {
        let predecessor = self.shared.predecessor.try_lock();
        predecessor.is_some_and(|earlier| earlier.as_deref().is_none_or(Runner::is_drained))
            && self.desks.iter().all(|desk| desk.is_drained())
    }

    /// That of the worker that is worst off.
    pub fn health(&self) -> Health {
        self.desks
            .iter()
            .map(|desk| desk.health())
            .max_by_key(|health| health.state)
            .unwrap_or(Health::new(State::Stopped, None))
    }
}

impl Shared {
    fn work(&self, index: usize, desk: &Desk, handover: Handover) {
        {
            let mut predecessor = self.predecessor.lock();
            predecessor.take().into_iter().flat_map(|runner| runner.threads).for_each(|thread| drop(thread.join()));
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| self.keep_connecting(index, desk, handover)));
        *desk.connection.lock() = Connection::None;
        if let Err(reason) =
            outcome.unwrap_or_else(|_| Err("weir has a bug; the lines before this one say where".into()))
        {
            self.give_up(desk, reason);
        }
    }

    fn keep_connecting(&self, index: usize, desk: &Desk, handover: Handover) -> Result<(), String> {
        let Services { config, telemetry, kafka, tables, spans, .. } = &*self.services;
        let name = &self.topology.application;
        let handover_time = telemetry.metrics.of_application(&instruments::HANDOVER, name);
        let mut succession = Succession::new(handover, config.probation, handover_time);
        let surroundings = Surroundings {
            topology: &self.topology,
            desk,
            tables: &**tables,
            spans: spans.clone(),
            metrics: &telemetry.metrics,
            logger: &self.logger,
            commit_interval: config.kafka.commit_interval,
        };
        let mut delay = FIRST_DELAY;
        while !desk.is_stopping() {
            let buffer_bytes = config.limits.kafka_buffers / self.workers_in_process.load(SeqCst).max(FEWEST_SHARES);
            let began = Instant::now();
            let outcome = Session::open(
                kafka,
                &self.topology,
                &Seating {
                    instance: &config.instance,
                    worker: index,
                    buffer_bytes,
                    full: telemetry.metrics.passed(name, None, "kafkaBuffers"),
                },
            )
            .and_then(|session| {
                *desk.connection.lock() = Connection::Open;
                let mut worker = Worker::new(session, &surroundings, &mut succession);
                let outcome = worker.run();
                *desk.connection.lock() = Connection::Closing(Instant::now());
                outcome
            });
            *desk.connection.lock() = Connection::None;
            match outcome {
                Ok(()) => break,
                Err(Failure::Fatal(reason)) => return Err(reason),
                Err(failure) => {
                    if desk.report(Health::new(State::Waiting, self.logger.mask(&failure.to_string()).into_owned())) {
                        self.logger.warning(format_args!("{name} waits and tries again: {failure}"));
                    }
                    succession.forget();
                    delay =
                        if began.elapsed() > 10 * LONGEST_DELAY { FIRST_DELAY } else { LONGEST_DELAY.min(delay * 2) };
                    desk.rest(delay);
                }
            }
        }
        Ok(())
    }

    fn give_up(&self, desk: &Desk, reason: String) {
        self.logger.severe(format_args!("{} stops: {reason}", self.topology.application));
        desk.report(Health::new(
            State::Stopped,
            self.logger.mask(reason.lines().next().unwrap_or_default()).into_owned(),
        ));
        desk.stop();
        self.count_stop();
    }

    fn count_stop(&self) {
        self.stops.lock().take().inspect(|stops| stops.add(1));
    }
}
