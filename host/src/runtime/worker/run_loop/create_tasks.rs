//! Makes a task for each assigned partition, and tells the operator of anything unusual about where it starts.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::kafka::{Broker, Failure, GroupOffsets, Result};
use crate::layout::{
    GroupOffset, Position, SourceTimes, StartError, StartInputs, StartNotice, find_start, is_same_topic,
};
use crate::message::Partition;
use crate::parts::Role;
use crate::parts::time::TaskTime;
use crate::runtime::admission;
use crate::runtime::worker::state::Worker;
use crate::runtime::worker::task::{Task, TaskState};

/// What Kafka says about one assigned partition.
struct AssignedPartition {
    partition: Partition,
    group_offset: Option<GroupOffset>,
    /// The offsets that the partition has.
    offset_range: Range<i64>,
    /// Whether the group has never read anything, and the manifest has `startAt: latest`.
    is_first_start_at_latest: bool,
}

impl<B: Broker> Worker<B> {
    /// `group_offsets` has one entry for each of `partitions`.
    pub(super) fn create_tasks(
        &mut self,
        partitions: &[Partition],
        group_offsets: GroupOffsets,
    ) -> Result<Vec<(Partition, Task)>> {
        let named_partitions = self.with_topic_names(partitions);
        admission::check_group_owner(&self.context.topology, &named_partitions, &group_offsets)?;
        let offset_ranges = self.broker.inspector().offset_ranges(&named_partitions)?;
        // This comes after the offset ranges, so that they are known to be those of the same topics.
        self.check_topics_of(partitions.iter().copied())?;
        let is_first_start_at_latest = self.context.topology.start_at_latest && self.is_group_new()?;

        let mut tasks = Vec::new();
        for ((&partition, group_offset), offset_range) in partitions.iter().zip(group_offsets).zip(offset_ranges) {
            let assigned = AssignedPartition { partition, group_offset, offset_range, is_first_start_at_latest };
            tasks.push((partition, self.create_task(assigned)?));
        }
        Ok(tasks)
    }

    /// Whether the group has no position, and no offset in any input topic.
    fn is_group_new(&mut self) -> Result<bool> {
        let topology = &self.context.topology;
        if self.retained.positions_log.has_positions_of(&topology.group) {
            return Ok(false);
        }
        let inspector = self.broker.inspector();
        let inputs = admission::find_input_partitions(topology, inspector)?;
        let group_offsets = inspector.group_offsets(&topology.group, &inputs)?;
        Ok(group_offsets.iter().all(Option::is_none))
    }

    fn create_task(&self, assigned: AssignedPartition) -> Result<Task> {
        let partition = assigned.partition;
        let inputs = self.gather_start_inputs(&assigned);
        let start = match find_start(&inputs) {
            Ok(start) => start,
            Err(error) => return Err(Failure::Fatal(self.describe_start_error(partition, error))),
        };
        for notice in &start.notices {
            self.log_start_notice(partition, start.offset, notice);
        }

        let position = self.initial_position(&inputs, start.offset);
        let is_position_stored = inputs.position == Some(&position)
            && assigned.group_offset == Some(self.to_group_offset(partition, start.offset));
        Ok(Task {
            state: self.initial_task_state(partition),
            next_offset: start.offset,
            is_position_stored,
            lost_offsets: start.notices.iter().map(count_lost_offsets).sum(),
            rekeying: self.rekeying_parts(partition, &position),
            time: TaskTime::new(position.times.clone(), self.broker.now().millis),
            position,
            store: None,
            is_paused: true,
            awaited_schema: None,
            last_fetch: None,
            fetched_end: start.offset,
            read_first_until: assigned.offset_range.end,
            table_wait: None,
            export: None,
        })
    }

    fn gather_start_inputs<'a>(&'a self, assigned: &'a AssignedPartition) -> StartInputs<'a> {
        let topology = &self.context.topology;
        let positions_log = &self.retained.positions_log;
        let topic = assigned.partition.topic;
        let stage = &self.stages[&topic];
        let topic_id = self.broker.topic_info()[topic.0].id;

        let named_partition = topology.topic_partition(assigned.partition);
        let position = if stage.is_in_transit {
            positions_log.transit_position(&named_partition, topic_id)
        } else {
            positions_log.input_position(&named_partition, &topology.group, &stage.fed_states)
        };
        let starts_at_end = assigned.is_first_start_at_latest
            && !stage.is_in_transit
            && !positions_log.has_fed(&topology.topic(topic).name, &stage.fed_states);

        StartInputs {
            position,
            group_offset: assigned.group_offset.as_ref(),
            topic_id,
            offset_range: assigned.offset_range.clone(),
            states: &stage.fed_states,
            is_in_transit: stage.is_in_transit,
            exactly_once: topology.exactly_once,
            starts_at_end,
            skips_gaps: topology.skips_gaps,
        }
    }

