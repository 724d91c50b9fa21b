//! [`Broker`] on librdkafka: one worker's clients, from when it connects until it stops or they break.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer;

use super::REQUEST_TIMEOUT;
use super::broker::{Batch, Broker, Commit, GroupOffsets, Inspect, Now, Polled, Rebalance};
use super::client::{KafkaConsumer, RecordDeletion, offsets};
use super::connection::Kafka;
use super::failure::Result;
use super::inspector::Inspector;
use super::reader::PartitionReader;
use super::worker_clients::{ClientOptions, open_consumer, open_producer};
use super::worker_producer::WorkerProducer;
use crate::layout::{GroupOffset, Layout};
use crate::message::{Outgoing, Partition, TopicId};
use crate::parts::{TopicInfo, Topology};
use crate::telemetry::clock;

/// These waits are short, since the worker must go on polling its group.
const POLL_WAIT: Duration = Duration::from_millis(50);
const COMMITTED_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a static member polls, so that it can leave its group.
const LEAVE_TIME: Duration = Duration::from_secs(1);

pub struct KafkaBroker {
    consumer: KafkaConsumer,
    producer: WorkerProducer,
    inspector: Inspector,
    restore_reader: Option<RestoreReader>,
    deletion: Option<RecordDeletion>,
    topic_info: Vec<TopicInfo>,
    topology: Arc<Topology>,
    kafka: Arc<Kafka>,
}

/// The consumer that reads outside the group, which is there only while state is restored.
struct RestoreReader {
    reader: PartitionReader,
    /// The partition and the offset that it will read next.
    position: Option<(Partition, i64)>,
}

impl KafkaBroker {
    /// Creates the application's own topics, and joins its group. `topology` is bound to `layout`.
    pub fn open(
        kafka: &Arc<Kafka>,
        topology: &Arc<Topology>,
        layout: &Layout,
        options: &ClientOptions,
        inspector: Inspector,
    ) -> Result<Self> {
        let mut topic_info = kafka.prepare_topics(topology)?;
        topology.apply_stored_states(layout, &mut topic_info);

        let consumer = open_consumer(kafka, topology, options)?;
        let mut producer = open_producer(kafka, topology, options, &mut topic_info)?;
        let inputs: Vec<_> = topology.topics.iter().filter(|topic| topic.is_read).map(|topic| &*topic.name).collect();
        consumer.client().subscribe(&inputs)?;
        producer.for_use()?.prefetch_producer_id();

        Ok(Self {
            consumer,
            producer,
            inspector,
            restore_reader: None,
            deletion: None,
            topic_info,
            topology: topology.clone(),
            kafka: kafka.clone(),
        })
    }

    fn is_static_member(&self) -> bool {
        let settings = &self.kafka.settings;
        settings.common.contains_key("group.instance.id") || settings.consumer.contains_key("group.instance.id")
    }

    fn open_restore_reader(&self) -> Result<RestoreReader> {
        let topics = self.topology.topics.iter().map(|topic| topic.name.clone()).collect();
        Ok(RestoreReader { reader: self.kafka.reader(topics)?, position: None })
    }
}

impl RestoreReader {
    fn read(&mut self, partition: Partition, from: i64) -> Result<Batch> {
        if self.position != Some((partition, from)) {
            self.reader.assign(&[(partition, from)])?;
        }
        let polled = self.reader.poll(POLL_WAIT)?.into_iter().find(|batch| batch.partition == partition);
        let mut batch = polled.unwrap_or(Batch { partition, records: Vec::new(), next: from });
        batch.next = batch.next.max(from);
        self.position = Some((partition, batch.next));
        Ok(batch)
    }
}

impl Broker for KafkaBroker {
    fn now(&self) -> Now {
        Now { instant: Instant::now(), millis: clock::millis() }
    }

    fn topic_info(&self) -> &[TopicInfo] {
        &self.topic_info
    }

    fn inspector(&mut self) -> &mut dyn Inspect {
        &mut self.inspector
    }

    /// Quirk "A consumer reads on in a topic that was created again".
    fn find_replaced(&mut self, topics: &[TopicId]) -> Result<Option<TopicId>> {
        if topics.is_empty() {
            return Ok(None);
        }
        let name_and_id = |&topic: &TopicId| (&*self.topology.topic(topic).name, self.topic_info[topic.0].id);
        let known: Vec<_> = topics.iter().map(name_and_id).collect();
        let replaced = self.kafka.backend()?.find_replaced_topic(&self.kafka.admin, &known)?;
        Ok(replaced.map(|index| topics[index]))
    }

