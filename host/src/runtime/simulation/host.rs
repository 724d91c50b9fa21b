//! A host with one worker. It does a step at a time what a runner and its connector do on threads.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::client::{Client, Inspector};
use super::model::Model;
use crate::kafka::Failure;
use crate::layout::{Change, Layout, plan_change};
use crate::parts::DryRun;
use crate::runtime::Revision;
use crate::runtime::admission::{Admission, Applicant, admit};
use crate::runtime::desk::{Desk, DrainOrder, Handover, Health, Rollback};
use crate::runtime::probation::Trial;
use crate::runtime::succession::Succession;
use crate::runtime::worker::{Carried, Surroundings, Worker};
use crate::state::Memory;
use crate::telemetry::Telemetry;
use crate::telemetry::otlp::SpanSink;

const PROBATION: Duration = Duration::from_secs(3600);

/// A release, and the same with telemetry that nobody sees.
#[derive(Clone)]
pub struct Version {
    pub revision: Revision,
    pub silenced: Revision,
}

pub struct Host {
    model: Rc<RefCell<Model>>,
    telemetry: Telemetry,
    spans: Arc<dyn SpanSink>,
    pub tables: Arc<Memory>,
    wanted: Version,
    /// The version before `wanted`, while that is on probation after a change of graph.
    previous: Option<Version>,
    /// The one that is wanted, or one that drains.
    runner: Option<Runner>,
    stored: Option<Layout>,
    /// Why it has stopped.
    pub stop: Option<String>,
}

struct Runner {
    version: Version,
    desk: Arc<Desk>,
    work: Work,
}

enum Work {
    Connecting(Box<Carried>),
    Connected(Box<Worker<Client>>),
}

impl Host {
    pub fn new(model: &Rc<RefCell<Model>>, telemetry: &Telemetry, spans: Arc<dyn SpanSink>, wanted: Version) -> Self {
        let (model, telemetry, tables) = (model.clone(), telemetry.clone(), Arc::default());
        Self { model, telemetry, spans, tables, wanted, previous: None, runner: None, stored: None, stop: None }
    }

    pub fn crash(&mut self) {
        (self.runner, self.previous, self.stored, self.stop) = (None, None, None, None);
    }

    pub fn health(&self) -> Option<Health> {
        self.runner.as_ref().map(|runner| runner.desk.health())
    }

    pub fn take_rollback(&self) -> Option<Rollback> {
        self.runner.as_ref()?.desk.rollback.lock().take()
    }

    pub fn deploy(&mut self, version: &Version, on_probation: bool) {
        let old = std::mem::replace(&mut self.wanted, version.clone());
        self.stop = None;
        let Some(runner) = self.runner.as_mut().filter(|runner| runner.desk.drain_order().is_none()) else { return };
        let (revision, compiled) = (version.revision.clone(), &version.revision.compiled);
        match runner.version.revision.compiled.plan_change_to(compiled, self.stored.as_ref()) {
            Change::Swap => {
                runner.desk.hand_over(Handover {
                    revision,
                    pipeline: compiled.start().unwrap(),
                    on_probation,
                    trial: None,
                });
                runner.version = version.clone();
            }
            Change::Restart { drain, .. } => {
                let topics = drain.iter().map(|ending| compiled.topology.own(ending)).collect();
                runner.desk.drain(DrainOrder { topics, deadline: None }.into());
                self.previous = on_probation.then_some(old);
            }
            Change::Refuse(reason) => panic!("{reason}"),
        }
    }

    /// `earlier` are the versions that it can fetch to drain with.
    pub fn step(&mut self, earlier: &[Version]) {
        if self.stop.is_some() {
            return;
        }
        let runner = self.runner.take().unwrap_or_else(|| self.start(self.wanted.clone(), None));
        let Runner { version, desk, work } = runner;
        let outcome = match work {
            Work::Connecting(carried) => self.connect(&version, &desk, carried, earlier),
            Work::Connected(mut worker) if worker.is_done() => match worker.finish() {
                Ok(()) => Ok(None),
                Err(failure) => Err((failure, worker.close())),
            },
            Work::Connected(mut worker) => match worker.turn() {
                Ok(()) => Ok(Some(Work::Connected(worker))),
                Err(failure) => Err((failure, worker.close())),
            },
        };
        match outcome {
            Ok(None) => {}
            Ok(Some(work)) => self.runner = Some(Runner { version, desk, work }),
            Err((Failure::Fatal(reason), _)) => self.stop = Some(reason),
            Err((_, carried)) => self.runner = Some(Runner { version, desk, work: Work::Connecting(carried.into()) }),
        }
    }

    fn start(&mut self, version: Version, drain: Option<Vec<String>>) -> Runner {
        let dry_run = |version: &Version| DryRun::start(&version.silenced.compiled).unwrap();
        let trial = |old: &Version| (old.revision.clone(), Trial { old: dry_run(old), new: dry_run(&version) });
        let handover = Handover {
            revision: version.revision.clone(),
            pipeline: version.revision.compiled.start().unwrap(),
            on_probation: false,
            trial: self.previous.as_ref().filter(|_| drain.is_none()).map(trial),
        };
        let desk = Arc::new(Desk::new(Arc::default()));
        drain.into_iter().for_each(|topics| desk.drain(DrainOrder { topics, deadline: None }.into()));
        let carried = Carried::new(Succession::new(handover, PROBATION, Default::default()));
        Runner { version, desk, work: Work::Connecting(carried.into()) }
    }

    /// Gives what it does next, unless it ends.
    #[allow(clippy::result_large_err)]
    fn connect(
        &mut self,
        version: &Version,
        desk: &Arc<Desk>,
        mut carried: Box<Carried>,
        earlier: &[Version],
    ) -> Result<Option<Work>, (Failure, Carried)> {
        let (compiled, is_draining) = (&version.revision.compiled, desk.drain_order().is_some());
        let mut inspector = Inspector { model: self.model.clone(), prefix: compiled.topology.prefix.clone() };
        let applicant =
            Applicant { topology: &compiled.topology, declared: &compiled.layout, may_change: !is_draining };
        let admission = admit(&applicant, &mut inspector, &mut carried.stored);
        self.stored.clone_from(&carried.stored.layout);
        match admission {
            Err(failure) => Err((failure, *carried)),
            Ok(Admission::Granted(layout)) => {
                let topology = Arc::new(compiled.topology.bound(&layout));
                let around = Surroundings {
                    topology: topology.clone(),
                    layout,
                    desk: desk.clone(),
                    standby: Arc::default(),
                    tables: self.tables.clone(),
                    spans: Some(self.spans.clone()),
                    metrics: self.telemetry.metrics.clone(),
                    logger: self.telemetry.runtime_logger(),
                    commit_interval: None,
                };
                Ok(Some(Work::Connected(Worker::new(Client::connect(inspector, topology), around, *carried).into())))
            }
            Ok(_) if is_draining => Ok(None),
            Ok(Admission::Drain { topics, reason }) => {
                let fits = |version: &&Version| {
                    self.stored
                        .as_ref()
                        .is_some_and(|stored| plan_change(stored, &version.revision.compiled.layout) == Change::Swap)
                };
                match earlier.iter().find(fits) {
                    Some(version) => self.runner = Some(self.start(version.clone(), Some(topics))),
                    None => self.stop = Some(reason),
                }
                Ok(None)
            }
            Ok(Admission::Wait(_) | Admission::Withheld) => Ok(Some(Work::Connecting(carried))),
        }
    }
}
