//! A stage: the parts between one topic and the next.

use std::collections::{BTreeMap, BTreeSet};

use crate::layout::{Layout, StateDescriptor};
use crate::message::TopicId;
use crate::parts::{Role, Topology};

/// What a worker must know of the parts that process the records of one topic.
pub struct Stage {
    /// Whether the stage reads a repartition or a replay topic, and not an input topic.
    pub is_in_transit: bool,
    pub state: Option<StageState>,
    /// For an input topic, the names of the states that its records reach in later stages.
    pub fed_states: BTreeSet<String>,
}

/// The state that is partitioned like a stage's topic.
pub struct StageState {
    pub name: String,
    /// The name of the part that has the state.
    pub part: String,
    pub changelog: TopicId,
    pub descriptor: StateDescriptor,
}

impl Stage {
    /// One stage for each topic that the application reads.
    pub fn all(topology: &Topology, layout: &Layout) -> BTreeMap<TopicId, Self> {
        let topics_read = topology.ids().filter(|&id| topology.topic(id).is_read);
        topics_read.map(|id| (id, Self::reading(id, topology, layout))).collect()
    }

    fn reading(id: TopicId, topology: &Topology, layout: &Layout) -> Self {
        let topic = topology.topic(id);
        let state = match topic.role {
            Role::Repartition { part, changelog: Some(changelog), .. } => {
                StageState::of(topology.part_name(part), changelog, layout)
            }
            _ => None,
        };
        let is_in_transit = topic.role.is_in_transit();
        let fed_states = if is_in_transit { BTreeSet::new() } else { layout.states_fed_by(&topic.name) };
        Self { is_in_transit, state, fed_states }
    }

    /// Whether this stage's records reach the state of the other.
    pub fn feeds(&self, other: &Self) -> bool {
        other.state.as_ref().is_some_and(|state| self.fed_states.contains(&state.name))
    }
}

impl StageState {
    fn of(part: &str, changelog: TopicId, layout: &Layout) -> Option<Self> {
        let name = layout.state_of(part)?.name.clone();
        let descriptor = layout.descriptor_of(part)?;
        Some(Self { name, part: part.into(), changelog, descriptor })
    }
}
