//! A consumer that answers its group to the last.

use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer, RebalanceProtocol};
use rdkafka::{ClientConfig, TopicPartitionList};

use crate::kafka::Result;
use crate::kafka::events::{Happening, Queue};

pub struct Subscriber {
    pub(super) queue: Queue,
    consumer: BaseConsumer,
    /// Whether it is an assignment, and its partitions. The group waits for the answer to this, even to close.
    unanswered: Option<(bool, TopicPartitionList)>,
}

impl Subscriber {
    pub(super) fn new(config: &ClientConfig) -> Result<Self> {
        let consumer: BaseConsumer = config.create()?;
        Ok(Self { queue: Queue::of(consumer.client()), consumer, unanswered: None })
    }

    /// Notes a rebalance that was taken from the queue.
    pub(super) fn owe_answer(&mut self, is_assignment: bool, partitions: &[(String, i32, i64)]) {
        let mut list = TopicPartitionList::new();
        partitions.iter().for_each(|(topic, number, _)| _ = list.add_partition(topic, *number));
        self.unanswered = Some((is_assignment, list));
    }

    /// Answers an assignment.
    pub(super) fn take_up(&mut self, partitions: &TopicPartitionList) -> Result<()> {
        self.unanswered = None;
        if self.is_eager() { Ok(self.assign(partitions)?) } else { Ok(self.incremental_assign(partitions)?) }
    }

    /// Answers a revocation.
    pub(super) fn give_up(&mut self, partitions: &TopicPartitionList) -> Result<()> {
        self.unanswered = None;
        if self.is_eager() { Ok(self.unassign()?) } else { Ok(self.incremental_unassign(partitions)?) }
    }

    fn is_eager(&self) -> bool {
        matches!(self.rebalance_protocol(), RebalanceProtocol::Eager)
    }

    fn answer_while_closing(&mut self) {
        if let Some((is_assignment, partitions)) = self.unanswered.take() {
            // Nobody is left to hear of a failure.
            let _ = if is_assignment { self.take_up(&partitions) } else { self.give_up(&partitions) };
        }
    }
}

impl std::ops::Deref for Subscriber {
    type Target = BaseConsumer;

    fn deref(&self) -> &BaseConsumer {
        &self.consumer
    }
}

impl Drop for Subscriber {
    /// Leaves the group without the tenth of a second that the rdkafka crate would take.
    fn drop(&mut self) {
        self.answer_while_closing();
        let began = Instant::now();
        let is_closing = self.close_queue().is_ok();
        while is_closing && !self.closed() {
            let wait = began.elapsed().clamp(Duration::from_millis(1), Duration::from_millis(100));
            let Some(event) = self.queue.next(wait) else { continue };
            if let Happening::Rebalance { is_assignment, partitions } = event.open() {
                self.owe_answer(is_assignment, &partitions);
                self.answer_while_closing();
            }
        }
    }
}
