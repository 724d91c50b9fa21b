//! Commits an epoch with its positions, or drops it so that it is read again.

use std::time::{Duration, Instant};

use super::task::Task;
use super::{IDLE_WAIT, Worker};
use crate::kafka::{Broker, Commit, Failure, Result};
use crate::layout::{CommittedBy, GroupOffset, Position, PositionsLog};
use crate::message::{Outgoing, Partition};
use crate::telemetry::instruments;

/// How long spans may take before the consumer is paused for them.
const SPAN_PATIENCE: Duration = Duration::from_secs(1);

impl<B: Broker> Worker<B> {
    /// When the epoch is to be committed, if it has anything.
    pub(super) fn commit_time(&self) -> Option<Instant> {
        let usual = Duration::from_millis(if self.around.topology.exactly_once { 100 } else { 1000 });
        Some(self.epoch.opened()? + self.around.commit_interval.unwrap_or(usual))
    }

    pub(super) fn is_commit_due(&self) -> bool {
        let is_time = self.commit_time().is_some_and(|due| self.broker.now().instant >= due);
        is_time || self.epoch.awaits_collector || self.strain.wants_rest()
    }

    pub(super) fn is_epoch_full(&self) -> bool {
        self.epoch_bytes() > self.carried.budget.limit(self.around.topology.exactly_once)
    }

    fn epoch_bytes(&self) -> usize {
        let holdings = self.tasks.values().flat_map(|task| &task.holding);
        self.epoch.held_bytes + holdings.map(|holding| holding.written_bytes()).sum::<usize>()
    }

    /// Commits the epoch, and says whether nothing is left of it.
    pub(super) fn commit_whole(&mut self) -> Result<bool> {
        self.commit().map(|()| self.epoch.opened().is_none())
    }

    /// Commits the epoch, unless its spans are still on their way or its offsets must wait.
    pub(super) fn commit(&mut self) -> Result<()> {
        let patience = if self.epoch.awaits_collector { IDLE_WAIT } else { SPAN_PATIENCE };
        self.epoch.deliver_spans(self.around.spans.as_ref(), patience);
        if self.epoch.awaits_collector || self.epoch.opened().is_none() {
            return Ok(());
        }
        let (began, bytes, has_inputs) = (self.broker.now().instant, self.epoch_bytes(), self.epoch.inputs > 0);
        let outcome = self.write(&self.epoch.offsets());
        let (time, budget) = (began..self.broker.now().instant, &mut self.carried.budget);
        match &outcome {
            Ok(Commit::Done) => budget.note_success(bytes, time, has_inputs),
            Ok(Commit::Postponed(reason)) => {
                self.epoch.postpone(time.end);
                budget.note_failure(bytes, time, reason);
            }
            Err(Failure::Aborted(reason) | Failure::Broken(reason)) => budget.note_failure(bytes, time, reason),
            Err(Failure::Refused { .. } | Failure::Fatal(_)) => {}
        }
        outcome.map(drop)
    }

    fn write(&mut self, offsets: &[(Partition, i64)]) -> Result<Commit> {
        let exactly_once = self.around.topology.exactly_once;
        if exactly_once && self.epoch.inputs > 0 {
            self.check_topics(offsets.iter().map(|(partition, _)| partition.topic).collect())?;
        }
        self.epoch.send(&mut self.broker)?;
        for holding in self.tasks.values_mut().flat_map(|task| &mut task.holding) {
            holding.send_changes(&mut self.broker)?;
        }
        if !self.has_committed {
            let record = PositionsLog::joined_record(&self.around.layout);
            self.broker.send(&Outgoing { topic: self.around.topology.positions, partition: Some(0), record })?;
        }
        if exactly_once {
            self.send_positions(offsets)?;
        }
        // Before the offsets, so that a new owner who sees those also finds the true end of what was written.
        let ends = self.broker.flush()?;
        if let postponed @ Commit::Postponed(_) = self.broker.commit(&self.copies(offsets))? {
            return Ok(postponed);
        }
        self.note_commit(offsets);
        let now = self.broker.now().millis;
        for holding in self.tasks.values_mut().flat_map(|task| &mut task.holding) {
            holding.apply_changes(&ends, now)?;
        }
        if !exactly_once {
            // After the offsets, since only those show that this worker still has the partitions.
            self.send_positions(offsets)?;
            self.broker.flush()?;
        }
        for (partition, offset) in offsets {
            self.tasks.entry(*partition).and_modify(|task| task.is_stored = true);
            if self.stages[&partition.topic].is_in_transit {
                self.housekeeping.note_processed(*partition, *offset);
            }
        }
        Ok(Commit::Done)
    }

