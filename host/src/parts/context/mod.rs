//! What every kind of part is given: its telemetry, its limits and its topics.
//!
//! This file turns a part's messages into records that their topics will take. `on_error` handles a failed message,
//! `late` judges a message's time, and `telemetry` counts, traces and measures.

mod late;
mod on_error;
mod telemetry;

use std::sync::Arc;

pub use self::telemetry::QuietEnd;
use super::failure::Failure;
use super::topic_info::TopicInfo;
use super::topology::{PartNode, Topology};
use crate::config::{Config, Limits};
use crate::formats::TopicFormat;
use crate::manifest::{Kind, Manifest, OnError};
use crate::message::{Codec, Headers, Message, Outgoing, Record, TopicId};
use crate::state::StateStore;
use crate::telemetry::{PartTelemetry, Series, Subpart, instruments};

/// No key of a store's schedule is longer.
const SHORT_KEY_BYTES: usize = 128;

/// All that stays the same about one part of a revision. Its workers share it.
pub struct PartContext {
    /// Its index in the manifest's parts.
    pub index: usize,
    pub telemetry: Arc<PartTelemetry>,
    pub node: PartNode,
    pub limits: Limits,
    /// Counts the inputs that gave no output.
    filtered: Series,
    /// Counts the tombstones that reached a join or an aggregate.
    tombstones: Series,
    /// Counts the commands that an aggregate had applied before.
    duplicates: Series,
    /// The ages of the outputs that it writes to topics.
    age: Series,
    /// It encodes the part's outputs for topics that have no format.
    codec: Codec,
    /// One for each topic of the topology.
    formats: Arc<[Option<Arc<TopicFormat>>]>,
    topology: Arc<Topology>,
    /// The version in the manifest.
    version: String,
    on_error: OnError,
    /// Counts the messages that were skipped, or that went to the dead letters, whichever `on_error` says.
    failures: Series,
    /// Only a window and a left or outer join of streams have this.
    late: Option<LateMessages>,
}

/// What a part needs if a message can come too late for it.
struct LateMessages {
    delay: i64,
    subpart: Subpart,
    dead_lettered: Series,
}

impl LateMessages {
    fn of(kind: &Kind, telemetry: &PartTelemetry) -> Option<Self> {
        // A stream's timers wait for its time, but it takes every message.
        let delay = kind.delay().filter(|_| !matches!(kind, Kind::Stream(_)))?;
        let dead_lettered = telemetry.series(&instruments::DEAD_LETTERED);
        Some(Self { delay, subpart: telemetry.subpart("late"), dead_lettered })
    }
}

impl PartContext {
    pub fn new(
        manifest: &Manifest,
        index: usize,
        topology: Arc<Topology>,
        formats: Arc<[Option<Arc<TopicFormat>>]>,
        telemetry: Arc<PartTelemetry>,
        config: &Config,
    ) -> Self {
        let part = &manifest.parts[index];
        let bounds = manifest.limits.message();
        let codec = if part.to_string { Codec::json(bounds) } else { Codec::new(config.serialisation, bounds) };
        let failures = match part.on_error {
            OnError::Skip => &instruments::SKIPPED,
            OnError::DeadLetter | OnError::Stop => &instruments::DEAD_LETTERED,
        };
        let node = topology.parts[index].clone();
        let series_if =
            |is_used: bool, instrument| if is_used { telemetry.series(instrument) } else { Series::default() };
        let takes_messages = !matches!(part.kind, Kind::Metrics);
        Self {
            index,
            limits: manifest.limits,
            filtered: series_if(takes_messages, &instruments::FILTERED),
            tombstones: series_if(takes_messages, &instruments::TOMBSTONES),
            duplicates: series_if(matches!(part.kind, Kind::Aggregate(_)), &instruments::DUPLICATES),
            age: series_if(node.to_topic.is_some() || !node.other_outputs.is_empty(), &instruments::MESSAGE_AGE),
            codec,
            formats,
            version: manifest.version.clone(),
            on_error: part.on_error,
            failures: series_if(takes_messages, failures),
            late: LateMessages::of(&part.kind, &telemetry),
            node,
            topology,
            telemetry,
        }
    }

