//! Finds the parts at which a record must fail, when all that it leads to does not fit in its budget.
//!
//! The record fails where it enters, so that a replay of it does everything again, and nothing twice.
//! A reader of its topic that has no share in the excess still gets it.

use std::collections::BTreeSet;

use crate::limit::Limit;
use crate::parts::compiled::CompiledApplication;
use crate::parts::failure::Failure;
use crate::parts::topology::{Input, Topology};

/// Each attempt can take a whole budget's work. After so many overruns, the record fails at every reader.
const MAX_OVERRUNS: usize = 4;

/// The part that has taken the most memory in one attempt.
#[derive(Clone, Copy, Default)]
pub struct MostExpensivePart {
    part: Option<usize>,
    bytes: usize,
}

impl MostExpensivePart {
    /// Takes this part if it has taken more than any before.
    pub fn consider(&mut self, part: usize, bytes: usize) {
        if bytes > self.bytes {
            *self = Self { part: Some(part), bytes };
        }
    }

    /// The failure of the record that overran.
    pub fn failure(self, compiled: &CompiledApplication) -> Failure {
        let mostly_in = match self.part {
            Some(part) => format!(", most of them in part `{}`", compiled.topology.part_name(part)),
            None => String::new(),
        };
        let limit = compiled.manifest.limits.batch_output;
        Failure::exceeded(
            Limit::BatchOutput,
            format_args!("all that it leads to comes to more than {limit} bytes{mostly_in}"),
        )
    }
}

/// The attempts at one record that overran.
#[derive(Default)]
pub struct Overruns(Vec<Overrun>);

/// One attempt that overran.
struct Overrun {
    /// The parts at which the record fails because of it.
    blamed_parts: BTreeSet<usize>,
    most_expensive: MostExpensivePart,
}

impl Overruns {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// If a part is blamed for an overrun, gives the part that took the most memory in that attempt.
    pub fn blamed_on(&self, part: usize) -> Option<MostExpensivePart> {
        let overrun = self.0.iter().find(|overrun| overrun.blamed_parts.contains(&part))?;
        Some(overrun.most_expensive)
    }

    /// Blames those of the parts at which the record enters that lead to the most expensive one.
    pub fn add(&mut self, topology: &Topology, entry_parts: &[usize], most_expensive: MostExpensivePart) {
        let unblamed: BTreeSet<_> =
            entry_parts.iter().copied().filter(|&part| self.blamed_on(part).is_none()).collect();
        let upstream = match most_expensive.part {
            Some(part) => upstream_parts(topology, part),
            None => BTreeSet::new(),
        };
        let suspects: BTreeSet<_> = unblamed.intersection(&upstream).copied().collect();

        let is_search_over = suspects.is_empty() || self.0.len() + 1 >= MAX_OVERRUNS;
        let blamed_parts = if is_search_over { unblamed } else { suspects };
        self.0.push(Overrun { blamed_parts, most_expensive });
    }
}

/// A part, and those whose streams reach it with no topic between.
fn upstream_parts(topology: &Topology, part: usize) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();
    let mut pending = vec![part];
    while let Some(part) = pending.pop() {
        let is_new = found.insert(part);
        if !is_new {
            continue;
        }
        for &input in &topology.parts[part].inputs {
            if let Input::Part(upstream) = input
                && topology.parts[upstream].repartition.is_none()
            {
                pending.push(upstream);
            }
        }
    }
    found
}
