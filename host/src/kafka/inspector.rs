//! [`Inspect`] on librdkafka: asks and stores things about one application, as a member of no group.

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::REQUEST_TIMEOUT;
use super::broker::{GroupOffsets, Inspect};
use super::client::{Bound, KafkaConsumer, offsets};
use super::connection::Kafka;
use super::failure::{Failure, Result};
use super::ffi::{GroupMember, TopicDescription};
use super::groups::GroupAdmin;
use super::own_topics::wanted_settings;
use super::reader::PartitionReader;
use super::topic_creation::TopicSpec;
use crate::layout::{self, GroupOffset, Layout, PositionsLog, TopicPartition};
use crate::message::{Incoming, Outgoing, Partition, Record, TopicId};
use crate::parts::Role;

/// Room for the layout of the largest application.
const MAX_RECORD_BYTES: usize = 4 << 20;
/// How long the positions topic may give nothing, behind an open transaction, before a catch-up returns.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);
/// The positions topic's only partition, in a client that has no other topic.
const POSITIONS: Partition = Partition { topic: TopicId(0), number: 0 };

/// It makes each client when that is first needed, and drops one that fails.
pub struct Inspector {
    kafka: Arc<Kafka>,
    /// What the names of the application's own topics start with, before a dot.
    prefix: String,
    positions_topic: String,
    positions_reader: Option<PartitionReader>,
    offsets_client: Option<OffsetsClient>,
    groups: GroupAdmin,
}

/// A consumer that has a group's id but never joins it, so that it can read and commit the group's offsets.
struct OffsetsClient {
    group: String,
    consumer: KafkaConsumer,
}

impl Kafka {
    /// The layout of the application whose own topics start with `prefix`, once it has started. It creates nothing.
    pub fn stored_layout(&self, prefix: &str) -> Result<Option<Layout>> {
        Ok(self.read_positions(prefix)?.and_then(|log| log.layout))
    }

