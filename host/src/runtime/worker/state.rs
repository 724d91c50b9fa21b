//! Everything that a worker owns, and the small helpers that all steps of its loop share.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::bootstrap::Bootstrap;
use super::context::WorkerContext;
use super::drain::Drain;
use super::failure_backoff::FailureBackoff;
use super::housekeeping::Housekeeping;
use super::pending_commit::PendingCommit;
use super::refused_due_search::RefusedDueSearch;
use super::refused_record_search::RefusedRecordSearch;
use super::stage::Stage;
use super::table_wait::TablePoll;
use super::task::Task;
use super::throttle::Throttle;
use super::timekeeping::Timekeeping;
use super::transaction_budget::TransactionBudget;
use super::watchdog::Watchdog;
use crate::kafka::{Broker, Rebalance, Result};
use crate::layout::{PositionsLog, TopicPartition};
use crate::message::{Partition, TopicId};
use crate::registry::RegistryError;
use crate::runtime::active_revision::ActiveRevision;
use crate::runtime::worker_handle::Connection;
use crate::telemetry::instruments;

/// The longest that a worker blocks on records or spans, and so the longest before it sees that it must stop.
pub const MAX_WAIT: Duration = Duration::from_millis(400);
/// The longest that one iteration of the loop works on records. The rest is left for later, so that the worker polls
/// often enough for its group.
pub const MAX_WORK_TIME: Duration = Duration::from_secs(2);

/// One member of an application's consumer group, for the length of one connection to Kafka.
pub struct Worker<B> {
    pub(super) broker: B,
    pub(super) context: WorkerContext,
    pub(super) retained: RetainedState,
    pub(super) state: WorkerState,
    pub(super) has_committed_since_assignment: bool,
    /// The stages, by the topic that each reads.
    pub(super) stages: BTreeMap<TopicId, Stage>,
    pub(super) tasks: BTreeMap<Partition, Task>,
    pub(super) pending: PendingCommit,
    pub(super) refused_record_search: RefusedRecordSearch,
    pub(super) refused_due_search: RefusedDueSearch,
    /// Kafka has refused a commit that had several stages, and its work has yet to be done again.
    pub(super) must_keep_stages_apart: bool,
    pub(super) bootstrap: Bootstrap,
    pub(super) failure_backoff: FailureBackoff,
    pub(super) housekeeping: Housekeeping,
    pub(super) timekeeping: Timekeeping,
    pub(super) table_poll: TablePoll,
    pub(super) drain: Option<Drain>,
    pub(super) throttle: Throttle,
    /// With at-least-once: until when each topic is taken not to have been deleted and made again.
    pub(super) topic_trusted_until: BTreeMap<TopicId, Instant>,
    /// Why there is no schema to write with yet.
    pub(super) awaited_writer: Option<RegistryError>,
    /// Why a subject's latest schema is not known, once that has been logged.
    pub(super) refresh_error: Option<RegistryError>,
    /// A rebalance that a poll has brought, and that the worker has yet to handle.
    pub(super) rebalance: Option<Rebalance>,
}

/// What a worker keeps from one connection to the next.
pub struct RetainedState {
    pub(super) revision: ActiveRevision,
    pub positions_log: PositionsLog,
    pub(super) budget: TransactionBudget,
    pub(super) watchdog: Watchdog,
}

/// How far a worker has got with its consumer group.
pub enum WorkerState {
    /// The group has yet to assign partitions.
    Joining,
    /// The group has assigned partitions, and the worker does not know yet where they start.
    FindingStarts {
        partitions: Vec<Partition>,
        assigned_at: Instant,
        /// What the worker waits for, once that takes unusually long.
        wait_reason: Option<String>,
    },
    /// Each assigned partition has a task.
    Running,
}

impl RetainedState {
    pub fn new(revision: ActiveRevision) -> Self {
        Self {
            revision,
            positions_log: PositionsLog::default(),
            budget: TransactionBudget::default(),
            watchdog: Watchdog::default(),
        }
    }
}

impl<B: Broker> Worker<B> {
    pub fn new(broker: B, context: WorkerContext, mut retained: RetainedState) -> Self {
        let now = broker.now().instant;
        // These series are made now, so that they show as 0 before their first event.
        for instrument in [&instruments::ABORTS, &instruments::LOST] {
            context.metrics.of_application(instrument, &context.topology.application);
        }
        retained.watchdog.start_over(now);

        Self {
            state: WorkerState::Joining,
            has_committed_since_assignment: false,
            stages: Stage::all(&context.topology, &context.layout),
            tasks: BTreeMap::new(),
            pending: PendingCommit::default(),
            refused_record_search: RefusedRecordSearch::default(),
            refused_due_search: RefusedDueSearch::default(),
            must_keep_stages_apart: false,
            bootstrap: Bootstrap::default(),
            failure_backoff: FailureBackoff::default(),
            housekeeping: Housekeeping::new(&context, now),
            timekeeping: Timekeeping::new(now),
            table_poll: TablePoll { ended_at: now, patience: MAX_WAIT },
            drain: None,
            throttle: Throttle::default(),
            topic_trusted_until: BTreeMap::new(),
            awaited_writer: None,
            refresh_error: None,
            rebalance: None,
            broker,
            context,
            retained,
        }
    }

    /// Drops what is not committed, and closes the Kafka clients.
    pub fn close(mut self) -> RetainedState {
        self.retained.revision.drop_guest_instances();
        self.retained
    }

    /// Whether the worker cannot commit until the collector has taken its spans.
    pub fn awaits_collector(&self) -> bool {
        self.pending.awaits_collector()
    }

    pub(super) fn now(&self) -> Instant {
        self.broker.now().instant
    }

    pub(super) fn application(&self) -> &str {
        &self.context.topology.application
    }

    pub(super) fn is_exactly_once(&self) -> bool {
        self.context.topology.exactly_once
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(self.state, WorkerState::Running)
    }

    pub(super) fn has_preparing_task(&self) -> bool {
        self.tasks.values().any(Task::is_preparing)
    }

    /// Names a partition for use in a sentence.
    pub(super) fn describe(&self, Partition { topic, number }: Partition) -> String {
        format!("partition {number} of {}", self.context.topology.topic(topic).name)
    }

    /// The same partitions, with the names of their topics in place of ids.
    pub(super) fn with_topic_names(&self, partitions: &[Partition]) -> Vec<TopicPartition> {
        partitions.iter().map(|&partition| self.context.topology.topic_partition(partition)).collect()
    }

    /// Has the consumer go on from the next offset that each of these tasks must process.
    pub(super) fn seek_to_next_offsets(&mut self, partitions: &[Partition]) -> Result<()> {
        let mut offsets = Vec::new();
        for partition in partitions {
            // The consumer cannot seek in a partition before its first batch, and has not moved there either.
            if let Some(task) = self.tasks.get(partition)
                && task.last_fetch.is_some()
            {
                offsets.push((*partition, task.next_offset));
            }
        }
        self.broker.seek(&offsets)
    }

    /// Makes a request that may block for long. With nothing to commit, a shutdown need not wait for the answer.
    pub(super) fn slow_request<T>(&mut self, request: impl FnOnce(&mut B) -> T) -> T {
        if self.pending.is_empty() {
            self.context.handle.set_connection(Connection::Idle { since: Instant::now() });
        }
        let answer = request(&mut self.broker);
        self.context.handle.set_connection(Connection::Open);
        answer
    }
}
