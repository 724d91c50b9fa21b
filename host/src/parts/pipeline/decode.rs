//! Turns the first records of a batch into messages. This is where a pipeline's inputs meet the codec.

use std::sync::Arc;

use bytes::Bytes;

use crate::manifest::Kind;
use crate::message::{Body, Incoming, Malformed, Message, Origin, Partition, Record};
use crate::parts::compiled::CompiledApplication;
use crate::parts::dead_letter::DeadLetter;
use crate::parts::repartition::{self, OriginalRecord};
use crate::parts::side::Side;
use crate::parts::topic::{Role, Topic};

/// A batch ends with the record that takes its decoded values past this.
const MAX_DECODED_BYTES: usize = 1 << 20;

/// The messages of a batch. The other two lists have an entry for each, or are empty if the topic is a named one.
#[derive(Default)]
pub struct DecodedBatch {
    pub messages: Vec<Message>,
    /// The side at which each message enters.
    pub sides: Vec<Side>,
    /// Each message's key, if a `keyBy` has parted the message from others with that key.
    pub unordered_keys: Vec<Option<Bytes>>,
}

pub fn decode(compiled: &CompiledApplication, from: Partition, records: &[Incoming]) -> DecodedBatch {
    let topic = compiled.topology.topic(from.topic);
    let is_partitioned_by_field = is_partitioned_by_field(compiled, topic);
    let mut decoded = DecodedBatch { messages: Vec::with_capacity(records.len()), ..DecodedBatch::default() };
    let mut decoded_bytes = 0;

    for (ordinal, incoming) in records.iter().enumerate() {
        let previous_topic = decoded.messages.last().map(|previous| &previous.origin.topic);
        let original = original_record(incoming, topic, from.number, previous_topic);
        let body = match &original {
            Some(original) => compiled.codec.decode(original.record.value.as_ref()),
            None => Body::Undecodable(Malformed::new(
                "in a topic of weir's own, in a format that this release does not know",
            )),
        };
        let OriginalRecord { record, origin, side, is_unordered, source_timestamp, trace } =
            original.unwrap_or_else(|| as_it_was_read(incoming, topic, from.number));

        if topic.role != Role::Named {
            let was_moved_by_key_by = is_partitioned_by_field && record.key != incoming.record.key;
            let unordered_key = if is_unordered || was_moved_by_key_by { record.key.clone() } else { None };
            decoded.unordered_keys.push(unordered_key);
            decoded.sides.push(side);
        }

        let message = Message { record, body, origin, ordinal, source_timestamp, trace };
        decoded_bytes += decoded_size(&message, &incoming.record);
        decoded.messages.push(message);
        if decoded_bytes > MAX_DECODED_BYTES {
            break;
        }
    }
    decoded
}

/// Whether this is the repartition topic of a stream with `keyBy`.
fn is_partitioned_by_field(compiled: &CompiledApplication, topic: &Topic) -> bool {
    let Role::Repartition { part, .. } = topic.role else { return false };
    matches!(&compiled.manifest.parts[part].kind, Kind::Stream(stream) if stream.key_by.is_some())
}

/// Takes off what weir has wrapped a record in. Gives none if the format of that is not known.
#[inline]
fn original_record(
    incoming: &Incoming,
    topic: &Topic,
    partition: i32,
    likely_topic: Option<&Arc<str>>,
) -> Option<OriginalRecord> {
    match topic.role {
        Role::Repartition { .. } => repartition::read(&incoming.record, likely_topic),
        Role::Replay { .. } => replayed_input(&incoming.record),
        _ => Some(as_it_was_read(incoming, topic, partition)),
    }
}

#[inline]
fn as_it_was_read(incoming: &Incoming, topic: &Topic, partition: i32) -> OriginalRecord {
    let origin = Origin { topic: topic.name.clone(), partition, offset: incoming.offset };
    OriginalRecord::new(incoming.record.clone(), origin, Side::Left)
}

fn replayed_input(stored: &Record) -> Option<OriginalRecord> {
    let dead_letter = DeadLetter::read(stored)?;
    if !dead_letter.is_whole() {
        return None;
    }
    let origin = dead_letter.origin()?;
    let side = dead_letter.side();
    Some(OriginalRecord::new(dead_letter.record, origin, side))
}

#[inline]
fn decoded_size(message: &Message, as_read: &Record) -> usize {
    let json_bytes = message.json().map_or(0, |json| json.bytes().len());
    // A packed dead letter grows when it is read, whether or not its input can be decoded.
    let unpacked_bytes = message.record.size().saturating_sub(as_read.size());
    json_bytes + unpacked_bytes
}
