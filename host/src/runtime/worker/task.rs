//! A task: one partition of one stage, with its position and its state.

use std::sync::Arc;
use std::time::Instant;

use super::restore::Restore;
use super::table_wait::TableWait;
use super::task_store::TaskStore;
use crate::formats::AwaitedSchema;
use crate::layout::Position;
use crate::parts::Topology;
use crate::parts::time::TaskTime;
use crate::state::StateStore;
use crate::telemetry::declared::{DeclaredMetric, TotalsExport};

/// One partition of one stage. Dropping the task gives up its position and its store.
pub struct Task {
    pub state: TaskState,
    /// The offset to process next.
    pub next_offset: i64,
    /// The position's offset and times are the committed ones. Its other fields may be newer, and go with the next commit.
    pub position: Position,
    /// Whether the positions topic and the consumer group both have that position.
    pub is_position_stored: bool,
    /// How many deleted offsets the task skipped at its start. They are counted with its first commit.
    pub lost_offsets: u64,
    /// The parts in `position.rekeying`, by their index in the manifest's list.
    pub rekeying: Vec<usize>,
    pub time: TaskTime,
    /// A task with state has a store once it is restored.
    pub store: Option<TaskStore>,
    /// Whether the consumer has the partition paused.
    pub is_paused: bool,
    /// The schema that its next record names, while the registry has not answered for it.
    pub awaited_schema: Option<AwaitedSchema>,
    /// When the consumer last gave a batch of the partition.
    pub last_fetch: Option<Instant>,
    /// The offset after that batch.
    pub fetched_end: i64,
    /// No record may skip the task's topic before it has processed this far. Up to there may be earlier records from
    /// the worker's own partitions, whichever worker had those then.
    pub read_first_until: i64,
    pub table_wait: Option<TableWait>,
    /// The task that keeps the totals of the declared metrics has one once it runs.
    pub export: Option<TaskExport>,
}

/// The export of the totals, with the metrics of the revision that it was started for.
pub struct TaskExport {
    pub declared: Arc<[Arc<DeclaredMetric>]>,
    pub totals: TotalsExport,
}

/// How ready a task is for records. A task with state goes from `Opening` to `Running` in this order, and one without
/// is `Running` from the start.
pub enum TaskState {
    /// The task waits for its local table, which another worker may still have.
    Opening,
    /// The table is catching up with the changelog.
    Restoring(Box<Restore>),
    /// The state is new, and must be begun. An aggregate first looks for states that were published earlier.
    Bootstrapping,
    /// The state is brought up to the format of this release.
    Migrating,
    Running,
    /// The partition was added after the state was begun, so nothing is sent to it.
    Unused,
}

impl Task {
    /// As `read_first_until`, it holds until the worker next writes to the partition.
    pub const UNKNOWN_END: i64 = i64::MAX;

    pub fn is_running(&self) -> bool {
        matches!(self.state, TaskState::Running)
    }

    /// Whether the task is on its way to `Running`.
    pub fn is_preparing(&self) -> bool {
        !matches!(self.state, TaskState::Running | TaskState::Unused)
    }

    /// Whether the task's state may yet turn out to be missing, which would stop the application.
    pub fn may_lack_state(&self) -> bool {
        match &self.state {
            TaskState::Opening | TaskState::Bootstrapping => true,
            TaskState::Restoring(restore) => restore.is_changelog_unwritten(),
            TaskState::Migrating | TaskState::Running | TaskState::Unused => false,
        }
    }

    /// Notes that these parts have changed a key or used a route.
    pub fn note_rekeying(&mut self, parts: &[usize], topology: &Topology) {
        for &part in parts {
            if !self.rekeying.contains(&part) {
                self.rekeying.push(part);
                self.position.rekeying.insert(topology.part_name(part).into());
            }
        }
    }

    /// The position that the task has once its work up to `offset` is committed.
    pub fn position_at(&self, offset: i64) -> Position {
        Position { offset, times: self.time.source_times.clone(), ..self.position.clone() }
    }

    pub fn state_store(&mut self) -> Option<&mut StateStore> {
        self.store.as_mut()?.state.as_mut()
    }

    /// Goes back to the committed offset, time and state.
    pub fn rewind(&mut self, now_millis: i64) {
        let has_unread_records = self.next_offset != self.position.offset;
        self.next_offset = self.position.offset;
        self.time.rewind(self.position.times.clone(), has_unread_records, now_millis);
        self.discard_state_changes();
    }

    pub fn discard_state_changes(&mut self) {
        if let Some(store) = &mut self.store {
            store.discard_changes();
        }
    }
}
