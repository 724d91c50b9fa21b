//! The records that are on their way to a worker's own tasks. `run_loop/deliver_locally.rs` does the work.

use std::collections::{BTreeMap, VecDeque};

use crate::message::{Incoming, Outgoing, Partition, Record};

/// Records for partitions of repartition topics, in order. Those that are still here at a commit go to their topics.
pub struct LocalQueues {
    /// No queue is empty.
    queues: BTreeMap<Partition, VecDeque<Incoming>>,
    bytes: usize,
    /// Span ids are made from offsets, so each record needs one that no other has. Kafka's are never negative.
    next_offset: i64,
    /// Whether any record has been processed from here.
    pub has_delivered: bool,
}

impl Default for LocalQueues {
    fn default() -> Self {
        Self { queues: BTreeMap::new(), bytes: 0, next_offset: fastrand::i64(..i64::MIN / 2), has_delivered: false }
    }
}

impl LocalQueues {
    /// The size of all the records.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The partitions that have records. Those of earlier stages come first.
    pub fn partitions(&self) -> Vec<Partition> {
        self.queues.keys().copied().collect()
    }

    pub fn has_records_for(&self, partition: Partition) -> bool {
        self.queues.contains_key(&partition)
    }

    #[inline]
    pub fn push(&mut self, partition: Partition, record: Record) {
        self.bytes += record.size();
        self.next_offset += 1;
        self.queues.entry(partition).or_default().push_back(Incoming { offset: self.next_offset, record });
    }

    /// Lends a partition's records out. They must be given back before any commit.
    pub fn lend(&mut self, partition: Partition) -> VecDeque<Incoming> {
        self.queues.remove(&partition).unwrap_or_default()
    }

    /// Takes back records of which so many have been processed. The rest go ahead of any that have come meanwhile.
    pub fn give_back(&mut self, partition: Partition, mut records: VecDeque<Incoming>, processed: usize) {
        self.bytes -= records.drain(..processed).map(|incoming| incoming.record.size()).sum::<usize>();
        self.has_delivered |= processed > 0;
        records.append(&mut self.lend(partition));
        if !records.is_empty() {
            self.queues.insert(partition, records);
        }
    }

    /// Empties the queues, and gives their records for the producer.
    pub fn take_all(&mut self) -> Vec<Outgoing> {
        let to_outgoing = |(Partition { topic, number }, records): (Partition, VecDeque<Incoming>)| {
            records.into_iter().map(move |Incoming { record, .. }| Outgoing { topic, partition: Some(number), record })
        };
        self.bytes = 0;
        std::mem::take(&mut self.queues).into_iter().flat_map(to_outgoing).collect()
    }
}
