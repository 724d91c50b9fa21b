//! Turns the first records of a batch into messages. This is where a pipeline's inputs meet their formats.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;

use crate::formats::{AwaitedSchema, DecodeError, DecodedRecord, RecordReader, TopicFormat, advise_if_framed};
use crate::manifest::Kind;
use crate::message::{Body, Incoming, Malformed, Message, Origin, Partition, Record};
use crate::parts::compiled::CompiledApplication;
use crate::parts::dead_letter::DeadLetter;
use crate::parts::repartition::{self, OriginalRecord};
use crate::parts::side::Side;
use crate::parts::topic::{Role, Topic};

/// A batch ends with the record that takes its decoded values past this.
const MAX_DECODED_BYTES: usize = 1 << 20;
/// How long a batch may wait for the registry. It ends before a record whose schema takes longer.
const REGISTRY_PATIENCE: Duration = Duration::from_millis(400);

/// The messages of a batch. The other two lists have an entry for each, or are empty if the topic is a named one.
#[derive(Default)]
pub struct DecodedBatch {
    pub messages: Vec<Message>,
    /// The side at which each message enters.
    pub sides: Vec<Side>,
    /// Each message's key, if a `keyBy` has parted the message from others with that key.
    pub unordered_keys: Vec<Option<Bytes>>,
}

/// Decodes the records of one batch.
struct BatchDecoder<'a> {
    compiled: &'a CompiledApplication,
    topic: &'a Topic,
    partition: i32,
    format: Option<&'a TopicFormat>,
    is_partitioned_by_field: bool,
    reader: RecordReader,
    decoded: DecodedBatch,
}

/// Fails if the very first record must wait for its schema.
pub fn decode(
    compiled: &CompiledApplication,
    from: Partition,
    records: &[Incoming],
) -> Result<DecodedBatch, AwaitedSchema> {
    let topic = compiled.topology.topic(from.topic);
    let mut decoder = BatchDecoder {
        compiled,
        topic,
        partition: from.number,
        format: compiled.formats.of(&topic.name).map(Arc::as_ref),
        is_partitioned_by_field: is_partitioned_by_field(compiled, topic),
        reader: RecordReader::new(Instant::now() + REGISTRY_PATIENCE),
        decoded: DecodedBatch { messages: Vec::with_capacity(records.len()), ..DecodedBatch::default() },
    };

    let mut decoded_bytes = 0;
    for (ordinal, incoming) in records.iter().enumerate() {
        let message = match decoder.decode(incoming, ordinal) {
            Ok(message) => message,
            Err(awaited) if ordinal == 0 => return Err(awaited),
            Err(_) => break,
        };
        decoded_bytes += decoded_size(&message, &incoming.record);
        decoder.decoded.messages.push(message);
        if decoded_bytes > MAX_DECODED_BYTES {
            break;
        }
    }
    Ok(decoder.decoded)
}

