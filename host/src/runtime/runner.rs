//! The threads of one running application.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::connector::{Connector, Ending};
use super::desk::{Connection, Desk, DrainOrder, Handover, Health, Rollback, State};
use super::{Revision, Services, Standby};
use crate::layout::{Change, Layout, plan_change};
use crate::parts::{CompiledApplication, Role};
use crate::telemetry::{Logger, Series, instruments};

/// How often a worker looks whether its predecessor has left, and tries again while only that version can go on.
const LEAVING_INTERVAL: Duration = Duration::from_millis(10);
const BACKLOG_INTERVAL: Duration = Duration::from_secs(1);

/// What all runners of a process share.
pub struct Host {
    pub services: Arc<Services>,
    /// How many workers the buffers are shared among.
    pub workers: AtomicUsize,
    pub standby: Arc<Mutex<Standby>>,
}

pub struct Runner {
    desks: Vec<Arc<Desk>>,
    threads: Vec<JoinHandle<()>>,
    shared: Arc<Shared>,
}

struct Shared {
    host: Arc<Host>,
    /// The latest that was handed over. All have one topology.
    revision: Mutex<Revision>,
    logger: Logger,
    /// An earlier topology's workers, which must have left first.
    predecessor: Mutex<Option<Runner>>,
    history: Arc<Mutex<History>>,
    /// Counted by the first worker that has reason to.
    stops: Mutex<Option<Series>>,
}

/// What a runner passes on to its successors.
#[derive(Default)]
struct History {
    /// As a worker last read it.
    stored: Option<Layout>,
    /// The last release that was let into the group, or one that was offered in its place.
    admitted: Option<Revision>,
    wants_earlier: bool,
}

impl Runner {
    /// Starts a worker for each handover. The predecessor has been told to leave.
    pub fn start(host: &Arc<Host>, handovers: Vec<Handover>, predecessor: Option<Runner>) -> Self {
        let (metrics, name) = (&host.services.telemetry.metrics, &handovers[0].revision.compiled.manifest.name);
        metrics.of_application(&instruments::STARTS, name).add(1);
        let stops = metrics.of_application(&instruments::STOPS, name);
        let history = predecessor.as_ref().map_or_else(Arc::default, |runner| runner.shared.history.clone());
        history.lock().wants_earlier = false;
        let shared = Shared::new(host, &handovers[0].revision, history);
        (*shared.predecessor.lock(), *shared.stops.lock()) = (predecessor, Some(stops));
        Self::spawn(shared, handovers, None)
    }

    fn spawn(shared: Arc<Shared>, handovers: Vec<Handover>, order: Option<Arc<DrainOrder>>) -> Self {
        let (stopping, name) = (Arc::new(AtomicBool::new(false)), shared.compiled().manifest.name.clone());
        let mut runner = Self { desks: Vec::new(), threads: Vec::new(), shared: shared.clone() };
        for (index, handover) in handovers.into_iter().enumerate() {
            let desk = runner.desks.push_mut(Arc::new(Desk::new(stopping.clone())));
            order.iter().for_each(|order| desk.drain(order.clone()));
            let (own, shared) = (desk.clone(), shared.clone());
            // Room for a guest's stack, and for the host's recursion over the deepest message.
            match std::thread::Builder::new()
                .name(name.clone())
                .stack_size(8 << 20)
                .spawn(move || shared.work(index, &own, handover))
            {
                Ok(thread) => runner.threads.push(thread),
                Err(error) => runner.shared.give_up(desk, &format!("no thread can be started for it: {error}")),
            }
        }
        runner
    }

    /// Every batch that starts from now on meets the new release.
    pub fn swap(&self, handovers: Vec<Handover>) {
        let revision = handovers[0].revision.clone();
        let old = std::mem::replace(&mut *self.shared.revision.lock(), revision.clone());
        let is_old = |admitted: &&mut Revision| Arc::ptr_eq(&admitted.compiled, &old.compiled);
        if let Some(admitted) = self.shared.history.lock().admitted.as_mut().filter(is_old) {
            *admitted = revision;
        }
        self.desks.iter().zip(handovers).for_each(|(desk, handover)| desk.hand_over(handover));
    }

