//! What every part has: its voice, the topics that it writes, and its way with a failed record.

use std::fmt::Display;
use std::sync::Arc;

use serde_json::json;

use super::TopicInfo;
use super::dead_letter::{self, Written};
use super::effects::{BatchContext, Halt};
use super::topology::{Topology, Wiring};
use crate::config::{Config, Level, Limits};
use crate::limit::Limit;
use crate::manifest::{Manifest, OnError, Part};
use crate::message::{Body, Malformed, Message, Outgoing, Record, TopicId};
use crate::message::{Codec, Format};
use crate::telemetry::{PartTelemetry, Series, Subpart, instruments};

/// Why a record failed at a part.
#[derive(Default)]
pub struct Failure {
    /// Fit for logs, event traces and replies.
    pub reason: String,
    /// The reason with the values that it leaves out, if any. Only for the dead letter, which has the message anyway.
    pub whole: Option<String>,
    /// Only for the log.
    pub backtrace: String,
    /// The limit that was exceeded, if that is the cause.
    pub limit: Option<Limit>,
    /// The guest did its work, but the result cannot be written.
    pub is_unwritable: bool,
    /// The manifest is at fault and not the record, so the application stops, whatever `onError` says.
    pub is_fatal: bool,
}

impl Failure {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), ..Self::default() }
    }

    pub fn unwritable(reason: impl Into<String>) -> Self {
        Self { is_unwritable: true, ..Self::new(reason) }
    }

    pub fn exceeded(limit: Limit, what: impl Display) -> Self {
        Self { limit: Some(limit), ..Self::new(format!("{what} ({limit})")) }
    }

    /// `subject` is no valid message.
    pub fn malformed(subject: &str, cause: &Malformed) -> Self {
        Self { limit: cause.limit, ..Self::new(format!("{subject} is {cause}")) }
    }

    /// The bytes of its texts.
    pub fn size(&self) -> usize {
        self.reason.len() + self.whole.as_ref().map_or(0, String::len) + self.backtrace.len()
    }
}

pub struct PartContext {
    /// Its place in the manifest's list.
    pub index: usize,
    pub voice: Arc<PartTelemetry>,
    pub wiring: Wiring,
    pub limits: Limits,
    pub format: Format,
    pub filtered: Series,
    pub tombstones: Series,
    /// Whether another part reads its stream.
    pub is_read: bool,
    topology: Arc<Topology>,
    version: String,
    on_error: OnError,
    failures: Series,
}

impl PartContext {
    pub fn new(
        application: &Manifest,
        index: usize,
        topology: Arc<Topology>,
        voice: Arc<PartTelemetry>,
        config: &Config,
    ) -> Self {
        let Part { on_error, to_string, .. } = application.parts[index];
        let failures = if on_error == OnError::Skip { &instruments::SKIPPED } else { &instruments::DEAD_LETTERED };
        Self {
            index,
            wiring: topology.parts[index].clone(),
            limits: application.limits,
            format: if to_string { Format::Json } else { config.serialisation },
            filtered: voice.series(&instruments::FILTERED),
            tombstones: voice.series(&instruments::TOMBSTONES),
            is_read: topology.parts[index].is_read,
            version: application.version.clone(),
            on_error,
            failures: voice.series(failures),
            topology,
            voice,
        }
    }