    /// The whole positions topic of such an application, if it has one. It creates nothing.
    pub fn read_positions(&self, prefix: &str) -> Result<Option<PositionsLog>> {
        let topic = positions_topic(prefix);
        if self.partition_count(&topic)?.is_none() {
            return Ok(None);
        }
        let range = self.offset_ranges(&topic, 0..1, None)?.remove(0);

        let mut log = PositionsLog::default();
        let mut outcome = Ok(());
        self.scan(&topic, &[(0, range)], |_, incoming| {
            outcome = apply(&mut log, &incoming, &topic);
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        outcome?;
        Ok(Some(log))
    }
}

fn positions_topic(prefix: &str) -> String {
    format!("{prefix}.{}", layout::POSITIONS)
}

fn apply(log: &mut PositionsLog, incoming: &Incoming, topic: &str) -> Result<()> {
    log.apply(incoming).map_err(|error| Failure::Fatal(format!("{topic} {error}")))
}

impl Inspector {
    pub fn new(kafka: &Arc<Kafka>, prefix: &str) -> Self {
        Self {
            kafka: kafka.clone(),
            prefix: prefix.into(),
            positions_topic: positions_topic(prefix),
            positions_reader: None,
            offsets_client: None,
            groups: GroupAdmin::default(),
        }
    }

    /// Creates the positions topic if it is missing, and gives its id.
    fn ensure_positions_topic(&self) -> Result<u128> {
        let name = &*self.positions_topic;
        if let Some(topic) = self.kafka.describe_topics(&[name])?.get(name) {
            return Ok(topic.id);
        }
        let settings = wanted_settings(&Role::Positions);
        let spec = TopicSpec { name, partitions: 1, settings, max_message_bytes: Some(MAX_RECORD_BYTES) };
        self.kafka.ensure_topics(&[spec])?;
        match self.kafka.describe_topics(&[name])?.get(name) {
            Some(topic) => Ok(topic.id),
            None => Err(Failure::Broken(format!("the topic {name} is gone"))),
        }
    }

    /// Reads until `end`, or until nothing comes for a while.
    fn read_positions(&mut self, log: &mut PositionsLog, end: i64) -> Result<()> {
        let mut reader = match self.positions_reader.take() {
            Some(reader) => reader,
            None => self.kafka.reader(vec![self.positions_topic.as_str().into()])?,
        };
        reader.assign(&[(POSITIONS, log.next)])?;

        // The first answer gets longer, since on a slow link starting over would never end.
        let mut deadline = Instant::now() + REQUEST_TIMEOUT;
        while log.next < end && Instant::now() < deadline {
            for batch in reader.poll(Duration::from_millis(50))? {
                for incoming in &batch.records {
                    apply(log, incoming, &self.positions_topic)?;
                }
                log.next = log.next.max(batch.next);
                deadline = Instant::now() + IDLE_TIMEOUT;
            }
        }

        reader.assign(&[])?;
        self.positions_reader = Some(reader);
        Ok(())
    }

    fn open_offsets_client(&self, group: &str, isolation_level: &str) -> Result<OffsetsClient> {
        let mut config = self.kafka.standalone_config(group, &[])?;
        config.set("isolation.level", isolation_level);
        let consumer = KafkaConsumer::new(&config, Vec::new(), &self.kafka.factory)?;
        Ok(OffsetsClient { group: group.into(), consumer })
    }

    /// The caller puts it back unless it fails, since after a failure it would keep asking the same broker.
    fn take_offsets_client(&mut self, group: &str) -> Result<OffsetsClient> {
        match self.offsets_client.take() {
            Some(mut client) if client.group == group => {
                // Its queue has only errors and log lines, which would pile up.
                client.consumer.poll(Duration::ZERO)?;
                Ok(client)
            }
            _ => self.open_offsets_client(group, "read_uncommitted"),
        }
    }
}

impl Inspect for Inspector {
    fn describe(&mut self, topics: &[&str]) -> Result<HashMap<String, TopicDescription>> {
        if topics.is_empty() { Ok(HashMap::new()) } else { self.kafka.describe_topics(topics) }
    }

    fn own_topics(&mut self) -> Result<Vec<String>> {
        let prefix = format!("{}.", self.prefix);
        let mut names = self.kafka.topic_names()?;
        names.retain(|name| name.starts_with(&prefix));
        Ok(names)
    }

    fn offset_ranges(&mut self, partitions: &[TopicPartition]) -> Result<Vec<Range<i64>>> {
        self.kafka.offset_ranges_from(partitions, Bound::Start)
    }

    fn scan(
        &mut self,
        topic: &str,
        offset_ranges: &[(i32, Range<i64>)],
        visit: &mut dyn FnMut(Incoming) -> ControlFlow<()>,
    ) -> Result<()> {
        self.kafka.scan(topic, offset_ranges, |_, incoming| visit(incoming))
    }

    fn catch_up(&mut self, log: &mut PositionsLog) -> Result<bool> {
        let topic_id = self.ensure_positions_topic()?;
        let range = self.offset_ranges(&[(self.positions_topic.clone(), POSITIONS.number)])?.remove(0);

        let is_another_topic = log.topic_id != topic_id || log.next > range.end;
        if is_another_topic {
            *log = PositionsLog::of(topic_id);
        }
        log.next = log.next.max(range.start);
        if log.next < range.end {
            self.read_positions(log, range.end)?;
        }
        Ok(log.next >= range.end)
    }

    fn store(&mut self, records: Vec<Record>) -> Result<()> {
        let mut producer = self.kafka.producer(&[&self.positions_topic], MAX_RECORD_BYTES)?;
        producer.prefetch_producer_id();
        for record in records {
            producer.send(&Outgoing { topic: POSITIONS.topic, partition: Some(POSITIONS.number), record })?;
        }
        producer.flush()?;
        Ok(())
    }

    fn members(&mut self, group: &str) -> Result<Vec<GroupMember>> {
        self.groups.members(&self.kafka, group)
    }

    fn group_offsets(&mut self, group: &str, partitions: &[TopicPartition]) -> Result<GroupOffsets> {
        let client = self.take_offsets_client(group)?;
        let Some(found) = offsets::committed(client.consumer.client(), partitions, 2 * REQUEST_TIMEOUT)? else {
            return Err(Failure::Broken(format!("the coordinator of the group {group} does not answer")));
        };
        self.offsets_client = Some(client);
        Ok(found)
    }

    fn stable_group_offsets(&mut self, group: &str, partitions: &[TopicPartition]) -> Result<Option<GroupOffsets>> {
        let client = self.open_offsets_client(group, "read_committed")?;
        offsets::committed(client.consumer.client(), partitions, REQUEST_TIMEOUT)
    }

    fn offer_offsets(&mut self, group: &str, offered: &[(TopicPartition, GroupOffset)]) {
        let named = offered.iter().map(|(partition, offset)| (partition.clone(), offset));
        let Ok(list) = offsets::commit_list(named) else { return };
        let Ok(client) = self.take_offsets_client(group) else { return };
        if let Ok(backend) = self.kafka.backend() {
            backend.offer_offsets(&client.consumer, &list);
        }
        self.offsets_client = Some(client);
    }

    fn disconnect(&mut self) {
        self.positions_reader = None;
        self.offsets_client = None;
        self.groups = GroupAdmin::default();
    }
}