    /// Has the workers drain the topics with these endings, and then leave the group.
    pub fn leave_for_change(&self, endings: &[String]) {
        let compiled = self.shared.compiled();
        let is_admitted = self.admitted().is_some_and(|admitted| Arc::ptr_eq(&admitted.compiled, &compiled));
        let topics = endings.iter().filter(|_| is_admitted).map(|ending| compiled.topology.own(ending));
        self.order(DrainOrder { topics: topics.collect(), deadline: None });
    }

    /// Has the workers drain their repartition topics until the deadline, commit and end.
    pub fn leave(&self, deadline: Instant) {
        let topics = self.shared.compiled().topology.topics.clone().into_iter();
        let topics = topics.filter(|topic| matches!(topic.role, Role::Repartition { .. }));
        self.order(DrainOrder {
            topics: topics.map(|topic| topic.name.to_string()).collect(),
            deadline: Some(deadline),
        });
    }

    fn order(&self, order: DrainOrder) {
        let order = Arc::new(order);
        self.desks.iter().for_each(|desk| desk.drain(order.clone()));
        if order.topics.is_empty() {
            self.stop();
        }
        self.shared.predecessor.lock().iter().for_each(Runner::stop);
        self.shared.count_stop();
    }

    /// Has the workers commit and end.
    fn stop(&self) {
        self.desks.iter().for_each(|desk| desk.stop());
        self.shared.predecessor.lock().iter().for_each(Runner::stop);
    }

    pub fn give_up(&self, reason: &str) {
        self.shared.give_up(&self.desks[0], reason);
        self.stop();
    }

    pub fn is_stopping(&self) -> bool {
        self.desks.iter().any(|desk| desk.is_stopping())
    }

    /// Whether, after `leave`, nothing is left to commit. It ends a drain that is past its deadline.
    pub fn has_left(&self) -> bool {
        let deadline = self.desks[0].drain_order().and_then(|order| order.deadline);
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            self.stop();
        }
        let is_settled = self.has_ended() || self.is_stopping() && self.desks.iter().all(|desk| desk.is_settled());
        is_settled && self.shared.predecessor.lock().iter().all(Runner::has_left)
    }

    /// Whether its clients are closed, and those of its predecessors.
    fn has_ended(&self) -> bool {
        self.threads.iter().all(JoinHandle::is_finished) && self.shared.predecessor.lock().iter().all(Runner::has_ended)
    }

    /// That of the worker that is worst off.
    pub fn health(&self) -> Health {
        let worst = self.desks.iter().map(|desk| desk.health()).max_by_key(|health| health.state);
        worst.unwrap_or(Health::new(State::Stopped, None))
    }

    pub fn take_rollbacks(&self) -> Vec<Rollback> {
        self.desks.iter().filter_map(|desk| desk.rollback.lock().take()).collect()
    }

    pub fn stored_layout(&self) -> Option<Layout> {
        self.shared.history.lock().stored.clone()
    }

    pub fn admitted(&self) -> Option<Revision> {
        self.shared.history.lock().admitted.clone()
    }

    pub fn wants_earlier(&self) -> bool {
        self.shared.history.lock().wants_earlier
    }

    pub fn offer_earlier(&self, revision: Revision) -> bool {
        let mut history = self.shared.history.lock();
        let fits = history.fits(&revision);
        if fits {
            (history.admitted, history.wants_earlier) = (Some(revision), false);
        }
        fits
    }
}

impl History {
    /// Whether a release has the graph that is stored.
    fn fits(&self, revision: &Revision) -> bool {
        self.stored.as_ref().is_some_and(|stored| plan_change(stored, &revision.compiled.layout) == Change::Swap)
    }
}

impl Shared {
    fn new(host: &Arc<Host>, revision: &Revision, history: Arc<Mutex<History>>) -> Arc<Self> {
        Arc::new(Self {
            host: host.clone(),
            revision: Mutex::new(revision.clone()),
            logger: host.services.telemetry.runtime_logger().masking(&revision.compiled.manifest.secrets),
            predecessor: Mutex::default(),
            history,
            stops: Mutex::default(),
        })
    }

