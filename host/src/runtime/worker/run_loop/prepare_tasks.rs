//! Takes the tasks that have state from their assignment to their first record: open, restore, bootstrap and migrate.

use std::time::Duration;

use super::process::failure_from_halt;
use super::state_check::state_after_restore;
use crate::kafka::{Broker, Failure, Result};
use crate::message::Partition;
use crate::parts::BatchInfo;
use crate::runtime::worker::bootstrap::BootstrapProgress;
use crate::runtime::worker::restore::Restore;
use crate::runtime::worker::state::{MAX_WORK_TIME, Worker};
use crate::runtime::worker::task::TaskState;
use crate::runtime::worker::task_store::TaskStore;

/// About as long as a commit takes, which the running tasks make between two iterations.
const MIN_RESTORE_TIME: Duration = Duration::from_millis(50);
/// How long the worker sleeps after it has found that another worker still has a table.
const TABLE_RETRY_DELAY: Duration = Duration::from_millis(10);

impl<B: Broker> Worker<B> {
    /// Does a little of what the tasks need before they can run.
    ///
    /// A restore gets as long as the running tasks have just had, so that they cannot starve it.
    pub(super) fn prepare_tasks(&mut self, processing_time: Duration) -> Result<()> {
        if !self.has_preparing_task() || self.rest_if_overdrawn() {
            return Ok(());
        }

        self.open_tables()?;
        self.continue_one_restore(processing_time.clamp(MIN_RESTORE_TIME, MAX_WORK_TIME))?;
        self.finish_restores()?;
        self.continue_bootstrap()?;
        if !self.awaits_collector() && self.awaited_writer.is_none() {
            self.continue_migrations()?;
        }

        if !self.has_preparing_task() {
            self.broker.stop_reading();
        }
        Ok(())
    }

    fn open_tables(&mut self) -> Result<()> {
        for (partition, task) in &mut self.tasks {
            if !matches!(task.state, TaskState::Opening) {
                continue;
            }
            let Some(state) = &self.stages[&partition.topic].state else { continue };
            match Restore::open(&mut self.broker, &self.context, state, partition.number)? {
                Some(restore) => task.state = TaskState::Restoring(Box::new(restore)),
                None => self.context.handle.sleep(TABLE_RETRY_DELAY),
            }
        }
        Ok(())
    }

    /// Reads on in the changelog of the first task that has not caught up.
    fn continue_one_restore(&mut self, time_limit: Duration) -> Result<()> {
        for task in self.tasks.values_mut() {
            if let TaskState::Restoring(restore) = &mut task.state
                && !restore.is_done()
            {
                let deadline = self.broker.now().instant + time_limit;
                return restore.read_until(deadline, &mut self.broker, &self.context);
            }
        }
        Ok(())
    }

    /// Gives each task that has caught up its store.
    fn finish_restores(&mut self) -> Result<()> {
        let restored = self.partitions_in(|state| matches!(state, TaskState::Restoring(restore) if restore.is_done()));
        for partition in restored {
            // The task is taken out, so that the restore can be moved out of it.
            let Some(mut task) = self.tasks.remove(&partition) else { continue };
            let TaskState::Restoring(restore) = task.state else { continue };
            let Some(state) = &self.stages[&partition.topic].state else { continue };

            let store = restore.finish()?;
            let topic_info = self.broker.topic_info();
            task.state =
                state_after_restore(partition, &task.position, state, &store, &self.context.topology, topic_info)?;
            task.store = Some(store);
            self.tasks.insert(partition, task);
        }
        Ok(())
    }

