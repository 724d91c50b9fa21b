//! Finds the parts at which a record must fail, when all that it leads to does not fit in its budget.
//!
//! It fails where it enters, so that a replay of it does everything again, and nothing twice.
//! A reader of its topic that has no share in the excess still gets it.

use std::collections::BTreeSet;

use crate::limit::Limit;
use crate::parts::seat::Failure;
use crate::parts::topology::Feed;
use crate::parts::{CompiledApplication, Topology};

/// Each try can take a whole budget's work. After so many, the record fails at every reader.
const MAX_TRIES: usize = 4;

/// The part that has spent the most in a turn.
#[derive(Clone, Copy, Default)]
pub struct Costliest {
    part: Option<usize>,
    bytes: usize,
}

impl Costliest {
    pub fn note(&mut self, part: usize, bytes: usize) {
        if bytes > self.bytes {
            *self = Self { part: Some(part), bytes };
        }
    }

    pub fn failure(self, compiled: &CompiledApplication) -> Failure {
        let name = self.part.map(|part| compiled.topology.part_name(part));
        let place = name.map(|name| format!(", most of them in part `{name}`")).unwrap_or_default();
        let limit = compiled.manifest.limits.batch_output;
        Failure::exceeded(
            Limit::BatchOutput,
            format_args!("all that it leads to comes to more than {limit} bytes{place}"),
        )
    }
}

/// For each try that overran, the parts that were blamed for it.
#[derive(Default)]
pub struct Blame(Vec<(BTreeSet<usize>, Costliest)>);

impl Blame {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Why the record fails at a part, if it does.
    pub fn of(&self, part: usize) -> Option<Costliest> {
        self.0.iter().find(|(parts, _)| parts.contains(&part)).map(|(_, costliest)| *costliest)
    }

    /// `entries` are the parts at which the record enters.
    pub fn add(&mut self, topology: &Topology, entries: impl Iterator<Item = usize>, costliest: Costliest) {
        let unblamed: BTreeSet<_> = entries.filter(|&part| self.of(part).is_none()).collect();
        let guilty = &unblamed & &upstream(topology, costliest.part);
        let is_last_try = guilty.is_empty() || self.0.len() + 1 >= MAX_TRIES;
        self.0.push((if is_last_try { unblamed } else { guilty }, costliest));
    }
}

/// A part, and those whose streams reach it with no topic between.
fn upstream(topology: &Topology, part: Option<usize>) -> BTreeSet<usize> {
    let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(part));
    while let Some(part) = pending.pop() {
        if found.insert(part) {
            pending.extend(topology.parts[part].feeds.iter().filter_map(|feed| match *feed {
                Feed::Part(read) if topology.parts[read].repartition.is_none() => Some(read),
                _ => None,
            }));
        }
    }
    found
}
