//! `limits.totalMemory`: the memory of guest instances, and of large outputs until they are committed.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::allowances::{CurrentAllowances, Exceeded, Owner, whose};
use super::ledger::{Activity, HolderKind, InstanceSlot, Ledger, Remedy, Shortage};
use super::room::Room;
use crate::limit::Limit;

/// Each linear memory takes 4 GiB of addresses and a few mappings, of which Linux allows a process 65,530.
const MAX_MEMORIES: usize = 8192;
/// How long a request waits for other workers to commit, and how long for room in all.
const COMMIT_PATIENCE: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(10);
/// Nothing announces that a call has ended, so a request that waits looks again this often.
const RETRY_INTERVAL: Duration = Duration::from_millis(5);

/// The error that ends a call for which there is too little memory.
#[derive(Debug, thiserror::Error)]
#[error("{exceeded}")]
pub struct OutOfMemory {
    pub exceeded: Exceeded,
    /// It made room for other calls, so its message is not to blame. It should be made again, with priority.
    pub gave_way: bool,
}

/// The guests' memory in a process.
pub struct MemoryBudget {
    allowances: Arc<CurrentAllowances>,
    room: Arc<Room>,
    ledger: Mutex<Ledger>,
    freed: Condvar,
    priority_locks: Mutex<BTreeMap<Owner, Arc<Mutex<()>>>>,
}

/// What one holder has of the budget. Dropping it gives that back.
pub struct MemoryShare {
    budget: Arc<MemoryBudget>,
    id: u64,
    team: Owner,
    activity: Arc<Mutex<Activity>>,
    bytes: usize,
    memories: usize,
}

/// A budget that a request does not fit in.
struct Full {
    team: Owner,
    bytes: usize,
}

impl MemoryBudget {
    pub(super) fn new(allowances: Arc<CurrentAllowances>, room: Arc<Room>) -> Self {
        Self { allowances, room, ledger: Mutex::default(), freed: Condvar::new(), priority_locks: Mutex::default() }
    }

    /// The share of a guest instance that is about to start, and that will be kept in `slot`.
    pub fn for_instance(self: &Arc<Self>, team: Option<&str>, slot: Weak<dyn InstanceSlot>) -> MemoryShare {
        let activity = Arc::<Mutex<Activity>>::default();
        self.share(team, HolderKind::Instance { activity: activity.clone(), slot }, activity)
    }

    /// The share of what the calling worker has yet to commit.
    pub fn for_worker(self: &Arc<Self>, team: Option<&str>) -> MemoryShare {
        self.share(team, HolderKind::Uncommitted { worker: std::thread::current().id() }, Arc::default())
    }

    fn share(self: &Arc<Self>, team: Option<&str>, kind: HolderKind, activity: Arc<Mutex<Activity>>) -> MemoryShare {
        let team = team.map(String::from);
        let id = self.ledger.lock().open(team.clone(), kind);
        MemoryShare { budget: self.clone(), id, team, activity, bytes: 0, memories: 0 }
    }

    /// A call must hold this to have priority, so that a team has one such call at a time.
    pub fn priority_lock(&self, team: Option<&str>) -> Arc<Mutex<()>> {
        self.priority_locks.lock().entry(team.map(String::from)).or_default().clone()
    }

    /// Makes a budget that has shrunk hold now, and not only when a guest next grows.
    pub fn drop_idle_instances_over_budget(&self) {
        loop {
            let ledger = self.ledger.lock();
            let mut full = ledger.bytes_by_team.keys().filter_map(|team| self.find_full(&ledger, team, 0, 0));
            let slot = full.find_map(|full| ledger.largest_idle(|it, _| full.team.is_none() || it.team == full.team));
            drop(ledger);
            if !slot.as_ref().is_some_and(drop_instance_in) {
                return;
            }
        }
    }

    fn find_full(&self, ledger: &Ledger, team: &Owner, bytes: usize, memories: usize) -> Option<Full> {
        let allowances = self.allowances.get();
        if let Some(limit) = allowances.of_team(team).and_then(|own| own.total_memory)
            && ledger.bytes_of(team).saturating_add(bytes) > limit
        {
            return Some(Full { team: team.clone(), bytes: limit });
        }
        let limit = allowances.guest_memory(self.room.reserved_bytes());
        let is_full = ledger.bytes.saturating_add(bytes) > limit || ledger.memories + memories > MAX_MEMORIES;
        is_full.then_some(Full { team: None, bytes: limit })
    }
}

/// Dropping an instance takes the ledger's lock, which the caller must not hold.
fn drop_instance_in(slot: &Weak<dyn InstanceSlot>) -> bool {
    slot.upgrade().is_some_and(|slot| slot.drop_instance())
}

impl MemoryShare {
    pub fn begin_call(&self, has_priority: bool) {
        *self.activity.lock() = Activity { has_priority, ..Activity::default() };
    }

    /// Says whether the instance may be kept. If another call waits for its memory, it must be dropped.
    pub fn end_call(&self) -> bool {
        let mut activity = self.activity.lock();
        activity.idle_since = Some(Instant::now());
        activity.must_trap.is_none()
    }

    /// Fails if the call must trap, to make room for another.
    pub fn check(&self) -> Result<(), OutOfMemory> {
        let activity = self.activity.lock();
        match &activity.must_trap {
            Some(exceeded) => Err(OutOfMemory { exceeded: exceeded.clone(), gave_way: !activity.has_priority }),
            None => Ok(()),
        }
    }

    /// Takes more, and makes room for it if that is needed.
    pub fn grow(&mut self, bytes: usize, memories: usize) -> Result<(), OutOfMemory> {
        let began = Instant::now();
        let budget = &self.budget;
        let mut ledger = budget.ledger.lock();
        while let Some(full) = budget.find_full(&ledger, &self.team, bytes, memories) {
            self.check()?;
            let exceeded = full.describe();
            if self.bytes.saturating_add(bytes) > full.bytes {
                return Err(OutOfMemory { exceeded, gave_way: false });
            }

            let waited = began.elapsed();
            let shortage =
                Shortage { id: self.id, bytes, budget_of: &full.team, awaits_commits: waited < COMMIT_PATIENCE };
            let remedy = if waited < PATIENCE { ledger.remedy(&shortage) } else { Remedy::Refuse };
            match remedy {
                Remedy::Refuse => return Err(OutOfMemory { exceeded, gave_way: !self.activity.lock().has_priority }),
                Remedy::DropIdle(slot) if MutexGuard::unlocked(&mut ledger, || drop_instance_in(&slot)) => continue,
                Remedy::Trap(other) => other.lock().must_trap = Some(exceeded),
                Remedy::DropIdle(_) | Remedy::Wait => {}
            }
            budget.freed.wait_for(&mut ledger, RETRY_INTERVAL);
        }

        self.bytes += bytes;
        self.memories += memories;
        ledger.set(self.id, self.bytes, self.memories);
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Counts memory that has been given back, or that has been taken already and so cannot be refused.
    pub fn set(&mut self, bytes: usize) {
        if std::mem::replace(&mut self.bytes, bytes) != bytes {
            self.budget.ledger.lock().set(self.id, bytes, self.memories);
            self.budget.freed.notify_all();
        }
    }
}

impl Drop for MemoryShare {
    fn drop(&mut self) {
        self.budget.ledger.lock().close(self.id);
        self.budget.freed.notify_all();
    }
}

impl Full {
    fn describe(&self) -> Exceeded {
        let what = format!("the guests of {} would have more than {} bytes of memory", whose(&self.team), self.bytes);
        Exceeded { limit: Limit::TotalMemory, team: self.team.clone(), what }
    }
}
