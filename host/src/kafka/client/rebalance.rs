//! A consumer that answers every rebalance, even while it closes.
//!
//! Quirk "A consumer does not close until its rebalance is answered".

use std::ops::Deref;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer, RebalanceProtocol};
use rdkafka::{ClientConfig, TopicPartitionList};

use super::factory::ClientFactory;
use crate::config::Clients;
use crate::kafka::failure::Result;
use crate::kafka::ffi::{EventKind, Queue, RebalanceEvent};

pub struct GroupConsumer {
    pub queue: Queue<BaseConsumer>,
    /// A rebalance that was taken from the queue, and for which the group still waits.
    unanswered: Option<RebalanceEvent>,
}

impl GroupConsumer {
    pub fn new(config: &ClientConfig, factory: &ClientFactory) -> Result<Self> {
        Ok(Self { queue: factory.create(config, Clients::Consumers)?, unanswered: None })
    }

    /// Remembers a rebalance, so that a close can answer it if the caller does not.
    pub fn note_rebalance(&mut self, rebalance: RebalanceEvent) {
        self.unanswered = Some(rebalance);
    }

    pub fn answer_assignment(&mut self, partitions: &TopicPartitionList) -> Result<()> {
        self.unanswered = None;
        if self.is_eager() { Ok(self.assign(partitions)?) } else { Ok(self.incremental_assign(partitions)?) }
    }

    pub fn answer_revocation(&mut self, partitions: &TopicPartitionList) -> Result<()> {
        self.unanswered = None;
        if self.is_eager() { Ok(self.unassign()?) } else { Ok(self.incremental_unassign(partitions)?) }
    }

    fn is_eager(&self) -> bool {
        matches!(self.rebalance_protocol(), RebalanceProtocol::Eager)
    }

    /// Discards the next event, unless it is a rebalance.
    fn poll_rebalance(&self, wait: Duration) -> Option<RebalanceEvent> {
        match self.queue.poll(wait)?.kind() {
            EventKind::Rebalance(rebalance) => Some(rebalance),
            _ => None,
        }
    }

    fn answer_while_closing(&mut self, rebalance: RebalanceEvent) {
        let mut list = TopicPartitionList::new();
        for element in &rebalance.partitions {
            list.add_partition(&element.topic, element.partition);
        }
        // Nobody is left to hear of a failure.
        let _ = if rebalance.is_assignment { self.answer_assignment(&list) } else { self.answer_revocation(&list) };
    }
}

impl Deref for GroupConsumer {
    type Target = BaseConsumer;

    fn deref(&self) -> &BaseConsumer {
        self.queue.client()
    }
}

impl Drop for GroupConsumer {
    /// Leaves the group without the tenth of a second that the rdkafka crate's own drop would take.
    fn drop(&mut self) {
        if let Some(rebalance) = self.unanswered.take() {
            self.answer_while_closing(rebalance);
        }

        let began = Instant::now();
        if self.close_queue().is_err() {
            return;
        }
        while !self.closed() {
            // Nothing wakes the poll when the close is done, so it starts short.
            let wait = began.elapsed().clamp(Duration::from_millis(1), Duration::from_millis(100));
            if let Some(rebalance) = self.poll_rebalance(wait) {
                self.answer_while_closing(rebalance);
            }
        }
    }
}
