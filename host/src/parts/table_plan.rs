//! An application's tables, and which of them each stage looks up.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::topic::Role;
use super::topology::{Input, Topology};
use crate::manifest::Manifest;
use crate::message::TopicId;
use crate::tables::TableSource;

/// The tables of one revision.
pub struct TablePlan {
    /// In the manifest's order.
    pub sources: Vec<Arc<TableSource>>,
    /// For each topic, the indexes in `sources` that the stage which reads it needs.
    by_stage: Vec<Vec<usize>>,
    used: Vec<usize>,
}

impl TablePlan {
    pub fn new(manifest: &Manifest, topology: &Topology, sources: Vec<Arc<TableSource>>) -> Self {
        let needed_at = |topic| {
            let uses = parts_at_work(topology, topic).into_iter().flat_map(|part| &manifest.parts[part].tables);
            let names: BTreeSet<_> = uses.map(|table| table.name.as_str()).collect();
            (0..sources.len()).filter(|&index| names.contains(sources[index].name())).collect()
        };
        let by_stage: Vec<Vec<_>> =
            if sources.is_empty() { Vec::new() } else { topology.ids().map(needed_at).collect() };
        let used: BTreeSet<_> = by_stage.iter().flatten().copied().collect();
        Self { sources, by_stage, used: Vec::from_iter(used) }
    }

    /// The indexes in `sources` of the tables that any part looks up.
    pub fn needed_anywhere(&self) -> &[usize] {
        &self.used
    }

    /// The indexes in `sources` of the tables that the records of a topic, or what is due in its tasks, can look up.
    pub fn needed_at(&self, topic: TopicId) -> &[usize] {
        self.by_stage.get(topic.0).map_or(&[], Vec::as_slice)
    }
}

/// The parts that do their work in the stage which reads a topic. A part's first of two stages looks nothing up.
fn parts_at_work(topology: &Topology, topic: TopicId) -> BTreeSet<usize> {
    let mut parts = BTreeSet::new();
    if let Role::Repartition { part, .. } | Role::Replay { part } = topology.topic(topic).role {
        parts.insert(part);
    }
    // A part comes after those whose streams it reads.
    for (index, node) in topology.parts.iter().enumerate().filter(|(_, node)| node.repartition.is_none()) {
        let is_reached = node.inputs.iter().any(|input| match input {
            Input::Topic(input) => *input == topic,
            Input::Part(upstream) => parts.contains(upstream),
        });
        if is_reached {
            parts.insert(index);
        }
    }
    parts
}
