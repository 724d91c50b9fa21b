//! One worker's clients, from when it connects until it stops or they break.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{CommitMode, Consumer, ConsumerGroupMetadata};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{TopicPartitionList, bindings as sys};

use super::admin::Trimming;
use super::clients::{ClientOptions, Clients};
use super::source::Source;
use super::{
    Batch, Broker, Commit, Failure, GroupOffsets, Inspect, Inspector, Kafka, KafkaProducer, Now, PATIENCE,
    PartitionReader, Polled, Rebalance, Result, offsets,
};
use crate::layout::{GroupOffset, Layout, TopicPartition};
use crate::message::{Outgoing, Partition, TopicId};
use crate::parts::{TopicInfo, Topology};
use crate::telemetry::clock;

pub struct KafkaBroker {
    source: Source,
    sink: KafkaProducer,
    inspector: Inspector,
    /// While state is restored, with the place that it is at.
    reader: Option<(PartitionReader, Option<(Partition, i64)>)>,
    trimming: Option<Trimming>,
    topic_info: Vec<TopicInfo>,
    topology: Arc<Topology>,
    kafka: Arc<Kafka>,
}

impl KafkaBroker {
    /// Creates the application's own topics, and joins its group. `topology` is bound to `layout`.
    pub fn open(
        kafka: &Arc<Kafka>,
        (topology, layout): (&Arc<Topology>, &Layout),
        seating: &ClientOptions,
        inspector: Inspector,
    ) -> Result<Self> {
        let mut topic_info = kafka.prepare(topology)?;
        topology.note_states(layout, &mut topic_info);
        let Clients { source, sink } = Clients::open(kafka, topology, seating, &mut topic_info)?;
        let read: Vec<_> = topology.topics.iter().filter(|topic| topic.is_read).map(|topic| &*topic.name).collect();
        source.consumer.subscribe(&read)?;
        sink.connect();
        let (topology, kafka) = (topology.clone(), kafka.clone());
        Ok(Self { source, sink, inspector, reader: None, trimming: None, topic_info, topology, kafka })
    }

    fn place(&self, partition: Partition) -> TopicPartition {
        self.topology.place(partition)
    }

    /// A commit that meets a rebalance waits it out, and then fails for its old generation.
    fn commit_across_rebalance(&self, offsets: &TopicPartitionList) -> KafkaResult<()> {
        let (consumer, mut tries) = (&self.source.consumer, 0..50);
        loop {
            match consumer.commit(offsets, CommitMode::Sync) {
                Err(KafkaError::ConsumerCommit(Code::IllegalGeneration | Code::RebalanceInProgress))
                    if !consumer.assignment_lost() && tries.next().is_some() =>
                {
                    std::thread::sleep(Duration::from_millis(20))
                }
                outcome => return outcome,
            }
        }
    }

