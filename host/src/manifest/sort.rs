//! Sorts the nodes of a graph, or finds a cycle in it. A node is an index.

use std::collections::{BTreeSet, HashMap};

/// Nodes of which each reads the next. The last is the first again.
pub struct Cycle(pub Vec<usize>);

/// Puts each node after those that it reads, and else as early as it was. `reads` has each node's sources.
pub fn topological(reads: &[Vec<usize>]) -> Result<Vec<usize>, Cycle> {
    let mut readers = vec![Vec::new(); reads.len()];
    for (reader, sources) in reads.iter().enumerate() {
        for &source in sources {
            readers[source].push(reader);
        }
    }

    let mut unsorted_sources: Vec<_> = reads.iter().map(Vec::len).collect();
    let mut ready: BTreeSet<_> = (0..reads.len()).filter(|&node| unsorted_sources[node] == 0).collect();
    let mut sorted = Vec::with_capacity(reads.len());
    while let Some(node) = ready.pop_first() {
        sorted.push(node);
        for &reader in &readers[node] {
            unsorted_sources[reader] -= 1;
            if unsorted_sources[reader] == 0 {
                ready.insert(reader);
            }
        }
    }

    match find_cycle(reads, |node| unsorted_sources[node] > 0) {
        Some(cycle) => Err(cycle),
        None => Ok(sorted),
    }
}

/// Every node that could not be sorted reads another such node, so a walk upstream comes round.
fn find_cycle(reads: &[Vec<usize>], is_unsorted: impl Fn(usize) -> bool) -> Option<Cycle> {
    let mut walk = Vec::new();
    let mut index_in_walk = HashMap::new();
    let mut node = (0..reads.len()).find(|&node| is_unsorted(node))?;
    loop {
        walk.push(node);
        if let Some(&first_visit) = index_in_walk.get(&node) {
            return Some(Cycle(walk.split_off(first_visit)));
        }
        index_in_walk.insert(node, walk.len() - 1);
        node = reads[node].iter().copied().find(|&source| is_unsorted(source))?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorting_takes_the_earliest_ready_node_or_gives_a_true_cycle() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut cycles = 0;
        for _ in 0..500 {
            let count = random.usize(1..12);
            let mut sources = |_| (0..random.usize(..5) / 2).map(|_| random.usize(..count)).collect();
            let reads: Vec<Vec<_>> = (0..count).map(&mut sources).collect();
            let mut expected = Vec::new();
            while let Some(ready) = (0..count)
                .find(|node| !expected.contains(node) && reads[*node].iter().all(|source| expected.contains(source)))
            {
                expected.push(ready);
            }
            match topological(&reads) {
                Ok(sorted) => assert_eq!((sorted.len(), sorted), (count, expected)),
                Err(Cycle(walk)) => {
                    assert!(walk.len() > 1 && walk.first() == walk.last(), "{walk:?}");
                    assert!(walk.windows(2).all(|step| reads[step[0]].contains(&step[1])), "{walk:?}");
                    cycles += 1;
                }
            }
        }
        assert!((50..450).contains(&cycles), "{cycles}");
    }
}
