//! The benchmarks' upper limit: rdkafka copies one topic to another, with no JSON, Wasm or telemetry.
//!
//! Its arguments are the brokers, the group and the two topics.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord};
use rdkafka::{ClientConfig, Message};

// The same as weir's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let [_, brokers, group, from, to] = &std::env::args().collect::<Vec<_>>()[..] else {
        panic!("give BROKERS GROUP FROM TO")
    };
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", brokers)
        .set("group.id", group)
        .set("auto.offset.reset", "earliest")
        .set("fetch.queue.backoff.ms", "2");
    config.set("enable.idempotence", "true").set("partitioner", "murmur2_random").set("socket.nagle.disable", "true");
    let (consumer, producer): (BaseConsumer, BaseProducer) = (config.create().unwrap(), config.create().unwrap());
    consumer.subscribe(&[from]).unwrap();
    for turn in 0_u64.. {
        if let Some(Ok(message)) = consumer.poll(Duration::from_millis(100)) {
            let mut record = BaseRecord {
                key: message.key(),
                payload: message.payload(),
                timestamp: message.timestamp().to_millis(),
                ..BaseRecord::to(to)
            };
            while let Err((_, unsent)) = producer.send(record) {
                producer.poll(Duration::from_millis(1));
                record = unsent;
            }
        }
        if turn % 256 == 0 {
            producer.poll(Duration::ZERO);
        }
    }
}