    /// The position at the start offset, with what the stored position knows of the records before.
    fn initial_position(&self, inputs: &StartInputs, offset: i64) -> Position {
        let mut states = inputs.states.clone();
        let mut rekeying = BTreeSet::new();
        let mut times = SourceTimes::new();
        if let Some(stored) = inputs.position {
            if is_same_topic(stored.topic_id, inputs.topic_id) {
                states.extend(stored.states.iter().cloned());
                // Records that are read again would all be late by the times of their first reading.
                if stored.offset <= offset {
                    times.clone_from(&stored.times);
                }
            }
            let current_names = stored.rekeying.iter().filter_map(|name| self.context.layout.current_name(name));
            rekeying.extend(current_names.map(str::to_owned));
        }
        Position { offset, topic_id: inputs.topic_id, states, rekeying, times }
    }

    fn initial_task_state(&self, partition: Partition) -> TaskState {
        let Some(state) = &self.stages[&partition.topic].state else { return TaskState::Running };
        let changelog_partitions = self.broker.topic_info()[state.changelog.0].partitions;
        if partition.number < changelog_partitions { TaskState::Opening } else { TaskState::Unused }
    }

    /// The indexes of the parts that count as having changed a key or used a route in this task.
    fn rekeying_parts(&self, partition: Partition, position: &Position) -> Vec<usize> {
        let topology = &self.context.topology;
        // In a replay they all do, since a dead letter does not say what became of its key's values.
        let is_replay = matches!(topology.topic(partition.topic).role, Role::Replay { .. });
        let parts = topology.part_names().enumerate();
        parts.filter(|(_, name)| is_replay || position.rekeying.contains(*name)).map(|(index, _)| index).collect()
    }

    fn describe_start_error(&self, partition: Partition, error: StartError) -> String {
        // Without `--topic`, the other partitions would move too.
        let topic = &self.context.topology.topic(partition.topic).name;
        let reset = format!("weir reset {} --topic {topic}:{}", self.application(), partition.number);
        let partition = self.describe(partition);
        match error {
            StartError::Gap(Range { start, end }) => format!(
                "Kafka has deleted offsets {start} to {} in {partition} before they were read; \
                 write `onGap: continue` in the manifest, or move it on with `{reset} --to earliest`",
                end - 1
            ),
            StartError::PastTheEnd(offset) => format!(
                "its offset {offset} is past the end of {partition}, whose log may have been cut back; \
                 say where it should go on with `{reset}`"
            ),
        }
    }

    fn log_start_notice(&self, partition: Partition, start: i64, notice: &StartNotice) {
        let application = self.application();
        let partition = self.describe(partition);
        let group = &self.context.topology.group;
        let logger = &self.context.logger;
        match notice {
            StartNotice::Recreated => logger.warning(format_args!(
                "{application} reads {partition} from offset {start}, since the topic was made again"
            )),
            StartNotice::Moved(from) => logger.info(format_args!(
                "{application} goes on at offset {start} in {partition}, and not at {from}, \
                 since the group {group} was set there"
            )),
            StartNotice::NotMovedBack(to) => logger.warning(format_args!(
                "{application} goes on at offset {start} in {partition}, though the group {group} was moved back to \
                 {to}: those records would be applied twice; to go back, use `weir reset {application}`"
            )),
            StartNotice::PastTheEnd(offset) => logger.warning(format_args!(
                "{application} goes on at offset {start} in {partition}, \
                 since the offset {offset} of the group {group} is past the end"
            )),
            StartNotice::Skipped(gap) => logger.warning(format_args!(
                "{application} has lost offsets {} to {} in {partition}, which Kafka deleted before they were read",
                gap.start,
                gap.end - 1
            )),
        }
    }
}

fn count_lost_offsets(notice: &StartNotice) -> u64 {
    match notice {
        StartNotice::Skipped(gap) => gap.start.abs_diff(gap.end),
        _ => 0,
    }
}
