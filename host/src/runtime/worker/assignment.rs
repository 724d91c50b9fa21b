//! Follows the group: drops the tasks that it takes away, and finds where those that it gives start.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use super::task::{Task, TaskState};
use super::{Worker, WorkerState};
use crate::kafka::{Broker, Failure, GroupOffsets, Rebalance, Result};
use crate::layout::{
    CommittedBy, GroupOffset, Position, StartError, StartInputs, StartNotice, TopicPartition, find_start, is_same_topic,
};
use crate::message::Partition;
use crate::parts::Role;
use crate::runtime::{admission, backlog};

/// By default Kafka has ended a dead host's transaction within this.
const USUAL_WAIT: Duration = Duration::from_secs(20);

impl<B: Broker> Worker<B> {
    pub(super) fn follow(&mut self, rebalance: Rebalance) -> Result<()> {
        let partitions = match &rebalance {
            Rebalance::Assigned(partitions) => {
                self.around.logger.fine(format_args!("{} is given {} partitions", self.name(), partitions.len()));
                let since = self.broker.now().instant;
                self.state = WorkerState::Locating { partitions: partitions.clone(), since, obstacle: None };
                return Ok(());
            }
            Rebalance::Revoked(partitions) => self.settle().map(|()| partitions)?,
            Rebalance::Lost(partitions) => {
                let name = self.name();
                self.around.logger.warning(format_args!(
                    "{name} has lost its partitions, since its group did not hear from it in time"
                ));
                self.tasks.clear();
                self.rewind().map(|()| partitions)?
            }
        };
        self.tasks.retain(|partition, _| !partitions.contains(partition));
        if self.tasks.is_empty() {
            self.state = WorkerState::Joining;
        }
        self.refusals.remove(partitions);
        self.seeding.start_over(&mut self.tasks);
        self.carried.budget.forget_trouble();
        self.carried.succession.forget();
        self.broker.unassign(&rebalance)
    }

    /// Accepts an assignment, once all that earlier owners did is decided.
    pub(super) fn locate(&mut self) -> Result<()> {
        let WorkerState::Locating { partitions, since, .. } = &self.state else { return Ok(()) };
        let (partitions, since) = (partitions.clone(), *since);
        // In this order, since a transaction writes its positions before its offsets.
        let offsets = self.broker.committed(&partitions)?;
        let is_decided = offsets.is_some() && self.broker.inspector().catch_up(&mut self.carried.stored)?;
        let Some(offsets) = offsets.filter(|_| is_decided) else {
            let is_late = self.broker.now().instant > since + USUAL_WAIT;
            let obstacle = is_late.then(|| self.find_undecided(&partitions)).transpose()?;
            self.state = WorkerState::Locating { partitions, since, obstacle };
            return Ok(());
        };
        self.check_layout()?;
        let tasks = self.make_tasks(&partitions, offsets)?;
        self.broker.inspector().disconnect();
        self.broker.assign(&tasks.iter().map(|(partition, task)| (*partition, task.next)).collect::<Vec<_>>())?;
        self.tasks.extend(tasks);
        (self.state, self.has_committed) = (WorkerState::Running, false);
        self.drain.iter_mut().for_each(|drain| drain.start_over());
        self.housekeeping.note_assignment();
        self.carried.watchdog.start_over(self.broker.now().instant);
        Ok(())
    }

    fn find_undecided(&mut self, partitions: &[Partition]) -> Result<String> {
        for &partition in partitions {
            if self.broker.committed(&[partition])?.is_none() {
                let place = self.describe(partition);
                return Ok(format!(
                    "Kafka holds back its offset in {place}, as it does for an undecided transaction; {}",
                    admission::FIND_HANGING
                ));
            }
        }
        Ok(admission::undecided_positions(&self.around.topology))
    }

    /// A host may have changed the layout, or have joined with the one before, just as this worker was let in.
    fn check_layout(&mut self) -> Result<()> {
        let (own, topology, stored) = (&self.around.layout, &self.around.topology, &self.carried.stored);
        if !stored.layout.as_ref().is_some_and(|layout| layout.has_graph_of(own) || layout.is_independent_of(own)) {
            return Err(Failure::Broken("another host has changed its graph".into()));
        }
        let inspector = self.broker.inspector();
        let has_new_group = ![&own.group, ""].contains(&&*own.former_group) && own.is_repartitioned();
        if has_new_group && let Some(reason) = admission::other_hosts(topology, &own.former_group, inspector)? {
            return Err(Failure::Broken(reason));
        }
        // Without transactions, a host that has lost its partitions may still write there. Those inputs are read again.
        if !stored.has_late_worker(own) {
            return Ok(());
        }
        let former: Vec<_> = own.former_topics.iter().map(|ending| topology.own(ending)).collect();
        backlog::find(&former, &own.former_group, inspector, stored)?
            .map_or(Ok(()), |reason| Err(Failure::Broken(reason)))
    }

    fn make_tasks(&mut self, partitions: &[Partition], offsets: GroupOffsets) -> Result<Vec<(Partition, Task)>> {
        let places: Vec<_> = partitions.iter().map(|&partition| self.around.topology.place(partition)).collect();
        admission::check_owner(&self.around.topology, &places, &offsets)?;
        let offset_ranges = self.broker.inspector().offset_ranges(&places)?;
        // After the extents, so that they are known to be those of the same topics.
        self.check_topics(BTreeSet::from_iter(partitions.iter().map(|partition| partition.topic)))?;
        let is_first_start = self.around.topology.start_at_latest && self.is_group_new()?;
        let found = places.iter().zip(offsets).zip(offset_ranges);
        let task = |(&partition, ((place, offset), extent))| {
            Ok((partition, self.make_task((partition, place), offset, extent, is_first_start)?))
        };
        partitions.iter().zip(found).map(task).collect()
    }

