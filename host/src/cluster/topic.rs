//! Reads and writes a control topic.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::records::{CHUNK_BYTES, Key};
use super::state::{ClusterState, ControlRecord};
use crate::config::Config;
use crate::document::nearest_names;
use crate::kafka::{Failure, Kafka, KafkaProducer, PartitionReader, Result, TopicSpec, TopicUse};
use crate::message::{Incoming, Outgoing, Partition, Record, TopicId};
use crate::telemetry::clock;

/// The topic's only partition. Its clients know no other topic.
const PARTITION: Partition = Partition { topic: TopicId(0), number: 0 };
/// A chunk fits in this with room to spare.
const MAX_RECORD_BYTES: usize = 2 * CHUNK_BYTES;

const CATCH_UP_POLL: Duration = Duration::from_millis(100);
/// Catching up fails after this many polls in a row that bring nothing.
const MAX_EMPTY_POLLS: usize = 300;

/// The control topic of one namespace, or of one team in it.
#[derive(Clone)]
pub struct ControlTopic {
    pub(super) kafka: Arc<Kafka>,
    pub name: String,
    pub(super) team: Option<String>,
}

impl ControlTopic {
    /// Segments are short, since heartbeats pile up until theirs is compacted, and a new instance reads them all.
    pub const SETTINGS: &[(&str, &str)] =
        &[("cleanup.policy", "compact"), ("segment.ms", "600000"), ("min.cleanable.dirty.ratio", "0.05")];

    pub fn name_for(config: &Config, team: Option<&str>) -> String {
        match team {
            Some(team) => format!("{}.team.{team}.control", config.prefix()),
            None => format!("{}.control", config.prefix()),
        }
    }

    /// The topic of the team for which a command acts, or else the operator's.
    pub fn new(kafka: Arc<Kafka>, config: &Config) -> Self {
        Self::of_team(kafka, config, config.team.as_deref())
    }

    pub(super) fn of_team(kafka: Arc<Kafka>, config: &Config, team: Option<&str>) -> Self {
        Self { kafka, name: Self::name_for(config, team), team: team.map(String::from) }
    }

    /// Says whether the topic exists. A team's must, since hosts create it for each team that they have.
    pub(super) fn exists(&self) -> Result<bool> {
        let name = &self.name;
        let needed = TopicUse { name: name.clone(), is_read: true, is_written: false, is_own: false };
        if !self.kafka.denied_on_topics(&[needed])?.is_empty() {
            let advice = match &self.team {
                Some(team) => format!("this user is no deployer of the team {team}"),
                None => "a team's deployer needs `--team`".into(),
            };
            return Err(Failure::Fatal(format!("Kafka does not authorize Read on the topic {name}; {advice}")));
        }

        match (self.kafka.partition_count(name)?, &self.team) {
            (None, Some(team)) => {
                let teams = self.kafka.part_topics(name.trim_end_matches(&format!("{team}.control")), ".control")?;
                let teams = teams.iter().filter_map(|topic| topic.rsplit('.').nth(1));
                Err(Failure::Fatal(format!(
                    "no host has the team {team}, since there is no topic {name}{}\nFor a new team, add teams.{team} to the hosts' config.",
                    nearest_names(team, teams)
                )))
            }
            (partitions, _) => Ok(partitions.is_some()),
        }
    }

    /// Creates the topic if it is missing, and fails if it is not compacted.
    pub(super) fn ensure(&self) -> Result<()> {
        let spec = TopicSpec { name: &self.name, partitions: 1, settings: Self::SETTINGS, max_message_bytes: None };
        self.kafka.ensure_topics(&[spec])?;
        self.kafka.require_policy(&self.name, "compact")
    }

    /// The cluster's state as it is now. Nothing is created.
    pub fn snapshot(&self) -> Result<ClusterState> {
        Ok(self.follow()?.map(|follower| follower.state).unwrap_or_default())
    }

    /// As [`snapshot`](Self::snapshot), for a command that goes on reading. Gives none if the topic does not exist.
    pub fn follow(&self) -> Result<Option<Follower>> {
        if !self.exists()? {
            return Ok(None);
        }
        let mut follower = Follower { reader: self.reader()?, state: ClusterState::default() };
        follower.reader.catch_up(&mut follower.state)?;
        Ok(Some(follower))
    }

