//! Has Kafka delete the records of repartition and replay topics that are processed and committed.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::context::WorkerContext;
use super::failure_log::FailureLog;
use crate::kafka::Broker;
use crate::message::Partition;

const TRIM_INTERVAL: Duration = Duration::from_secs(30);

/// The offsets before which partitions can be trimmed. It never waits for the broker's answer.
pub struct Trimmer {
    due: Instant,
    /// The committed offsets that the broker has not yet been asked to trim to.
    waiting: BTreeMap<Partition, i64>,
    /// The offsets of the request that the broker has yet to answer.
    in_flight: BTreeMap<Partition, i64>,
    failures: FailureLog,
}

impl Trimmer {
    pub fn new(context: &WorkerContext, now: Instant) -> Self {
        let action = "delete what it has processed from its own topics, which grow meanwhile";
        Self {
            due: now + TRIM_INTERVAL,
            waiting: BTreeMap::new(),
            in_flight: BTreeMap::new(),
            failures: FailureLog::new(context, "trim", action),
        }
    }

    pub fn note_committed(&mut self, partition: Partition, offset: i64) {
        if offset > 0 {
            self.waiting.insert(partition, offset);
        }
    }

    /// Takes the answer to the last request if it has come, and makes the next request if that is due.
    pub fn run(&mut self, broker: &mut impl Broker, context: &WorkerContext) {
        let now = broker.now().instant;
        if let Some(answer) = broker.take_trimmed() {
            self.note_answer(answer, context);
        }

        if now >= self.due && !self.waiting.is_empty() {
            self.due = now + TRIM_INTERVAL;
            self.in_flight = std::mem::take(&mut self.waiting);
            broker.trim(&Vec::from_iter(self.in_flight.clone()));
        }
    }

    fn note_answer(&mut self, answer: Result<(), String>, context: &WorkerContext) {
        let requested = std::mem::take(&mut self.in_flight);
        match answer {
            Ok(()) => self.failures.note_success(),
            Err(cause) => {
                // The offsets are asked for again, unless later ones are waiting.
                for (partition, offset) in requested {
                    self.waiting.entry(partition).or_insert(offset);
                }
                self.failures.note_failure(cause, context);
            }
        }
    }
}
