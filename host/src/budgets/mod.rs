//! What all applications of a host may take together, and each team of that.
//!
//! - `allowances` has the limits of the config in force, and the error for one that is passed.
//! - `memory` counts the guests' memory, and `ledger` decides who gives way when there is too little.
//! - `room` admits applications, by their number and by the host's memory that they will take.
//! - `state` counts local state on disk.
//! - `cpu` meters each team, `shares` works out what it may use, and its `gate` holds its workers to that.
//!   `machine_load` says how many cores there are to share.
//!
//! A team is known by its name. The operator's applications count as one more team, which has none.

mod allowances;
mod cpu;
mod gate;
mod ledger;
mod machine_load;
mod memory;
mod room;
mod shares;
mod state;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use self::allowances::CurrentAllowances;
pub use self::allowances::{CompileLimits, Exceeded};
pub use self::cpu::CpuBudget;
pub use self::gate::{CpuGate, Turn};
pub use self::ledger::InstanceSlot;
pub use self::memory::{MemoryBudget, MemoryShare, OutOfMemory};
pub use self::room::{Need, Reservation, Room};
pub use self::state::{StateBudget, StateShare};
use crate::config::Config;

/// The budgets of a process. They limit nothing until they are configured.
pub struct Budgets {
    allowances: Arc<CurrentAllowances>,
    pub memory: Arc<MemoryBudget>,
    pub room: Arc<Room>,
    pub state: Arc<StateBudget>,
    pub cpu: Arc<CpuBudget>,
}

impl Default for Budgets {
    fn default() -> Self {
        let allowances = Arc::<CurrentAllowances>::default();
        let room = Arc::new(Room::new(allowances.clone()));
        Self {
            memory: Arc::new(MemoryBudget::new(allowances.clone(), room.clone())),
            state: Arc::new(StateBudget::new(allowances.clone())),
            cpu: Arc::new(CpuBudget::new(allowances.clone())),
            room,
            allowances,
        }
    }
}

impl Budgets {
    pub fn configure(&self, config: &Config) {
        self.allowances.set(config);
        self.memory.drop_idle_instances_over_budget();
    }

    pub fn compile_limits(&self, team: Option<&str>) -> CompileLimits {
        self.allowances.get().compile_limits(team)
    }
}
