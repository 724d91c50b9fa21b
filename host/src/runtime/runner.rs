//! The threads of one running application.
//!
//! A runner lasts as long as the application's graph stays the same. A change of graph starts a new runner, whose
//! threads wait until the old one, its predecessor, has drained and left the group.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::active_revision::ActiveRevision;
use super::admission_history::AdmissionHistory;
use super::clients::Clients;
use super::connector::{AdmissionReport, Connector, NextStep};
use super::health::{Health, State, Stop};
use super::pauses::{Pause, PauseOrder, PauseWatch};
use super::prepared_revision::PreparedRevision;
use super::revision::{Revision, Rollback};
use super::services::ProcessContext;
use super::worker::RetainedState;
use super::worker_handle::{Connection, DrainOrder, LastTotals, WorkerHandle};
use crate::layout::Layout;
use crate::parts::time::TimeLag;
use crate::parts::{CompiledApplication, Role};
use crate::telemetry::{Logger, Series, clock, instruments};

/// Room for a guest's stack, and for the host's recursion over the deepest message.
const THREAD_STACK_BYTES: usize = 8 << 20;
/// How often a worker looks whether its predecessor has left.
const PREDECESSOR_POLL: Duration = Duration::from_millis(10);
/// How often a worker asks for admission again while topics must be drained, and this host cannot do it.
const BACKLOG_RETRY: Duration = Duration::from_secs(1);
/// The same while another worker of this runner sees to the drain.
const DRAIN_RETRY: Duration = Duration::from_millis(100);

/// The supervisor's hold on the workers of one application.
pub struct Runner {
    /// There is one for each worker, and at least one.
    handles: Vec<Arc<WorkerHandle>>,
    threads: Vec<JoinHandle<()>>,
    context: Arc<RunnerContext>,
}

/// What a runner shares with its threads.
struct RunnerContext {
    process: Arc<ProcessContext>,
    clients: Arc<Clients>,
    /// The latest revision that the workers were given. All of them have the same topology.
    revision: Mutex<Revision>,
    logger: Logger,
    /// The runner of an earlier graph, whose workers must have left before these join.
    predecessor: Mutex<Option<Runner>>,
    history: Arc<Mutex<AdmissionHistory>>,
    /// The counter of stops. Whoever first has reason to count this runner's stop takes it.
    stop_counter: Mutex<Option<Series>>,
    /// Other workers may fail because of the first, so only its reason is kept.
    first_stop: OnceLock<Stop>,
    pause_watch: PauseWatch,
}

// Starting.
impl Runner {
    /// Starts a worker for each prepared revision. The predecessor must have been told to leave.
    pub fn start(
        process: &Arc<ProcessContext>,
        clients: &Arc<Clients>,
        prepared: Vec<PreparedRevision>,
        predecessor: Option<Runner>,
    ) -> Self {
        let revision = &prepared[0].revision;
        let metrics = &process.services.telemetry.metrics;
        let application = &revision.compiled.manifest.name;
        metrics.of_application(&instruments::STARTS, application).add(1);
        let stop_counter = metrics.of_application(&instruments::STOPS, application);

        let history = match &predecessor {
            Some(predecessor) => predecessor.context.history.clone(),
            None => Arc::default(),
        };
        history.lock().wants_earlier_revision = false;

        let context = RunnerContext {
            predecessor: Mutex::new(predecessor),
            stop_counter: Mutex::new(Some(stop_counter)),
            ..RunnerContext::new(process, clients, revision, history)
        };
        Self::spawn(context, prepared, None)
    }

    /// With a `drain_order`, the workers do nothing but that drain.
    fn spawn(context: RunnerContext, prepared: Vec<PreparedRevision>, drain_order: Option<Arc<DrainOrder>>) -> Self {
        let stopping = Arc::new(AtomicBool::new(false));
        let mut runner = Self { handles: Vec::new(), threads: Vec::new(), context: Arc::new(context) };
        for (worker_index, prepared) in prepared.into_iter().enumerate() {
            let handle = Arc::new(WorkerHandle::new(stopping.clone()));
            if let Some(order) = &drain_order {
                handle.request_drain(order.clone());
            }
            match runner.spawn_thread(worker_index, handle.clone(), prepared) {
                Ok(thread) => runner.threads.push(thread),
                Err(error) => {
                    runner.context.stop_with_error(&handle, &format!("no thread can be started for it: {error}"));
                }
            }
            runner.handles.push(handle);
        }
        runner
    }

