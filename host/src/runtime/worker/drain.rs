//! Processes what is on its way to the parts, and reads nothing new, so that the worker can leave.

use super::task::TaskState;
use super::{Worker, WorkerState};
use crate::kafka::{Broker, Result};
use crate::message::{Partition, TopicId};

/// A join may send a record to its own topic again.
const SPARE_PASSES: usize = 3;

pub struct Drain {
    pub topics: Vec<TopicId>,
    pub is_done: bool,
    /// It is only a courtesy, so the worker does not wait for its group, a restore or the collector.
    is_optional: bool,
    /// The offsets that this pass must reach.
    ends: Vec<(Partition, i64)>,
    /// They are limited, since another host may write on. The last one to leave finishes the work.
    passes: usize,
}

impl Drain {
    /// For when the worker has other partitions.
    pub fn start_over(&mut self) {
        (self.ends, self.passes) = Default::default();
    }
}

impl<B: Broker> Worker<B> {
    /// Takes up an order to drain, before anything more is read.
    pub(super) fn begin_drain(&mut self) {
        if let Some(order) = self.around.desk.drain_order().filter(|_| self.drain.is_none()) {
            let topics: Vec<_> = order.topics.iter().filter_map(|name| self.around.topology.find(name)).collect();
            let (is_done, is_optional) = (topics.is_empty(), !order.is_for_change());
            self.drain = Some(Drain { topics, is_done, is_optional, ends: Vec::new(), passes: 0 });
        }
    }

    pub(super) fn step_drain(&mut self) -> Result<()> {
        let Some(mut drain) = self.drain.take_if(|drain| !drain.is_done) else { return Ok(()) };
        let outcome = self.has_drained(&mut drain);
        drain.is_done = matches!(outcome, Ok(true));
        self.drain = Some(drain);
        outcome.map(drop)
    }

    fn has_drained(&mut self, drain: &mut Drain) -> Result<bool> {
        let tasks = self.tasks.iter().filter(|(partition, task)| {
            drain.topics.contains(&partition.topic) && !matches!(task.state, TaskState::Unused)
        });
        let is_ready =
            matches!(self.state, WorkerState::Running) && tasks.clone().all(|(_, task)| !task.is_preparing());
        if !is_ready || self.epoch.awaits_collector {
            return Ok(drain.is_optional);
        }
        let partitions: Vec<_> = tasks.map(|(partition, _)| *partition).collect();
        // The commit puts what this pass has given in the later topics.
        if !self.has_reached(&drain.ends) || !self.commit_whole()? {
            return Ok(false);
        }
        let places: Vec<_> = partitions.iter().map(|&partition| self.around.topology.place(partition)).collect();
        let offset_ranges = self.ask(|broker| broker.inspector().offset_ranges(&places))?;
        drain.ends = partitions.into_iter().zip(offset_ranges.into_iter().map(|extent| extent.end)).collect();
        drain.passes += 1;
        Ok(self.has_reached(&drain.ends) || drain.passes > drain.topics.len() + SPARE_PASSES)
    }

    fn has_reached(&self, ends: &[(Partition, i64)]) -> bool {
        ends.iter().all(|(partition, end)| self.tasks.get(partition).is_none_or(|task| task.next >= *end))
    }
}
