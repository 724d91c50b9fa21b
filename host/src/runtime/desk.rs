//! Where a worker and the supervisor leave things for each other.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::Revision;
use super::probation::Trial;
use crate::parts::Pipeline;

/// How long a running worker may go without coming round its loop.
const STUCK_AFTER: Duration = Duration::from_secs(20);
const LEAVING_TIME: Duration = Duration::from_secs(2);

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Running,
    Restoring,
    Starting,
    /// For Kafka, a topic or the collector.
    Waiting,
    /// Nearly every record fails.
    Failing,
    Stuck,
    Stopped,
    /// From a later release.
    #[serde(other)]
    Unknown,
}

impl State {
    pub fn is_healthy(self) -> bool {
        self <= Self::Starting
    }
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Health {
    pub state: State,
    pub detail: Option<String>,
}

impl Health {
    pub fn new(state: State, detail: impl Into<Option<String>>) -> Self {
        Self { state, detail: detail.into() }
    }
}

/// A release with its guests started.
pub struct Handover {
    pub revision: Revision,
    pub pipeline: Pipeline,
    pub on_probation: bool,
    /// For a probation after a change of graph, with the release before.
    pub trial: Option<(Revision, Trial)>,
}

/// Tells a worker to process what these topics hold, to read nothing new, and then to end.
pub struct DrainOrder {
    pub topics: Vec<String>,
    /// When to stop anyway. A change of graph has none, since it must wait for the drain.
    pub deadline: Option<Instant>,
}

impl DrainOrder {
    pub fn is_for_change(&self) -> bool {
        self.deadline.is_none()
    }
}

/// A worker has gone back to an earlier release, or after a change of graph asks for that.
pub struct Rollback {
    pub from: Revision,
    pub to: Revision,
    pub reason: String,
}

#[derive(Clone, Copy)]
pub enum Connection {
    None,
    /// There may be something to commit.
    Open,
    /// Since this time it has had nothing to commit, and waited for Kafka, which takes long while that is down.
    Idle(Instant),
}

pub struct Desk {
    /// Shared by all of an application's workers.
    pub stopping: Arc<AtomicBool>,
    pub connection: Mutex<Connection>,
    pub rollback: Mutex<Option<Rollback>>,
    handover: Mutex<Option<Handover>>,
    drain: Mutex<Option<Arc<DrainOrder>>>,
    bell: Condvar,
    health: Mutex<(Health, Instant)>,
}

impl Desk {
    pub fn new(stopping: Arc<AtomicBool>) -> Self {
        Self {
            stopping,
            connection: Mutex::new(Connection::None),
            rollback: Mutex::default(),
            handover: Mutex::default(),
            drain: Mutex::default(),
            bell: Condvar::new(),
            health: Mutex::new((Health::new(State::Starting, None), Instant::now())),
        }
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(SeqCst)
    }

    /// Whether, after a stop, there is nothing more to wait for.
    pub fn is_settled(&self) -> bool {
        match *self.connection.lock() {
            Connection::None => true,
            Connection::Open => false,
            Connection::Idle(since) => since.elapsed() > LEAVING_TIME,
        }
    }

    /// Every batch that starts from now on meets the new release.
    pub fn hand_over(&self, handover: Handover) {
        let _unused = self.handover.lock().replace(handover);
        self.bell.notify_all();
    }

    pub fn take_handover(&self) -> Option<Handover> {
        self.handover.lock().take()
    }

    pub fn drain(&self, order: Arc<DrainOrder>) {
        *self.drain.lock() = Some(order);
        self.bell.notify_all();
    }

    pub fn drain_order(&self) -> Option<Arc<DrainOrder>> {
        self.drain.lock().clone()
    }

    pub fn stop(&self) {
        let _resting = self.handover.lock();
        self.stopping.store(true, SeqCst);
        self.bell.notify_all();
    }

    /// Sleeps, unless there is news.
    pub fn rest(&self, duration: Duration) {
        let mut handover = self.handover.lock();
        if !self.is_stopping() {
            self.bell.wait_for(&mut handover, duration);
        }
    }

    /// Stops all of the application's workers, for a reason that no later report hides.
    pub fn give_up(&self, reason: String) {
        self.report(Health::new(State::Stopped, reason));
        self.stop();
    }

    /// Says whether this is news.
    pub fn report(&self, health: Health) -> bool {
        let mut latest = self.health.lock();
        if latest.0.state == State::Stopped {
            return false;
        }
        let (before, _) = std::mem::replace(&mut *latest, (health.clone(), Instant::now()));
        before != health
    }

    pub fn health(&self) -> Health {
        let should_go_round = |state: State| state.is_healthy() || state == State::Failing;
        match &*self.health.lock() {
            (health, since) if should_go_round(health.state) && since.elapsed() > STUCK_AFTER => Health::new(
                State::Stuck,
                format!("Kafka or a guest has held up a worker for {} s", since.elapsed().as_secs()),
            ),
            (health, _) => health.clone(),
        }
    }
}
