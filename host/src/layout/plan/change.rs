//! Decides whether a change of layout is a swap, a restart or refused.

use std::collections::BTreeSet;

use super::next_layout::next_layout;
use crate::layout::model::{Layout, Part};

/// How to get from the stored layout to the one that a manifest declares.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// The graph stays, so the new parts can take over between two batches.
    Swap,
    /// Every host stops, and starts again with `layout`.
    Restart {
        /// The relative names of the topics whose records the old revision must process first.
        drain: Vec<String>,
        layout: Layout,
    },
    /// The change cannot be made. The text gives the cause, and what to write instead.
    Refuse(String),
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Swap => f.write_str("swap"),
            Self::Restart { drain, .. } if drain.is_empty() => f.write_str("restart"),
            Self::Restart { drain, .. } => write!(f, "drain {}, then restart", drain.join(", ")),
            Self::Refuse(reason) => write!(f, "refuse: {reason}"),
        }
    }
}

/// Plans the change from `old`, which is stored, to `new`, which a manifest declares.
pub fn plan_change(old: &Layout, new: &Layout) -> Change {
    let mut next = match next_layout(old, new) {
        Ok(next) => next,
        Err(reason) => return Change::Refuse(reason),
    };
    if next.has_graph_of(old) {
        return Change::Swap;
    }

    let drain = old.transit_topics_to(changed_parts(old, &next));
    let next_parts = next.parts.keys().map(String::as_str);
    let still_read = BTreeSet::from_iter(next.transit_topics_to(next_parts));
    next.former_topics = drain.iter().filter(|topic| !still_read.contains(*topic)).cloned().collect();
    Change::Restart { drain, layout: next }
}

/// The names of the old parts that are gone, or that would give their records another meaning.
fn changed_parts<'a>(old: &'a Layout, next: &Layout) -> Vec<&'a str> {
    let mut changed = Vec::new();
    for (name, old_part) in &old.parts {
        let is_unchanged = next.parts.get(name).is_some_and(|next_part| takes_same_records(old_part, next_part));
        if !is_unchanged {
            changed.push(name.as_str());
        }
    }
    changed
}

/// Whether the records that are on their way to the old part mean the same to the new one.
fn takes_same_records(old: &Part, new: &Part) -> bool {
    old.kind == new.kind && old.keying == new.keying && old.inputs == new.inputs && old.state == new.state
}
