//! Takes the tasks that have state from their assignment to their first record.

use std::time::Duration;

use super::holding::Holding;
use super::restore::Restore;
use super::stage::StageState;
use super::task::TaskState;
use super::{LONGEST_TURN, Worker, halted};
use crate::kafka::{Broker, Failure, Result};
use crate::layout::StateDescriptor;
use crate::message::Partition;
use crate::parts::{BatchInfo, Role};
use crate::state::Expiry;

/// About as long as a commit takes, which the running tasks make between two turns.
const SHORTEST_RESTORE: Duration = Duration::from_millis(50);

impl<B: Broker> Worker<B> {
    /// Does a little of what the tasks need before they can run.
    /// A restore gets as long as the running tasks have just `worked`, so that they cannot starve it.
    pub(super) fn prepare(&mut self, worked: Duration) -> Result<()> {
        if !self.tasks.values().any(|task| task.is_preparing()) {
            return Ok(());
        }
        self.open()?;
        self.restore(worked.clamp(SHORTEST_RESTORE, LONGEST_TURN))?;
        if let Some(&first) = self.tasks_that(|state| matches!(state, TaskState::Seeding)).first() {
            self.seed(first)?;
        }
        if !self.epoch.awaits_collector {
            self.migrate()?;
        }
        if !self.tasks.values().any(|task| task.is_preparing()) {
            self.broker.stop_reading();
        }
        Ok(())
    }

    fn tasks_that(&self, is_wanted: impl Fn(&TaskState) -> bool) -> Vec<Partition> {
        self.tasks.iter().filter(|(_, task)| is_wanted(&task.state)).map(|(partition, _)| *partition).collect()
    }

    fn open(&mut self) -> Result<()> {
        for (partition, task) in self.tasks.iter_mut().filter(|(_, task)| matches!(task.state, TaskState::Opening)) {
            let Some(state) = &self.stages[&partition.topic].state else { continue };
            match Restore::open(&mut self.broker, &self.around, state, partition.number)? {
                Some(restore) => task.state = TaskState::Restoring(restore.into()),
                None => self.around.desk.rest(Duration::from_millis(10)),
            }
        }
        Ok(())
    }

    /// Reads on in one changelog, and takes up the state of each task that has caught up.
    fn restore(&mut self, time: Duration) -> Result<()> {
        let mut restores = self.tasks.values_mut().filter_map(|task| match &mut task.state {
            TaskState::Restoring(restore) if !restore.is_done() => Some(restore),
            _ => None,
        });
        if let Some(restore) = restores.next() {
            let deadline = self.broker.now().instant + time;
            while restore.read(&mut self.broker, &self.around)? && self.broker.now().instant < deadline {}
        }
        for partition in self.tasks_that(|state| matches!(state, TaskState::Restoring(restore) if restore.is_done())) {
            let Some(mut task) = self.tasks.remove(&partition) else { continue };
            if let (TaskState::Restoring(restore), Some(state)) = (task.state, &self.stages[&partition.topic].state) {
                let holding = restore.finish()?;
                let was_begun = task.position.states.contains(&state.name);
                task.state = self.check_state(partition, (state, &holding), was_begun)?;
                task.holding = Some(holding);
                self.tasks.insert(partition, task);
            }
        }
        Ok(())
    }

    /// Refuses a state that is not what the task expects. Says what comes next.
    fn check_state(
        &self,
        partition: Partition,
        (state, holding): (&StageState, &Holding),
        was_begun: bool,
    ) -> Result<TaskState> {
        let (topology, part) = (&self.around.topology, &state.part);
        let (changelog, partitions) =
            (topology.topic(state.changelog), self.broker.topic_info()[state.changelog.0].partitions);
        let start_empty = format!("write a new `stateVersion` on `{part}` to start empty");
        let is_same = |found: &StateDescriptor| {
            (&found.kind, &found.keying) == (&state.descriptor.kind, &state.descriptor.keying)
        };
        let problem = match holding.store.as_ref().map(|store| store.partitions()).transpose()?.flatten() {
            None if was_begun && !matches!(changelog.role, Role::Changelog { earlier: Some((_, true)), .. }) => {
                format!(
                    "the state in partition {} of {} is gone; put the topic back, or delete {} too, or {start_empty}",
                    partition.number,
                    changelog.name,
                    topology.topic(partition.topic).name
                )
            }
            None => return Ok(TaskState::Seeding),
            Some(count) if count != i64::from(partitions) => format!(
                "{} has {partitions} partitions, but its state was spread over {count}, and cannot move; {start_empty}",
                changelog.name
            ),
            Some(_) => match holding.descriptor()?.filter(|found| !is_same(found)) {
                Some(StateDescriptor { kind, keying, .. }) => format!(
                    "{} has the state of a {} keyed by [{}], which `{part}` is not; undo that change, or {start_empty}",
                    changelog.name,
                    kind.unwrap_or_default(),
                    keying.join(", ")
                ),
                None => return Ok(TaskState::Migrating),
            },
        };
        Err(Failure::Fatal(problem))
    }