    fn is_group_new(&mut self) -> Result<bool> {
        let (topology, inspector) = (&self.around.topology, self.broker.inspector());
        if self.carried.stored.has_positions_of(&topology.group) {
            return Ok(false);
        }
        let inputs = admission::find_inputs(topology, inspector)?;
        Ok(inspector.group_offsets(&topology.group, &inputs)?.iter().all(Option::is_none))
    }

    fn make_task(
        &self,
        (partition, place): (Partition, &TopicPartition),
        group_offset: Option<GroupOffset>,
        extent: Range<i64>,
        is_first_start: bool,
    ) -> Result<Task> {
        let (topology, stored, topic_info) = (&self.around.topology, &self.carried.stored, self.broker.topic_info());
        let (stage, topic_id) = (&self.stages[&partition.topic], topic_info[partition.topic.0].id);
        let earlier = match stage.is_in_transit {
            true => stored.transit_position(place, topic_id),
            false => stored.input_position(place, &topology.group, &stage.fed_states),
        };
        let evidence = StartInputs {
            position: earlier,
            group_offset: group_offset.as_ref(),
            topic_id,
            extent,
            states: &stage.fed_states,
            is_in_transit: stage.is_in_transit,
            exactly_once: topology.exactly_once,
            starts_at_end: is_first_start && !stage.is_in_transit && !stored.has_fed(&place.0, &stage.fed_states),
            skips_gaps: topology.skips_gaps,
        };
        let start = find_start(&evidence).map_err(|obstacle| Failure::Fatal(self.explain(partition, obstacle)))?;
        start.notices.iter().for_each(|notice| self.announce(partition, start.offset, notice));

        let had = earlier.filter(|earlier| is_same_topic(earlier.topic_id, topic_id)).map(|earlier| &earlier.states);
        let rekeying = earlier.iter().flat_map(|earlier| &earlier.rekeying);
        let position = Position {
            offset: start.offset,
            topic_id,
            states: had.into_iter().flatten().chain(&stage.fed_states).cloned().collect(),
            rekeying: rekeying.filter_map(|name| self.around.layout.current_name(name)).map(str::to_owned).collect(),
        };
        // A letter does not say what became of its key's values.
        let is_replay = matches!(topology.topic(partition.topic).role, Role::Replay { .. });
        let rekeys = |(_, name): &(usize, &str)| is_replay || position.rekeying.contains(*name);
        let copy = GroupOffset {
            offset: start.offset,
            committed_by: CommittedBy::Copy { owner: topology.prefix.clone(), topic_id },
        };
        let lost =
            |notice: &StartNotice| if let StartNotice::Skipped(gap) = notice { gap.start.abs_diff(gap.end) } else { 0 };
        Ok(Task {
            state: match &stage.state {
                Some(state) if partition.number >= topic_info[state.changelog.0].partitions => TaskState::Unused,
                Some(_) => TaskState::Opening,
                None => TaskState::Running,
            },
            next: start.offset,
            is_stored: earlier == Some(&position) && group_offset == Some(copy),
            lost: start.notices.iter().map(lost).sum(),
            rekeying: topology.part_names().enumerate().filter(rekeys).map(|(part, _)| part).collect(),
            position,
            holding: None,
            is_paused: true,
            fetched: None,
        })
    }

    fn explain(&self, partition: Partition, obstacle: StartError) -> String {
        let (place, group) = (self.describe(partition), &self.around.topology.group);
        match obstacle {
            StartError::Gap(Range { start, end }) => format!(
                "Kafka has deleted offsets {start} to {} in {place} before they were read; \
                 write `onGap: continue` in the manifest, or set the offset of the group {group} there to {end}",
                end - 1
            ),
            StartError::PastTheEnd(offset) => format!(
                "its offset {offset} is past the end of {place}, whose log may have been cut back; \
                 set the offset of the group {group} there to where it should go on"
            ),
        }
    }

    fn announce(&self, partition: Partition, start: i64, notice: &StartNotice) {
        let (name, place, group) = (self.name(), self.describe(partition), &self.around.topology.group);
        let logger = &self.around.logger;
        match notice {
            StartNotice::Recreated => {
                logger.warning(format_args!("{name} reads {place} from offset {start}, since the topic was made again"));
            }
            StartNotice::Moved(from) => logger.info(format_args!(
                "{name} goes on at offset {start} in {place}, and not at {from}, since the group {group} was set there"
            )),
            StartNotice::NotMovedBack(to) => logger.warning(format_args!(
                "{name} goes on at offset {start} in {place}, though the group {group} was moved back to {to}: \
                 those records would be applied twice; to start over, move the offsets of its inputs \
                 and write a new `stateVersion` on each part with state"
            )),
            StartNotice::PastTheEnd(offset) => logger.warning(format_args!(
                "{name} goes on at offset {start} in {place}, since the offset {offset} of the group {group} is past the end"
            )),
            StartNotice::Skipped(gap) => logger.warning(format_args!(
                "{name} has lost offsets {} to {} in {place}, which Kafka deleted before they were read",
                gap.start,
                gap.end - 1
            )),
        }
    }
}