    fn compiled(&self) -> Arc<CompiledApplication> {
        self.revision.lock().compiled.clone()
    }

    fn work(&self, index: usize, desk: &Arc<Desk>, handover: Handover) {
        let outcome = catch_unwind(AssertUnwindSafe(|| self.keep_connecting(index, desk, handover)));
        *desk.connection.lock() = Connection::None;
        if let Err(reason) =
            outcome.unwrap_or_else(|_| Err("weir has a bug; the lines before this one say where".into()))
        {
            self.give_up(desk, &reason);
        }
    }

    fn keep_connecting(&self, index: usize, desk: &Arc<Desk>, handover: Handover) -> Result<(), String> {
        let mut connector = Connector::new(&self.host.services, (index, desk), &self.logger, handover);
        let is_leaving = || desk.is_stopping() || desk.drain_order().is_some_and(|order| !order.is_for_change());
        while !is_leaving() {
            if self.awaits_predecessor(desk) {
                desk.rest(LEAVING_INTERVAL);
                continue;
            }
            let note = |stored: Option<&Layout>, is_admitted: bool| {
                let (revision, mut history) = (self.revision.lock().clone(), self.history.lock());
                history.stored = stored.cloned();
                if is_admitted {
                    (history.admitted, history.wants_earlier) = (Some(revision), false);
                }
            };
            let ending;
            (connector, ending) = connector.connect(&self.host.standby, self.host.workers.load(SeqCst), note);
            match ending? {
                Ending::Left => break,
                Ending::Retry(delay) => desk.rest(delay),
                Ending::Backlog { topics, reason } => {
                    if !self.drain_with_earlier(topics, index) {
                        connector.wait(&reason);
                        desk.rest(BACKLOG_INTERVAL);
                    }
                }
            }
        }
        Ok(())
    }

    /// Shows how the predecessor is, for as long as that has not ended.
    fn awaits_predecessor(&self, desk: &Desk) -> bool {
        let mut predecessor = self.predecessor.lock();
        let Some(runner) = &*predecessor else { return false };
        let health = runner.health();
        // One that was removed has a deadline.
        runner.has_left();
        if runner.has_ended() {
            if health.state == State::Stopped {
                // It would stop again.
                self.history
                    .lock()
                    .admitted
                    .take_if(|admitted| Arc::ptr_eq(&admitted.compiled, &runner.shared.compiled()));
            }
            *predecessor = None;
            return false;
        }
        desk.report(match health.state {
            State::Waiting | State::Stuck => health,
            _ => Health::new(State::Starting, "the version before processes what is on its way".to_owned()),
        });
        true
    }

    /// Has the version that is stored drain these topics, if this host has it. Says whether it does.
    fn drain_with_earlier(&self, topics: Vec<String>, index: usize) -> bool {
        let mut predecessor = self.predecessor.lock();
        let earlier = {
            let mut history = self.history.lock();
            let earlier = history.admitted.clone().filter(|revision| history.fits(revision));
            history.wants_earlier = earlier.is_none();
            earlier
        };
        let Some(revision) = earlier else { return false };
        // It takes the first worker's place in Kafka.
        if predecessor.is_some() || index > 0 {
            drop(predecessor);
            std::thread::sleep(BACKLOG_INTERVAL / 10);
            return true;
        }
        let Ok(pipeline) = revision.compiled.start() else { return false };
        self.logger.info(format_args!("{} drains with {revision} first", revision.compiled.manifest.name));
        let shared = Self::new(&self.host, &revision, self.history.clone());
        let handover = Handover { revision, pipeline, on_probation: false, trial: None };
        *predecessor = Some(Runner::spawn(shared, vec![handover], Some(DrainOrder { topics, deadline: None }.into())));
        true
    }

    fn give_up(&self, desk: &Desk, reason: &str) {
        self.logger.severe(format_args!("{} stops: {reason}", self.compiled().manifest.name));
        desk.give_up(self.logger.mask(reason.lines().next().unwrap_or_default()).into_owned());
        self.count_stop();
    }

    fn count_stop(&self) {
        self.stops.lock().take().inspect(|stops| stops.add(1));
    }
}