    fn send_positions(&mut self, offsets: &[(Partition, i64)]) -> Result<()> {
        let topology = &self.around.topology;
        for &(partition, offset) in offsets {
            let Some(task) = self.tasks.get(&partition) else { continue };
            let (topic, position) =
                (&topology.topic(partition.topic).name, Position { offset, ..task.position.clone() });
            let record = PositionsLog::position_record(&topology.group, topic, partition.number, &position);
            self.broker.send(&Outgoing { topic: topology.positions, partition: Some(0), record })?;
        }
        Ok(())
    }

    fn copies(&self, offsets: &[(Partition, i64)]) -> Vec<(Partition, GroupOffset)> {
        let copy = |&(partition, offset): &(Partition, i64)| {
            let (owner, topic_id) =
                (self.around.topology.prefix.clone(), self.broker.topic_info()[partition.topic.0].id);
            (partition, GroupOffset { offset, committed_by: CommittedBy::Copy { owner, topic_id } })
        };
        offsets.iter().map(copy).collect()
    }

    fn note_commit(&mut self, offsets: &[(Partition, i64)]) {
        std::mem::take(&mut self.epoch).publish();
        self.has_committed = true;
        self.refusals.note_commit(offsets);
        let mut lost = 0;
        for (partition, offset) in offsets {
            let Some(task) = self.tasks.get_mut(partition) else { continue };
            (task.position.offset, task.is_stored) = (*offset, false);
            lost += std::mem::take(&mut task.lost);
        }
        if lost > 0 {
            self.around.metrics.of_application(&instruments::LOST, self.name()).add(lost);
        }
    }

    /// Leaves no uncommitted work: commits it if that can be done now, and drops it if not.
    pub(super) fn settle(&mut self) -> Result<()> {
        let committed = self.commit();
        self.recover(committed)?;
        if self.epoch.opened().is_some() { self.rewind() } else { Ok(()) }
    }

    /// Fails so that the clients are made anew. Without transactions it commits first, or its last outputs would come twice.
    pub(super) fn reconnect<T>(&mut self, reason: String) -> Result<T> {
        if !self.around.topology.exactly_once {
            self.settle()?;
        }
        Err(Failure::Broken(reason))
    }

    pub(super) fn recover(&mut self, outcome: Result<()>) -> Result<()> {
        let (name, topology) = (&self.around.topology.application, &self.around.topology);
        match outcome {
            Err(Failure::Aborted(reason)) => {
                self.around.logger.info(format_args!("{name} reads its uncommitted records again: {reason}"))
            }
            Err(Failure::Refused { topic, refusal }) => {
                let refused = format!("a record for {} is not written: {}", topology.topic(topic).name, refusal.reason);
                if topic == topology.positions || !self.refusals.note_refusal(&self.epoch, topic, refusal) {
                    return Err(Failure::Fatal(refused));
                }
                self.around.logger.fine(format_args!("{name} looks for the input at fault, since {refused}"));
            }
            other => return other,
        }
        self.rewind()
    }

    /// Drops all that is not committed, so that it is read again.
    pub(super) fn rewind(&mut self) -> Result<()> {
        self.around.metrics.of_application(&instruments::ABORTS, self.name()).add(1);
        self.broker.abort()?;
        self.epoch = Default::default();
        self.tasks.values_mut().for_each(Task::rewind);
        self.seeding.start_over(&mut self.tasks);
        self.carried.succession.forget();
        let reading = self.tasks.iter().filter(|(_, task)| !task.is_paused).map(|(partition, _)| *partition);
        self.seek(&reading.collect::<Vec<_>>())
    }
}
