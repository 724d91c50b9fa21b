//! A consumer, and its events as batches.

mod subscriber;
mod unpacking;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use rdkafka::consumer::Consumer;
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use subscriber::Subscriber;
pub(super) use unpacking::limit_unpacked;

use super::events::{Happening, Message};
use super::retire::Retiring;
use super::troubles::{Contact, Troubles};
use super::{Batch, Polled, Rebalance, Result};
use crate::message::{Headers, Incoming, Partition, Record, TopicId, headers};

const MAX_RECORDS: usize = 512;
const MAX_BYTES: usize = 4 << 20;
const ARENA_BYTES: usize = 64 << 10;

pub struct Source {
    pub consumer: Retiring<Subscriber>,
    topics: Vec<Arc<str>>,
    /// Records are cut from this, so that one costs no allocation.
    arena: BytesMut,
    /// Partitions that are not to be read, each with whether librdkafka has been told.
    paused: BTreeMap<Partition, bool>,
    contact: Contact,
}

impl Source {
    pub(super) fn new(config: &ClientConfig, topics: Vec<Arc<str>>, troubles: Arc<Troubles>) -> Result<Self> {
        Ok(Self {
            consumer: Retiring::new(|| Subscriber::new(config))?,
            topics,
            arena: BytesMut::new(),
            paused: BTreeMap::new(),
            contact: Contact::new(troubles),
        })
    }

    pub fn list(&self, offsets: impl IntoIterator<Item = (Partition, Offset)>) -> Result<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            list.add_partition(&self.topics[partition.topic.0], partition.number).set_offset(offset)?;
        }
        Ok(list)
    }

    pub fn list_at(&self, offsets: &[(Partition, i64)]) -> Result<TopicPartitionList> {
        self.list(offsets.iter().map(|&(partition, offset)| (partition, Offset::Offset(offset))))
    }

    pub fn list_of(&self, partitions: &[Partition]) -> Result<TopicPartitionList> {
        self.list(partitions.iter().map(|&partition| (partition, Offset::Invalid)))
    }

    /// Waits for a first event, and then takes what is there. A failure may skip records, so it ends the source's use.
    pub fn poll(&mut self, wait: Duration) -> Result<Polled> {
        self.contact.check(self.consumer.client())?;
        let polled = self.take_events(wait)?;
        let unwanted = polled.batches.iter().filter_map(|Batch { partition, .. }| {
            *self.paused.get_mut(partition)? = true;
            Some(*partition)
        });
        let unwanted: Vec<_> = unwanted.collect();
        if !unwanted.is_empty() {
            self.consumer.pause(&self.list_of(&unwanted)?)?;
        }
        Ok(polled)
    }

    /// Each stops after its next batch, which shows that it has started. When librdkafka's thread starts a partition
    /// just as another pauses or resumes it, one of the two steps is dropped in silence, and it is never read.
    pub fn pause(&mut self, partitions: &[Partition]) {
        partitions.iter().for_each(|&partition| _ = self.paused.entry(partition).or_default());
    }

    pub fn resume(&mut self, partitions: &[Partition]) -> Result<()> {
        let stopped: Vec<_> =
            partitions.iter().copied().filter(|partition| self.paused.remove(partition) == Some(true)).collect();
        if !stopped.is_empty() {
            let list = self.list_of(&stopped)?;
            // The first is dropped if a rebalance begins just then. No other begins until that one is accepted.
            self.consumer.resume(&list)?;
            self.consumer.resume(&list)?;
        }
        Ok(())
    }

    fn take_events(&mut self, mut wait: Duration) -> Result<Polled> {
        let (mut polled, mut size) = (Polled::default(), 0);
        for _ in 0..MAX_RECORDS {
            let Some(event) = self.consumer.queue.next(std::mem::take(&mut wait)) else { break };
            match event.open() {
                Happening::Record(message) => {
                    let ((number, offset), record) = (message.position(), self.copy(&message));
                    size += record.size();
                    if let Some(batch) = self.batch(&mut polled.batches, message.topic(), number) {
                        batch.records.push(Incoming { offset, record });
                        batch.next = offset + 1;
                    }
                }
                Happening::PartitionEnd { topic, partition, offset } => {
                    self.batch(&mut polled.batches, topic.as_bytes(), partition)
                        .into_iter()
                        .for_each(|batch| batch.next = offset.max(batch.next));
                }
                Happening::Rebalance { is_assignment, partitions } => {
                    self.consumer.owe_answer(is_assignment, &partitions);
                    let partitions = partitions
                        .iter()
                        .filter_map(|(topic, number, _)| self.partition(topic.as_bytes(), *number))
                        .collect();
                    polled.rebalance = Some(match is_assignment {
                        true => Rebalance::Assigned(partitions),
                        false if self.consumer.assignment_lost() => Rebalance::Lost(partitions),
                        false => Rebalance::Revoked(partitions),
                    });
                    break;
                }
                other => self.contact.hear(other)?,
            }
            if size > MAX_BYTES {
                break;
            }
        }
        Ok(polled)
    }

    /// Partitions that are assigned start paused.
    pub fn accept(&mut self, rebalance: &Rebalance) -> Result<()> {
        match rebalance {
            Rebalance::Assigned(partitions) => self.assign(partitions, &self.list_of(partitions)?),
            Rebalance::Revoked(partitions) | Rebalance::Lost(partitions) => {
                // librdkafka would remember the pause if they came back.
                self.resume(partitions)?;
                let list = self.list_of(partitions)?;
                self.consumer.give_up(&list)
            }
        }
    }

    /// Accepts an assignment, and has each partition start at an offset, paused.
    pub fn accept_at(&mut self, starts: &[(Partition, i64)]) -> Result<()> {
        let partitions: Vec<_> = starts.iter().map(|(partition, _)| *partition).collect();
        self.assign(&partitions, &self.list_at(starts)?)
    }

    fn assign(&mut self, partitions: &[Partition], list: &TopicPartitionList) -> Result<()> {
        self.pause(partitions);
        self.consumer.take_up(list)
    }

    fn partition(&self, topic: &[u8], number: i32) -> Option<Partition> {
        Some(Partition { topic: TopicId(self.topics.iter().position(|name| name.as_bytes() == topic)?), number })
    }

    #[inline]
    fn batch<'b>(&self, batches: &'b mut Vec<Batch>, topic: &[u8], number: i32) -> Option<&'b mut Batch> {
        let is_its = |Batch { partition, .. }: &Batch| {
            partition.number == number && self.topics[partition.topic.0].as_bytes() == topic
        };
        match batches.iter().rposition(is_its) {
            Some(place) => batches.get_mut(place),
            None => Some(batches.push_mut(Batch {
                partition: self.partition(topic, number)?,
                records: Vec::new(),
                next: 0,
            })),
        }
    }

    #[inline]
    fn copy(&mut self, message: &Message) -> Record {
        let arena = &mut self.arena;
        let [key, value] = message.key_and_value().map(|bytes| {
            let bytes = bytes?;
            if arena.capacity() < bytes.len() {
                *arena = BytesMut::with_capacity(ARENA_BYTES.max(bytes.len()));
            }
            arena.extend_from_slice(bytes);
            Some(arena.split().freeze())
        });
        message.headers().for_each(|header| headers::pack(arena, header));
        let headers = Headers::from_packed(if arena.is_empty() { Bytes::new() } else { arena.split().freeze() });
        Record { key, value, headers, timestamp: message.timestamp() }
    }
}

