//! One partition of one stage, with its position and its state. Dropping it gives up both.

use std::time::Instant;

use super::holding::Holding;
use super::restore::Restore;
use crate::layout::Position;
use crate::parts::Topology;

/// A task with state goes through these in order. One without is running from the start.
pub enum TaskState {
    /// Another worker may still have its table.
    Opening,
    Restoring(Box<Restore>),
    /// Its state is new. An aggregate first looks for earlier ones.
    Seeding,
    /// Its state is brought up to this release's format.
    Migrating,
    Running,
    /// Nothing is sent to a partition that was added after the state was begun.
    Unused,
}

pub struct Task {
    pub state: TaskState,
    /// The offset to process next.
    pub next: i64,
    /// Its offset is the one that is committed, and the rest goes with the next commit.
    pub position: Position,
    /// Whether the positions topic and the group both have that offset.
    pub is_stored: bool,
    /// Offsets that it passed over at its start. They count with its first commit.
    pub lost: u64,
    /// The parts in `position.rekeying`, by their place in the manifest's list.
    pub rekeying: Vec<usize>,
    pub holding: Option<Holding>,
    pub is_paused: bool,
    /// When the consumer last gave a batch of it.
    pub fetched: Option<Instant>,
}

impl Task {
    pub fn is_preparing(&self) -> bool {
        !matches!(self.state, TaskState::Running | TaskState::Unused)
    }

    /// Whether its state may yet turn out to be missing.
    pub fn may_refuse(&self) -> bool {
        match &self.state {
            TaskState::Opening | TaskState::Seeding => true,
            TaskState::Restoring(restore) => restore.is_of_nothing(),
            TaskState::Migrating | TaskState::Running | TaskState::Unused => false,
        }
    }

    pub fn note_rekeying(&mut self, parts: &[usize], topology: &Topology) {
        for &part in parts {
            if !self.rekeying.contains(&part) {
                self.rekeying.push(part);
                self.position.rekeying.insert(topology.part_name(part).into());
            }
        }
    }

    /// Drops what is not committed.
    pub fn rewind(&mut self) {
        self.next = self.position.offset;
        self.holding.iter_mut().for_each(Holding::discard);
    }
}
