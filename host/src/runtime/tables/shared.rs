//! What a table's two threads share with the workers that look up its rows.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::freshness::Freshness;
use crate::kafka::Failure;
use crate::tables::{Rows, TableSource};

/// One table of one application on this host.
pub struct SharedTable {
    state: Mutex<TableState>,
    /// Workers wait on it for the table to get fresher.
    fresher: Condvar,
    /// The table's threads wait on it for work.
    orders: Condvar,
}

/// All of it changes under one lock, so the rows and their freshness always belong together.
pub struct TableState {
    /// That of the revision which last began to use the table.
    pub source: Arc<TableSource>,
    /// They are replaced when the table is loaded anew.
    pub rows: Option<Arc<dyn Rows>>,
    pub freshness: Freshness,
    pub is_check_wanted: bool,
    /// When the check that is under way began.
    pub checking_since: Option<Instant>,
    pub loaded_percent: u64,
    /// Why the loader gets no further. With `Fatal`, the application must stop.
    pub load_problem: Option<Failure>,
    pub check_problem: Option<Failure>,
    /// One of its threads has ended before its time.
    pub thread_failure: Option<Failure>,
    /// No revision needs the table any more, or the host stops.
    pub is_closed: bool,
}

/// A table's rows, which have all that was committed before a moment.
#[derive(Clone)]
pub struct FreshRows {
    pub rows: Arc<dyn Rows>,
    pub as_of: Instant,
}

/// What a lookup asks of a table.
#[derive(Clone, Copy)]
pub struct Demand {
    pub fetched_at: Instant,
    pub staleness: Duration,
}

impl Demand {
    pub fn is_met_by(self, as_of: Instant) -> bool {
        self.fetched_at.saturating_duration_since(as_of) <= self.staleness
    }

    /// The next check is made at half the staleness, so that lookups need not wait for it.
    pub fn needs_check_after(self, asked_at: Instant) -> bool {
        self.fetched_at.saturating_duration_since(asked_at) > self.staleness / 2
    }
}

impl TableState {
    pub fn problem(&self) -> Option<&Failure> {
        self.thread_failure.as_ref().or(self.load_problem.as_ref()).or(self.check_problem.as_ref())
    }

    /// Gives none until the table is loaded.
    pub fn fresh_rows(&self) -> Option<FreshRows> {
        Some(FreshRows { as_of: self.freshness.as_of?, rows: self.rows.clone()? })
    }
}

impl SharedTable {
    pub fn new(source: Arc<TableSource>) -> Self {
        let state = TableState {
            source,
            rows: None,
            freshness: Freshness::default(),
            is_check_wanted: false,
            checking_since: None,
            loaded_percent: 0,
            load_problem: None,
            check_problem: None,
            thread_failure: None,
            is_closed: false,
        };
        Self { state: Mutex::new(state), fresher: Condvar::new(), orders: Condvar::new() }
    }

    pub fn lock(&self) -> MutexGuard<'_, TableState> {
        self.state.lock()
    }

    /// Changes the state, and wakes the workers that wait.
    pub fn update<T>(&self, change: impl FnOnce(&mut TableState) -> T) -> T {
        let outcome = change(&mut self.lock());
        self.fresher.notify_all();
        outcome
    }

    /// Has a revision's settings and telemetry take over. A record that stopped the one before is tried again.
    pub fn use_source(&self, source: &Arc<TableSource>) {
        let mut state = self.lock();
        if !Arc::ptr_eq(&state.source, source) {
            state.source = source.clone();
            state.load_problem.take_if(|problem| matches!(problem, Failure::Fatal(_)));
            self.orders.notify_all();
        }
    }

    pub fn close(&self) {
        self.lock().is_closed = true;
        self.orders.notify_all();
    }

    /// Sleeps for this long, or until `is_due` holds. Says whether the table is still open.
    pub fn sleep_until(&self, duration: Duration, is_due: impl Fn(&TableState) -> bool) -> bool {
        let mut state = self.lock();
        self.orders.wait_while_for(&mut state, |state| !state.is_closed && !is_due(state), duration);
        !state.is_closed
    }

    pub fn sleep(&self, duration: Duration) -> bool {
        self.sleep_until(duration, |_| false)
    }

    /// Asks for a check if the demand needs one, and waits until the demand is met or the deadline has passed.
    /// It does not wait for a table that has a problem.
    pub fn await_rows(&self, demand: Demand, deadline: Instant) -> Option<FreshRows> {
        let mut state = self.lock();
        loop {
            let asked_at = state.freshness.last_asked_at().max(state.checking_since);
            if asked_at.is_none_or(|asked_at| demand.needs_check_after(asked_at)) && !state.is_check_wanted {
                state.is_check_wanted = true;
                self.orders.notify_all();
            }

            let fresh = state.fresh_rows().filter(|fresh| demand.is_met_by(fresh.as_of));
            if fresh.is_some() || state.problem().is_some() || Instant::now() >= deadline {
                return fresh;
            }
            self.fresher.wait_until(&mut state, deadline);
        }
    }
}