#[cfg(test)]
mod tests {
    use rdkafka::mocking::MockCluster;
    use rdkafka::producer::DefaultProducerContext;

    use super::*;
    use crate::config::{Config, KafkaSettings};
    use crate::kafka::{Failure, Kafka};
    use crate::telemetry::Telemetry;

    fn source(cluster: &MockCluster<DefaultProducerContext>, offset_reset: &str) -> Source {
        cluster.create_topic("in", 1, 1).unwrap();
        let mut config = Config::load_with(None, &Default::default()).unwrap();
        config.kafka = KafkaSettings::for_broker(&cluster.bootstrap_servers());
        let kafka = Kafka::new(&config, Telemetry::silent(&config).runtime_logger()).unwrap();
        let mut settings = kafka.consumer_config("group", &[]).unwrap();
        Source::new(settings.set("auto.offset.reset", offset_reset), vec!["in".into()], kafka.troubles.clone()).unwrap()
    }

    #[test]
    fn an_offset_that_is_out_of_range_breaks_a_source_that_may_not_reset_it() {
        let cluster = MockCluster::new(1).unwrap();
        let mut source = source(&cluster, "error");
        source.accept_at(&[(Partition { topic: TopicId(0), number: 0 }, 1000)]).unwrap();
        let failure = (0..600).find_map(|_| source.poll(Duration::from_millis(100)).err());
        assert!(matches!(&failure, Some(Failure::Broken(text)) if text.contains("out of range")), "{failure:?}");
    }

    #[test]
    fn a_partition_that_left_while_paused_is_read_when_it_comes_back() {
        let cluster = MockCluster::new(1).unwrap();
        let mut source = source(&cluster, "earliest");
        let partition = Partition { topic: TopicId(0), number: 0 };
        for round in 0..2 {
            source.accept(&Rebalance::Assigned(vec![partition])).unwrap();
            let mut polls = (0..600).map(|_| source.poll(Duration::from_millis(100)).unwrap());
            assert!(polls.any(|polled| !polled.batches.is_empty()), "its end is not found in round {round}");
            assert!(source.paused[&partition]);
            source.accept(&Rebalance::Revoked(vec![partition])).unwrap();
        }
    }
}
