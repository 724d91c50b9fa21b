//! Who has how much of the guests' memory, and who must give way when there is too little.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::allowances::{Exceeded, Owner};

/// An instance that has not been called for this long is dropped first, whoever's it is.
const LONG_IDLE: Duration = Duration::from_secs(10);

/// Where a guest instance is kept between two calls.
pub trait InstanceSlot: Send + Sync {
    /// Drops the instance, unless it is in a call. Says whether it did.
    fn drop_instance(&self) -> bool;
}

/// What a guest instance is doing. A call changes it without the ledger's lock.
#[derive(Default)]
pub(super) struct Activity {
    /// It is `None` during a call.
    pub idle_since: Option<Instant>,
    /// The call has trapped once to make room for others, and now they must make room for it.
    pub has_priority: bool,
    /// Why the call must trap, if it must.
    pub must_trap: Option<Exceeded>,
}

/// A guest instance, or what a worker has yet to commit.
pub(super) struct Holder {
    pub team: Owner,
    pub bytes: usize,
    /// How many linear memories it has.
    pub memories: usize,
    pub kind: HolderKind,
}

pub(super) enum HolderKind {
    Instance { activity: Arc<Mutex<Activity>>, slot: Weak<dyn InstanceSlot> },
    Uncommitted { worker: ThreadId },
}

/// What to do about a request for which there is no room.
pub(super) enum Remedy {
    DropIdle(Weak<dyn InstanceSlot>),
    /// Have this other call trap.
    Trap(Arc<Mutex<Activity>>),
    /// Room is about to come free.
    Wait,
    Refuse,
}

/// A holder's request for more, and the budget that it does not fit in.
pub(super) struct Shortage<'a> {
    pub id: u64,
    pub bytes: usize,
    /// The team whose budget it is, or none for the host's.
    pub budget_of: &'a Owner,
    /// Whether it is still worth waiting for other workers' commits.
    pub awaits_commits: bool,
}

/// All holders.
#[derive(Default)]
pub(super) struct Ledger {
    pub holders: HashMap<u64, Holder>,
    pub bytes_by_team: BTreeMap<Owner, usize>,
    pub bytes: usize,
    pub memories: usize,
    next_id: u64,
}

impl Ledger {
    pub fn open(&mut self, team: Owner, kind: HolderKind) -> u64 {
        self.next_id += 1;
        self.holders.insert(self.next_id, Holder { team, bytes: 0, memories: 0, kind });
        self.next_id
    }

    pub fn close(&mut self, id: u64) {
        self.set(id, 0, 0);
        self.holders.remove(&id);
    }

    pub fn set(&mut self, id: u64, bytes: usize, memories: usize) {
        let Some(holder) = self.holders.get_mut(&id) else { return };
        let of_team = self.bytes_by_team.entry(holder.team.clone()).or_default();
        *of_team = *of_team - holder.bytes + bytes;
        self.bytes = self.bytes - holder.bytes + bytes;
        self.memories = self.memories - holder.memories + memories;
        (holder.bytes, holder.memories) = (bytes, memories);
    }

    pub fn bytes_of(&self, team: &Owner) -> usize {
        self.bytes_by_team.get(team).copied().unwrap_or(0)
    }

    /// Idle instances go first, and then the largest call. All are of the team that has the most.
    pub fn remedy(&self, shortage: &Shortage) -> Remedy {
        let Some(asker) = self.holders.get(&shortage.id) else { return Remedy::Refuse };
        let is_hosts = shortage.budget_of.is_none();
        if is_hosts && let Some(slot) = self.largest_idle(|_, since| since.elapsed() > LONG_IDLE) {
            return Remedy::DropIdle(slot);
        }

        let payer = if is_hosts { self.largest_team(&asker.team, shortage.bytes) } else { &asker.team };
        if let Some(slot) = self.largest_idle(|holder, _| holder.team == *payer) {
            return Remedy::DropIdle(slot);
        }

        let mut calls = Vec::new();
        for (&id, holder) in self.holders.iter().filter(|(_, holder)| holder.team == *payer) {
            match &holder.kind {
                HolderKind::Uncommitted { worker } => {
                    if shortage.awaits_commits && holder.bytes > 0 && *worker != std::thread::current().id() {
                        return Remedy::Wait;
                    }
                }
                HolderKind::Instance { activity, .. } => {
                    let Activity { must_trap, has_priority, .. } = &*activity.lock();
                    if must_trap.is_some() {
                        return Remedy::Wait;
                    }
                    let bytes = if id == shortage.id { holder.bytes + shortage.bytes } else { holder.bytes };
                    calls.push(((!has_priority, bytes), id, activity));
                }
            }
        }
        // One that has nothing yet would free nothing.
        match calls.into_iter().filter(|((_, bytes), ..)| *bytes > 0).max_by_key(|(rank, ..)| *rank) {
            Some((_, id, activity)) if id != shortage.id => Remedy::Trap(activity.clone()),
            _ => Remedy::Refuse,
        }
    }

    /// The largest idle instance for which `is_wanted` holds. That also gets the time of its last call.
    pub fn largest_idle(&self, is_wanted: impl Fn(&Holder, Instant) -> bool) -> Option<Weak<dyn InstanceSlot>> {
        let idle = self.holders.values().filter_map(|holder| {
            let HolderKind::Instance { activity, slot } = &holder.kind else { return None };
            let since = activity.lock().idle_since?;
            is_wanted(holder, since).then_some((holder.bytes, slot))
        });
        idle.max_by_key(|(bytes, _)| *bytes).map(|(_, slot)| slot.clone())
    }

    /// The team that would have the most if `asker` got so many bytes more.
    fn largest_team<'a>(&'a self, asker: &'a Owner, bytes: usize) -> &'a Owner {
        let largest = self.bytes_by_team.iter().max_by_key(|(_, bytes)| **bytes);
        largest.filter(|(_, most)| **most > self.bytes_of(asker) + bytes).map_or(asker, |(team, _)| team)
    }
}
