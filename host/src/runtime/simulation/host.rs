//! A host with one worker. It does a step at a time what a runner and its connector do on threads.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::client::Client;
use super::inspector::Inspector;
use super::kafka_model::KafkaModel;
use crate::kafka::Failure;
use crate::layout::{Change, Layout, plan_change};
use crate::parts::DryRun;
use crate::runtime::active_revision::ActiveRevision;
use crate::runtime::admission::{Admission, AdmissionRequest, admit};
use crate::runtime::pauses::{Pause, PauseWatch};
use crate::runtime::prepared_revision::PreparedRevision;
use crate::runtime::probation::RestartProbation;
use crate::runtime::worker::{RetainedState, Worker, WorkerContext};
use crate::runtime::worker_handle::{DrainOrder, WorkerHandle};
use crate::runtime::{Health, Revision, Rollback};
use crate::state::Memory;
use crate::telemetry::Telemetry;
use crate::telemetry::otlp::SpanSink;

const PROBATION_TIME: Duration = Duration::from_secs(3600);

/// A version of the application that can be deployed.
#[derive(Clone)]
pub struct Version {
    pub revision: Revision,
    /// The same, with telemetry that nobody sees, for dry runs.
    pub silent: Revision,
}

/// An order to run a version.
#[derive(Clone, Copy, PartialEq)]
pub enum Deployment {
    OnProbation,
    /// A rollback has no probation.
    Rollback,
}

/// Stands in for a process with one application.
pub struct Host {
    model: Rc<RefCell<KafkaModel>>,
    telemetry: Telemetry,
    spans: Arc<dyn SpanSink>,
    pub tables: Arc<Memory>,
    /// The version that was last deployed.
    wanted: Version,
    /// The version before `wanted`, while that is on probation after a change of graph.
    previous: Option<Version>,
    /// The runner of the wanted version, or of one that drains.
    runner: Option<Runner>,
    stored_layout: Option<Layout>,
    /// Why the application has stopped, if it has.
    pub stop_reason: Option<String>,
}

/// Stands in for a runner with one thread.
struct Runner {
    version: Version,
    handle: Arc<WorkerHandle>,
    phase: Phase,
}

/// What a runner's thread is doing.
enum Phase {
    Connecting(Box<RetainedState>),
    Connected(Box<Worker<Client>>),
}

/// What comes of one step of a runner.
enum Step {
    Continue(Phase),
    End,
    /// The runner ends, and this one drains in its place.
    DrainWith(Runner),
    /// The application stops, for this reason.
    Stop(String),
}

impl Host {
    pub fn new(
        model: &Rc<RefCell<KafkaModel>>,
        telemetry: &Telemetry,
        spans: Arc<dyn SpanSink>,
        wanted: Version,
    ) -> Self {
        Self {
            model: model.clone(),
            telemetry: telemetry.clone(),
            spans,
            tables: Arc::default(),
            wanted,
            previous: None,
            runner: None,
            stored_layout: None,
            stop_reason: None,
        }
    }

    /// Forgets all but the local tables and the wanted version.
    pub fn crash(&mut self) {
        self.runner = None;
        self.previous = None;
        self.stored_layout = None;
        self.stop_reason = None;
    }

    pub fn health(&self) -> Option<Health> {
        self.runner.as_ref().map(|runner| runner.handle.health())
    }

    pub fn awaits_collector(&self) -> bool {
        matches!(&self.runner, Some(Runner { phase: Phase::Connected(worker), .. }) if worker.awaits_collector())
    }

    pub fn take_rollback(&self) -> Option<Rollback> {
        self.runner.as_ref()?.handle.take_rollback()
    }

    pub fn deploy(&mut self, version: &Version, deployment: Deployment) {
        let on_probation = deployment == Deployment::OnProbation;
        let old = std::mem::replace(&mut self.wanted, version.clone());
        self.stop_reason = None;

        // A host that has no runner, or one that drains, comes to the wanted version by itself.
        let Some(runner) = &mut self.runner else { return };
        if runner.handle.drain_order().is_some() {
            return;
        }

        let compiled = &version.revision.compiled;
        match runner.version.revision.compiled.plan_change_to(compiled, self.stored_layout.as_ref()) {
            Change::Swap => {
                let prepared = PreparedRevision::trusted(version.revision.clone()).unwrap();
                runner.handle.request_swap(PreparedRevision { on_probation, ..prepared });
                runner.version = version.clone();
            }
            Change::Restart { drain, .. } => {
                let topics = drain.iter().map(|name| compiled.topology.internal_topic(name)).collect();
                runner.handle.request_drain(Arc::new(DrainOrder::for_change(topics)));
                self.previous = if on_probation { Some(old) } else { None };
            }
            Change::Refuse(reason) => panic!("{reason}"),
        }
    }