    /// Does a step for all new states of one stage.
    fn seed(&mut self, first: Partition) -> Result<()> {
        // So that a refusal in the commit below is known to be the seeding's.
        if !self.commit_whole()? {
            return Ok(());
        }
        let Some(state) = &self.stages[&first.topic].state else { return Ok(()) };
        let mut fresh = self.tasks_that(|state| matches!(state, TaskState::Seeding));
        fresh.retain(|partition| partition.topic == first.topic);
        let is_done = self.seeding.step(state, &fresh, &mut self.tasks, &mut self.broker, &self.around)?;
        let is_committed = self.commit_preparation(&fresh).map_err(|failure| match failure {
            Failure::Refused { .. } => {
                Failure::Fatal(format!("an earlier state cannot be put in the changelog: {failure}"))
            }
            other => other,
        })?;
        for partition in fresh.into_iter().filter(|_| is_done && is_committed) {
            self.tasks.entry(partition).and_modify(|task| task.state = TaskState::Migrating);
        }
        Ok(())
    }

    /// Does a step for as many tasks as fit in one commit.
    fn migrate(&mut self) -> Result<()> {
        let (mut stepped, mut done) = (Vec::new(), Vec::new());
        for partition in self.tasks_that(|state| matches!(state, TaskState::Migrating)) {
            stepped.push(partition);
            done.extend(self.migrate_some(partition)?.then_some(partition));
            if self.is_epoch_full() {
                break;
            }
        }
        if self.commit_preparation(&stepped)? {
            for partition in done {
                self.tasks.entry(partition).and_modify(|task| task.state = TaskState::Running);
            }
        }
        Ok(())
    }

    /// Says whether nothing is left to migrate.
    fn migrate_some(&mut self, partition: Partition) -> Result<bool> {
        let Some((task, state)) = self.tasks.get_mut(&partition).zip(self.stages[&partition.topic].state.as_ref())
        else {
            return Ok(true);
        };
        let Some(holding) = &mut task.holding else { return Ok(true) };
        if holding.descriptor()?.as_ref() != Some(&state.descriptor) {
            let text = serde_json::to_vec(&state.descriptor).unwrap_or_default();
            holding.store.iter_mut().for_each(|store| store.put(StateDescriptor::KEY.into(), &text, Expiry::NEVER));
        }
        // The state is begun, so from now on its loss is noticed.
        task.is_stored &= !task.position.states.insert(state.name.clone());

        let conditions = BatchInfo {
            topic_info: self.broker.topic_info(),
            now: self.broker.now().millis,
            on_probation: false,
            rekeying: &[],
            stopping: &self.around.desk.stopping,
        };
        let pipeline = self.carried.succession.pipeline();
        let (is_done, effects) = pipeline.migrate(partition, &mut holding.store, &conditions).map_err(halted)?;
        task.is_stored &= effects.records.is_empty();
        self.epoch.merge(effects, partition, &[]);
        Ok(is_done)
    }

    /// Says whether all that these tasks have written is committed.
    fn commit_preparation(&mut self, partitions: &[Partition]) -> Result<bool> {
        let mut has_changes = false;
        for (partition, task) in self.tasks.iter().filter(|(partition, _)| partitions.contains(partition)) {
            if !task.is_stored || task.holding.as_ref().is_some_and(Holding::has_changes) {
                self.epoch.cover(*partition, task.next..task.next, self.broker.now().instant);
                has_changes = true;
            }
        }
        if has_changes { self.commit_whole() } else { Ok(true) }
    }
}
