//! One worker's connections. For each, it asks for admission to the group, makes the clients, and runs the worker.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use super::admission::{Admission, AdmissionRequest, GRAPH_WAS_CHANGED, admit};
use super::budgeted_tables::BudgetedTables;
use super::health::{Health, State};
use super::pauses::{Pause, PauseWatch};
use super::reconnect_backoff::ReconnectBackoff;
use super::services::ProcessContext;
use super::standby::Standby;
use super::worker::{RetainedState, Worker, WorkerContext};
use super::worker_handle::{Connection, WorkerHandle};
use crate::kafka::{ClientOptions, Failure, Inspector, Kafka, KafkaBroker};
use crate::layout::Layout;
use crate::limit::Limit;
use crate::parts::{CompiledApplication, Topology};
use crate::telemetry::Logger;

/// How long a wait for admission is no cause for concern, since other hosts may be about to leave.
const USUAL_WAIT: Duration = Duration::from_secs(5);
/// How often a worker asks for admission during the usual wait, and after it.
const ADMISSION_RETRY: Duration = Duration::from_millis(100);
const SLOW_ADMISSION_RETRY: Duration = Duration::from_millis(500);
/// How often a worker looks whether its host still stands by.
const STANDBY_RETRY: Duration = Duration::from_millis(20);
/// How often a paused worker looks whether it may go on.
const PAUSE_RETRY: Duration = Duration::from_millis(100);
/// A host whose graph another has replaced puts its own back only once the others have been gone for this long.
const OTHER_GRAPH_GRACE: Duration = Duration::from_secs(30);
/// Buffers are shared out as if there were at least this many workers, so that later ones find room.
const MIN_BUFFER_SHARES: usize = 8;

/// Connects one worker again and again, and remembers what it must between two connections.
pub struct Connector<'a> {
    process: &'a ProcessContext,
    /// With the credentials of the application's team.
    kafka: &'a Arc<Kafka>,
    team: Option<String>,
    pause_watch: PauseWatch,
    worker_index: usize,
    handle: &'a Arc<WorkerHandle>,
    logger: &'a Logger,
    topology: Arc<Topology>,
    /// The layout that the manifest declares.
    declared: Layout,
    /// The inspector is kept while the worker waits for admission.
    inspector: Option<Inspector>,
    backoff: ReconnectBackoff,
    waiting_since: Option<Instant>,
    /// When the worker last ran, or since then last saw hosts with another graph. It is `None` until it has run.
    last_contested: Option<Instant>,
}

/// What the caller does after a connection.
pub enum NextStep {
    /// End the thread, since the worker was told to leave.
    Leave,
    RetryAfter(Duration),
    /// Have the revision with the stored layout process what these topics hold.
    DrainFirst {
        topics: Vec<String>,
        reason: String,
    },
    /// Stop the application, for this reason.
    Stop(String),
}

/// What a request for admission has shown.
pub struct AdmissionReport<'a> {
    pub stored_layout: Option<&'a Layout>,
    pub is_granted: bool,
}

/// How a connection ended. It gives back the state that the worker had for that time.
pub struct Ended<T> {
    pub retained: RetainedState,
    pub outcome: T,
}

impl<'a> Connector<'a> {
    pub fn new(
        process: &'a ProcessContext,
        kafka: &'a Arc<Kafka>,
        worker_index: usize,
        handle: &'a Arc<WorkerHandle>,
        logger: &'a Logger,
        compiled: &CompiledApplication,
    ) -> Self {
        Self {
            process,
            kafka,
            team: compiled.manifest.team.clone(),
            pause_watch: process.pauses.watch(&compiled.manifest.name, compiled.manifest.team.as_deref()),
            worker_index,
            handle,
            logger,
            topology: compiled.topology.clone(),
            declared: compiled.layout.clone(),
            inspector: None,
            backoff: ReconnectBackoff::new(),
            waiting_since: None,
            last_contested: None,
        }
    }

