//! A consumer that gives its records in batches, and whose partitions can be paused safely.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::batching::Batcher;
use super::close::TimedClose;
use super::error_log::ClientErrorLog;
use super::factory::ClientFactory;
use super::liveness::LivenessCheck;
use super::rebalance::GroupConsumer;
use crate::kafka::broker::{Batch, Polled, Rebalance};
use crate::kafka::failure::Result;
use crate::kafka::ffi::{EventKind, Queue, RebalanceEvent};
use crate::message::Partition;
use crate::telemetry::Account;

/// One poll ends after this many events, or once its records have more than this many bytes.
const MAX_POLL_EVENTS: usize = 512;
const MAX_POLL_BYTES: usize = 4 << 20;

pub struct KafkaConsumer {
    consumer: TimedClose<GroupConsumer>,
    batcher: Batcher,
    paused: BTreeMap<Partition, Pause>,
    liveness: LivenessCheck,
    needs_group: bool,
    /// That of the thread which made it.
    account: Option<Arc<Account>>,
}

/// Quirk "A pause that crosses a start is dropped".
/// So a partition is paused only after a batch has shown that it has started.
#[derive(Clone, Copy, PartialEq)]
enum Pause {
    AwaitingBatch,
    InForce,
}

impl KafkaConsumer {
    /// A topic's id is its index in `topics`.
    pub fn new(config: &ClientConfig, topics: Vec<Arc<str>>, factory: &ClientFactory) -> Result<Self> {
        Ok(Self {
            consumer: TimedClose::new(|| GroupConsumer::new(config, factory))?,
            batcher: Batcher::new(topics),
            paused: BTreeMap::new(),
            liveness: LivenessCheck::new(factory.errors.clone()),
            needs_group: true,
            account: Account::current(),
        })
    }

    /// For one that neither joins its group nor commits, and so works for a user with no right on any group.
    pub fn without_group(self) -> Self {
        Self { needs_group: false, ..self }
    }

    /// The rdkafka crate's consumer, for the calls that need no workaround. Never poll it.
    pub fn client(&self) -> &BaseConsumer {
        &self.consumer
    }

    pub fn queue(&self) -> &Queue<BaseConsumer> {
        &self.consumer.queue
    }

    pub(super) fn errors(&self) -> &ClientErrorLog {
        &self.liveness.errors
    }

    /// Waits for a first event, and then takes those that are there.
    /// A failure may have skipped records, so the consumer must not be used after one.
    pub fn poll(&mut self, wait: Duration) -> Result<Polled> {
        self.liveness.check(&**self.consumer)?;

        let mut batches = Vec::new();
        let rebalance = self.take_events(wait, &mut batches)?.map(|event| self.note_rebalance(event));
        self.put_pauses_in_force(&batches)?;
        if let Some(account) = &self.account {
            let records = batches.iter().flat_map(|batch| &batch.records);
            account.bytes_read.add(records.map(|incoming| incoming.record.content_size() as u64).sum());
        }
        Ok(Polled { batches, rebalance })
    }

    /// Stops at a rebalance, since what follows it belongs to another assignment.
    fn take_events(&mut self, mut wait: Duration, batches: &mut Vec<Batch>) -> Result<Option<RebalanceEvent>> {
        let mut bytes = 0;
        for _ in 0..MAX_POLL_EVENTS {
            let Some(event) = self.consumer.queue.poll(wait) else { break };
            wait = Duration::ZERO;
            match event.kind() {
                EventKind::Record(message) => bytes += self.batcher.add_record(batches, &message),
                EventKind::PartitionEnd(end) => self.batcher.add_partition_end(batches, &end),
                EventKind::Rebalance(rebalance) => return Ok(Some(rebalance)),
                // Quirk "A consumer looks for its group's coordinator unasked".
                EventKind::Error { code: RDKafkaErrorCode::GroupAuthorizationFailed, .. } if !self.needs_group => {}
                other => self.liveness.report(other)?,
            }
            if bytes > MAX_POLL_BYTES {
                break;
            }
        }
        Ok(None)
    }

    fn note_rebalance(&mut self, event: RebalanceEvent) -> Rebalance {
        let elements = event.partitions.iter();
        let partitions = elements.filter_map(|it| self.batcher.partition(it.topic.as_bytes(), it.partition)).collect();
        let rebalance = if event.is_assignment {
            Rebalance::Assigned(partitions)
        } else if self.consumer.assignment_lost() {
            Rebalance::Lost(partitions)
        } else {
            Rebalance::Revoked(partitions)
        };
        self.consumer.note_rebalance(event);
        rebalance
    }

    /// Each partition stops after its next batch.
    pub fn pause(&mut self, partitions: &[Partition]) {
        for &partition in partitions {
            self.paused.entry(partition).or_insert(Pause::AwaitingBatch);
        }
    }

    fn put_pauses_in_force(&mut self, batches: &[Batch]) -> Result<()> {
        let mut started = Vec::new();
        for batch in batches {
            if let Some(pause) = self.paused.get_mut(&batch.partition) {
                *pause = Pause::InForce;
                started.push(batch.partition);
            }
        }
        if !started.is_empty() {
            self.consumer.pause(&self.partition_list(&started))?;
        }
        Ok(())
    }

    pub fn resume(&mut self, partitions: &[Partition]) -> Result<()> {
        let mut stopped = Vec::new();
        for partition in partitions {
            if self.paused.remove(partition) == Some(Pause::InForce) {
                stopped.push(*partition);
            }
        }
        if !stopped.is_empty() {
            let list = self.partition_list(&stopped);
            // Quirk "A resume that crosses a rebalance is dropped". No second rebalance begins until that one is
            // accepted, so the second resume gets through.
            self.consumer.resume(&list)?;
            self.consumer.resume(&list)?;
        }
        Ok(())
    }

    /// Answers a rebalance. Partitions that are assigned start paused, at the group's offsets.
    pub fn accept(&mut self, rebalance: &Rebalance) -> Result<()> {
        match rebalance {
            Rebalance::Assigned(partitions) => {
                let list = self.partition_list(partitions);
                self.pause(partitions);
                self.consumer.answer_assignment(&list)
            }
            Rebalance::Revoked(partitions) | Rebalance::Lost(partitions) => {
                // Quirk "A pause outlives a revocation".
                self.resume(partitions)?;
                let list = self.partition_list(partitions);
                self.consumer.answer_revocation(&list)
            }
        }
    }

    /// Answers an assignment. Each partition starts paused, at its offset here.
    pub fn accept_at(&mut self, starts: &[(Partition, i64)]) -> Result<()> {
        let list = self.offset_list(starts)?;
        let partitions: Vec<_> = starts.iter().map(|(partition, _)| *partition).collect();
        self.pause(&partitions);
        self.consumer.answer_assignment(&list)
    }

    /// Partitions with offsets, as librdkafka takes them.
    pub fn offset_list(&self, offsets: &[(Partition, i64)]) -> Result<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        for &(partition, offset) in offsets {
            list.add_partition(self.topic_name(partition), partition.number).set_offset(Offset::Offset(offset))?;
        }
        Ok(list)
    }

    fn partition_list(&self, partitions: &[Partition]) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for &partition in partitions {
            list.add_partition(self.topic_name(partition), partition.number);
        }
        list
    }

    fn topic_name(&self, partition: Partition) -> &str {
        &self.batcher.topics[partition.topic.0]
    }
}
