//! The tables of a process. Revisions that define a table in the same way share it, so a swap loads nothing twice.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Once, Weak};
use std::time::Instant;

use parking_lot::Mutex;

use super::checker::keep_checking;
use super::loader::{LoaderContext, keep_loading};
use super::shared::SharedTable;
use crate::budgets::Budgets;
use crate::config::Config;
use crate::kafka::{Failure, Kafka};
use crate::manifest::Manifest;
use crate::message::object::short_hash;
use crate::tables::{TableFolders, TableSource};
use crate::telemetry::{Account, Logger, Telemetry};

/// Room for the host's recursion over the deepest record.
const THREAD_STACK_BYTES: usize = 8 << 20;

/// Finds or makes each table that a revision needs.
pub struct HostTables {
    pub folders: TableFolders,
    telemetry: Telemetry,
    budgets: Arc<Budgets>,
    prefix: String,
    /// By the names of their folders.
    tables: Mutex<HashMap<String, Known>>,
}

/// A table that is in use, or was until lately.
#[derive(Default)]
struct Known {
    lease: Weak<TableLease>,
    /// Its loader holds this. So one for the same table waits for its folder, and a shutdown for its last save.
    turn: Arc<Mutex<()>>,
}

/// Keeps a table following its topic, from [`start`](Self::start) until it is dropped.
pub struct TableLease {
    pub shared: Arc<SharedTable>,
    threads: Arc<ThreadContext>,
    started: Once,
}

/// What a table's threads need.
struct ThreadContext {
    kafka: Arc<Kafka>,
    folders: TableFolders,
    folder_name: String,
    logger: Logger,
    account: Arc<Account>,
    budgets: Arc<Budgets>,
    turn: Arc<Mutex<()>>,
}

impl HostTables {
    pub fn new(config: &Config, telemetry: &Telemetry, budgets: Arc<Budgets>) -> Self {
        Self {
            folders: TableFolders::new(&config.data_directory),
            telemetry: telemetry.clone(),
            budgets,
            prefix: config.prefix(),
            tables: Mutex::default(),
        }
    }

    /// Nothing is read until the lease is started, so a revision that is refused changes nothing.
    pub fn lease(&self, manifest: &Manifest, source: &Arc<TableSource>, kafka: &Arc<Kafka>) -> Arc<TableLease> {
        let identity = format!("{}/{}", source.name(), source.definition);
        let folder_name = self.folder_prefix(&manifest.name) + &hex::encode(short_hash(identity.as_bytes()));

        let mut tables = self.tables.lock();
        tables.retain(|_, known| Arc::strong_count(&known.turn) > 1);
        let known = tables.entry(folder_name.clone()).or_default();
        // With other credentials it gets other threads, which take over the folder once these have ended.
        if let Some(lease) = known.lease.upgrade().filter(|lease| Arc::ptr_eq(&lease.threads.kafka, kafka)) {
            return lease;
        }

        let threads = ThreadContext {
            kafka: kafka.clone(),
            folders: self.folders.clone(),
            folder_name,
            logger: self.telemetry.logs.about(manifest, None),
            account: self.telemetry.metrics.account(&manifest.name),
            budgets: self.budgets.clone(),
            turn: known.turn.clone(),
        };
        let shared = Arc::new(SharedTable::new(source.clone()));
        let lease = Arc::new(TableLease { shared, threads: Arc::new(threads), started: Once::new() });
        known.lease = Arc::downgrade(&lease);
        lease
    }

    /// Deletes an application's tables. Says whether it could, since none was in use here.
    pub fn delete_all(&self, application: &str) -> std::io::Result<bool> {
        let prefix = self.folder_prefix(application);
        let is_in_use =
            |(name, known): (&String, &Known)| name.starts_with(&prefix) && Arc::strong_count(&known.turn) > 1;
        if self.tables.lock().iter().any(is_in_use) {
            return Ok(false);
        }
        self.folders.delete_all(&prefix)?;
        Ok(true)
    }

    /// Names can be too long for a file's, and several clusters can share a data directory.
    fn folder_prefix(&self, application: &str) -> String {
        hex::encode(short_hash(format!("{}/{application}", self.prefix).as_bytes())) + "-"
    }

    /// Closes all tables, and waits until they are saved. One that is not by the deadline reads more at its next start.
    pub fn shut_down(&self, deadline: Instant) {
        let tables = self.tables.lock();
        for lease in tables.values().filter_map(|known| known.lease.upgrade()) {
            lease.shared.close();
        }
        for known in tables.values() {
            drop(known.turn.try_lock_until(deadline));
        }
    }
}

impl TableLease {
    pub fn start(&self) {
        self.started.call_once(|| {
            self.spawn("table-check", |shared, context| keep_checking(shared, &context.kafka));
            self.spawn("table-load", |shared, context| {
                let ThreadContext { kafka, folders, folder_name, logger, budgets, turn, .. } = context;
                let _turn = turn.lock();
                keep_loading(&LoaderContext { shared, kafka, folders, folder_name, logger, budgets });
            });
        });
    }

    /// A thread that does not start, or panics, stops the application.
    fn spawn(&self, name: &str, work: fn(&SharedTable, &ThreadContext)) {
        let (shared, context) = (self.shared.clone(), self.threads.clone());
        let spawned = std::thread::Builder::new().name(name.into()).stack_size(THREAD_STACK_BYTES).spawn(move || {
            if catch_unwind(AssertUnwindSafe(|| context.account.clone().run(|| work(&shared, &context)))).is_err() {
                fail(&shared, "weir has a bug; the lines before this one say where".into());
            }
        });
        if let Err(error) = spawned {
            fail(&self.shared, format!("no thread can be started for a table: {error}"));
        }
    }
}

impl Drop for TableLease {
    fn drop(&mut self) {
        self.shared.close();
    }
}

fn fail(shared: &SharedTable, reason: String) {
    shared.update(|state| state.thread_failure = Some(Failure::Fatal(reason)));
}