    fn spawn_thread(
        &self,
        worker_index: usize,
        handle: Arc<WorkerHandle>,
        prepared: PreparedRevision,
    ) -> std::io::Result<JoinHandle<()>> {
        let context = self.context.clone();
        let application = &prepared.revision.compiled.manifest.name;
        let account = context.process.services.telemetry.metrics.account(application);
        std::thread::Builder::new()
            .name(application.clone())
            .stack_size(THREAD_STACK_BYTES)
            .spawn(move || account.run(|| context.run_thread(worker_index, &handle, prepared)))
    }
}

// Giving orders.
impl Runner {
    /// Every batch that starts from now on meets the new revision.
    pub fn swap(&self, prepared: Vec<PreparedRevision>) {
        let new = prepared[0].revision.clone();
        let old = std::mem::replace(&mut *self.context.revision.lock(), new.clone());
        self.context.history.lock().note_swap(&old, new);
        for (handle, prepared) in self.handles.iter().zip(prepared) {
            handle.request_swap(prepared);
        }
    }

    /// Has the workers drain the topics with these relative names, and then leave the group.
    pub fn leave_for_change(&self, relative_names: &[String]) {
        let compiled = self.context.compiled();
        // A revision that was never admitted has put nothing in its topics.
        let is_admitted = self.context.history.lock().is_admitted(&compiled);
        let topics = if is_admitted {
            relative_names.iter().map(|name| compiled.topology.internal_topic(name)).collect()
        } else {
            Vec::new()
        };
        self.drain_and_stop(DrainOrder::for_change(topics));
    }

    /// Has the workers drain their repartition topics until the deadline, and then commit and end.
    /// The totals of declared metrics get as long again.
    pub fn leave(&self, deadline: Instant, leaves_group: bool) {
        let compiled = self.context.compiled();
        let repartition_topics =
            compiled.topology.topics.iter().filter(|topic| matches!(topic.role, Role::Repartition { .. }));
        let topics = repartition_topics.map(|topic| topic.name.to_string()).collect();
        let mut order = DrainOrder { topics, deadline: Some(deadline), last_totals: None, leaves_group };
        if compiled.topology.totals.is_some() {
            order.last_totals = Some(LastTotals { from: deadline, workers_left: self.handles.len().into() });
            order.deadline = Some(deadline + deadline.saturating_duration_since(Instant::now()));
        }
        self.drain_and_stop(order);
    }

    pub fn stop_with_error(&self, reason: &str) {
        self.context.stop_with_error(&self.handles[0], reason);
        self.stop();
    }

    /// Offers a revision to drain with. Returns whether it has the graph that is stored, and so was taken.
    pub fn offer_earlier(&self, revision: Revision) -> bool {
        let mut history = self.context.history.lock();
        if !history.has_stored_graph(&revision) {
            return false;
        }
        history.note_admitted(revision);
        true
    }

    fn drain_and_stop(&self, order: DrainOrder) {
        let order = Arc::new(order);
        for handle in &self.handles {
            handle.request_drain(order.clone());
        }
        if order.topics.is_empty() {
            self.stop();
        }
        self.stop_predecessor();
        self.context.count_stop();
    }

    /// Has the workers commit and end, and those of the predecessor too.
    fn stop(&self) {
        for handle in &self.handles {
            handle.request_stop();
        }
        self.stop_predecessor();
    }

    fn stop_predecessor(&self) {
        if let Some(predecessor) = &*self.context.predecessor.lock() {
            predecessor.stop();
        }
    }

    fn stop_if_drain_is_overdue(&self) {
        let deadline = self.handles[0].drain_order().and_then(|order| order.deadline);
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            self.stop();
        }
    }
}

// Asking how it is.
impl Runner {
    pub fn clients(&self) -> &Arc<Clients> {
        &self.context.clients
    }

    pub fn is_stopping(&self) -> bool {
        self.handles.iter().any(|handle| handle.is_stopping())
    }

    /// Returns whether, after `leave`, nothing is left to commit. It also ends a drain that is past its deadline.
    pub fn poll_has_left(&self) -> bool {
        self.stop_if_drain_is_overdue();
        if !self.has_ended() && !self.has_nothing_to_finish() {
            return false;
        }
        self.context.predecessor.lock().as_ref().is_none_or(Runner::poll_has_left)
    }

    fn has_nothing_to_finish(&self) -> bool {
        self.is_stopping() && self.handles.iter().all(|handle| handle.has_nothing_to_finish())
    }