    /// Asks for admission, and if that is granted, runs a worker until it ends. `on_admission` is called in between.
    pub fn connect(
        &mut self,
        mut retained: RetainedState,
        on_admission: impl FnOnce(AdmissionReport),
    ) -> Ended<NextStep> {
        let began = Instant::now();
        let standby = self.process.standby.lock().clone();
        if let Some(reason) = standby.reason() {
            self.report_standby(&standby, reason);
            return Ended { retained, outcome: NextStep::RetryAfter(STANDBY_RETRY) };
        }

        let pause = self.pause_watch.current();
        if self.must_wait_under(&pause) {
            return Ended { retained, outcome: NextStep::RetryAfter(PAUSE_RETRY) };
        }

        let mut inspector = self.take_inspector();
        let is_draining = self.handle.drain_order().is_some();
        let may_change_layout = !is_draining && self.is_uncontested();
        let request = AdmissionRequest { topology: &self.topology, declared: &self.declared, may_change_layout };
        let admission = admit(&request, &mut inspector, &mut retained.positions_log);
        on_admission(AdmissionReport {
            stored_layout: retained.positions_log.layout.as_ref(),
            is_granted: matches!(admission, Ok(Admission::Granted(_))),
        });

        let next_step = match admission {
            Ok(Admission::Granted(layout)) => {
                let ended = self.run_worker(layout, inspector, &pause, retained);
                retained = ended.retained;
                self.waiting_since = None;
                self.last_contested = Some(Instant::now());
                match ended.outcome {
                    Ok(()) => self.after_end(&pause),
                    Err(failure) => self.after_failure(failure, began),
                }
            }
            // The next runner finds out what is left to drain.
            Ok(_) if is_draining => NextStep::Leave,
            Ok(not_granted) => {
                self.inspector = Some(inspector);
                self.after_refusal(not_granted)
            }
            Err(failure) => self.after_failure(failure, began),
        };
        Ended { retained, outcome: next_step }
    }

    /// Shows that the worker waits, and warns of each new reason.
    pub fn report_waiting(&self, reason: &str) {
        let health = Health::new(State::Waiting, self.logger.mask(reason).into_owned());
        let has_changed = self.handle.report_health(health);
        if has_changed {
            self.logger.warning(format_args!("{} waits and tries again: {reason}", self.topology.application));
        }
    }

    /// Says whether the worker has nothing to do for now, and if so reports why.
    fn must_wait_under(&mut self, pause: &Pause) -> bool {
        match pause.order() {
            Some(order) if !pause.needs_workers() || self.handle.has_followed(order) => {
                self.inspector = None;
                self.waiting_since = None;
                self.handle.report_time_lags(Vec::new());
                self.handle.report_health(Health::new(State::Paused, order.description.clone()));
                self.handle.report_followed(pause);
                true
            }
            None if *pause == Pause::Unknown => {
                self.report_starting_or_waiting("it has not read its team's control topic yet".into());
                true
            }
            _ => {
                self.handle.report_followed(&Pause::No);
                if self.handle.health().state == State::Paused {
                    self.handle.report_health(Health::new(State::Starting, None));
                }
                false
            }
        }
    }

    /// A worker that connected under `pause` has ended with no failure.
    fn after_end(&self, pause: &Pause) -> NextStep {
        let was_interrupted = self.pause_watch.current() != *pause;
        if !was_interrupted && (self.handle.is_stopping() || self.handle.drain_order().is_some()) {
            return NextStep::Leave;
        }
        if !was_interrupted {
            self.handle.report_followed(pause);
        }
        NextStep::RetryAfter(Duration::ZERO)
    }

    fn take_inspector(&mut self) -> Inspector {
        match self.inspector.take() {
            Some(inspector) => inspector,
            None => Inspector::new(self.kafka, &self.topology.prefix),
        }
    }

    /// Whether no other host can be thought to want the graph that has replaced this one.
    fn is_uncontested(&self) -> bool {
        self.last_contested.is_none_or(|time| time.elapsed() > OTHER_GRAPH_GRACE)
    }

