//! The tables of one revision, as one worker has them.

use std::sync::Arc;
use std::time::Instant;

use super::host::{HostTables, TableLease};
use super::shared::{Demand, FreshRows};
use crate::kafka::{Failure, Kafka};
use crate::parts::CompiledApplication;
use crate::tables::{OpenTables, TableSource};

/// In the order of the revision's `TablePlan`. It has none for a worker that has no host, as in the simulation.
#[derive(Default)]
pub struct RevisionTables {
    tables: Vec<UsedTable>,
    /// Those that have been loaded. It is made anew when one of them has other rows.
    open: OpenTables,
    is_started: bool,
}

struct UsedTable {
    source: Arc<TableSource>,
    lease: Arc<TableLease>,
    /// What the worker last got. If the table is loaded anew, these rows stay whole until it gets the next.
    fresh: Option<FreshRows>,
}

/// Why a table cannot be looked up, or not for new records.
pub enum TableTrouble {
    Loading(String),
    Waiting(String),
}

impl RevisionTables {
    pub fn new(compiled: &CompiledApplication, host: &HostTables, kafka: &Arc<Kafka>) -> Self {
        let used = |source: &Arc<TableSource>| UsedTable {
            source: source.clone(),
            lease: host.lease(&compiled.manifest, source, kafka),
            fresh: None,
        };
        Self { tables: compiled.tables.sources.iter().map(used).collect(), ..Self::default() }
    }

    pub fn open(&self) -> &OpenTables {
        &self.open
    }

    /// Has the tables load, with this revision's settings. Only the first call does anything.
    pub fn start(&mut self) {
        if !std::mem::replace(&mut self.is_started, true) {
            for table in &self.tables {
                table.lease.shared.use_source(&table.source);
                table.lease.start();
            }
        }
    }

    /// Whether each poll of records costs a request to Kafka.
    pub fn is_checked_for_each_poll(&self) -> bool {
        self.tables.iter().any(|table| table.source.staleness.is_zero())
    }

    /// Waits until these tables are fresh enough for records that were fetched at a moment. Says whether they are.
    pub fn await_fresh(&mut self, indexes: &[usize], fetched_at: Instant, deadline: Instant) -> bool {
        // All are asked before any is waited for.
        let mut is_fresh = true;
        for &index in indexes {
            is_fresh &= self.refresh(index, fetched_at, fetched_at);
        }
        is_fresh || indexes.iter().all(|&index| self.refresh(index, fetched_at, deadline))
    }

    /// Why the application must stop, if it must.
    pub fn find_fatal_failure(&self) -> Option<Failure> {
        self.tables.iter().find_map(|table| {
            table.lease.shared.lock().problem().filter(|problem| matches!(problem, Failure::Fatal(_))).cloned()
        })
    }

    /// The worst trouble among the tables. That of a loaded table counts only if `is_awaited` holds for its index.
    pub fn find_trouble(&self, is_awaited: impl Fn(usize) -> bool) -> Option<TableTrouble> {
        let mut loading = None;
        for (index, table) in self.tables.iter().enumerate() {
            let state = table.lease.shared.lock();
            let name = table.source.name();
            let is_loaded = state.freshness.as_of.is_some();
            if let Some(problem) = state.problem().filter(|_| !is_loaded || is_awaited(index)) {
                return Some(TableTrouble::Waiting(format!("the table `{name}` is not up to date: {problem}")));
            }
            if !is_loaded && loading.is_none() {
                loading = Some(TableTrouble::Loading(format!("the table `{name}` loads: {}%", state.loaded_percent)));
            }
        }
        loading
    }

    fn refresh(&mut self, index: usize, fetched_at: Instant, deadline: Instant) -> bool {
        let Some(table) = self.tables.get(index) else { return false };
        let demand = Demand { fetched_at, staleness: table.source.staleness };
        if table.fresh.as_ref().is_some_and(|fresh| !demand.needs_check_after(fresh.as_of)) {
            return true;
        }
        let fresh = table.lease.shared.await_rows(demand, deadline);
        fresh.map(|fresh| self.keep(index, fresh)).is_some()
    }

    fn keep(&mut self, index: usize, fresh: FreshRows) {
        let kept = &mut self.tables[index].fresh;
        let has_other_rows = kept.as_ref().is_none_or(|kept| !Arc::ptr_eq(&kept.rows, &fresh.rows));
        *kept = Some(fresh);
        if has_other_rows {
            let named = |table: &UsedTable| Some((table.source.name().to_owned(), table.fresh.as_ref()?.rows.clone()));
            self.open = self.tables.iter().filter_map(named).collect();
        }
    }
}