    /// Makes one try to connect, or one iteration of the worker's loop. `versions` are those that it can drain with.
    pub fn step(&mut self, versions: &[Version]) {
        if self.stop_reason.is_some() {
            return;
        }
        let Runner { version, handle, phase } = match self.runner.take() {
            Some(runner) => runner,
            None => self.start_wanted(),
        };

        let step = match phase {
            Phase::Connecting(retained) => self.connect(&version, &handle, *retained, versions),
            Phase::Connected(worker) => step_worker(worker),
        };
        match step {
            Step::Continue(phase) => self.runner = Some(Runner { version, handle, phase }),
            Step::End => {}
            Step::DrainWith(runner) => self.runner = Some(runner),
            Step::Stop(reason) => self.stop_reason = Some(reason),
        }
    }

    fn start_wanted(&self) -> Runner {
        let restart_probation = self.previous.as_ref().map(|previous| RestartProbation {
            previous: previous.revision.clone(),
            previous_dry_run: DryRun::start(&previous.silent.compiled).unwrap(),
            current_dry_run: DryRun::start(&self.wanted.silent.compiled).unwrap(),
        });
        Runner::start(&self.wanted, restart_probation)
    }

    fn connect(
        &mut self,
        version: &Version,
        handle: &Arc<WorkerHandle>,
        mut retained: RetainedState,
        versions: &[Version],
    ) -> Step {
        let compiled = &version.revision.compiled;
        let is_draining = handle.drain_order().is_some();
        let mut inspector = Inspector { model: self.model.clone(), prefix: compiled.topology.prefix.clone() };
        let request = AdmissionRequest {
            topology: &compiled.topology,
            declared: &compiled.layout,
            may_change_layout: !is_draining,
        };
        let admission = admit(&request, &mut inspector, &mut retained.positions_log);
        self.stored_layout.clone_from(&retained.positions_log.layout);

        match admission {
            Err(failure) => after_failure(failure, retained),
            Ok(Admission::Granted(layout)) => {
                let context = self.worker_context(version, layout, handle);
                let client = Client::connect(inspector, context.topology.clone());
                Step::Continue(Phase::Connected(Box::new(Worker::new(client, context, retained))))
            }
            Ok(_) if is_draining => Step::End,
            Ok(Admission::Drain { topics, reason }) => {
                let Some(earlier) = versions.iter().find(|version| self.has_stored_graph(version)) else {
                    return Step::Stop(reason);
                };
                let runner = Runner::start(earlier, None);
                runner.handle.request_drain(Arc::new(DrainOrder::for_change(topics)));
                Step::DrainWith(runner)
            }
            Ok(Admission::Wait(_) | Admission::ChangeNotAllowed) => {
                Step::Continue(Phase::Connecting(Box::new(retained)))
            }
        }
    }

    fn worker_context(&self, version: &Version, layout: Layout, handle: &Arc<WorkerHandle>) -> WorkerContext {
        WorkerContext {
            pause_watch: PauseWatch::default(),
            pause: Pause::No,
            topology: Arc::new(version.revision.compiled.topology.with_stored_names(&layout)),
            layout,
            handle: handle.clone(),
            standby: Arc::default(),
            tables: self.tables.clone(),
            cpu: Arc::default(),
            uncommitted: crate::budgets::Budgets::default().memory.for_worker(None),
            spans: Some(self.spans.clone()),
            metrics: self.telemetry.metrics.clone(),
            logger: self.telemetry.runtime_logger(),
            commit_interval: None,
        }
    }

    fn has_stored_graph(&self, version: &Version) -> bool {
        let Some(stored) = &self.stored_layout else { return false };
        plan_change(stored, &version.revision.compiled.layout) == Change::Swap
    }
}

impl Runner {
    fn start(version: &Version, restart_probation: Option<RestartProbation>) -> Self {
        let prepared = PreparedRevision::trusted(version.revision.clone()).unwrap();
        let prepared = PreparedRevision { restart_probation, ..prepared };
        let retained = RetainedState::new(ActiveRevision::new(prepared, PROBATION_TIME, Default::default()));
        Self {
            version: version.clone(),
            handle: Arc::new(WorkerHandle::new(Arc::default())),
            phase: Phase::Connecting(Box::new(retained)),
        }
    }
}

fn step_worker(mut worker: Box<Worker<Client>>) -> Step {
    if worker.is_done() {
        return match worker.finish() {
            Ok(()) => Step::End,
            Err(failure) => after_failure(failure, worker.close()),
        };
    }
    match worker.run_once() {
        Ok(()) => Step::Continue(Phase::Connected(worker)),
        Err(failure) => after_failure(failure, worker.close()),
    }
}

fn after_failure(failure: Failure, retained: RetainedState) -> Step {
    match failure {
        Failure::Fatal(reason) => Step::Stop(reason),
        _ => Step::Continue(Phase::Connecting(Box::new(retained))),
    }
}
