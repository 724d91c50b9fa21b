//! Notices a partition whose committed offset Kafka holds back. The consumer waits for one in silence.

use std::time::{Duration, Instant};

use crate::kafka::{Broker, Result};
use crate::message::Partition;

/// By default Kafka has ended a dead host's transaction within this.
const USUAL_WAIT: Duration = Duration::from_secs(20);
const ASKING_INTERVAL: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Vigil {
    /// Partitions that are not known to have an offset, and when to ask next.
    unconfirmed: Vec<Partition>,
    due: Option<Instant>,
    held_back: Option<Partition>,
}

impl Vigil {
    pub fn add(&mut self, partitions: &[Partition], now: Instant) {
        self.unconfirmed.extend(partitions);
        self.due.get_or_insert(now + USUAL_WAIT);
    }

    pub fn remove(&mut self, partitions: &[Partition]) {
        self.unconfirmed.retain(|partition| !partitions.contains(partition));
        self.held_back.take_if(|partition| partitions.contains(partition));
    }

    /// Asks about one partition of those that the consumer has given nothing of.
    pub fn look(&mut self, broker: &mut impl Broker, has_begun: impl Fn(&Partition) -> bool) -> Result<()> {
        if self.due.is_none_or(|due| broker.now().instant < due) {
            return Ok(());
        }
        self.unconfirmed.retain(|partition| !has_begun(partition));
        (self.held_back, self.due) = match self.unconfirmed.last() {
            None => (None, None),
            Some(&last) if broker.committed(last)?.is_none() => {
                (Some(last), Some(broker.now().instant + ASKING_INTERVAL))
            }
            Some(_) => {
                self.unconfirmed.pop();
                (None, self.due)
            }
        };
        Ok(())
    }

    pub fn held_back(&self) -> Option<Partition> {
        self.held_back
    }
}
