//! Whose cost is whose: each application's account, and its team.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};

use super::account::Account;
use super::point::Point;
use crate::config::Teams;

/// The label of a point, and the attribute of a log record, a span and a resource.
pub const TEAM: &str = "team";

/// The accounts that are in use, and the teams of the config in force.
#[derive(Default)]
pub struct Owners {
    accounts: Mutex<BTreeMap<String, Weak<Account>>>,
    teams: RwLock<Arc<Teams>>,
}

impl Owners {
    pub fn teams(&self) -> Arc<Teams> {
        self.teams.read().clone()
    }

    pub(in crate::telemetry) fn set_teams(&self, teams: Arc<Teams>) {
        *self.teams.write() = teams;
    }

    pub(super) fn account_of(&self, application: &str, make: impl FnOnce() -> Account) -> Arc<Account> {
        let mut accounts = self.accounts.lock();
        if let Some(account) = accounts.get(application).and_then(Weak::upgrade) {
            return account;
        }
        let account = Arc::new(make());
        accounts.retain(|_, account| account.strong_count() > 0);
        accounts.insert(application.into(), Arc::downgrade(&account));
        account
    }

    /// Each with its application's name.
    pub fn accounts(&self) -> Vec<(String, Arc<Account>)> {
        let accounts = self.accounts.lock();
        accounts.iter().filter_map(|(name, account)| Some((name.clone(), account.upgrade()?))).collect()
    }

    /// Gives the points of a team's applications the label `team`.
    pub(in crate::telemetry) fn label(&self, points: &mut [Point]) {
        let teams = self.teams();
        for point in points {
            if let Some(team) = point.label("application").and_then(|application| teams.team_of(application)) {
                point.labels.push((TEAM.into(), team.into()));
            }
        }
    }
}