    /// Whether the threads have ended and so closed their clients, and those of the predecessors too.
    fn has_ended(&self) -> bool {
        self.threads.iter().all(JoinHandle::is_finished)
            && self.context.predecessor.lock().as_ref().is_none_or(Runner::has_ended)
    }

    /// The health of the worker that is worst off.
    pub fn health(&self) -> Health {
        let worst = self.handles.iter().map(|handle| handle.health()).max_by_key(|health| health.state);
        let mut health = worst.unwrap_or(Health::new(State::Stopped, None));
        // A worker waits long for the answer to a commit, and meanwhile cannot say why none comes.
        if health.state == State::Stuck
            && let Some(problem) = self.context.clients.kafka.token_problem()
        {
            health.detail = health.detail.map(|detail| format!("{detail}, and {problem}"));
        }
        health
    }

    pub fn first_stop(&self) -> Option<&Stop> {
        self.context.first_stop.get()
    }

    pub fn pause(&self) -> Pause {
        self.context.pause_watch.current()
    }

    /// Whether every worker has done what the order asks, or has ended, and those of the predecessors too.
    pub fn has_followed(&self, order: &PauseOrder) -> bool {
        let has_followed = self.has_ended() || self.handles.iter().all(|handle| handle.has_followed(order));
        has_followed && self.context.predecessor.lock().as_ref().is_none_or(|earlier| earlier.has_followed(order))
    }

    /// For each part that has a time, the greatest lag among the workers' tasks.
    pub fn time_lags(&self) -> Vec<TimeLag> {
        TimeLag::greatest(self.handles.iter().flat_map(|handle| handle.time_lags()))
    }

    pub fn take_rollbacks(&self) -> Vec<Rollback> {
        self.handles.iter().filter_map(|handle| handle.take_rollback()).collect()
    }

    /// The stored layout, as a worker last read it.
    pub fn stored_layout(&self) -> Option<Layout> {
        self.context.history.lock().stored_layout.clone()
    }

    /// The last revision that was admitted to the group.
    pub fn admitted(&self) -> Option<Revision> {
        self.context.history.lock().admitted().cloned()
    }

    /// Whether topics must be drained, and this host has no revision that can do it.
    pub fn wants_earlier(&self) -> bool {
        self.context.history.lock().wants_earlier_revision
    }
}

// What each thread does.
impl RunnerContext {
    fn new(
        process: &Arc<ProcessContext>,
        clients: &Arc<Clients>,
        revision: &Revision,
        history: Arc<Mutex<AdmissionHistory>>,
    ) -> Self {
        let manifest = &revision.compiled.manifest;
        Self {
            process: process.clone(),
            clients: clients.clone(),
            revision: Mutex::new(revision.clone()),
            logger: process.services.telemetry.logs.about(manifest, None),
            predecessor: Mutex::default(),
            history,
            stop_counter: Mutex::default(),
            first_stop: OnceLock::new(),
            pause_watch: process.pauses.watch(&manifest.name, manifest.team.as_deref()),
        }
    }

    fn compiled(&self) -> Arc<CompiledApplication> {
        self.revision.lock().compiled.clone()
    }

    /// A panic stops this application, and no other.
    fn run_thread(&self, worker_index: usize, handle: &Arc<WorkerHandle>, prepared: PreparedRevision) {
        let outcome = catch_unwind(AssertUnwindSafe(|| self.keep_connecting(worker_index, handle, prepared)));
        handle.set_connection(Connection::Closed);
        match outcome {
            Ok(Ok(())) => {}
            Ok(Err(reason)) => self.stop_with_error(handle, &reason),
            Err(_panic) => self.stop_with_error(handle, "weir has a bug; the lines before this one say where"),
        }
    }

    /// Connects again and again until the worker is told to leave. An error says why the application must stop.
    fn keep_connecting(
        &self,
        worker_index: usize,
        handle: &Arc<WorkerHandle>,
        prepared: PreparedRevision,
    ) -> Result<(), String> {
        let mut connector = Connector::new(
            &self.process,
            &self.clients.kafka,
            worker_index,
            handle,
            &self.logger,
            &prepared.revision.compiled,
        );
        let mut retained = self.initial_worker_state(prepared);

        while !must_leave(handle) {
            if let Some(health) = self.poll_predecessor() {
                handle.report_health(health_while_waiting_for(health));
                // The predecessor has the records, so it answers for a pause.
                handle.report_followed(&self.pause_watch.current());
                handle.sleep(PREDECESSOR_POLL);
                continue;
            }

            let ended = connector.connect(retained, |report| self.note_admission(report));
            retained = ended.retained;
            match ended.outcome {
                NextStep::Leave => break,
                NextStep::Stop(reason) => return Err(reason),
                NextStep::RetryAfter(delay) => handle.sleep(delay),
                NextStep::DrainFirst { topics, reason } => {
                    let can_drain = self.drain_with_earlier_revision(topics, worker_index);
                    if !can_drain {
                        connector.report_waiting(&reason);
                        handle.sleep(BACKLOG_RETRY);
                    }
                }
            }
        }
        Ok(())
    }

