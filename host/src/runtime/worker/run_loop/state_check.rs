//! Refuses a restored state that is not what its task expects.

use crate::kafka::{Failure, Result};
use crate::layout::Position;
use crate::message::Partition;
use crate::parts::{Role, TopicInfo, Topology};
use crate::runtime::worker::stage::StageState;
use crate::runtime::worker::task::TaskState;
use crate::runtime::worker::task_store::TaskStore;

/// Says what a task does next with the store that it has restored.
///
/// It fails if the state is gone, was spread over another number of partitions, or was built by another kind of part.
pub fn state_after_restore(
    partition: Partition,
    position: &Position,
    expected: &StageState,
    store: &TaskStore,
    topology: &Topology,
    topic_info: &[TopicInfo],
) -> Result<TaskState> {
    let part = &expected.part;
    let changelog = topology.topic(expected.changelog);
    let start_empty = if topology.totals == Some(partition.topic) {
        format!("delete both {} and {} to count from zero", changelog.name, topology.topic(partition.topic).name)
    } else {
        format!("write a new `stateVersion` on `{part}` to start empty")
    };

    let Some(stored_count) = store.partition_count()? else {
        let was_begun = position.states.contains(&expected.name);
        let may_load_published_states = matches!(changelog.role, Role::Changelog { earlier: Some((_, true)), .. });
        if was_begun && !may_load_published_states {
            return Err(Failure::Fatal(format!(
                "the state in partition {} of {} is gone; put the topic back, or delete {} too, or {start_empty}",
                partition.number,
                changelog.name,
                topology.topic(partition.topic).name
            )));
        }
        return Ok(TaskState::Bootstrapping);
    };

    let count = topic_info[expected.changelog.0].partitions;
    if stored_count != i64::from(count) {
        return Err(Failure::Fatal(format!(
            "{} has {count} partitions, but its state was spread over {stored_count}, and cannot move; {start_empty}",
            changelog.name
        )));
    }

    if let Some(found) = store.descriptor()?
        && !found.has_meaning_of(&expected.descriptor)
    {
        return Err(Failure::Fatal(format!(
            "{} has the state of {found}, which `{part}` is not; undo that change, or {start_empty}",
            changelog.name
        )));
    }
    Ok(TaskState::Migrating)
}
