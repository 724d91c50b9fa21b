//! Sends records, and holds transactions open.

use std::time::Duration;

use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::client::{Kafka, TIMEOUT};
use super::record::Record;

impl Kafka {
    /// An idempotent producer that partitions as Java's does. `settings` come on top of that.
    pub fn producer(&self, settings: &[(&str, &str)]) -> Sender {
        let mut config = self.config();
        config.set("enable.idempotence", "true");
        config.set("partitioner", "murmur2_random");
        config.set("message.max.bytes", "50000000");
        for (name, value) in settings {
            config.set(*name, *value);
        }
        Sender(config.create_with_context(AssertDelivery).unwrap())
    }
}

/// A producer that waits for the delivery of what it sends.
pub struct Sender(pub BaseProducer<AssertDelivery>);

/// A producer's context that fails the test if a record is not delivered.
pub struct AssertDelivery;

impl ClientContext for AssertDelivery {}

impl ProducerContext for AssertDelivery {
    type DeliveryOpaque = ();

    fn delivery(&self, report: &DeliveryResult, (): ()) {
        if let Err((error, _)) = report {
            panic!("a record was not delivered: {error:?}");
        }
    }
}

impl Sender {
    /// Sends records, and returns once all are written.
    pub fn send(&self, topic: &str, records: impl IntoIterator<Item = impl Into<Record>>) {
        for record in records {
            self.enqueue(topic, &record.into());
        }
        while self.0.in_flight_count() > 0 {
            self.0.poll(Duration::from_millis(2));
        }
    }

    /// Waits while the producer's queue is full.
    fn enqueue(&self, topic: &str, record: &Record) {
        let mut pending = BaseRecord {
            key: record.key.as_ref(),
            payload: record.value.as_ref(),
            headers: headers_of(record),
            timestamp: record.timestamp,
            partition: record.partition,
            ..BaseRecord::to(topic)
        };
        while let Err((error, unsent)) = self.0.send(pending) {
            assert_eq!(error.rdkafka_error_code(), Some(RDKafkaErrorCode::QueueFull));
            self.0.poll(Duration::from_millis(10));
            pending = unsent;
        }
    }

    /// Opens a transaction that has, for each group, an offset in a topic's first partition.
    pub fn hold_offsets(&self, kafka: &Kafka, groups: &[String], topic: &str) {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(topic, 0, Offset::Offset(0)).unwrap();
        self.0.init_transactions(TIMEOUT).unwrap();
        self.0.begin_transaction().unwrap();
        for group in groups {
            let client = kafka.group_client(group);
            self.0.send_offsets_to_transaction(&offsets, &client.group_metadata().unwrap(), TIMEOUT).unwrap();
        }
    }

    /// Aborts the open transaction.
    pub fn abort(&self) {
        self.0.abort_transaction(TIMEOUT).unwrap();
    }
}

/// Tests send header names that are not UTF-8, for which rdkafka has no type.
#[allow(unsafe_code)]
fn headers_of(record: &Record) -> Option<OwnedHeaders> {
    if record.headers.is_empty() {
        return None;
    }
    let mut headers = OwnedHeaders::new();
    for (name, value) in &record.headers {
        // SAFETY: rdkafka only passes the bytes on.
        let key = unsafe { str::from_utf8_unchecked(name) };
        headers = headers.insert(Header { key, value: value.as_ref() });
    }
    Some(headers)
}
