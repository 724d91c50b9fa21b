//! The budgets of the config in force, and what follows from them.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::RwLock;

use crate::config::{BudgetLimits, Config};
use crate::document::{Invalid, Location};
use crate::limit::Limit;

/// What a host takes with no application: its code, the caches of local state and the queues of telemetry.
const BASE_BYTES: usize = 112 << 20;

/// The cores that this process may use, by its affinity and its cgroup.
pub(super) static MACHINE_CORES: LazyLock<f64> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1.0, |cores| cores.get() as f64));

/// A team's name. The operator has none.
pub(super) type Owner = Option<String>;

/// A budget that is used up.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{what} ({})", limit.path_for(team.as_deref()))]
pub struct Exceeded {
    pub limit: Limit,
    /// Whose it is. With none, it is the host's.
    pub team: Option<String>,
    pub what: String,
}

impl Exceeded {
    /// The error that refuses a version.
    pub fn at(&self, location: &Location) -> Invalid {
        let mut invalid = location.invalid(self);
        invalid.limit = Some(self.limit);
        invalid
    }
}

/// What the compiler of one component may take.
#[derive(Clone)]
pub struct CompileLimits {
    pub time: Duration,
    /// Whose `compileTime` that is.
    pub team: Option<String>,
    pub threads: usize,
    pub host_memory: usize,
}

/// The budgets of one config.
pub(super) struct Allowances {
    pub host: BudgetLimits,
    pub teams: BTreeMap<String, BudgetLimits>,
    host_memory: usize,
    kafka_buffers: usize,
}

/// What every budget reads its limits from.
pub(super) struct CurrentAllowances(RwLock<Arc<Allowances>>);

impl Default for CurrentAllowances {
    fn default() -> Self {
        let host = BudgetLimits { applications: usize::MAX, ..BudgetLimits::default() };
        let unlimited = Allowances { host, teams: BTreeMap::new(), host_memory: usize::MAX, kafka_buffers: 0 };
        Self(RwLock::new(Arc::new(unlimited)))
    }
}

impl CurrentAllowances {
    pub fn get(&self) -> Arc<Allowances> {
        self.0.read().clone()
    }

    pub fn set(&self, config: &Config) {
        *self.0.write() = Arc::new(Allowances {
            host: config.budgets,
            teams: config.teams.iter().map(|team| (team.name.clone(), team.budgets)).collect(),
            host_memory: config.host_memory,
            kafka_buffers: config.limits.kafka_buffers,
        });
    }
}

impl Allowances {
    /// The operator has no budgets but the host's.
    pub fn of_team(&self, team: &Owner) -> Option<&BudgetLimits> {
        self.teams.get(team.as_ref()?)
    }

    /// The most that guests may have while applications have reserved so much.
    pub fn guest_memory(&self, reserved: usize) -> usize {
        self.host.total_memory.unwrap_or(usize::MAX).min(self.usable_memory().saturating_sub(reserved))
    }

    /// The most that applications may reserve. It leaves guests at least half of their default.
    pub fn room(&self) -> usize {
        let for_guests = self.host.total_memory.unwrap_or(usize::MAX).min(self.host_memory / 4);
        self.usable_memory().saturating_sub(for_guests)
    }

    fn usable_memory(&self) -> usize {
        self.host_memory - BASE_BYTES.min(self.host_memory / 4) - self.kafka_buffers.min(self.host_memory / 4)
    }

    /// The cores that all applications share.
    pub fn cores(&self) -> f64 {
        self.host.cpu.map_or(*MACHINE_CORES, |cores| cores.min(*MACHINE_CORES))
    }

    pub fn compile_limits(&self, team: Option<&str>) -> CompileLimits {
        let own = team.and_then(|team| self.teams.get(team));
        // A team that deploys all day leaves the others half of the cores.
        let cores = own.map_or(self.cores(), |own| own.cpu.unwrap_or(f64::MAX).min(self.cores() / 2.0));
        let own_time = own.map(|own| own.compile_time).filter(|&time| time < self.host.compile_time);
        CompileLimits {
            time: own_time.unwrap_or(self.host.compile_time),
            team: own_time.and(team).map(String::from),
            threads: cores.ceil() as usize,
            host_memory: self.host_memory,
        }
    }
}

/// What an error calls the applications that a budget is for.
pub(super) fn whose(team: &Owner) -> String {
    match team {
        Some(team) => format!("the team {team}"),
        None => "all applications".into(),
    }
}
