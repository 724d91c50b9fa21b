//! Lays out the events of a trace as rows, each below its parent.
//!
//! An only child stays in its parent's column, so the tree gets wider only where it forks. Any program may write
//! events, so nothing here recurses or trusts the ids to form a tree.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use serde::Serialize;

use super::details::Details;
use super::event::Event;
use crate::message::SpanId;

/// Rows below more forks than this are indented no further.
const MAX_COLUMNS: usize = 8;

/// How a row hangs on its parent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Placement {
    /// It has no parent among the events.
    Root,
    /// It is the only child of the row above.
    Next,
    Branch,
    LastBranch,
}

/// An event in its place.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row<'a> {
    pub event: &'a Event,
    pub placement: Placement,
    /// How many forks are above it.
    pub level: usize,
    /// For each of the first of those forks, whether it has another branch further down.
    pub open_forks: Vec<bool>,
    pub has_children: bool,
    /// How often the topic has this span.
    pub copies: usize,
    /// The parent that a root names, if that is not among the events. Usually it is another service's span.
    #[serde(skip)]
    pub outside_parent: Option<SpanId>,
    /// Those that its parent does not have.
    pub details: Details,
}

struct Node<'a> {
    event: &'a Event,
    copies: usize,
    parent: Option<usize>,
    outside_parent: Option<SpanId>,
}

/// `events` must be in the order of their times. Those without a span id stay in that order, as one chain.
pub fn rows(events: &[Event]) -> Vec<Row<'_>> {
    let mut nodes = distinct_nodes(events);
    find_parents(&mut nodes);
    break_cycles(&mut nodes);

    let mut children = vec![Vec::new(); nodes.len()];
    // The rows that are still to come, with the next one last.
    let mut pending = Vec::new();
    for (index, node) in nodes.iter().enumerate().rev() {
        match node.parent {
            Some(parent) => children[parent].push(index),
            None => pending.push((index, Placement::Root, 0)),
        }
    }

    let mut rows = Vec::with_capacity(nodes.len());
    let mut open_forks = Vec::new();
    while let Some((index, placement, level)) = pending.pop() {
        open_forks.resize(level, false);
        if matches!(placement, Placement::Branch | Placement::LastBranch) {
            open_forks[level - 1] = placement == Placement::Branch;
        }

        let Node { event, copies, parent, outside_parent } = nodes[index];
        rows.push(Row {
            event,
            placement,
            level,
            open_forks: open_forks[..level.min(MAX_COLUMNS)].to_vec(),
            has_children: !children[index].is_empty(),
            copies,
            outside_parent,
            details: match parent {
                Some(parent) => event.details.without(&nodes[parent].event.details),
                None => event.details.clone(),
            },
        });

        match &children[index][..] {
            [] => {}
            [only] => pending.push((*only, Placement::Next, level)),
            [last, others @ ..] => {
                pending.push((*last, Placement::LastBranch, level + 1));
                pending.extend(others.iter().map(|other| (*other, Placement::Branch, level + 1)));
            }
        }
    }
    rows
}

/// A span that was delivered again becomes a copy. One that only shares another's id stays, so that nothing is hidden.
fn distinct_nodes(events: &[Event]) -> Vec<Node<'_>> {
    let mut nodes: Vec<Node> = Vec::new();
    let mut seen = HashMap::<_, usize>::new();
    for event in events {
        if let Some(span_id) = event.span_id {
            match seen.entry((span_id, event.parent_span_id, &event.name, &event.payload)) {
                Entry::Occupied(first) => {
                    nodes[*first.get()].copies += 1;
                    continue;
                }
                Entry::Vacant(entry) => entry.insert(nodes.len()),
            };
        }
        nodes.push(Node { event, copies: 1, parent: None, outside_parent: None });
    }
    nodes
}

fn find_parents(nodes: &mut [Node]) {
    // Of the nodes that share an id, the first is put in last.
    let by_id: HashMap<_, _> =
        nodes.iter().enumerate().rev().filter_map(|(index, node)| Some((node.event.span_id?, index))).collect();
    let mut last_without_id = None;
    for (index, node) in nodes.iter_mut().enumerate() {
        if node.event.span_id.is_none() {
            node.parent = last_without_id.replace(index);
        } else if let Some(parent_id) = node.event.parent_span_id {
            node.parent = by_id.get(&parent_id).copied();
            node.outside_parent = node.parent.is_none().then_some(parent_id);
        }
    }
}

/// Makes a root of one node of each cycle.
fn break_cycles(nodes: &mut [Node]) {
    // For each node, where the climb that first reached it began.
    let mut reached_from = vec![None; nodes.len()];
    for start in 0..nodes.len() {
        let mut next = Some(start);
        while let Some(index) = next {
            if let Some(climb) = reached_from[index] {
                if climb == start {
                    nodes[index].parent = None;
                }
                break;
            }
            reached_from[index] = Some(start);
            next = nodes[index].parent;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An id of zero is none.
    fn event(id: u64, parent: u64) -> Event {
        Event { span_id: SpanId::new(id), parent_span_id: SpanId::new(parent), ..Event::default() }
    }

    #[test]
    fn whatever_the_ids_each_event_is_shown_once_and_below_its_parent() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let events: Vec<_> = (0..random.usize(..30)).map(|_| event(random.u64(..12), random.u64(..14))).collect();
            let rows = rows(&events);
            assert_eq!(rows.iter().map(|row| row.copies).sum::<usize>(), events.len());

            for (index, row) in rows.iter().enumerate() {
                let parent = match row.placement {
                    Placement::Root => continue,
                    Placement::Next => &rows[index - 1],
                    _ => rows[..index].iter().rfind(|above| above.level < row.level).unwrap(),
                };
                assert_eq!(parent.event.span_id, row.event.span_id.and(row.event.parent_span_id));
            }
        }
    }

    #[test]
    fn a_long_chain_is_not_indented_and_many_forks_only_so_far() {
        const LENGTH: u64 = 100_000;
        let mut events: Vec<_> = (1..=LENGTH).map(|id| event(id, id - 1)).collect();
        assert!(rows(&events).iter().all(|row| row.level == 0));

        events.extend((1..=LENGTH).map(|id| event(LENGTH + id, id)));
        let rows = rows(&events);
        assert_eq!(rows.iter().map(|row| row.level).max(), Some(LENGTH as usize - 1));
        assert_eq!(rows.iter().map(|row| row.open_forks.len()).max(), Some(MAX_COLUMNS));
    }
}