impl BatchDecoder<'_> {
    #[inline]
    fn decode(&mut self, incoming: &Incoming, ordinal: usize) -> Result<Message, AwaitedSchema> {
        match self.topic.role {
            Role::Repartition { .. } => Ok(self.repartitioned(incoming, ordinal)),
            Role::Replay { .. } => self.replayed(incoming, ordinal),
            _ => self.at_its_origin(self.format, &incoming.record, self.origin_of(incoming), ordinal),
        }
    }

    /// Decodes a record that has the bytes which its origin has. `format` is that topic's.
    #[inline]
    fn at_its_origin(
        &mut self,
        format: Option<&TopicFormat>,
        record: &Record,
        origin: Origin,
        ordinal: usize,
    ) -> Result<Message, AwaitedSchema> {
        let cause = match format.map(|format| self.reader.decode(format, record)) {
            Some(Ok(DecodedRecord { record, body, has_string_key })) => {
                return Ok(Message { has_string_key, ..Message::new(record, body, origin, ordinal) });
            }
            Some(Err(DecodeError::AwaitsSchema(awaited))) => return Err(awaited),
            Some(Err(DecodeError::Malformed(cause))) => cause,
            None => match self.compiled.codec.decode(record.value.as_ref()) {
                Body::Undecodable(cause) => cause,
                body => return Ok(Message::new(record.clone(), body, origin, ordinal)),
            },
        };

        let expects_json = format.is_none_or(TopicFormat::has_json_values);
        let cause = if expects_json { advise_if_framed(cause, record, &origin.topic) } else { cause };
        Ok(Message { is_undecoded: true, ..Message::new(record.clone(), Body::Undecodable(cause), origin, ordinal) })
    }

    /// A record of a repartition topic has been decoded before.
    #[inline]
    fn repartitioned(&mut self, incoming: &Incoming, ordinal: usize) -> Message {
        let previous_topic = self.decoded.messages.last().map(|previous| &previous.origin.topic);
        let Some(original) = repartition::read(&incoming.record, previous_topic) else {
            return self.of_unknown_format(incoming, ordinal);
        };
        let OriginalRecord { record, side, is_unordered, .. } = &original;

        let was_moved_by_key_by = self.is_partitioned_by_field && record.key != incoming.record.key;
        self.note_entry(*side, if *is_unordered || was_moved_by_key_by { record.key.clone() } else { None });
        let body = self.compiled.codec.decode(record.value.as_ref());
        original.into_message(body, ordinal)
    }

    fn replayed(&mut self, incoming: &Incoming, ordinal: usize) -> Result<Message, AwaitedSchema> {
        let dead_letter = DeadLetter::read(&incoming.record).filter(DeadLetter::is_whole);
        let Some((origin, dead_letter)) = dead_letter.and_then(|letter| Some((letter.origin()?, letter))) else {
            return Ok(self.of_unknown_format(incoming, ordinal));
        };

        let body = self.compiled.codec.decode(dead_letter.record.value.as_ref());
        // Not every release marks a dead letter as undecoded, but what parts pass on is always JSON.
        let is_no_json = matches!(&body, Body::Undecodable(cause) if cause.limit.is_none());
        let message = if dead_letter.is_undecoded() || is_no_json {
            let format = self.compiled.formats.of(&origin.topic).map(Arc::as_ref);
            self.at_its_origin(format, &dead_letter.record, origin, ordinal)?
        } else {
            let message = Message::new(dead_letter.record.clone(), body, origin, ordinal);
            Message { has_string_key: dead_letter.has_string_key(), is_due: dead_letter.is_due(), ..message }
        };
        self.note_entry(dead_letter.side(), None);
        Ok(message)
    }

    #[cold]
    fn of_unknown_format(&mut self, incoming: &Incoming, ordinal: usize) -> Message {
        self.note_entry(Side::Left, None);
        let cause = Malformed::new("in a topic of weir's own, in a format that this release does not know");
        Message::new(incoming.record.clone(), Body::Undecodable(cause), self.origin_of(incoming), ordinal)
    }

    #[inline]
    fn note_entry(&mut self, side: Side, unordered_key: Option<Bytes>) {
        self.decoded.sides.push(side);
        self.decoded.unordered_keys.push(unordered_key);
    }

    #[inline]
    fn origin_of(&self, incoming: &Incoming) -> Origin {
        Origin { topic: self.topic.name.clone(), partition: self.partition, offset: incoming.offset }
    }
}

/// Whether this is the repartition topic of a stream with `keyBy`.
fn is_partitioned_by_field(compiled: &CompiledApplication, topic: &Topic) -> bool {
    let Role::Repartition { part, .. } = topic.role else { return false };
    matches!(&compiled.manifest.parts[part].kind, Kind::Stream(stream) if stream.key_by.is_some())
}

#[inline]
fn decoded_size(message: &Message, as_read: &Record) -> usize {
    let json_bytes = message.json().map_or(0, |json| json.bytes().len());
    // A packed dead letter grows when it is read, whether or not its input can be decoded, and so may a key.
    let grown_bytes = message.record.size().saturating_sub(as_read.size());
    json_bytes + grown_bytes
}
