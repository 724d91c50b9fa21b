//! Reads a topic as it is written.

use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Offset, TopicPartitionList};
use weir_tests::Rig;

/// A consumer of all of a topic's partitions, from the first records that they still have.
pub struct Tail(BaseConsumer);

impl Tail {
    pub fn of(rig: &Rig, topic: &str) -> Self {
        let topic = rig.name(topic);
        let consumer: BaseConsumer =
            rig.kafka.config().set("group.id", &rig.id).set("enable.auto.commit", "false").create().unwrap();
        let mut partitions = TopicPartitionList::new();
        for partition in 0..rig.kafka.partitions(&topic) {
            // From `Offset::Beginning`, the consumer would still be looking for its offsets when the timing starts.
            let (first, _) = consumer.fetch_watermarks(&topic, partition, Duration::from_secs(60)).unwrap();
            partitions.add_partition_offset(&topic, partition, Offset::Offset(first)).unwrap();
        }
        consumer.assign(&partitions).unwrap();
        // The consumer gets time to connect before anything is timed.
        std::thread::sleep(Duration::from_millis(500));
        Self(consumer)
    }

    /// Waits for the next record.
    pub fn next(&self) -> BorrowedMessage<'_> {
        let began = Instant::now();
        loop {
            assert!(began.elapsed() < Duration::from_secs(60), "no output comes");
            if let Some(record) = self.0.poll(Duration::from_secs(1)) {
                return record.unwrap();
            }
        }
    }
}
