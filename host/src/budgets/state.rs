//! `limits.state`: the keys and values of local tables.
//!
//! A table stays on disk for a day after its last use. It counts until then, but is deleted as soon as its room is
//! needed.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::allowances::{CurrentAllowances, Exceeded, Owner, whose};
use crate::limit::Limit;

/// Deletes a table from disk, unless it is in use again.
type Delete = Box<dyn FnOnce() + Send>;

/// The local state of a process.
pub struct StateBudget {
    allowances: Arc<CurrentAllowances>,
    /// By name.
    tables: Mutex<HashMap<String, CountedTable>>,
}

struct CountedTable {
    team: Owner,
    bytes: u64,
    /// It is there once the table is closed.
    delete: Option<Delete>,
}

/// An open table's share of the budget.
pub struct StateShare {
    budget: Arc<StateBudget>,
    name: String,
    team: Owner,
    delete: Option<Delete>,
}

impl StateBudget {
    pub(super) fn new(allowances: Arc<CurrentAllowances>) -> Self {
        Self { allowances, tables: Mutex::default() }
    }

    /// Only one share of a name may exist at a time.
    pub fn open(
        self: &Arc<Self>,
        team: Option<&str>,
        name: String,
        delete: impl FnOnce() + Send + 'static,
    ) -> StateShare {
        let team = team.map(String::from);
        if let Some(table) = self.tables.lock().get_mut(&name) {
            (table.team, table.delete) = (team.clone(), None);
        }
        StateShare { budget: self.clone(), name, team, delete: Some(Box::new(delete)) }
    }

    /// The budgets that a team's state counts towards, each with its owner.
    fn limits_for(&self, team: &Owner) -> Vec<(Owner, u64)> {
        let allowances = self.allowances.get();
        let own = allowances.of_team(team).and_then(|own| own.state).map(|bytes| (team.clone(), bytes as u64));
        own.into_iter().chain(allowances.host.state.map(|bytes| (None, bytes as u64))).collect()
    }

    /// Deletes closed tables until those of a budget fit in it. Says whether they do.
    fn make_room(&self, budget_of: &Owner, most: u64) -> bool {
        let counts = |table: &CountedTable| budget_of.is_none() || table.team == *budget_of;
        loop {
            let mut tables = self.tables.lock();
            if tables.values().filter(|table| counts(table)).map(|table| table.bytes).sum::<u64>() <= most {
                return true;
            }
            let closed = tables.extract_if(|_, table| counts(table) && table.delete.is_some()).next();
            drop(tables);
            let Some(delete) = closed.and_then(|(_, table)| table.delete) else { return false };
            delete();
        }
    }
}

impl StateShare {
    /// Whether the table's size matters. Keeping track of that costs a lookup for each write.
    pub fn is_limited(&self) -> bool {
        !self.budget.limits_for(&self.team).is_empty()
    }

    /// Notes the table's size. It fails if the table has grown, and a budget is passed.
    pub fn set(&self, bytes: u64) -> Result<(), Exceeded> {
        let counted = CountedTable { team: self.team.clone(), bytes, delete: None };
        let before = self.budget.tables.lock().insert(self.name.clone(), counted);
        if bytes <= before.map_or(0, |table| table.bytes) {
            return Ok(());
        }
        for (team, most) in self.budget.limits_for(&self.team) {
            if !self.budget.make_room(&team, most) {
                let what = format!("its state has grown, and that of {} has more than {most} bytes", whose(&team));
                return Err(Exceeded { limit: Limit::State, team, what });
            }
        }
        Ok(())
    }
}

impl Drop for StateShare {
    fn drop(&mut self) {
        if let Some(table) = self.budget.tables.lock().get_mut(&self.name) {
            table.delete = self.delete.take();
        }
    }
}