    /// The broker fences by this, but lets through what comes with no member id.
    #[allow(unsafe_code)]
    fn membership(&self) -> Option<ConsumerGroupMetadata> {
        let consumer = &self.source.consumer;
        let membership = consumer.group_metadata()?;
        // SAFETY: the client is live, and the copy is read before it is destroyed.
        let is_member = unsafe {
            let copy = sys::rd_kafka_consumer_group_metadata(consumer.client().native_ptr()).as_mut()?;
            let has_id = !super::events::text(sys::rd_kafka_consumer_group_metadata_member_id(copy)).is_empty();
            let generation = sys::rd_kafka_consumer_group_metadata_generation_id(copy);
            sys::rd_kafka_consumer_group_metadata_destroy(copy);
            has_id && generation >= 0
        };
        (is_member && !consumer.assignment_lost()).then_some(membership)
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

    fn find_replaced(&mut self, topics: &[TopicId]) -> Result<Option<TopicId>> {
        // The embedded broker cannot delete a topic.
        if topics.is_empty() || self.kafka.is_embedded()? {
            return Ok(None);
        }
        let name = |id: &TopicId| &*self.topology.topic(*id).name;
        let found = self.kafka.describe(&topics.iter().map(name).collect::<Vec<_>>())?;
        let is_replaced = |id: &&TopicId| found.get(name(id)).is_none_or(|topic| topic.id != self.topic_info[id.0].id);
        Ok(topics.iter().find(is_replaced).copied())
    }

    fn poll(&mut self, wait: Duration) -> Result<Polled> {
        self.sink.serve(Duration::ZERO)?;
        self.source.poll(wait)
    }

    fn assign(&mut self, starts: &[(Partition, i64)]) -> Result<()> {
        self.source.accept_at(starts)
    }

    fn unassign(&mut self, rebalance: &Rebalance) -> Result<()> {
        self.source.accept(rebalance)
    }

    fn leave(&mut self) {
        let settings = &self.kafka.settings;
        if [&settings.common, &settings.consumer].iter().any(|given| given.contains_key("group.instance.id")) {
            self.source.consumer.unsubscribe();
            // It leaves once its partitions are revoked, and only if it is not closing by then.
            let deadline = Instant::now() + PATIENCE / 5;
            while let Some(polled) =
                self.source.poll(Duration::from_millis(50)).ok().filter(|_| Instant::now() < deadline)
            {
                polled.rebalance.iter().for_each(|rebalance| drop(self.source.accept(rebalance)));
            }
        }
    }

    fn set_paused(&mut self, partitions: &[Partition], paused: bool) -> Result<()> {
        if !paused {
            return self.source.resume(partitions);
        }
        self.source.pause(partitions);
        Ok(())
    }

    fn seek(&mut self, offsets: &[(Partition, i64)]) -> Result<()> {
        if offsets.is_empty() {
            return Ok(());
        }
        let sought = self.source.consumer.seek_partitions(self.source.list_at(offsets)?, PATIENCE)?;
        Ok(sought.elements().iter().try_for_each(|element| element.error())?)
    }

    fn committed(&mut self, partitions: &[Partition]) -> Result<Option<GroupOffsets>> {
        let places: Vec<_> = partitions.iter().map(|&partition| self.place(partition)).collect();
        offsets::committed(&self.source.consumer, &places, Duration::from_secs(1))
    }

    fn stable_end(&mut self, partition: Partition) -> Result<i64> {
        let (topic, number) = self.place(partition);
        Ok(self.source.consumer.fetch_watermarks(&topic, number, PATIENCE)?.1)
    }

    fn send(&mut self, outgoing: &Outgoing) -> Result<()> {
        self.sink.send(outgoing)
    }

    fn flush(&mut self) -> Result<Vec<(Partition, i64)>> {
        self.sink.flush()
    }

    fn commit(&mut self, copies: &[(Partition, GroupOffset)]) -> Result<Commit> {
        let list = offsets::list(copies.iter().map(|(partition, copy)| (self.place(*partition), copy)))?;
        if self.sink.is_transactional() {
            let membership =
                self.membership().ok_or_else(|| Failure::Aborted("this worker has lost its partitions".into()))?;
            return self.sink.commit(list, membership).map(|()| Commit::Done);
        }
        match self.commit_across_rebalance(&list) {
            Ok(()) => Ok(Commit::Done),
            Err(
                error @ KafkaError::ConsumerCommit(Code::GroupAuthorizationFailed | Code::TopicAuthorizationFailed),
            ) => Err(error.into()),
            // The embedded broker cannot take back what was sent, so there it counts as committed.
            Err(_) if self.topology.exactly_once => Ok(Commit::Done),
            Err(error) => Ok(Commit::Postponed(error.to_string())),
        }
    }

    fn abort(&mut self) -> Result<()> {
        self.sink.abort()
    }

    fn read(&mut self, partition: Partition, from: i64) -> Result<Batch> {
        let names = || self.topology.topics.iter().map(|topic| topic.name.clone()).collect();
        let opened =
            self.reader.take().map_or_else(|| self.kafka.reader(names(), false).map(|reader| (reader, None)), Ok)?;
        let (reader, place) = self.reader.insert(opened);
        if *place != Some((partition, from)) {
            reader.go_to(&[(partition, from)])?;
        }
        let batch = reader.poll(Duration::from_millis(50))?.into_iter().find(|batch| batch.partition == partition);
        let mut batch = batch.unwrap_or(Batch { partition, records: Vec::new(), next: from });
        batch.next = batch.next.max(from);
        *place = Some((partition, batch.next));
        Ok(batch)
    }

    fn stop_reading(&mut self) {
        self.reader = None;
    }

    fn trim(&mut self, offsets: &[(Partition, i64)]) {
        if let (Ok(list), Ok(false)) = (self.source.list_at(offsets), self.kafka.is_embedded()) {
            self.trimming = Some(self.kafka.admin().delete_before(&list));
        }
    }

    fn take_trimmed(&mut self) -> Option<std::result::Result<(), String>> {
        self.trimming.as_mut()?.outcome().inspect(|_| self.trimming = None)
    }
}