    /// Encodes a record for a topic. Its value, if it has one, is validated JSON. No part encodes in any other way.
    #[inline]
    pub fn encode(&self, topic: TopicId, mut record: Record, has_string_key: bool) -> Result<Record, Failure> {
        if let Some(format) = &self.formats[topic.0] {
            return format
                .encode(record, has_string_key, &self.codec)
                .map_err(|problem| self.cannot_write(topic, &problem));
        }
        if let Some(json) = &mut record.value {
            self.codec.encode_in_place(json).map_err(|error| Failure::unwritable(format!("an output is {error}")))?;
        }
        Ok(record)
    }

    /// Gives a record from [`to_record`](Self::to_record) other headers.
    pub fn replace_headers(&self, outgoing: &mut Outgoing, headers: Headers) {
        outgoing.record.headers = headers;
        if let Some(format) = &self.formats[outgoing.topic.0] {
            format.remove_schema_headers(&mut outgoing.record);
        }
    }

    /// The memory that encoding took for a record from [`to_record`](Self::to_record), besides its message's.
    #[inline]
    pub fn encoding_bytes(&self, outgoing: &Outgoing) -> usize {
        match &outgoing.record.value {
            _ if self.formats[outgoing.topic.0].is_some() => outgoing.record.size(),
            Some(value) => self.codec.allocated_bytes(value),
            None => 0,
        }
    }

    /// A message as a record for a topic, if the topic will take it with `added_bytes` more of headers.
    pub fn to_record(
        &self,
        topic: TopicId,
        message: &Message,
        added_bytes: usize,
        topic_info: &[TopicInfo],
    ) -> Result<Outgoing, Failure> {
        let decoded = message.record.with_value(message.json().map(|json| json.bytes().clone()));
        let record = self.encode(topic, decoded, message.has_string_key)?;
        self.check_writable(topic, record.size() + added_bytes, topic_info)?;
        if record.key.is_none() && topic_info[topic.0].needs_key {
            return Err(self.cannot_write(topic, "it has no key, and the topic is compacted"));
        }
        Ok(Outgoing { topic, partition: None, record })
    }

    /// Fails if a topic will not take a record of this size, or has just refused one for the same input.
    pub fn check_writable(&self, topic: TopicId, size: usize, topic_info: &[TopicInfo]) -> Result<(), Failure> {
        let TopicInfo { refusal, max_record_bytes, .. } = &topic_info[topic.0];
        if let Some(refusal) = refusal {
            return Err(self.cannot_write(topic, &refusal.reason));
        }
        if size > *max_record_bytes {
            let problem = format!("it has {size} bytes, and the limit is {max_record_bytes} (max.message.bytes)");
            return Err(self.cannot_write(topic, &problem));
        }
        Ok(())
    }

    pub fn cannot_write(&self, topic: TopicId, problem: &str) -> Failure {
        Failure::unwritable(format!("an output cannot be written to {}: {problem}", self.topology.topic(topic).name))
    }

    /// Fails if the part's changelog will not take an entry with a short key, and a value of this size.
    pub fn check_storable(&self, value_bytes: usize, topic_info: &[TopicInfo]) -> Result<(), Failure> {
        let Some(changelog) = self.node.changelog else { return Ok(()) };
        self.check_writable(changelog, StateStore::OVERHEAD + SHORT_KEY_BYTES + value_bytes, topic_info)
    }

    /// The most bytes that a record of the part's changelog may have. It is 0 if none can be written.
    pub fn max_changelog_record(&self, topic_info: &[TopicInfo]) -> usize {
        let Some(changelog) = self.node.changelog else { return 0 };
        let changelog = &topic_info[changelog.0];
        if changelog.refusal.is_some() { 0 } else { changelog.max_record_bytes }
    }

    /// The number of partitions over which the part's keys are spread.
    pub fn partition_count(&self, repartition_topic: TopicId, topic_info: &[TopicInfo]) -> i32 {
        self.topology.partition_count(repartition_topic, topic_info)
    }
}
