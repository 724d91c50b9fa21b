//! Reads and writes the control topic.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::Board;
use super::records::{CHUNK_BYTES, FORMAT_VERSION, File, Key, Version};
use crate::config::Config;
use crate::document::{self, Location};
use crate::kafka::{Failure, Kafka, KafkaProducer, PartitionReader, Result, TopicSpec};
use crate::limit::Limit;
use crate::manifest::Bundle;
use crate::message::object::digest;
use crate::message::{Outgoing, Partition, Record, TopicId};
use crate::telemetry::clock;

const PARTITION: Partition = Partition { topic: TopicId(0), number: 0 };

#[derive(Clone)]
pub struct Control {
    pub(super) kafka: Arc<Kafka>,
    pub topic: String,
}

/// Follows the topic from its start.
pub(super) struct Feed {
    reader: PartitionReader,
    /// Where the topic ended when this began, until that is reached.
    backlog_end: Option<i64>,
}

pub(super) struct Pen(KafkaProducer);

impl Control {
    /// Heartbeats pile up until their segment is closed and compacted, and a new instance reads them all.
    pub const SETTINGS: &[(&str, &str)] =
        &[("cleanup.policy", "compact"), ("segment.ms", "600000"), ("min.cleanable.dirty.ratio", "0.05")];

    pub fn topic_name(config: &Config) -> String {
        format!("{}.control", config.prefix())
    }

    pub fn new(kafka: Arc<Kafka>, config: &Config) -> Self {
        Self { kafka, topic: Self::topic_name(config) }
    }

    pub(super) fn ensure(&self) -> Result<()> {
        self.kafka.ensure(&[TopicSpec {
            name: &self.topic,
            partitions: 1,
            settings: Self::SETTINGS,
            largest: None,
        }])?;
        self.kafka.require_policy(&self.topic, "compact")
    }

    /// The board as it is now. Nothing is created.
    pub fn snapshot(&self) -> Result<Board> {
        let mut board = Board::default();
        if self.kafka.partition_count(&self.topic)?.is_some() {
            self.feed()?.catch_up(&mut board)?;
        }
        Ok(board)
    }

    pub(super) fn feed(&self) -> Result<Feed> {
        let extent = self.kafka.offset_ranges(&self.topic, 0..1, None)?.remove(0);
        let mut reader = self.kafka.reader(vec![self.topic.as_str().into()], true)?;
        reader.go_to(&[(PARTITION, extent.start)])?;
        Ok(Feed { reader, backlog_end: (!extent.is_empty()).then_some(extent.end) })
    }

    pub(super) fn pen(&self) -> Result<Pen> {
        self.kafka.sink(&[&self.topic], 2 * CHUNK_BYTES, None).map(Pen)
    }

    /// Reads the files of an application's version. The inner error says what is wrong with one.
    pub(super) fn fetch_bundle(
        &self,
        config: &Config,
        name: &str,
        version: &Version,
        chunks_of: impl Fn(&File) -> Vec<i64>,
    ) -> Result<document::Result<Bundle>> {
        let limit = config.limits_of(name).map_or(0, |limits| limits.component_size).max(config.limits.file_size);
        let mut bundle = Bundle { manifest: version.manifest.clone(), files: BTreeMap::new() };
        let mut room = limit.saturating_mul(8);
        for (path, file) in &version.files {
            let at = Location::whole(Path::new(name).join(path));
            if file.size > limit.min(room) {
                let problem = format_args!("it has {} bytes, which is more than this host takes", file.size);
                return Ok(Err(at.exceeded(Limit::ComponentSize, problem)));
            }
            room -= file.size;
            match self.fetch(file, &chunks_of(file))? {
                Ok(bytes) => bundle.files.insert(path.clone(), bytes),
                Err(problem) => return Ok(Err(at.invalid(format_args!("it {problem}")))),
            };
        }
        Ok(Ok(bundle))
    }

    /// Puts a file together from its chunks, which lie at `offsets`. The inner error says what is wrong with it.
    fn fetch(&self, file: &File, offsets: &[i64]) -> Result<std::result::Result<Bytes, &'static str>> {
        let mut pieces = BTreeMap::new();
        let extent = offsets.iter().min().zip(offsets.iter().max()).map(|(first, last)| (0, *first..last + 1));
        self.kafka.scan(&self.topic, extent.as_slice(), |_, incoming| {
            if let Some(number) = offsets.iter().position(|offset| *offset == incoming.offset) {
                pieces.extend(
                    incoming
                        .record
                        .value
                        .filter(|value| value.first() == Some(&FORMAT_VERSION))
                        .map(|value| (number, value.slice(1..))),
                );
            }
            ControlFlow::Continue(())
        })?;
        let bytes = pieces.into_values().collect::<Vec<_>>().concat();
        Ok(match bytes.len() < file.size {
            true => Err("is not whole in the control topic; deploy it again"),
            false if digest(&bytes) != file.digest => Err("does not have its digest; deploy it again"),
            false => Ok(bytes.into()),
        })
    }
}

impl Feed {
    /// Gives what has arrived, each with the time if it is news.
    pub fn poll(&mut self, wait: Duration) -> Result<Vec<(crate::message::Incoming, Option<i64>)>> {
        let mut arrived = Vec::new();
        for batch in self.reader.poll(wait)? {
            let heard = |offset| self.backlog_end.is_none_or(|end| offset >= end).then(clock::millis);
            arrived.extend(
                batch
                    .records
                    .into_iter()
                    .map(|incoming| (heard(incoming.offset), incoming))
                    .map(|(heard, incoming)| (incoming, heard)),
            );
            self.backlog_end.take_if(|end| batch.next >= *end);
        }
        Ok(arrived)
    }

    /// Whether it has given all that was there when it began.
    pub fn is_caught_up(&self) -> bool {
        self.backlog_end.is_none()
    }

    pub fn read_into(&mut self, board: &mut Board, wait: Duration) -> Result<usize> {
        Ok(self.poll(wait)?.into_iter().map(|(incoming, heard)| board.apply(incoming, heard)).count())
    }

    pub fn catch_up(&mut self, board: &mut Board) -> Result<()> {
        let mut silent_rounds = 0;
        while !self.is_caught_up() {
            silent_rounds = if self.read_into(board, Duration::from_millis(100))? > 0 { 0 } else { silent_rounds + 1 };
            if silent_rounds > 300 {
                return Err(Failure::Broken("the control topic cannot be read to its end".into()));
            }
        }
        Ok(())
    }
}

impl Pen {
    /// With no value it removes the key. It does not wait.
    pub fn write(&mut self, key: &Key, value: Option<Bytes>) -> Result<()> {
        let record = Record { key: Some(key.to_string().into()), value, ..Record::default() };
        self.0.serve(Duration::ZERO)?;
        self.0.send(&Outgoing { topic: PARTITION.topic, partition: Some(PARTITION.number), record })
    }

    pub fn flush(&mut self) -> Result<()> {
        self.0.flush().map(drop)
    }
}