    /// Does a step for all new states of one stage.
    fn continue_bootstrap(&mut self) -> Result<()> {
        let mut partitions = self.partitions_in(|state| matches!(state, TaskState::Bootstrapping));
        let Some(&Partition { topic, .. }) = partitions.first() else { return Ok(()) };
        partitions.retain(|partition| partition.topic == topic);

        // All else is committed first, so that a refusal in the commit below is known to be the bootstrap's.
        self.send_and_commit()?;
        if !self.pending.is_empty() {
            return Ok(());
        }

        let Some(state) = &self.stages[&topic].state else { return Ok(()) };
        let pipeline = self.retained.revision.pipeline();
        let progress =
            self.bootstrap.step(state, &partitions, &mut self.tasks, &mut self.broker, &self.context, pipeline)?;
        let is_committed = match self.commit_preparation(&partitions) {
            Ok(is_committed) => is_committed,
            Err(failure @ Failure::Refused { .. }) => {
                return Err(Failure::Fatal(format!("an earlier state cannot be put in the changelog: {failure}")));
            }
            Err(failure) => return Err(failure),
        };

        if progress == BootstrapProgress::Done && is_committed {
            for partition in partitions {
                self.set_task_state(partition, TaskState::Migrating);
            }
        }
        Ok(())
    }

    /// Does a step for as many tasks as fit in one commit.
    fn continue_migrations(&mut self) -> Result<()> {
        let mut stepped = Vec::new();
        let mut finished = Vec::new();
        for partition in self.partitions_in(|state| matches!(state, TaskState::Migrating)) {
            stepped.push(partition);
            let is_finished = self.migrate_some(partition)?;
            if is_finished {
                finished.push(partition);
            }
            if self.is_pending_commit_full() {
                break;
            }
        }

        let is_committed = self.commit_preparation(&stepped)?;
        if is_committed {
            for partition in finished {
                self.set_task_state(partition, TaskState::Running);
            }
        }
        Ok(())
    }

    /// Migrates some of one task's state. Returns whether nothing is left to migrate.
    fn migrate_some(&mut self, partition: Partition) -> Result<bool> {
        let Some(state) = &self.stages[&partition.topic].state else { return Ok(true) };
        let Some(task) = self.tasks.get_mut(&partition) else { return Ok(true) };
        let Some(store) = &mut task.store else { return Ok(true) };
        store.ensure_descriptor(&state.descriptor)?;

        // The position records that the state is begun, so that from now on its loss is noticed.
        let is_newly_begun = task.position.states.insert(state.name.clone());
        if is_newly_begun {
            task.is_position_stored = false;
        }

        let info =
            BatchInfo::new(self.broker.topic_info(), self.broker.now().millis, self.context.handle.stopping_flag());
        let pipeline = self.retained.revision.pipeline();
        let (is_finished, effects) = pipeline.migrate(partition, &mut store.state, &info).map_err(failure_from_halt)?;
        // Outputs need a commit too, and a position that is not stored brings one about.
        if !effects.records.is_empty() {
            task.is_position_stored = false;
        }
        self.add_effects(effects, partition, &[]);
        Ok(is_finished)
    }

    /// Commits what these tasks have written, if anything. Returns whether all of that is now committed.
    fn commit_preparation(&mut self, partitions: &[Partition]) -> Result<bool> {
        let mut needs_commit = false;
        for (partition, task) in self.tasks.iter().filter(|(partition, _)| partitions.contains(partition)) {
            let has_state_changes = task.store.as_ref().is_some_and(TaskStore::has_changes);
            if has_state_changes || !task.is_position_stored {
                self.pending.add_unmoved_offset(*partition, task.next_offset, self.broker.now().instant);
                needs_commit = true;
            }
        }
        if !needs_commit {
            return Ok(true);
        }

        self.send_and_commit()?;
        Ok(self.pending.is_empty())
    }

    /// The partitions of the tasks that are in some state.
    fn partitions_in(&self, is_wanted: impl Fn(&TaskState) -> bool) -> Vec<Partition> {
        self.tasks.iter().filter(|(_, task)| is_wanted(&task.state)).map(|(partition, _)| *partition).collect()
    }

    fn set_task_state(&mut self, partition: Partition, state: TaskState) {
        if let Some(task) = self.tasks.get_mut(&partition) {
            task.state = state;
        }
    }
}
