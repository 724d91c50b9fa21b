//! One worker's clients, from when it connects until it stops or they break.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{CommitMode, Consumer, ConsumerGroupMetadata};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList, bindings as sys};

use super::clients::{Clients, Seating};
use super::source::Source;
use super::{Batch, Broker, Committed, Failure, Kafka, Now, PATIENCE, Polled, Reader, Rebalance, Result, Sink};
use crate::message::{Outgoing, Partition};
use crate::parts::{Role, TopicFacts, Topology};
use crate::telemetry::clock;

/// The metadata of an offset that was committed together with state.
const HAD_STATE: &str = "weir.state.1";

pub struct Session {
    source: Source,
    sink: Sink,
    /// While state is restored, with the place that it is at.
    reader: Option<(Reader, Option<(Partition, i64)>)>,
    facts: Vec<TopicFacts>,
    topology: Arc<Topology>,
    kafka: Arc<Kafka>,
}

impl Session {
    /// Creates the application's own topics, and joins its group.
    pub fn open(kafka: &Arc<Kafka>, topology: &Arc<Topology>, seating: &Seating) -> Result<Self> {
        let mut facts = kafka.prepare(topology)?;
        let Clients { source, sink } = Clients::open(kafka, topology, seating, &mut facts)?;
        let session = Self { source, sink, reader: None, facts, topology: topology.clone(), kafka: kafka.clone() };
        if topology.start_at_latest {
            session.begin_if_new(Offset::End)?;
        } else if !topology.exactly_once && !kafka.is_embedded()? {
            // Otherwise the first fetch goes out for one partition alone, and may wait in vain.
            let _ = session.begin_if_new(Offset::Beginning);
        }
        let read: Vec<_> = topology.topics.iter().filter(|topic| topic.is_read).map(|topic| &*topic.name).collect();
        session.source.consumer.subscribe(&read)?;
        session.sink.connect();
        Ok(session)
    }

    /// Gives a new group its offsets. `auto.offset.reset` would also skip records in partitions that are added later.
    fn begin_if_new(&self, place: Offset) -> Result<()> {
        let inputs = self
            .topology
            .ids()
            .filter(|&id| self.topology.topic(id).is_read && self.topology.topic(id).role == Role::Named);
        let inputs: Vec<_> = inputs
            .flat_map(|topic| (0..self.facts[topic.0].partitions).map(move |number| Partition { topic, number }))
            .collect();
        let mut list = self.source.consumer.committed_offsets(self.source.list_of(&inputs)?, 3 * PATIENCE)?;
        if list.elements().iter().all(|element| element.offset() == Offset::Invalid) {
            for ((topic, number), offset) in self.kafka.admin().bounds(&list, place)? {
                list.set_partition_offset(&topic, number, Offset::Offset(offset))?;
            }
            self.source.consumer.commit(&list, CommitMode::Sync)?;
        }
        Ok(())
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

impl Broker for Session {
    fn now(&self) -> Now {
        Now { instant: Instant::now(), millis: clock::millis() }
    }

    fn facts(&self) -> &[TopicFacts] {
        &self.facts
    }

    fn poll(&mut self, wait: Duration) -> Result<Polled> {
        self.sink.serve(Duration::ZERO)?;
        self.source.poll(wait)
    }

    fn accept(&mut self, rebalance: &Rebalance) -> Result<()> {
        self.source.accept(rebalance)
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

    fn committed(&mut self, partition: Partition) -> Result<Option<Committed>> {
        let list =
            match self.source.consumer.committed_offsets(self.source.list_of(&[partition])?, Duration::from_secs(1)) {
                Err(KafkaError::MetadataFetch(
                    Code::OperationTimedOut | Code::TimedOutQueue | Code::UnstableOffsetCommit,
                )) => return Ok(None),
                other => other?,
            };
        let answer = list.elements().into_iter().find(|element| element.error().is_ok());
        Ok(answer.map(|element| Committed {
            offset: element.offset().to_raw().unwrap_or(0).max(0),
            had_state: has_state_mark(&list),
        }))
    }

    fn send(&mut self, outgoing: &Outgoing) -> Result<()> {
        self.sink.send(outgoing)
    }

    fn flush(&mut self) -> Result<Vec<(Partition, i64)>> {
        self.sink.flush()
    }

    fn commit(&mut self, offsets: &[(Partition, i64)]) -> Result<bool> {
        let list = self.source.list_at(offsets)?;
        for (mut element, (partition, _)) in list.elements().into_iter().zip(offsets) {
            if self.topology.changelog_of(partition.topic).is_some() {
                element.set_metadata(HAD_STATE);
            }
        }
        if self.sink.is_transactional() {
            let membership =
                self.membership().ok_or_else(|| Failure::Aborted("this worker has lost its partitions".into()))?;
            return self.sink.commit(list, membership).map(|()| true);
        }
        match self.commit_across_rebalance(&list) {
            Ok(()) => Ok(true),
            Err(
                error @ KafkaError::ConsumerCommit(Code::GroupAuthorizationFailed | Code::TopicAuthorizationFailed),
            ) => Err(error.into()),
            // The embedded broker cannot take back what was sent, so there it counts as committed.
            Err(_) if self.topology.exactly_once => Ok(true),
            Err(error) => {
                self.kafka
                    .troubles
                    .logger
                    .fine(format_args!("{} will commit later: {error}", self.topology.application));
                Ok(false)
            }
        }
    }

    fn abort(&mut self) -> Result<()> {
        self.sink.abort()
    }

    fn extent(&mut self, Partition { topic, number }: Partition) -> Result<Range<i64>> {
        Ok(self.kafka.extents(&self.topology.topic(topic).name, number..number + 1, None)?.remove(0))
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
            self.kafka.admin().delete_before(&list);
        }
    }
}

/// The rdkafka crate panics on metadata that is not UTF-8, which any client can commit.
#[allow(unsafe_code)]
fn has_state_mark(list: &TopicPartitionList) -> bool {
    // SAFETY: the list has an element, whose metadata is null or as long as it says.
    unsafe {
        let element = &*(*list.ptr()).elems;
        !element.metadata.is_null()
            && std::slice::from_raw_parts(element.metadata.cast::<u8>(), element.metadata_size) == HAD_STATE.as_bytes()
    }
}
