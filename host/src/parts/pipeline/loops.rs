//! Finds the loops through topics that a tombstone would go round for ever, since no guest sees it.

use super::readers::Readers;
use crate::manifest::{Kind, Tombstones};
use crate::message::TopicId;
use crate::parts::compiled::CompiledApplication;
use crate::parts::topology::{Input, Topology};

/// A directed graph: for each node, the nodes to which it has an edge.
type Graph = Vec<Vec<usize>>;

/// For each part, whether a tombstone that it wrote to its topic would come back to it.
pub fn closing_parts(compiled: &CompiledApplication, readers: &Readers) -> Vec<bool> {
    let topology = &compiled.topology;
    let components = strongly_connected_components(&tombstone_graph(compiled, readers));
    let closes_loop = |part: usize| match topology.parts[part].to_topic {
        Some(topic) => components[topic_node(topology, topic)] == components[part],
        None => false,
    };
    (0..topology.parts.len()).map(closes_loop).collect()
}

/// The ways that a tombstone can go. The parts come first among the nodes, and then the topics.
fn tombstone_graph(compiled: &CompiledApplication, readers: &Readers) -> Graph {
    let topology = &compiled.topology;
    let readers_that_pass = |input: Input| -> Vec<usize> {
        let parts = readers.of(input).iter().map(|reader| reader.part);
        parts.filter(|&part| passes_tombstones(&compiled.manifest.parts[part].kind)).collect()
    };

    let mut graph = Graph::new();
    for (part, node) in topology.parts.iter().enumerate() {
        let mut targets = readers_that_pass(Input::Part(part));
        if let Some(topic) = node.to_topic {
            targets.push(topic_node(topology, topic));
        }
        graph.push(targets);
    }
    for topic in topology.ids() {
        graph.push(readers_that_pass(Input::Topic(topic)));
    }
    graph
}

fn topic_node(topology: &Topology, topic: TopicId) -> usize {
    topology.parts.len() + topic.0
}

fn passes_tombstones(kind: &Kind) -> bool {
    match kind {
        Kind::Stream(stream) => stream.key_by.is_none() && stream.tombstones == Tombstones::Pass,
        Kind::Merge => true,
        Kind::Join(_) | Kind::Table(_) | Kind::TableJoin(_) | Kind::Window(_) | Kind::Aggregate(_) | Kind::Metrics => {
            false
        }
    }
}

/// Gives two nodes the same number if each leads to the other. This is Kosaraju's algorithm.
fn strongly_connected_components(graph: &Graph) -> Vec<Option<usize>> {
    let mut reversed = vec![Vec::new(); graph.len()];
    for (from, targets) in graph.iter().enumerate() {
        for &to in targets {
            reversed[to].push(from);
        }
    }

    let mut components = vec![None; graph.len()];
    for root in finishing_order(graph).into_iter().rev() {
        let mut pending = vec![root];
        while let Some(node) = pending.pop() {
            if components[node].is_none() {
                components[node] = Some(root);
                pending.extend(&reversed[node]);
            }
        }
    }
    components
}

/// The order in which a depth-first search is done with the nodes.
fn finishing_order(graph: &Graph) -> Vec<usize> {
    let mut edges_left: Vec<_> = graph.iter().map(|targets| targets.iter()).collect();
    let mut is_seen = vec![false; graph.len()];
    let mut finished = Vec::new();
    for root in 0..graph.len() {
        if is_seen[root] {
            continue;
        }
        is_seen[root] = true;
        let mut path = vec![root];
        while let Some(&node) = path.last() {
            match edges_left[node].find(|&&next| !is_seen[next]) {
                Some(&next) => {
                    is_seen[next] = true;
                    path.push(next);
                }
                None => {
                    path.pop();
                    finished.push(node);
                }
            }
        }
    }
    finished
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The node itself, and all that it leads to.
    fn reachable(graph: &Graph, start: usize) -> BTreeSet<usize> {
        let mut reached = BTreeSet::from([start]);
        for _ in 0..graph.len() {
            let next: Vec<_> = reached.iter().flat_map(|&node| &graph[node]).copied().collect();
            reached.extend(next);
        }
        reached
    }

    #[test]
    fn nodes_share_a_component_just_if_each_leads_to_the_other() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let count = random.usize(1..10);
            let targets = |_| (0..random.usize(..3)).map(|_| random.usize(..count)).collect();
            let graph: Graph = (0..count).map(targets).collect();
            let reached: Vec<_> = (0..count).map(|node| reachable(&graph, node)).collect();
            let components = strongly_connected_components(&graph);
            for a in 0..count {
                for b in 0..count {
                    let is_mutual = reached[a].contains(&b) && reached[b].contains(&a);
                    assert_eq!(components[a] == components[b], is_mutual, "{graph:?}");
                }
            }
        }
    }
}
