//! Finds the input whose output the broker refuses, by committing ever fewer inputs at a time.
//!
//! A refusal names only a topic. So each one halves the number of inputs in a commit, until a commit of one input is
//! refused. That input is then processed again, and the parts are told of the refusal, so that they can fail it.

use std::collections::BTreeMap;

use super::pending_commit::{InputId, PendingCommit};
use crate::message::{Incoming, Partition, TopicId};
use crate::parts::{TopicInfo, WriteRefusal};

/// The progress of the search. It is empty, and limits nothing, while the broker refuses nothing.
#[derive(Default)]
pub struct RefusedRecordSearch {
    /// How many inputs a commit may have while the search goes on.
    max_inputs: usize,
    /// For each partition, the offset that must be committed before the search is over.
    search_ends: BTreeMap<Partition, i64>,
    /// The inputs that were refused when they were committed alone.
    refused_inputs: BTreeMap<InputId, Vec<TopicRefusal>>,
}

/// Why one topic does not take what an input gave.
struct TopicRefusal {
    topic: TopicId,
    refusal: WriteRefusal,
}

/// The records to process next.
pub struct NextInputs<'r> {
    pub records: &'r [Incoming],
    /// What the parts are to believe about the topics, if those have refused what the record gave.
    pub topic_info: Option<Vec<TopicInfo>>,
}

impl RefusedRecordSearch {
    /// Narrows the search after a topic has refused some of the pending work. Returns whether another try could end
    /// differently.
    pub fn note_refusal(&mut self, pending: &PendingCommit, topic: TopicId, refusal: WriteRefusal) -> bool {
        let input_count = pending.input_count();
        self.max_inputs = (input_count / 2).max(1);
        // A partition whose offset has not moved may never be committed again.
        for (partition, range) in pending.offset_ranges().iter().filter(|(_, range)| !range.is_empty()) {
            let search_end = self.search_ends.entry(*partition).or_insert(range.end);
            *search_end = range.end.max(*search_end);
        }

        if input_count == 1
            && let Some(input) = pending.last_input()
        {
            let known_refusals = self.refused_inputs.entry(input).or_default();
            let is_new = known_refusals.iter().all(|known| known.topic != topic);
            known_refusals.push(TopicRefusal { topic, refusal });
            return is_new;
        }
        input_count > 1
    }

    /// Forgets all that lies before these committed offsets.
    pub fn note_commit(&mut self, offsets: &[(Partition, i64)]) {
        for &(committed_partition, next_offset) in offsets {
            self.search_ends.retain(|partition, end| *partition != committed_partition || *end > next_offset);
            self.refused_inputs
                .retain(|input, _| input.partition != committed_partition || input.offset >= next_offset);
        }
    }

    /// Forgets partitions that the worker no longer has.
    pub fn forget_partitions(&mut self, partitions: &[Partition]) {
        self.search_ends.retain(|partition, _| !partitions.contains(partition));
        self.refused_inputs.retain(|input, _| !partitions.contains(&input.partition));
    }

    pub fn is_on(&self) -> bool {
        !self.search_ends.is_empty() || !self.refused_inputs.is_empty()
    }

    /// Whether the pending work has as many inputs as the search allows.
    pub fn wants_commit(&self, pending: &PendingCommit) -> bool {
        !self.search_ends.is_empty() && pending.input_count() >= self.max_inputs
    }

    /// Chooses the first of these records, of which there must be at least one, that may be processed together.
    pub fn next_inputs<'r>(
        &self,
        partition: Partition,
        records: &'r [Incoming],
        pending: &PendingCommit,
        topic_info: &[TopicInfo],
    ) -> NextInputs<'r> {
        if !self.is_on() {
            return NextInputs { records, topic_info: None };
        }

        // An input that is known to be refused goes alone, so that the refusal is held against no other.
        if let Some(refusals) = self.refusals_of(partition, &records[0]) {
            let mut topic_info = topic_info.to_vec();
            for TopicRefusal { topic, refusal } in refusals {
                topic_info[topic.0].refusal = Some(refusal.clone());
            }
            return NextInputs { records: &records[..1], topic_info: Some(topic_info) };
        }

        let room = self.max_inputs.saturating_sub(pending.input_count()).max(1);
        let count =
            records.iter().take(room).take_while(|record| self.refusals_of(partition, record).is_none()).count();
        NextInputs { records: &records[..count], topic_info: None }
    }

    fn refusals_of(&self, partition: Partition, record: &Incoming) -> Option<&Vec<TopicRefusal>> {
        self.refused_inputs.get(&InputId { partition, offset: record.offset })
    }
}
