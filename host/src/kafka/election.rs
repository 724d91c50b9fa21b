//! Elects one process as the leader, through a consumer group. The member that gets a topic's partition 0 leads.

use std::time::Duration;

use rdkafka::consumer::Consumer;

use super::broker::Rebalance;
use super::client::KafkaConsumer;
use super::connection::Kafka;
use super::failure::Result;

/// This process's membership of the group. Dropping it gives up the lead.
pub struct LeaderElection {
    consumer: KafkaConsumer,
}

/// A change in whether this process leads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leadership {
    Gained,
    Lost,
}

impl LeaderElection {
    pub fn join(kafka: &Kafka, group: &str, topic: &str) -> Result<Self> {
        let config = kafka.standalone_config(group, &[])?;
        let consumer = KafkaConsumer::new(&config, vec![topic.into()], &kafka.factory)?;
        consumer.client().subscribe(&[topic])?;
        Ok(Self { consumer })
    }

    pub fn poll(&mut self, wait: Duration) -> Result<Option<Leadership>> {
        let Some(rebalance) = self.consumer.poll(wait)?.rebalance else { return Ok(None) };
        self.consumer.accept(&rebalance)?;

        let (partitions, change) = match rebalance {
            Rebalance::Assigned(partitions) => (partitions, Leadership::Gained),
            Rebalance::Revoked(partitions) | Rebalance::Lost(partitions) => (partitions, Leadership::Lost),
        };
        if partitions.iter().any(|partition| partition.number == 0) { Ok(Some(change)) } else { Ok(None) }
    }
}