    pub fn note<'m>(
        &self,
        subpart: &Subpart,
        messages: impl IntoIterator<Item = &'m Message>,
        turn: &mut BatchContext,
    ) {
        self.voice.note(subpart, messages, &mut turn.effects.counts, &mut turn.traces);
    }

    /// A message as a record for a topic, if the topic will take it.
    pub fn record(&self, topic: TopicId, message: &Message, topic_info: &[TopicInfo]) -> Result<Outgoing, Failure> {
        let value =
            message.json().map(|json| Codec::new(self.format, self.limits.message()).encode(json.bytes())).transpose();
        let value = value.map_err(|error| Failure::unwritable(format!("an output is {error}")))?;
        let Record { key, headers, timestamp, .. } = &message.record;
        let record = Record { key: key.clone(), value, headers: headers.clone(), timestamp: *timestamp };
        self.admit(topic, record.size(), record.key.is_some(), topic_info)?;
        Ok(Outgoing { topic, partition: None, record })
    }

    pub fn admit(&self, topic: TopicId, size: usize, has_key: bool, topic_info: &[TopicInfo]) -> Result<(), Failure> {
        let problem = match &topic_info[topic.0] {
            TopicInfo { refusal: Some(refusal), .. } => refusal.reason.clone(),
            TopicInfo { largest, .. } if size > *largest => {
                format!("it has {size} bytes, and the limit is {largest} (max.message.bytes)")
            }
            TopicInfo { needs_key: true, .. } if !has_key => "it has no key, and the topic is compacted".into(),
            _ => return Ok(()),
        };
        Err(self.cannot_write(topic, &problem))
    }

    pub fn cannot_write(&self, topic: TopicId, problem: &str) -> Failure {
        Failure::unwritable(format!("an output cannot be written to {}: {problem}", self.topology.topic(topic).name))
    }

    /// The most bytes that a record of the part's changelog may have.
    pub fn largest_change(&self, topic_info: &[TopicInfo]) -> usize {
        let topic_info = self.wiring.changelog.map(|changelog| &topic_info[changelog.0]);
        topic_info.filter(|topic_info| topic_info.refusal.is_none()).map_or(0, |topic_info| topic_info.largest)
    }

    /// The failure of a message that could not be decoded.
    pub fn undecodable(&self, message: &Message) -> Option<Failure> {
        let Body::Undecodable(cause) = &message.body else { return None };
        Some(Failure::malformed("the value", cause))
    }

    /// Follows `onError`. `side` is a join's, and `component` the digest of the guest that was called.
    pub fn fail(
        &self,
        message: &Message,
        failure: Failure,
        (side, component): (Option<usize>, Option<&str>),
        turn: &mut BatchContext,
    ) -> Result<(), Halt> {
        turn.hold(message.ordinal, 0)?;
        let (logger, origin) = (&self.voice.logger, &message.origin);
        let reason = logger.mask(&failure.reason);
        let describe = |because: &str| {
            format!("part `{}` failed at {origin} ({because}): {reason}{}", self.voice.part, failure.backtrace)
        };
        let stop = |because: &str| Halt::Stop { ordinal: message.ordinal, reason: describe(because) };
        if failure.is_fatal {
            let (ordinal, reason) = (message.ordinal, describe("its manifest must change"));
            let on_probation = turn.conditions.on_probation;
            return Err(if on_probation { Halt::Trapped { ordinal, reason } } else { Halt::Stop { ordinal, reason } });
        }
        let (name, fate) = match (self.on_error, self.topology.dead_letters) {
            (OnError::Stop, _) => return Err(stop("onError: stop")),
            (OnError::Skip, _) | (_, None) => ("skipped", "is skipped"),
            (OnError::DeadLetter, Some(topic)) => {
                let cause = dead_letter::Cause {
                    application: &self.voice.application,
                    version: &self.version,
                    part: &self.voice.part,
                    side,
                    component,
                    error: &logger.mask(failure.whole.as_ref().unwrap_or(&failure.reason)),
                };
                let Some(written) = dead_letter::write(message, &cause, &turn.conditions.topic_info[topic.0]) else {
                    let name = &self.topology.topic(topic).name;
                    return Err(stop(&format!("{name} cannot hold its dead letter; raise its max.message.bytes")));
                };
                post(written, topic, message.ordinal, turn)?;
                ("dead-letter", "goes to the dead letters")
            }
        };
        if let Some(limit) = failure.limit {
            logger.limit_exceeded(limit);
        }
        logger.log(
            Level::Warning,
            message.corr(),
            format_args!("the record at {origin} {fate}: {reason}{}", failure.backtrace),
            Vec::new(),
        );
        if self.voice.is_traced(message) {
            let payload = json!({"error": reason, "topic": *origin.topic, "partition": origin.partition, "offset": origin.offset});
            self.voice.trace(name, message, Some(payload.to_string().as_bytes()), &mut turn.traces);
        }
        turn.effects.counts.add(&self.failures, 1);
        turn.effects.failed.push(message.ordinal);
        Ok(())
    }
}

fn post(letter: Written, topic: TopicId, ordinal: usize, turn: &mut BatchContext) -> Result<(), Halt> {
    let (made, partition, records) = match letter {
        Written::Plain(record) => (record.headers.packed().len(), None, vec![record]),
        Written::Packed(records) => (records.iter().map(Record::size).sum(), Some(0), records),
    };
    turn.hold(ordinal, made + records.len() * BatchContext::RECORD_BYTES)?;
    turn.records.extend(records.into_iter().map(|record| (ordinal, Outgoing { topic, partition, record })));
    Ok(())
}