    pub(super) fn reader(&self) -> Result<ControlReader> {
        let backlog = self.kafka.offset_ranges(&self.name, 0..1, None)?.remove(0);
        let mut reader = self.kafka.tail_reader(&self.name)?;
        reader.assign(&[(PARTITION, backlog.start)])?;

        Ok(ControlReader { reader, backlog_end: backlog.end, next: backlog.start, awaited_end: backlog.end })
    }

    pub(super) fn writer(&self) -> Result<ControlWriter> {
        let producer = self.kafka.producer(&[&self.name], MAX_RECORD_BYTES)?;
        Ok(ControlWriter { producer })
    }
}

/// A topic's state, which is kept up to date on request.
pub struct Follower {
    pub state: ClusterState,
    reader: ControlReader,
}

impl Follower {
    pub fn read_for(&mut self, time: Duration) -> Result<()> {
        let deadline = Instant::now() + time;
        while Instant::now() < deadline {
            self.reader.read_into(&mut self.state, CATCH_UP_POLL)?;
        }
        Ok(())
    }
}

/// Follows the control topic from its start.
pub(super) struct ControlReader {
    reader: PartitionReader,
    /// Where the topic ended when this reader began.
    backlog_end: i64,
    /// The offset after what it has read, and that at which it has caught up.
    next: i64,
    awaited_end: i64,
}

impl ControlReader {
    /// Gives the records that arrive within `wait`.
    pub fn poll(&mut self, wait: Duration) -> Result<Vec<ControlRecord>> {
        let mut records = Vec::new();
        for batch in self.reader.poll(wait)? {
            for Incoming { offset, record } in batch.records {
                let is_backlog = offset < self.backlog_end;
                let received_at = if is_backlog { None } else { Some(clock::millis()) };
                records.push(ControlRecord { offset, record, received_at });
            }
            self.next = self.next.max(batch.next);
        }
        Ok(records)
    }

    /// Whether it has given all that was there when it began.
    pub fn is_caught_up(&self) -> bool {
        self.next >= self.awaited_end
    }

    /// From now on it has caught up only at the topic's present end.
    pub fn await_present_end(&mut self, topic: &ControlTopic) -> Result<()> {
        self.awaited_end = topic.kafka.offset_ranges(&topic.name, 0..1, None)?[0].end;
        Ok(())
    }

    /// Polls once, and says how many records it has applied to `state`.
    pub fn read_into(&mut self, state: &mut ClusterState, wait: Duration) -> Result<usize> {
        let records = self.poll(wait)?;
        let count = records.len();
        for record in records {
            state.apply(record);
        }
        Ok(count)
    }

    /// Blocks until `state` has all that was there when this reader began.
    pub fn catch_up(&mut self, state: &mut ClusterState) -> Result<()> {
        let mut empty_polls = 0;
        while !self.is_caught_up() {
            let count = self.read_into(state, CATCH_UP_POLL)?;
            if count > 0 {
                empty_polls = 0;
                continue;
            }
            empty_polls += 1;
            if empty_polls > MAX_EMPTY_POLLS {
                return Err(Failure::Broken("the control topic cannot be read to its end".into()));
            }
        }
        Ok(())
    }
}

/// Writes to the control topic. Only `flush` waits for the broker.
pub(super) struct ControlWriter {
    producer: KafkaProducer,
}

impl ControlWriter {
    pub fn put(&mut self, key: &Key, value: Bytes) -> Result<()> {
        self.send(key, Some(value))
    }

    pub fn delete(&mut self, key: &Key) -> Result<()> {
        self.send(key, None)
    }

    pub fn flush(&mut self) -> Result<()> {
        self.producer.flush()?;
        Ok(())
    }

    fn send(&mut self, key: &Key, value: Option<Bytes>) -> Result<()> {
        let record = Record { key: Some(key.to_string().into()), value, ..Record::default() };
        // This takes the reports of earlier records, and fails if one of those has.
        self.producer.poll(Duration::ZERO)?;
        self.producer.send(&Outgoing { topic: PARTITION.topic, partition: Some(PARTITION.number), record })
    }
}
