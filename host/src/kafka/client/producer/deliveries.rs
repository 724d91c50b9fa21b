//! What a producer knows from its delivery reports: what is still in flight, what is written, and what went wrong.

use std::collections::BTreeMap;
use std::sync::Arc;

use rdkafka::error::RDKafkaErrorCode as Code;

use super::batch_limits::BatchLimits;
use crate::kafka::failure::Failure;
use crate::kafka::ffi::DeliveryReport;
use crate::message::{Partition, TopicId};
use crate::parts::WriteRefusal;

pub(super) struct Deliveries {
    /// The names of the producer's topics, by topic id.
    topics: Vec<Arc<str>>,
    is_transactional: bool,
    /// The records that have no report yet.
    pub records_in_flight: usize,
    /// An estimate, since a report does not say how many bytes it is for.
    pub bytes_in_flight: usize,
    /// The offset after the last record that was written to each partition, where that is known.
    pub end_offsets: BTreeMap<Partition, i64>,
    pub batch_limits: BatchLimits,
    pub failure: Option<Failure>,
}

impl Deliveries {
    pub fn new(topics: Vec<Arc<str>>, is_transactional: bool) -> Self {
        Self {
            topics,
            is_transactional,
            records_in_flight: 0,
            bytes_in_flight: 0,
            end_offsets: BTreeMap::new(),
            batch_limits: BatchLimits::default(),
            failure: None,
        }
    }

    #[inline]
    pub fn note_sent(&mut self, bytes: usize) {
        self.records_in_flight += 1;
        self.bytes_in_flight += bytes;
    }

    pub fn note_report(&mut self, DeliveryReport { record, count, oversized_batch }: DeliveryReport) {
        let average_bytes = self.bytes_in_flight / self.records_in_flight.max(1);
        self.records_in_flight = self.records_in_flight.saturating_sub(count);
        self.bytes_in_flight = average_bytes * self.records_in_flight;

        let topic = TopicId(self.topics.iter().position(|name| name.as_bytes() == record.topic()).unwrap_or(0));
        // A batch that was sent twice may come back without its offset.
        let partition = Partition { topic, number: record.partition() };
        match record.offset() {
            offset @ 0.. => self.end_offsets.insert(partition, offset + count as i64),
            _ => self.end_offsets.remove(&partition),
        };

        if let Some(bytes) = oversized_batch {
            self.note_oversized_batch(topic, bytes);
        } else if let Some(code) = record.error() {
            self.note_failure(self.classify(code, topic));
        }
    }

    /// Each of the batch's records may fit by itself, so none is refused yet.
    fn note_oversized_batch(&mut self, topic: TopicId, bytes: usize) {
        self.batch_limits.note_refusal(topic, bytes);
        let name = &self.topics[topic.0];
        let reason = format!("a batch of {bytes} bytes is too large for {name} (max.message.bytes)");
        self.note_failure(Failure::Aborted(reason));
    }

    /// One failure leads to aborts, and those must not hide it.
    pub fn note_failure(&mut self, failure: Failure) {
        if matches!(self.failure, None | Some(Failure::Aborted(_))) {
            self.failure = Some(failure);
        }
    }

    /// What the caller must do about a record that was not written.
    pub fn classify(&self, code: Code, topic: TopicId) -> Failure {
        let reason = format!("a write to {} failed: {code}", self.topics[topic.0]);
        let refused = |is_for_size| {
            let refusal = WriteRefusal { reason: format!("Kafka refuses it: {code}"), is_for_size };
            Failure::Refused { topic, refusal }
        };
        match code {
            Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => refused(true),
            Code::InvalidMessage
            | Code::InvalidMessageSize
            | Code::InvalidRecord
            | Code::InvalidDifferentRecord
            | Code::InvalidTimestamp
            | Code::PolicyViolation
            | Code::QueueFull => refused(false),
            // After an abort, the broker would miss the sequence numbers of what timed out.
            Code::MessageTimedOut if self.is_transactional => Failure::Broken(reason),
            Code::MessageTimedOut | Code::PurgeQueue | Code::PurgeInflight | Code::State => Failure::Aborted(reason),
            _ => Failure::Broken(reason),
        }
    }
}
