//! Asks about consumer groups from outside them.

use std::time::Duration;

use rdkafka::TopicPartitionList;

use super::client::{KafkaConsumer, close_in_background};
use super::connection::Kafka;
use super::failure::Result;
use super::ffi::{GroupMember, PartitionOffset};
use crate::layout::TopicPartition;

/// Keeps its connection from one request to the next.
#[derive(Default)]
pub struct GroupAdmin {
    /// Quirk "Not coordinator crashes a client that has no group". So this is a consumer, and no admin client.
    consumer: Option<KafkaConsumer>,
}

impl GroupAdmin {
    pub fn members(&mut self, kafka: &Kafka, group: &str) -> Result<Vec<GroupMember>> {
        let backend = kafka.backend()?;
        self.ask(kafka, |consumer| backend.group_members(consumer, group))
    }

    pub(super) fn offsets(
        &mut self,
        kafka: &Kafka,
        group: &str,
        partitions: &TopicPartitionList,
    ) -> Result<Vec<PartitionOffset>> {
        self.ask(kafka, |consumer| consumer.list_group_offsets(group, Some(partitions)))
    }

    /// The partitions in which a group has an offset.
    pub fn partitions(&mut self, kafka: &Kafka, group: &str) -> Result<Vec<TopicPartition>> {
        let backend = kafka.backend()?;
        let offsets = self.ask(kafka, |consumer| backend.all_group_offsets(consumer, group))?;
        Ok(offsets.into_iter().map(|offset| (offset.topic, offset.partition)).collect())
    }

    pub fn delete(&mut self, kafka: &Kafka, group: &str) -> Result<()> {
        self.ask(kafka, |consumer| consumer.delete_group(group))
    }

    pub fn may_join(&mut self, kafka: &Kafka, group: &str) -> Result<bool> {
        self.ask(kafka, |consumer| consumer.may_join(group))
    }

    fn ask<T>(&mut self, kafka: &Kafka, request: impl FnOnce(&KafkaConsumer) -> Result<T>) -> Result<T> {
        let mut consumer = match self.consumer.take() {
            Some(consumer) => consumer,
            None => kafka.groupless_consumer(Vec::new(), &[])?,
        };
        // Its queue has only errors and log lines, which would pile up.
        let answer = consumer.poll(Duration::ZERO).and_then(|_| request(&consumer));
        if answer.is_ok() {
            self.consumer = Some(consumer);
        } else {
            // Quirk "A request that timed out is freed twice".
            close_in_background(consumer);
        }
        answer
    }
}
