//! Reads a topic as it is written.

use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Offset, TopicPartitionList};
use weir_tests::Rig;

pub struct Tail(BaseConsumer);

impl Tail {
    pub fn of(rig: &Rig, topic: &str) -> Self {
        let (topic, mut list) = (rig.name(topic), TopicPartitionList::new());
        let consumer: BaseConsumer =
            rig.kafka.config().set("group.id", &rig.id).set("enable.auto.commit", "false").create().unwrap();
        list.add_partition_range(&topic, 0, rig.kafka.partitions(&topic) - 1);
        list.set_all_offsets(Offset::Offset(0)).and_then(|()| consumer.assign(&list)).unwrap();
        // Lets it connect before anything is timed.
        std::thread::sleep(Duration::from_millis(500));
        Self(consumer)
    }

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
