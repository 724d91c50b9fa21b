//! Reads a topic from its beginning to its present end.

use std::collections::HashSet;
use std::ffi::CStr;
use std::ptr;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::BorrowedMessage;
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{Message, Offset, TopicPartitionList, bindings};

use super::client::{Kafka, TIMEOUT};
use super::record::Record;
use crate::wait::until;

impl Kafka {
    /// The committed records that a topic has now, partition by partition.
    #[track_caller]
    pub fn read(&self, topic: &str) -> Vec<Record> {
        let mut records = Vec::new();
        self.visit(topic, |message| records.push(to_record(message)));
        records.sort_by_key(|record| record.partition);
        records
    }

    /// Calls `visit` with each committed record that a topic has now, and keeps none of them.
    ///
    /// It waits for the topic to exist, so one that is absent fails the test.
    #[track_caller]
    pub fn visit(&self, topic: &str, mut visit: impl FnMut(&BorrowedMessage)) {
        let (_, leaders) = until(|| (topic, self.leaders(topic)), |(_, leaders)| !leaders.is_empty());
        let partition_count = leaders.len();
        let consumer = self.consumer_from_beginning(topic, partition_count as i32);

        let mut ended_partitions = HashSet::new();
        let mut last_record_at = Instant::now();
        while ended_partitions.len() < partition_count {
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => {
                    visit(&message);
                    last_record_at = Instant::now();
                }
                Some(Err(KafkaError::PartitionEOF(partition))) => {
                    ended_partitions.insert(partition);
                }
                other => assert!(last_record_at.elapsed() < TIMEOUT, "{topic} cannot be read: {other:?}"),
            }
        }
    }

    fn consumer_from_beginning(&self, topic: &str, partition_count: i32) -> BaseConsumer {
        let mut config = self.config();
        config.set("group.id", "tests");
        config.set("enable.auto.commit", "false");
        config.set("isolation.level", "read_committed");
        config.set("enable.partition.eof", "true");
        config.set("fetch.wait.max.ms", "10");
        config.set("fetch.queue.backoff.ms", "5");
        let consumer: BaseConsumer = config.create().unwrap();

        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_range(topic, 0, partition_count - 1);
        partitions.set_all_offsets(Offset::Beginning).unwrap();
        consumer.assign(&partitions).unwrap();
        consumer
    }
}

fn to_record(message: &BorrowedMessage) -> Record {
    Record {
        key: message.key().map(Vec::from),
        value: message.payload().map(Vec::from),
        headers: copy_headers(message),
        timestamp: message.timestamp().to_millis(),
        partition: Some(message.partition()),
    }
}

/// This calls librdkafka, since rdkafka panics on a header name that is not UTF-8.
#[allow(unsafe_code)]
fn copy_headers(message: &BorrowedMessage) -> Vec<(Vec<u8>, Option<Vec<u8>>)> {
    let mut headers = Vec::new();
    let mut list = ptr::null_mut();
    // SAFETY: the message is live. The list stays null if it has no headers.
    unsafe { bindings::rd_kafka_message_headers(message.ptr(), &mut list) };
    if list.is_null() {
        return headers;
    }

    loop {
        let mut name = ptr::null();
        let mut value = ptr::null();
        let mut size = 0;
        // SAFETY: the list, and the names and values in it, belong to the live message and are copied.
        unsafe {
            let status = bindings::rd_kafka_header_get_all(list, headers.len(), &mut name, &mut value, &mut size);
            if status != RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR {
                return headers;
            }
            let name = CStr::from_ptr(name).to_bytes().to_vec();
            let value =
                if value.is_null() { None } else { Some(std::slice::from_raw_parts(value.cast(), size).to_vec()) };
            headers.push((name, value));
        }
    }
}
