//! `limits.cpu` and the fair share: measures what each team's threads use, and sets the quota of its gate.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::allowances::{Allowances, CurrentAllowances, MACHINE_CORES, Owner, whose};
use super::gate::{CpuGate, Quota};
use super::machine_load::MachineLoad;
use super::shares::fair_share;
use crate::limit::Limit;
use crate::telemetry::Metrics;

const INTERVAL: Duration = Duration::from_millis(100);
/// How often a host with no teams and no limit looks whether its config has changed.
const INTERVAL_WHILE_OFF: Duration = Duration::from_secs(1);

/// The gates of all teams.
pub struct CpuBudget {
    allowances: Arc<CurrentAllowances>,
    gates: Mutex<BTreeMap<Owner, Arc<CpuGate>>>,
}

impl CpuBudget {
    pub(super) fn new(allowances: Arc<CurrentAllowances>) -> Self {
        Self { allowances, gates: Mutex::default() }
    }

    pub fn gate(&self, team: Option<&str>) -> Arc<CpuGate> {
        self.gates.lock().entry(team.map(String::from)).or_default().clone()
    }

    /// Starts the thread that sets the quotas, without which all gates stay open. It lasts as long as the process.
    pub fn start(self: &Arc<Self>, metrics: Arc<Metrics>) -> std::io::Result<()> {
        let budget = self.clone();
        std::thread::Builder::new().name("cpu-shares".into()).spawn(move || budget.keep_sharing(&metrics))?;
        Ok(())
    }

    fn keep_sharing(&self, metrics: &Metrics) {
        let mut measured_at: Option<Instant> = None;
        let mut load = MachineLoad::new();
        loop {
            let allowances = self.allowances.get();
            if allowances.teams.is_empty() && allowances.host.cpu.is_none() {
                self.gates.lock().values().for_each(|gate| gate.set_quota(false, None));
                measured_at = None;
                std::thread::sleep(INTERVAL_WHILE_OFF);
                continue;
            }

            // The first measurement has all that was used before, and is left out.
            let used = take_cpu_time_by_team(metrics);
            let now = Instant::now();
            if let Some(before) = measured_at.replace(now) {
                let available_cores = load.available_cores(used.values().sum());
                self.set_quotas(&allowances, available_cores, &used, now - before, now);
            }
            std::thread::sleep(INTERVAL);
        }
    }

    pub(super) fn set_quotas(
        &self,
        allowances: &Allowances,
        available_cores: f64,
        used: &BTreeMap<Owner, Duration>,
        elapsed: Duration,
        now: Instant,
    ) {
        let gates = self.gates.lock();
        let mut wanted = BTreeMap::new();
        for (team, gate) in gates.iter() {
            if let Some(cores) = gate.charge(used.get(team).copied().unwrap_or_default(), elapsed, now) {
                wanted.insert(team, cores.min(own_limit(allowances, team).unwrap_or(f64::INFINITY)));
            }
        }
        for (team, gate) in gates.iter() {
            let by_others: Vec<_> =
                wanted.iter().filter(|(other, _)| **other != team).map(|(_, &cores)| cores).collect();
            gate.set_quota(true, quota_of(allowances, available_cores, team, &by_others));
        }
    }
}

fn take_cpu_time_by_team(metrics: &Metrics) -> BTreeMap<Owner, Duration> {
    let teams = metrics.owners.teams();
    let mut used = BTreeMap::new();
    for (application, account) in metrics.owners.accounts() {
        *used.entry(teams.team_of(&application).map(String::from)).or_default() += account.take_cpu_time();
    }
    used
}

fn own_limit(allowances: &Allowances, team: &Owner) -> Option<f64> {
    allowances.of_team(team)?.cpu
}

/// Gives none if the team may use the whole machine.
fn quota_of(allowances: &Allowances, available_cores: f64, team: &Owner, wanted_by_others: &[f64]) -> Option<Quota> {
    let at_limit = |cores, of: &Owner| {
        let path = Limit::Cpu.path_for(of.as_deref());
        Quota { cores, reason: format!("it rests, since {} may use only {cores} cores ({path})", whose(of)).into() }
    };
    // Shares of cores that other processes have would go to the team with the most threads. Those processes also take
    // what a team leaves, so there is a floor.
    let floor = if wanted_by_others.is_empty() { allowances.cores() } else { allowances.cores() / 2.0 };
    let share = fair_share(available_cores.max(floor).min(allowances.cores()), wanted_by_others);
    match own_limit(allowances, team) {
        Some(cores) if cores <= share => Some(at_limit(cores, team)),
        _ if !wanted_by_others.is_empty() => {
            let reason = "it rests, since the CPU is short and its team has had its fair share (limits.cpu)";
            Some(Quota { cores: share, reason: reason.into() })
        }
        _ => (share < *MACHINE_CORES).then(|| at_limit(share, &None)),
    }
}
