//! Finds the loops through topics that a tombstone would go round for ever, since no guest sees it.

use super::inboxes::Readers;
use crate::manifest::Kind;
use crate::parts::CompiledApplication;
use crate::parts::topology::Feed;

/// For each part, whether a tombstone that it wrote to its topic would come back to it.
pub fn closing_parts(
    CompiledApplication { manifest, topology, .. }: &CompiledApplication,
    readers: &Readers,
) -> Vec<bool> {
    // The parts come first among the nodes, and then the topics.
    let written = |part: usize| topology.parts[part].to_topic.map(|topic| topology.parts.len() + topic.0);
    let passes_tombstones = |part: &usize| match &manifest.parts[*part].kind {
        Kind::Stream(stream) => stream.key_by.is_none(),
        Kind::Merge => true,
        Kind::Join(_) | Kind::Aggregate(_) => false,
    };
    let reached = |feed| readers.of(feed).iter().map(|reader| reader.part).filter(passes_tombstones);
    let parts = 0..topology.parts.len();
    let mut edges: Vec<Vec<_>> = Vec::new();
    edges.extend(parts.clone().map(|part| reached(Feed::Part(part)).chain(written(part)).collect()));
    edges.extend(topology.ids().map(|topic| reached(Feed::Topic(topic)).collect()));
    let components = components(&edges);
    parts.map(|part| written(part).is_some_and(|topic| components[topic] == components[part])).collect()
}

/// Two nodes get the same number if each leads to the other. This is Kosaraju's algorithm.
fn components(edges: &[Vec<usize>]) -> Vec<Option<usize>> {
    let mut reversed = vec![Vec::new(); edges.len()];
    for (from, targets) in edges.iter().enumerate() {
        targets.iter().for_each(|&to| reversed[to].push(from));
    }
    let mut components = vec![None; edges.len()];
    for root in finishing_order(edges).into_iter().rev() {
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
fn finishing_order(edges: &[Vec<usize>]) -> Vec<usize> {
    let mut unfollowed: Vec<_> = edges.iter().map(|targets| targets.iter()).collect();
    let (mut is_seen, mut finished) = (vec![false; edges.len()], Vec::new());
    for root in 0..edges.len() {
        let mut path = Vec::from_iter((!std::mem::replace(&mut is_seen[root], true)).then_some(root));
        while let Some(&node) = path.last() {
            match unfollowed[node].find(|&&next| !is_seen[next]) {
                Some(&next) => {
                    is_seen[next] = true;
                    path.push(next);
                }
                None => finished.extend(path.pop()),
            }
        }
    }
    finished
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn nodes_share_a_component_just_if_each_leads_to_the_other() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let count = random.usize(1..10);
            let targets = |_| (0..random.usize(..3)).map(|_| random.usize(..count)).collect();
            let edges: Vec<Vec<_>> = (0..count).map(targets).collect();
            let step = |known: BTreeSet<usize>, _| {
                known.iter().flat_map(|&node| &edges[node]).chain(&known).copied().collect()
            };
            let reached: Vec<_> = (0..count).map(|node| (0..count).fold(BTreeSet::from([node]), step)).collect();
            let components = components(&edges);
            for (a, b) in (0..count).flat_map(|a| (0..count).map(move |b| (a, b))) {
                let is_mutual = reached[a].contains(&b) && reached[b].contains(&a);
                assert_eq!(components[a] == components[b], is_mutual, "{edges:?}");
            }
        }
    }
}
