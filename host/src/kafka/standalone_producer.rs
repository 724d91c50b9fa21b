//! Producers for everything but a worker: the commands, the control topic and stored layouts.

use rdkafka::ClientConfig;
use rdkafka::consumer::Consumer;

use super::client::{KafkaConsumer, KafkaProducer, config, offsets};
use super::connection::Kafka;
use super::failure::Result;
use super::ffi::ProducerTopic;
use crate::layout::{GroupOffset, TopicPartition};

const BUFFER_BYTES: usize = 16 << 20;

impl Kafka {
    /// A topic's id is its index in `topics`. The producer gives up on a record after half a minute.
    pub fn producer(&self, topics: &[&str], max_record_bytes: usize) -> Result<KafkaProducer> {
        self.open_producer(&self.producer_config(max_record_bytes), topics)
    }

    /// The same with transactions. It fences every earlier producer with this id.
    pub fn transactional_producer(&self, topics: &[&str], max_record_bytes: usize, id: &str) -> Result<KafkaProducer> {
        let mut config = self.producer_config(max_record_bytes);
        if let Some(id) = self.backend()?.transactional_id(id) {
            config::make_transactional(&mut config, &id);
        }
        self.open_producer(&config, topics)
    }

    fn producer_config(&self, max_record_bytes: usize) -> ClientConfig {
        let max_record_bytes = max_record_bytes.to_string();
        let defaults = [("message.max.bytes", &*max_record_bytes), ("message.timeout.ms", "30000"), ("linger.ms", "2")];
        config::producer(&self.settings, &defaults)
    }

    fn open_producer(&self, config: &ClientConfig, topics: &[&str]) -> Result<KafkaProducer> {
        let topics: Vec<_> = topics.iter().map(|&name| ProducerTopic { name: name.into(), is_written: true }).collect();
        KafkaProducer::new(config, &topics, BUFFER_BYTES, &self.factory)
    }

    /// Flushes `producer`, and commits offsets for a group that has no members.
    /// If the producer has transactions, both happen or neither.
    pub fn commit_with_offsets(
        &self,
        producer: &mut KafkaProducer,
        group: &str,
        offsets: &[(TopicPartition, GroupOffset)],
    ) -> Result<()> {
        let config = self.standalone_config(group, &[])?;
        let mut consumer = KafkaConsumer::new(&config, Vec::new(), &self.factory)?;
        let offsets = offsets::commit_list(offsets.iter().map(|(partition, offset)| (partition.clone(), offset)))?;

        producer.flush()?;
        match consumer.client().group_metadata() {
            Some(group) if producer.is_transactional() => producer.commit_transaction(offsets, group),
            _ => self.backend()?.set_offsets(&mut consumer, &offsets),
        }
    }
}
