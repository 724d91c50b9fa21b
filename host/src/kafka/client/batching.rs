//! Copies fetched records out of librdkafka's events, into one batch for each partition.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};

use crate::kafka::broker::Batch;
use crate::kafka::ffi::{Message, PartitionOffset};
use crate::message::{Headers, Incoming, Partition, Record, TopicId, headers};

const ARENA_BYTES: usize = 64 << 10;

pub struct Batcher {
    /// The names of the consumer's topics, by topic id.
    pub topics: Vec<Arc<str>>,
    /// Records are cut from this buffer, so that one costs no allocation.
    arena: BytesMut,
}

impl Batcher {
    pub fn new(topics: Vec<Arc<str>>) -> Self {
        Self { topics, arena: BytesMut::new() }
    }

    /// Adds a record to its partition's batch, and gives its size.
    #[inline]
    pub fn add_record(&mut self, batches: &mut Vec<Batch>, message: &Message) -> usize {
        let record = self.copy_record(message);
        let size = record.size();
        if let Some(batch) = self.batch_for(batches, message.topic(), message.partition()) {
            let offset = message.offset();
            batch.records.push(Incoming { offset, record });
            batch.next = offset + 1;
        }
        size
    }

    /// Moves a batch's next offset past the transaction markers at its partition's end. The batch may have no records.
    pub fn add_partition_end(&self, batches: &mut Vec<Batch>, end: &PartitionOffset) {
        if let Some(batch) = self.batch_for(batches, end.topic.as_bytes(), end.partition) {
            batch.next = batch.next.max(end.offset);
        }
    }

    /// Gives `None` for a topic that is not the consumer's.
    pub fn partition(&self, topic: &[u8], number: i32) -> Option<Partition> {
        let index = self.topics.iter().position(|name| name.as_bytes() == topic)?;
        Some(Partition { topic: TopicId(index), number })
    }

    #[inline]
    fn batch_for<'b>(&self, batches: &'b mut Vec<Batch>, topic: &[u8], number: i32) -> Option<&'b mut Batch> {
        let is_its_batch = |Batch { partition, .. }: &Batch| {
            partition.number == number && self.topics[partition.topic.0].as_bytes() == topic
        };
        // A partition's records come in runs, so the last batch is the likeliest.
        if let Some(index) = batches.iter().rposition(is_its_batch) {
            return batches.get_mut(index);
        }
        let partition = self.partition(topic, number)?;
        Some(batches.push_mut(Batch { partition, records: Vec::new(), next: 0 }))
    }

    #[inline]
    fn copy_record(&mut self, message: &Message) -> Record {
        let key = message.key().map(|key| self.copy_bytes(key));
        let value = message.value().map(|value| self.copy_bytes(value));

        for header in message.headers() {
            headers::pack(&mut self.arena, header);
        }
        let packed = if self.arena.is_empty() { Bytes::new() } else { self.arena.split().freeze() };
        Record { key, value, headers: Headers::from_packed(packed), timestamp: message.timestamp() }
    }

    #[inline]
    fn copy_bytes(&mut self, bytes: &[u8]) -> Bytes {
        if self.arena.capacity() < bytes.len() {
            self.arena = BytesMut::with_capacity(ARENA_BYTES.max(bytes.len()));
        }
        self.arena.extend_from_slice(bytes);
        self.arena.split().freeze()
    }
}
