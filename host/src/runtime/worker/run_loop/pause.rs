//! Has the consumer read the partitions whose tasks can take records now, and no others.

use crate::kafka::{Broker, Result};
use crate::message::{Partition, TopicId};
use crate::runtime::worker::state::Worker;
use crate::runtime::worker::task::TaskState;

/// The tasks whose state may yet turn out to be missing, which would stop the application.
struct UnverifiedStates {
    /// Whether some task has not even opened its table.
    is_any_opening: bool,
    /// The topics of those tasks.
    topics: Vec<TopicId>,
}

/// The partitions for which the consumer must be told something new.
#[derive(Default)]
struct PauseChanges {
    to_pause: Vec<Partition>,
    to_resume: Vec<Partition>,
}

impl<B: Broker> Worker<B> {
    pub(super) fn pause_and_resume_partitions(&mut self) -> Result<()> {
        let PauseChanges { to_pause, to_resume } = self.find_pause_changes();
        self.mark_paused(&to_pause, &to_resume);
        self.broker.set_paused(&to_pause, true)?;
        self.broker.set_paused(&to_resume, false)?;
        // What the consumer gave while they were paused was dropped, so it must be fetched again.
        self.seek_to_next_offsets(&to_resume)
    }

    fn find_pause_changes(&self) -> PauseChanges {
        let unverified = self.find_unverified_states();
        let mut changes = PauseChanges::default();
        for (partition, task) in &self.tasks {
            let can_take_records = task.is_running() && !self.must_wait(*partition);
            let should_read = can_take_records && self.should_read_topic(partition.topic, &unverified);
            if should_read && task.is_paused {
                changes.to_resume.push(*partition);
            } else if !should_read && !task.is_paused {
                changes.to_pause.push(*partition);
            }
        }
        changes
    }

    /// Whether a task waits for something that its next work needs.
    pub(super) fn must_wait(&self, partition: Partition) -> bool {
        let throttles = &self.retained.revision.compiled().throttles;
        self.awaits_registry(partition)
            || self.awaits_tables(partition)
            || throttles.is_exhausted(partition.topic, || self.broker.now().millis)
    }

    fn mark_paused(&mut self, paused: &[Partition], resumed: &[Partition]) {
        for partition in paused {
            if let Some(task) = self.tasks.get_mut(partition) {
                task.is_paused = true;
            }
        }
        for partition in resumed {
            if let Some(task) = self.tasks.get_mut(partition) {
                task.is_paused = false;
            }
        }
    }

    fn find_unverified_states(&self) -> UnverifiedStates {
        let unverified_tasks = self.tasks.iter().filter(|(_, task)| task.may_lack_state());
        UnverifiedStates {
            is_any_opening: self.tasks.values().any(|task| matches!(task.state, TaskState::Opening)),
            topics: unverified_tasks.map(|(partition, _)| partition.topic).collect(),
        }
    }

    fn should_read_topic(&self, topic: TopicId, unverified: &UnverifiedStates) -> bool {
        if self.awaits_collector() || self.must_wait_for_states(topic, unverified) {
            return false;
        }
        match &self.drain {
            Some(drain) => drain.topics.contains(&topic),
            None => !self.retained.revision.has_failed_probation(),
        }
    }

    /// An application that must refuse to start should not have put records on their way first. So an input topic waits
    /// until the states that it feeds are known to be there.
    fn must_wait_for_states(&self, topic: TopicId, unverified: &UnverifiedStates) -> bool {
        let stage = &self.stages[&topic];
        if stage.is_in_transit {
            return false;
        }
        unverified.is_any_opening || unverified.topics.iter().any(|later| stage.feeds(&self.stages[later]))
    }
}
