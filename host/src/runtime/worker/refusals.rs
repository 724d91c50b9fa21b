//! Finds the input whose output the broker refuses, by committing ever fewer inputs at a time.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::epoch::Epoch;
use crate::message::{Incoming, Partition, TopicId};
use crate::parts::{Refusal, TopicFacts};

#[derive(Default)]
pub struct Refusals {
    /// How many inputs an epoch may have, for as long as there are suspects.
    limit: usize,
    /// The offsets that must be committed before the search is over.
    suspects: BTreeMap<Partition, i64>,
    /// Inputs that were refused alone, with the topics that refused and why.
    culprits: BTreeMap<(Partition, i64), Vec<(TopicId, Refusal)>>,
}

impl Refusals {
    /// Says whether another try could end differently.
    pub fn note_refusal(&mut self, epoch: &Epoch, topic: TopicId, refusal: Refusal) -> bool {
        self.limit = (epoch.inputs / 2).max(1);
        for (partition, covered) in epoch.covered() {
            self.suspects.entry(*partition).and_modify(|end| *end = covered.end.max(*end)).or_insert(covered.end);
        }
        match (epoch.inputs, epoch.last_input) {
            (1, Some(input)) => {
                let known = self.culprits.entry(input).or_default();
                let is_new = known.iter().all(|(other, _)| *other != topic);
                known.push((topic, refusal));
                is_new
            }
            (inputs, _) => inputs > 1,
        }
    }

    pub fn note_commit(&mut self, offsets: &[(Partition, i64)]) {
        let is_passed =
            |partition: &Partition, end: i64| offsets.iter().any(|(own, next)| own == partition && *next >= end);
        self.suspects.retain(|partition, end| !is_passed(partition, *end));
        self.culprits.retain(|(partition, offset), _| !is_passed(partition, offset + 1));
    }

    pub fn remove(&mut self, partitions: &[Partition]) {
        self.note_commit(&partitions.iter().map(|&partition| (partition, i64::MAX)).collect::<Vec<_>>());
    }

    pub fn wants_commit(&self, epoch: &Epoch) -> bool {
        !self.suspects.is_empty() && epoch.inputs >= self.limit
    }

    /// The records to process next, and what the parts are to believe about the topics.
    pub fn narrow<'r, 'f>(
        &self,
        partition: Partition,
        records: &'r [Incoming],
        epoch: &Epoch,
        facts: &'f [TopicFacts],
    ) -> (&'r [Incoming], Cow<'f, [TopicFacts]>) {
        if self.suspects.is_empty() && self.culprits.is_empty() {
            return (records, facts.into());
        }
        if let Some(refusals) = self.culprits.get(&(partition, records[0].offset)) {
            let mut facts = facts.to_vec();
            refusals.iter().for_each(|(topic, refusal)| facts[topic.0].refusal = Some(refusal.clone()));
            return (&records[..1], facts.into());
        }
        let room = self.limit.saturating_sub(epoch.inputs).max(1);
        let innocent =
            records.iter().take(room).take_while(|record| !self.culprits.contains_key(&(partition, record.offset)));
        (&records[..innocent.count()], facts.into())
    }
}
