//! Finds the window or the timer whose output the broker refuses, as `refused_record_search` finds an input.
//!
//! While a task is searched, what is due in it is committed apart from all else, and ever less of it at a time.

use std::collections::BTreeMap;

use super::pending_commit::PendingCommit;
use crate::message::{Partition, TopicId};
use crate::parts::{TopicInfo, WriteRefusal};

/// The progress of the search in each task. It is empty while the broker refuses nothing.
#[derive(Default)]
pub struct RefusedDueSearch(BTreeMap<Partition, TaskSearch>);

/// The progress of the search in one task.
#[derive(Default)]
pub struct TaskSearch {
    /// How many entries a commit may have.
    pub max_entries: usize,
    /// How many entries of the refused commit are yet to be committed.
    suspects: usize,
    /// What the broker said when the next entry was committed alone.
    refusals: BTreeMap<TopicId, WriteRefusal>,
}

impl RefusedDueSearch {
    pub fn is_on(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn of(&self, partition: Partition) -> Option<&TaskSearch> {
        self.0.get(&partition)
    }

    /// Narrows the search after a topic has refused the pending work. Returns whether another try could end differently.
    pub fn note_refusal(&mut self, pending: &PendingCommit, topic: TopicId, refusal: WriteRefusal) -> bool {
        let is_alone = pending.input_count() == 0 && pending.due_counts().values().sum::<usize>() == 1;
        for (&partition, &count) in pending.due_counts() {
            let search = self.0.entry(partition).or_default();
            search.max_entries = (count / 2).max(1);
            search.suspects = count;
            if is_alone {
                return search.refusals.insert(topic, refusal).is_none();
            }
        }
        true
    }

    /// Call it once the pending work is committed.
    pub fn note_commit(&mut self, pending: &PendingCommit) {
        for (partition, &count) in pending.due_counts() {
            let Some(search) = self.0.get_mut(partition) else { continue };
            search.suspects = search.suspects.saturating_sub(count);
            search.refusals.clear();
        }
        self.0.retain(|_, search| search.suspects > 0);
    }

    /// Forgets partitions that the worker no longer has.
    pub fn forget_partitions(&mut self, partitions: &[Partition]) {
        self.0.retain(|partition, _| !partitions.contains(partition));
    }
}

impl TaskSearch {
    /// What the parts are to believe about the topics, so that they fail an entry which is known to be refused.
    pub fn topic_info(&self, known: &[TopicInfo]) -> Vec<TopicInfo> {
        let mut topic_info = known.to_vec();
        for (topic, refusal) in &self.refusals {
            topic_info[topic.0].refusal = Some(refusal.clone());
        }
        topic_info
    }
}
