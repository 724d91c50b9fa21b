//! Closes the windows and fires the timers whose time has come. Their effects are pending like those of records.

use std::time::Duration;

use crate::kafka::{Broker, Result};
use crate::manifest::Kind;
use crate::message::Partition;
use crate::parts::Work;
use crate::parts::time::TimePlan;
use crate::runtime::worker::state::{MAX_WORK_TIME, Worker};
use crate::state::Queue;

/// How long what is due may take between two polls. It is short, so that the other tasks keep their pace.
const FIRING_TURN: Duration = Duration::from_millis(100);
/// How long timers may hold records back, before the two take turns.
const MAX_TIMERS_AHEAD: Duration = Duration::from_secs(1);

impl<B: Broker> Worker<B> {
    /// Fires what is due in all tasks, for one turn.
    pub(super) fn fire_all_due(&mut self) -> Result<()> {
        self.timekeeping.has_due_work = self.take_turns(Self::fire_some_due, FIRING_TURN)?;
        if !self.timekeeping.has_due_work {
            self.timekeeping.timers_ahead_for = Duration::ZERO;
        }
        Ok(())
    }

    /// Fires one batch of what is due in a task that has records to process. Says whether it did.
    ///
    /// Handlers can set timers faster than those fire, so a stream's records do not wait for them without end.
    pub(super) fn fire_ahead_of_records(&mut self, partition: Partition) -> Result<bool> {
        let compiled = self.retained.revision.compiled();
        let Some(timed) = compiled.time.part_at(partition.topic) else { return Ok(false) };
        if !matches!(compiled.manifest.parts[timed.index].kind, Kind::Stream(_)) {
            return self.fire_some_due(partition);
        }

        let began = self.now();
        let has_fired = self.timekeeping.timers_ahead_for < MAX_TIMERS_AHEAD && self.fire_some_due(partition)?;
        if has_fired {
            let took = self.now() - began;
            self.timekeeping.timers_ahead_for += took;
        }
        Ok(has_fired)
    }

    /// Gives the updates of the windows that have changed. A commit must follow before any record does.
    pub(super) fn emit_updates(&mut self) -> Result<()> {
        self.take_turns(Self::emit_some_updates, MAX_WORK_TIME)?;
        Ok(())
    }

    /// Has the tasks do a step each, again and again. Says whether time ran out before their work did.
    fn take_turns(&mut self, step: fn(&mut Self, Partition) -> Result<bool>, time: Duration) -> Result<bool> {
        let deadline = self.now() + time;
        let plan = self.time_plan();
        let mut busy: Vec<_> = self.tasks.keys().copied().filter(|it| plan.part_at(it.topic).is_some()).collect();
        while !busy.is_empty() && self.now() <= deadline {
            for partition in std::mem::take(&mut busy) {
                if step(self, partition)? {
                    busy.push(partition);
                }
                self.deliver_and_commit_if_full()?;
            }
        }
        Ok(!busy.is_empty())
    }

    /// Fires one batch of what is due in a task. Says whether anything was.
    fn fire_some_due(&mut self, partition: Partition) -> Result<bool> {
        if !self.may_fire(partition) {
            return Ok(false);
        }
        let Some(store) = self.tasks.get_mut(&partition).and_then(|task| task.state_store()) else { return Ok(false) };
        let queue =
            self.retained.revision.compiled().time.find_due(partition.topic, store, self.broker.now().millis)?;
        if let Some(queue) = queue {
            self.fire(partition, queue)?;
        }
        Ok(queue.is_some())
    }

    fn emit_some_updates(&mut self, partition: Partition) -> Result<bool> {
        if !self.may_fire(partition) {
            return Ok(false);
        }
        let Some(store) = self.tasks.get_mut(&partition).and_then(|task| task.state_store()) else { return Ok(false) };
        let has_updates = self.retained.revision.compiled().time.has_updates(partition.topic, store)?;
        if has_updates {
            self.fire(partition, Queue::Updates)?;
        }
        Ok(has_updates)
    }

    /// Whatever holds back a task's records holds this back too. A drain must put nothing new on its way.
    fn may_fire(&self, partition: Partition) -> bool {
        self.time_plan().part_at(partition.topic).is_some()
            && self.tasks.get(&partition).is_some_and(|task| !task.is_paused)
            && self.drain.is_none()
            && !self.must_stop_processing()
            && !self.must_wait(partition)
    }

    fn fire(&mut self, partition: Partition, queue: Queue) -> Result<()> {
        if !self.await_turn()? {
            return Ok(());
        }
        let Some(search) = self.refused_due_search.of(partition) else {
            self.run_parts(partition, Work::due(queue), None)?;
            return Ok(());
        };

        let work = Work::due(queue).first(search.max_entries);
        let topic_info = search.topic_info(self.broker.topic_info());
        self.send_and_commit()?;
        self.run_parts(partition, work, Some(topic_info))?;
        self.send_and_commit()
    }

    fn time_plan(&self) -> &TimePlan {
        &self.retained.revision.compiled().time
    }
}