    fn poll(&mut self, wait: Duration) -> Result<Polled> {
        self.producer.poll()?;
        if !wait.is_zero() && self.producer.may_linger() {
            let polled = self.consumer.poll(Duration::ZERO)?;
            if !polled.batches.is_empty() || polled.rebalance.is_some() {
                return Ok(polled);
            }
            self.producer.stop_lingering();
        }
        self.consumer.poll(wait)
    }

    fn assign(&mut self, starts: &[(Partition, i64)]) -> Result<()> {
        self.consumer.accept_at(starts)
    }

    fn unassign(&mut self, rebalance: &Rebalance) -> Result<()> {
        self.consumer.accept(rebalance)
    }

    fn leave(&mut self) {
        // Any other member leaves when it closes.
        if !self.is_static_member() {
            return;
        }
        // It leaves once its partitions are revoked, and only if it is not closing by then.
        self.consumer.client().unsubscribe();
        let deadline = Instant::now() + LEAVE_TIME;
        while Instant::now() < deadline {
            let Ok(polled) = self.consumer.poll(POLL_WAIT) else { return };
            if let Some(rebalance) = polled.rebalance {
                let _ = self.consumer.accept(&rebalance);
            }
        }
    }

    fn set_paused(&mut self, partitions: &[Partition], paused: bool) -> Result<()> {
        if paused {
            self.consumer.pause(partitions);
            Ok(())
        } else {
            self.consumer.resume(partitions)
        }
    }

    fn seek(&mut self, offsets: &[(Partition, i64)]) -> Result<()> {
        if offsets.is_empty() {
            return Ok(());
        }
        let results = self.consumer.client().seek_partitions(self.consumer.offset_list(offsets)?, REQUEST_TIMEOUT)?;
        for element in results.elements() {
            element.error()?;
        }
        Ok(())
    }

    fn committed(&mut self, partitions: &[Partition]) -> Result<Option<GroupOffsets>> {
        let partitions: Vec<_> = partitions.iter().map(|&partition| self.topology.topic_partition(partition)).collect();
        offsets::committed(self.consumer.client(), &partitions, COMMITTED_TIMEOUT)
    }

    fn stable_end(&mut self, partition: Partition) -> Result<i64> {
        let (topic, number) = self.topology.topic_partition(partition);
        let (_start, end) = self.consumer.client().fetch_watermarks(&topic, number, REQUEST_TIMEOUT)?;
        Ok(end)
    }

    fn send(&mut self, outgoing: &Outgoing) -> Result<()> {
        self.producer.for_use()?.send(outgoing)
    }

    fn flush(&mut self) -> Result<Vec<(Partition, i64)>> {
        self.producer.if_open().map_or(Ok(Vec::new()), |producer| producer.flush())
    }

    fn commit(&mut self, offsets: &[(Partition, GroupOffset)]) -> Result<Commit> {
        let named = offsets.iter().map(|(partition, offset)| (self.topology.topic_partition(*partition), offset));
        let list = offsets::commit_list(named)?;
        if self.topology.exactly_once {
            self.kafka.backend()?.commit_exactly_once(&self.consumer, self.producer.for_use()?, list)
        } else {
            offsets::commit(self.consumer.client(), &list)
        }
    }

    fn abort(&mut self) -> Result<()> {
        self.producer.if_open().map_or(Ok(()), |producer| producer.abort())
    }

    fn read(&mut self, partition: Partition, from: i64) -> Result<Batch> {
        let reader = match self.restore_reader.take() {
            Some(reader) => reader,
            None => self.open_restore_reader()?,
        };
        self.restore_reader.insert(reader).read(partition, from)
    }

    fn stop_reading(&mut self) {
        self.restore_reader = None;
    }

    fn trim(&mut self, offsets: &[(Partition, i64)]) {
        if let (Ok(backend), Ok(before)) = (self.kafka.backend(), self.consumer.offset_list(offsets)) {
            self.deletion = backend.delete_records(&self.kafka.admin.lease(), &before);
        }
    }

    fn take_trimmed(&mut self) -> Option<std::result::Result<(), String>> {
        let outcome = self.deletion.as_mut()?.outcome()?;
        self.deletion = None;
        Some(outcome)
    }
}
