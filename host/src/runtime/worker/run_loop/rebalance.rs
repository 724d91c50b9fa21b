//! Follows the consumer group: drops the tasks that it takes away, and accepts the partitions that it assigns.

use std::time::Duration;

use crate::kafka::{Broker, Failure, GroupOffsets, Rebalance, Result};
use crate::message::Partition;
use crate::runtime::admission::{self, HANGING_TRANSACTION_ADVICE};
use crate::runtime::worker::state::{Worker, WorkerState};
use crate::runtime::worker::task::Task;

/// By default Kafka has ended a dead host's transaction within this time.
const USUAL_TRANSACTION_WAIT: Duration = Duration::from_secs(20);

impl<B: Broker> Worker<B> {
    pub(super) fn handle_rebalance(&mut self, rebalance: Rebalance) -> Result<()> {
        match &rebalance {
            Rebalance::Assigned(partitions) => {
                self.context.logger.fine(format_args!(
                    "{} is given {} partitions",
                    self.application(),
                    partitions.len()
                ));
                // The group gets its answer from `try_to_accept_assignment`.
                self.state = WorkerState::FindingStarts {
                    partitions: partitions.clone(),
                    assigned_at: self.now(),
                    wait_reason: None,
                };
                Ok(())
            }
            Rebalance::Revoked(partitions) => {
                self.commit_or_rewind()?;
                self.drop_tasks(partitions);
                self.broker.unassign(&rebalance)
            }
            Rebalance::Lost(partitions) => {
                let application = self.application();
                self.context.logger.warning(format_args!(
                    "{application} has lost its partitions, since its group did not hear from it in time"
                ));
                // The partitions may have another owner already, so nothing is committed or sought in them.
                self.tasks.clear();
                self.rewind()?;
                self.drop_tasks(partitions);
                self.broker.unassign(&rebalance)
            }
        }
    }

    /// Drops the tasks of these partitions, and all that the worker remembers of them.
    fn drop_tasks(&mut self, partitions: &[Partition]) {
        self.tasks.retain(|partition, _| !partitions.contains(partition));
        if self.tasks.is_empty() {
            self.state = WorkerState::Joining;
        }
        self.refused_record_search.forget_partitions(partitions);
        self.refused_due_search.forget_partitions(partitions);
        self.bootstrap.start_over(&mut self.tasks);
        self.retained.budget.forget_failures();
        self.retained.revision.drop_guest_instances();
    }

    /// Accepts an assignment that is waiting, once every transaction of the partitions' earlier owners is decided.
    pub(super) fn try_to_accept_assignment(&mut self) -> Result<()> {
        let WorkerState::FindingStarts { partitions, assigned_at, .. } = &self.state else { return Ok(()) };
        let partitions = partitions.clone();
        let assigned_at = *assigned_at;

        let Some(group_offsets) = self.read_decided_offsets(&partitions)? else {
            let is_unusual = self.now() > assigned_at + USUAL_TRANSACTION_WAIT;
            let wait_reason = if is_unusual { Some(self.describe_undecided_transaction(&partitions)?) } else { None };
            self.state = WorkerState::FindingStarts { partitions, assigned_at, wait_reason };
            return Ok(());
        };

        self.check_layout_is_in_force()?;
        self.accept_assignment(&partitions, group_offsets)
    }

    /// Reads the group's offsets, and catches up with the positions topic. Returns `None` while an undecided
    /// transaction holds back either.
    fn read_decided_offsets(&mut self, partitions: &[Partition]) -> Result<Option<GroupOffsets>> {
        // The offsets are read first, since a transaction writes its positions before its offsets.
        let Some(group_offsets) = self.broker.committed(partitions)? else { return Ok(None) };
        let has_caught_up = self.broker.inspector().catch_up(&mut self.retained.positions_log)?;
        if !has_caught_up {
            return Ok(None);
        }
        Ok(Some(group_offsets))
    }

    /// Says where the transaction is that keeps the worker waiting.
    fn describe_undecided_transaction(&mut self, partitions: &[Partition]) -> Result<String> {
        for &partition in partitions {
            let offsets = self.broker.committed(&[partition])?;
            if offsets.is_none() {
                let partition = self.describe(partition);
                return Ok(format!(
                    "Kafka holds back its offset in {partition}, as it does for an undecided transaction; \
                     {HANGING_TRANSACTION_ADVICE}"
                ));
            }
        }
        Ok(admission::describe_undecided_positions(&self.context.topology))
    }

    /// Fails if a host has changed the layout, or has joined with the previous one, just as this worker was admitted.
    fn check_layout_is_in_force(&mut self) -> Result<()> {
        let layout = &self.context.layout;
        let topology = &self.context.topology;
        let positions_log = &self.retained.positions_log;

        // A command looks for members after it has written this, so either it sees this worker or this sees it.
        if let Some(command) = positions_log.unfinished {
            return Err(Failure::Broken(command.describe(&topology.application)));
        }

        let stored_layout = positions_log.layout.as_ref();
        if !stored_layout.is_some_and(|stored| stored.has_graph_of(layout) || stored.is_independent_of(layout)) {
            return Err(Failure::Broken(admission::GRAPH_WAS_CHANGED.into()));
        }

        let inspector = self.broker.inspector();
        let has_changed_group = !layout.former_group.is_empty() && layout.former_group != layout.group;
        if has_changed_group
            && layout.is_repartitioned()
            && let Some(reason) = admission::find_other_hosts(topology, &layout.former_group, inspector)?
        {
            return Err(Failure::Broken(reason));
        }

        // Only a late worker counts here. With at-least-once, a host that has lost its partitions may still write to
        // the former topics too, but those inputs are read again.
        if positions_log.has_late_worker(layout) {
            let former_topics: Vec<_> = layout.former_topics.iter().map(|name| topology.internal_topic(name)).collect();
            if let Some(reason) =
                admission::find_backlog(&former_topics, &layout.former_group, inspector, positions_log)?
            {
                return Err(Failure::Broken(reason));
            }
        }
        Ok(())
    }

    fn accept_assignment(&mut self, partitions: &[Partition], group_offsets: GroupOffsets) -> Result<()> {
        let tasks = self.create_tasks(partitions, group_offsets)?;
        self.broker.inspector().disconnect();

        let start_offsets: Vec<_> = tasks.iter().map(|(partition, task)| (*partition, task.next_offset)).collect();
        self.broker.assign(&start_offsets)?;
        let adds_to_tasks = !self.tasks.is_empty();
        self.tasks.extend(tasks);
        if adds_to_tasks {
            // The new partitions' earlier owners have written to the old tasks, and the old tasks to the new ones.
            self.tasks.values_mut().for_each(|task| task.read_first_until = Task::UNKNOWN_END);
        }

        self.state = WorkerState::Running;
        self.has_committed_since_assignment = false;
        if let Some(drain) = &mut self.drain {
            drain.start_over();
        }
        self.housekeeping.must_check_group_owner = true;
        self.retained.watchdog.start_over(self.now());
        Ok(())
    }
}
