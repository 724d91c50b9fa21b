//! The local tables of one application, held to `limits.state`.

use std::sync::Arc;

use bytes::Bytes;

use crate::budgets::{StateBudget, StateShare};
use crate::state::{Checkpoint, Entries, Result, StateError, Table, Tables, Write};
use crate::telemetry::Metrics;

/// The process's tables, as one application's workers get them.
#[derive(Clone)]
pub struct BudgetedTables {
    pub tables: Arc<dyn Tables>,
    pub budget: Arc<StateBudget>,
    pub metrics: Arc<Metrics>,
    pub application: String,
    pub team: Option<String>,
}

/// A table whose writes fail once it has grown past a budget. The write that does so is kept.
struct BudgetedTable {
    /// It is dropped before the table, so that it is gone when another worker can open that.
    share: StateShare,
    table: Box<dyn Table>,
    source: BudgetedTables,
}

impl Tables for BudgetedTables {
    fn open(&self, changelog: &str, partition: i32) -> Result<Option<Box<dyn Table>>> {
        let Some(table) = self.tables.open(changelog, partition)? else { return Ok(None) };
        let (tables, name) = (self.tables.clone(), changelog.to_owned());
        let delete = move || {
            // A table that cannot be cleared now is left to the hourly cleaning, which reports that.
            if let Ok(Some(mut table)) = tables.open(&name, partition) {
                let _ = table.clear();
            }
        };
        let share = self.budget.open(self.team.as_deref(), format!("{changelog}/{partition}"), delete);
        let mut table = BudgetedTable { share, table, source: self.clone() };
        table.check_size()?;
        Ok(Some(Box::new(table)))
    }

    fn take_warnings(&self) -> Vec<String> {
        self.tables.take_warnings()
    }
}

impl BudgetedTable {
    fn check_size(&mut self) -> Result<()> {
        if !self.share.is_limited() {
            return Ok(());
        }
        self.share.set(self.table.size()?).map_err(|exceeded| {
            self.source.metrics.limit_exceeded(&self.source.application, None, exceeded.limit).add(1);
            StateError(exceeded.to_string())
        })
    }
}

impl Table for BudgetedTable {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.table.get(key)
    }

    fn range<'a>(&'a self, first: &[u8], prefix: &[u8]) -> Entries<'a> {
        self.table.range(first, prefix)
    }

    fn apply(&mut self, writes: Vec<Write>, checkpoint: Checkpoint) -> Result<()> {
        self.table.apply(writes, checkpoint)?;
        self.check_size()
    }

    fn flush_if_idle(&mut self, now: i64) -> Result<()> {
        self.table.flush_if_idle(now)
    }

    fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        self.table.checkpoint()
    }

    fn clear(&mut self) -> Result<()> {
        self.table.clear()?;
        self.check_size()
    }
}