    fn initial_worker_state(&self, prepared: PreparedRevision) -> RetainedState {
        let services = &self.process.services;
        let application = &prepared.revision.compiled.manifest.name;
        let swap_time = services.telemetry.metrics.of_application(&instruments::SWAP_DURATION, application);
        RetainedState::new(ActiveRevision::new(prepared, services.config().probation, swap_time))
    }

    fn note_admission(&self, report: AdmissionReport) {
        // Both are locked together, so that a swap cannot come between reading the revision and noting it.
        let revision = self.revision.lock();
        let mut history = self.history.lock();
        history.stored_layout = report.stored_layout.cloned();
        if report.is_granted {
            history.note_admitted(revision.clone());
        }
    }

    /// Returns the predecessor's health for as long as that has not ended. Once it has, it is dropped.
    fn poll_predecessor(&self) -> Option<Health> {
        let mut slot = self.predecessor.lock();
        let predecessor = slot.as_ref()?;
        let health = predecessor.health();
        // The predecessor has a deadline if its application was removed, and nobody else looks at that now.
        predecessor.stop_if_drain_is_overdue();
        if !predecessor.has_ended() {
            return Some(health);
        }

        if health.state == State::Stopped {
            let compiled = predecessor.context.compiled();
            self.history.lock().note_stopped(&compiled);
        }
        *slot = None;
        None
    }

    /// Has the revision with the stored layout drain these topics, as this runner's predecessor. Returns whether this
    /// host has such a revision and can start it.
    fn drain_with_earlier_revision(&self, topics: Vec<String>, worker_index: usize) -> bool {
        let mut predecessor = self.predecessor.lock();
        let Some(revision) = self.find_revision_for_drain() else { return false };

        // The draining worker takes the first worker's identity in Kafka, so only the first worker starts it.
        if predecessor.is_some() || worker_index > 0 {
            drop(predecessor);
            std::thread::sleep(DRAIN_RETRY);
            return true;
        }

        let Ok(prepared) = PreparedRevision::trusted(revision) else { return false };
        let prepared = prepared.with_tables(&self.process.services, &self.clients);
        let revision = &prepared.revision;
        self.logger.info(format_args!("{} drains with {revision} first", revision.compiled.manifest.name));
        let context = Self::new(&self.process, &self.clients, revision, self.history.clone());
        let order = Arc::new(DrainOrder::for_change(topics));
        *predecessor = Some(Runner::spawn(context, vec![prepared], Some(order)));
        true
    }

    /// If there is none, the history notes that one is wanted.
    fn find_revision_for_drain(&self) -> Option<Revision> {
        let mut history = self.history.lock();
        let revision = history.revision_for_drain();
        history.wants_earlier_revision = revision.is_none();
        revision
    }

    fn stop_with_error(&self, handle: &WorkerHandle, reason: &str) {
        self.logger.severe(format_args!("{} stops: {reason}", self.compiled().manifest.name));
        let first_line = reason.lines().next().unwrap_or_default();
        let stop = self
            .first_stop
            .get_or_init(|| Stop { reason: self.logger.mask(first_line).into_owned(), time: clock::millis() });
        handle.stop_with_error(stop.reason.clone());
        self.count_stop();
    }

    fn count_stop(&self) {
        if let Some(counter) = self.stop_counter.lock().take() {
            counter.add(1);
        }
    }
}

/// Whether a worker that is not connected ends at once. Only a drain for a change of graph is worth a new connection.
fn must_leave(handle: &WorkerHandle) -> bool {
    handle.is_stopping() || handle.drain_order().is_some_and(|order| !order.is_for_change())
}

/// What a worker reports while it waits for a predecessor with this health.
fn health_while_waiting_for(predecessor: Health) -> Health {
    match predecessor.state {
        State::Paused | State::Waiting | State::Stuck => predecessor,
        _ => Health::new(State::Starting, "the version before processes what is on its way".to_owned()),
    }
}
