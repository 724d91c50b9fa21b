//! The entries under `limits` that hold for many applications together: those of a host, or those of one team on it.

use std::sync::LazyLock;
use std::time::Duration;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::document::{Fields, Node, Result};

/// The names of the entries that a team may have too.
pub(super) const ENTRIES: &[&str] = &["totalMemory", "state", "cpu", "applications", "compileTime"];

const DEFAULT_APPLICATIONS: usize = 500;
/// A heartbeat names every application, and must fit in a record.
const MAX_APPLICATIONS: usize = 1500;
const DEFAULT_COMPILE_TIME: Duration = Duration::from_secs(120);
const MIN_CORES: f64 = 0.01;

/// The memory of this process's cgroup, or else of the machine.
static MACHINE_MEMORY: LazyLock<usize> = LazyLock::new(|| {
    let mut system = System::new();
    let own_id = sysinfo::Pid::from_u32(std::process::id());
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own_id]), false, ProcessRefreshKind::nothing());
    // In a container, the process's cgroup may be mounted as the root.
    let cgroup = system.process(own_id).and_then(|process| process.cgroup_limits()).or_else(|| system.cgroup_limits());
    cgroup.map_or(system.total_memory(), |limits| limits.total_memory) as usize
});

/// The budgets of a host, or of a team on it. A team is held to the host's too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BudgetLimits {
    pub total_memory: Option<usize>,
    pub state: Option<usize>,
    /// In cores.
    pub cpu: Option<f64>,
    pub applications: usize,
    pub compile_time: Duration,
}

impl Default for BudgetLimits {
    fn default() -> Self {
        Self {
            total_memory: None,
            state: None,
            cpu: None,
            applications: DEFAULT_APPLICATIONS,
            compile_time: DEFAULT_COMPILE_TIME,
        }
    }
}

impl BudgetLimits {
    pub(super) fn of_host(fields: &Fields, host_memory: usize) -> Result<Self> {
        Self { total_memory: Some(host_memory / 2), ..Self::default() }.overridden_by(fields)
    }

    pub(super) fn of_team(fields: &Fields, host: &Self) -> Result<Self> {
        Self { applications: MAX_APPLICATIONS, compile_time: host.compile_time, ..Self::default() }
            .overridden_by(fields)
    }

    fn overridden_by(self, fields: &Fields) -> Result<Self> {
        let applications = fields.optional("applications", |node| node.integer(0..=MAX_APPLICATIONS))?;
        Ok(Self {
            total_memory: fields.optional("totalMemory", Node::size)?.or(self.total_memory),
            state: fields.optional("state", Node::size)?.or(self.state),
            cpu: fields.optional("cpu", cores)?.or(self.cpu),
            applications: applications.unwrap_or(self.applications),
            compile_time: fields.optional("compileTime", Node::positive_duration)?.unwrap_or(self.compile_time),
        })
    }
}

/// `limits.hostMemory`: what the whole process must stay within.
pub(super) fn host_memory(fields: &Fields) -> Result<usize> {
    Ok(fields.optional("hostMemory", Node::size)?.unwrap_or_else(|| *MACHINE_MEMORY))
}

fn cores(node: &Node) -> Result<f64> {
    let parse = |text: &str| text.parse().ok().filter(|cores: &f64| cores.is_finite() && *cores >= MIN_CORES);
    node.parsed("a number of cores from 0.01, such as 0.5 or 2", parse)
}
