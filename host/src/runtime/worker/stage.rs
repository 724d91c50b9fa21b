//! The parts between one topic and the next, as far as a worker must know them.

use std::collections::{BTreeMap, BTreeSet};

use crate::layout::{Layout, StateDescriptor};
use crate::message::TopicId;
use crate::parts::{Role, Topology};

pub struct Stage {
    /// It reads a repartition or a replay topic.
    pub is_in_transit: bool,
    pub state: Option<StageState>,
    /// For a topic from outside, the states that its records reach in later stages.
    pub fed_states: BTreeSet<String>,
}

/// The state that goes with a stage's partitions.
pub struct StageState {
    pub name: String,
    pub part: String,
    pub changelog: TopicId,
    pub descriptor: StateDescriptor,
}

impl Stage {
    /// One for each topic that is read.
    pub fn all(topology: &Topology, layout: &Layout) -> BTreeMap<TopicId, Self> {
        let stage = |id: TopicId| {
            let topic = topology.topic(id);
            let state = match topic.role {
                Role::Repartition { part, changelog: Some(changelog), .. } => {
                    StageState::of(topology.part_name(part), changelog, layout)
                }
                _ => None,
            };
            let is_in_transit = topic.role.is_in_transit();
            let fed_states = if is_in_transit { BTreeSet::new() } else { layout.states_fed_by(&topic.name) };
            (id, Self { is_in_transit, state, fed_states })
        };
        topology.ids().filter(|&id| topology.topic(id).is_read).map(stage).collect()
    }

    pub fn feeds(&self, other: &Self) -> bool {
        other.state.as_ref().is_some_and(|state| self.fed_states.contains(&state.name))
    }
}

impl StageState {
    fn of(part: &str, changelog: TopicId, layout: &Layout) -> Option<Self> {
        let (name, descriptor) = (layout.state_of(part)?.name.clone(), layout.descriptor_of(part)?);
        Some(Self { name, part: part.into(), changelog, descriptor })
    }
}
