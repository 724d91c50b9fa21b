//! The state that a worker's thread shares with the supervisor's.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::health::{Health, State};
use super::pauses::{Pause, PauseOrder};
use super::prepared_revision::PreparedRevision;
use super::revision::Rollback;
use crate::parts::time::TimeLag;

/// How long a worker that should be looping may go without a report of its health.
const STUCK_AFTER: Duration = Duration::from_secs(20);
/// How long a stop waits for a worker that has nothing to commit, so that it can leave its group in order.
const IDLE_GRACE: Duration = Duration::from_secs(2);

/// Carries orders to one worker, and its health and its rollbacks back. It outlives the worker's connections.
pub struct WorkerHandle {
    /// All workers of an application share this flag.
    stopping: Arc<AtomicBool>,
    connection: Mutex<Connection>,
    rollback: Mutex<Option<Rollback>>,
    pending_swap: Mutex<Option<PreparedRevision>>,
    drain_order: Mutex<Option<Arc<DrainOrder>>>,
    /// Ends a `sleep` early. Its mutex is `pending_swap`.
    wake_up: Condvar,
    last_report: Mutex<HealthReport>,
    /// The id of the pause under which the worker has nothing more to do.
    followed_pause: Mutex<Option<String>>,
    /// The lags of the worker's tasks, and when it reported them.
    time_lags: Mutex<(Vec<TimeLag>, Instant)>,
}

/// Tells a worker to process what some topics hold, to read nothing new, and then to end.
pub struct DrainOrder {
    /// The full names of the topics.
    pub topics: Vec<String>,
    /// When to stop anyway. A change of graph has no deadline, since it must wait for the drain.
    pub deadline: Option<Instant>,
    /// Only the stop of an application that declares metrics has this.
    pub last_totals: Option<LastTotals>,
    /// Whether a static member gives up its place too. It keeps that through a restart of its host.
    pub leaves_group: bool,
}

/// The end of a drain in which the host adds up its last measurements, so that it can export the last totals.
pub struct LastTotals {
    /// From then on, no other topic is drained.
    pub from: Instant,
    /// How many of the host's workers have yet to make their last commit.
    pub workers_left: AtomicUsize,
}

/// What a stop would lose if it did not wait for a worker.
#[derive(Clone, Copy)]
pub enum Connection {
    /// The worker has no Kafka clients.
    Closed,
    /// The worker may have something to commit.
    Open,
    /// The worker has nothing to commit and waits for Kafka, which takes long while that is down.
    Idle { since: Instant },
}

/// What a worker last said of its health, and when.
struct HealthReport {
    health: Health,
    time: Instant,
}

impl DrainOrder {
    /// An order to drain before a change of graph.
    pub fn for_change(topics: Vec<String>) -> Self {
        Self { topics, deadline: None, last_totals: None, leaves_group: true }
    }

    pub fn is_for_change(&self) -> bool {
        self.deadline.is_none()
    }
}

impl WorkerHandle {
    pub fn new(stopping: Arc<AtomicBool>) -> Self {
        Self {
            stopping,
            connection: Mutex::new(Connection::Closed),
            rollback: Mutex::default(),
            pending_swap: Mutex::default(),
            drain_order: Mutex::default(),
            wake_up: Condvar::new(),
            followed_pause: Mutex::default(),
            last_report: Mutex::new(HealthReport { health: Health::new(State::Starting, None), time: Instant::now() }),
            time_lags: Mutex::new((Vec::new(), Instant::now())),
        }
    }
}

// The supervisor's side.
impl WorkerHandle {
    /// Every batch that starts from now on meets the new revision.
    pub fn request_swap(&self, prepared: PreparedRevision) {
        let superseded = self.pending_swap.lock().replace(prepared);
        self.wake_up.notify_all();
        // Its guests are dropped outside the lock.
        drop(superseded);
    }

    pub fn request_drain(&self, order: Arc<DrainOrder>) {
        *self.drain_order.lock() = Some(order);
        self.wake_up.notify_all();
    }

    /// Tells all workers of the application to stop, and wakes this one.
    pub fn request_stop(&self) {
        // The lock keeps the worker from falling asleep between its look at the flag and the wake-up.
        let _guard = self.pending_swap.lock();
        self.stopping.store(true, SeqCst);
        self.wake_up.notify_all();
    }

    /// Stops all workers of the application, for a reason that no later report hides.
    pub fn stop_with_error(&self, reason: String) {
        self.report_health(Health::new(State::Stopped, reason));
        self.request_stop();
    }

    /// Whether, after a stop, there is nothing more to wait for.
    pub fn has_nothing_to_finish(&self) -> bool {
        match *self.connection.lock() {
            Connection::Closed => true,
            Connection::Open => false,
            Connection::Idle { since } => since.elapsed() > IDLE_GRACE,
        }
    }

    pub fn take_rollback(&self) -> Option<Rollback> {
        self.rollback.lock().take()
    }

    pub fn has_followed(&self, order: &PauseOrder) -> bool {
        self.followed_pause.lock().as_ref() == Some(&order.id)
    }

    /// The lags that the worker last reported. They have grown since, as no time goes on without a report.
    pub fn time_lags(&self) -> Vec<TimeLag> {
        let (lags, reported_at) = self.time_lags.lock().clone();
        let age = reported_at.elapsed().as_millis() as u64;
        lags.into_iter().map(|lag| TimeLag { lag_millis: lag.lag_millis + age, ..lag }).collect()
    }

    /// The health that the worker last reported, or `Stuck` if its next report is long overdue.
    pub fn health(&self) -> Health {
        let report = self.last_report.lock();
        let should_be_looping = report.health.state.is_healthy() || report.health.state == State::Failing;
        let silence = report.time.elapsed();
        if should_be_looping && silence > STUCK_AFTER {
            let detail = format!("Kafka or a guest has held up a worker for {} s", silence.as_secs());
            return Health::new(State::Stuck, detail);
        }
        report.health.clone()
    }
}

// The worker's side.
impl WorkerHandle {
    pub fn is_stopping(&self) -> bool {
        self.stopping.load(SeqCst)
    }

    /// The flag behind `is_stopping`, with which the parts break off slow work.
    pub fn stopping_flag(&self) -> &AtomicBool {
        &self.stopping
    }

    pub fn take_pending_swap(&self) -> Option<PreparedRevision> {
        self.pending_swap.lock().take()
    }

    pub fn drain_order(&self) -> Option<Arc<DrainOrder>> {
        self.drain_order.lock().clone()
    }

    /// Sleeps for this long, or until a swap, a drain or a stop is requested.
    pub fn sleep(&self, duration: Duration) {
        let mut guard = self.pending_swap.lock();
        if !self.is_stopping() {
            self.wake_up.wait_for(&mut guard, duration);
        }
    }

    pub fn set_connection(&self, connection: Connection) {
        *self.connection.lock() = connection;
    }

    pub fn report_followed(&self, pause: &Pause) {
        *self.followed_pause.lock() = pause.order().map(|order| order.id.clone());
    }

    pub fn report_rollback(&self, rollback: Rollback) {
        *self.rollback.lock() = Some(rollback);
    }

    pub fn report_time_lags(&self, lags: Vec<TimeLag>) {
        *self.time_lags.lock() = (lags, Instant::now());
    }

    /// Returns whether the health has changed. Once it is `Stopped`, it stays so.
    pub fn report_health(&self, health: Health) -> bool {
        let mut report = self.last_report.lock();
        if report.health.state == State::Stopped {
            return false;
        }
        let has_changed = report.health != health;
        *report = HealthReport { health, time: Instant::now() };
        has_changed
    }
}
