//! Finds the input whose output the broker refuses, by committing ever fewer inputs at a time.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::epoch::Epoch;
use crate::message::{Incoming, Partition, TopicId};
use crate::parts::{TopicInfo, WriteRefusal};

#[derive(Default)]
pub struct Refusals {
    /// How many inputs an epoch may have, for as long as there are suspects.
    limit: usize,
    /// The offsets that must be committed before the search is over.
    suspects: BTreeMap<Partition, i64>,
    /// Inputs that were refused alone, with the topics that refused and why.
    culprits: BTreeMap<(Partition, i64), Vec<(TopicId, WriteRefusal)>>,
}

impl Refusals {
    /// Says whether another try could end differently.
    pub fn note_refusal(&mut self, epoch: &Epoch, topic: TopicId, refusal: WriteRefusal) -> bool {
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
        topic_info: &'f [TopicInfo],
    ) -> (&'r [Incoming], Cow<'f, [TopicInfo]>) {
        if self.suspects.is_empty() && self.culprits.is_empty() {
            return (records, topic_info.into());
        }
        if let Some(refusals) = self.culprits.get(&(partition, records[0].offset)) {
            let mut topic_info = topic_info.to_vec();
            refusals.iter().for_each(|(topic, refusal)| topic_info[topic.0].refusal = Some(refusal.clone()));
            return (&records[..1], topic_info.into());
        }
        let room = self.limit.saturating_sub(epoch.inputs).max(1);
        let innocent =
            records.iter().take(room).take_while(|record| !self.culprits.contains_key(&(partition, record.offset)));
        (&records[..innocent.count()], topic_info.into())
    }
}