    fn run_worker(
        &self,
        layout: Layout,
        inspector: Inspector,
        pause: &Pause,
        retained: RetainedState,
    ) -> Ended<Result<(), Failure>> {
        let topology = Arc::new(self.topology.with_stored_names(&layout));
        let broker = match self.open_broker(&topology, &layout, inspector) {
            Ok(broker) => broker,
            Err(failure) => return Ended { retained, outcome: Err(failure) },
        };
        let context = self.worker_context(topology, layout, pause.clone());

        self.handle.set_connection(Connection::Open);
        let mut worker = Worker::new(broker, context, retained);
        let outcome = worker.run();

        self.handle.set_connection(Connection::Idle { since: Instant::now() });
        // Closing the clients can take long, and `running` would not be true meanwhile.
        if let Err(Failure::Broken(reason)) = &outcome {
            self.report_waiting(reason);
        }
        let retained = worker.close();
        self.handle.set_connection(Connection::Closed);
        Ended { retained, outcome }
    }

    fn open_broker(
        &self,
        topology: &Arc<Topology>,
        layout: &Layout,
        inspector: Inspector,
    ) -> Result<KafkaBroker, Failure> {
        let (config, telemetry) = (self.process.services.config(), &self.process.services.telemetry);
        let buffer_shares = self.process.worker_count.load(SeqCst).max(MIN_BUFFER_SHARES);
        let options = ClientOptions {
            instance: &config.instance,
            worker: self.worker_index,
            buffer_bytes: config.limits.kafka_buffers / buffer_shares,
            full_buffers: telemetry.metrics.limit_exceeded(&topology.application, None, Limit::KafkaBuffers),
            logger: self.logger,
        };
        KafkaBroker::open(self.kafka, topology, layout, &options, inspector)
    }

    fn worker_context(&self, topology: Arc<Topology>, layout: Layout, pause: Pause) -> WorkerContext {
        let services = &self.process.services;
        let budgets = &services.sandbox.budgets;
        let tables = BudgetedTables {
            tables: services.tables.clone(),
            budget: budgets.state.clone(),
            metrics: services.telemetry.metrics.clone(),
            application: topology.application.clone(),
            team: self.team.clone(),
        };
        WorkerContext {
            topology,
            layout,
            handle: self.handle.clone(),
            standby: self.process.standby.clone(),
            pause_watch: self.pause_watch.clone(),
            pause,
            tables: Arc::new(tables),
            cpu: budgets.cpu.gate(self.team.as_deref()),
            uncommitted: budgets.memory.for_worker(self.team.as_deref()),
            spans: services.spans.clone(),
            metrics: services.telemetry.metrics.clone(),
            logger: self.logger.clone(),
            commit_interval: self.kafka.settings.commit_interval,
        }
    }

    fn after_failure(&mut self, failure: Failure, began: Instant) -> NextStep {
        if let Failure::Fatal(reason) = failure {
            return NextStep::Stop(reason);
        }
        self.report_waiting(&failure.to_string());
        NextStep::RetryAfter(self.backoff.next_delay(began.elapsed()))
    }

    fn after_refusal(&mut self, admission: Admission) -> NextStep {
        let reason = match admission {
            Admission::Drain { topics, reason } => return NextStep::DrainFirst { topics, reason },
            Admission::Wait(reason) => {
                if self.last_contested.is_some() {
                    self.last_contested = Some(Instant::now());
                }
                reason
            }
            Admission::ChangeNotAllowed | Admission::Granted(_) => GRAPH_WAS_CHANGED.into(),
        };

        self.report_starting_or_waiting(reason);
        NextStep::RetryAfter(if self.is_wait_usual() { ADMISSION_RETRY } else { SLOW_ADMISSION_RETRY })
    }

    fn report_standby(&mut self, standby: &Standby, reason: String) {
        if *standby != Standby::Unknown {
            self.report_waiting(&reason);
            return;
        }
        // The heartbeats cannot be read while Kafka is down, which is then the thing to say.
        match self.process.services.kafka().connect() {
            Ok(_) => self.report_starting_or_waiting(reason),
            Err(failure) => self.report_waiting(&failure.to_string()),
        }
    }

    /// Reports a wait that is part of a normal start, unless it has gone on for too long.
    fn report_starting_or_waiting(&mut self, reason: String) {
        self.waiting_since.get_or_insert_with(Instant::now);
        if self.is_wait_usual() {
            self.handle.report_health(Health::new(State::Starting, reason));
        } else {
            self.report_waiting(&reason);
        }
    }

    fn is_wait_usual(&self) -> bool {
        self.waiting_since.is_none_or(|since| since.elapsed() < USUAL_WAIT)
    }
}
