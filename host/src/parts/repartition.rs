//! Records of a repartition topic, which brings the messages of one key to one partition.
//!
//! The key is what was partitioned by, and the value is JSON text. One more header follows the message's
//! own: `weir.via`, with the version byte, the join's side, a byte of flags, the timestamp (-1 for
//! none), the source's partition and offset, and then its topic and the message's key as fields. Flags say whether
//! the source's timestamp, the message's trace context, its watermark and its computed key follow.
//!
//! That is format 2. Format 1 has no flags, and 0 for no timestamp.

use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};

use super::batch::{BatchContext, StagedRecord};
use super::context::PartContext;
use super::failure::Failure;
use super::partitioner::partition_of;
use super::side::Side;
use crate::message::headers::{put_field, take_field};
use crate::message::{Body, Headers, Json, Message, NO_TIME, Origin, Outgoing, Record, TopicId, TraceContext, json};

const HEADER: &[u8] = b"weir.via";
const FORMAT_1: u8 = 1;
const FORMAT_2: u8 = 2;
const UNORDERED_FLAG: u8 = 1;
const SOURCE_TIMESTAMP_FLAG: u8 = 2;
const TRACE_FLAG: u8 = 4;
const STRING_KEY_FLAG: u8 = 8;
const WATERMARK_FLAG: u8 = 16;
const DUE_FLAG: u8 = 32;
const COMPUTED_KEY_FLAG: u8 = 64;
const NO_TIMESTAMP: i64 = -1;
/// Room for so many bytes saves most headers from growing their buffer.
const TYPICAL_HEADER_BYTES: usize = 128;

/// A record as it was before it went through a repartition topic.
#[derive(Debug, PartialEq)]
pub struct OriginalRecord {
    pub record: Record,
    pub origin: Origin,
    pub side: Side,
    /// An earlier `keyBy` has parted it from others with its key.
    pub is_unordered: bool,
    pub source_timestamp: Option<i64>,
    pub trace: Option<Box<TraceContext>>,
    /// This and the rest are as in a `Message`.
    pub has_string_key: bool,
    pub watermark: i64,
    pub is_due: bool,
    pub computed_key: Option<Arc<[u8]>>,
}

impl OriginalRecord {
    /// `body` is what its value decodes to.
    #[inline]
    pub fn into_message(self, body: Body, ordinal: usize) -> Message {
        let Self { record, origin, source_timestamp, trace, has_string_key, watermark, is_due, computed_key, .. } =
            self;
        let message = Message::new(record, body, origin, ordinal);
        Message { source_timestamp, watermark, trace, has_string_key, is_due, computed_key, ..message }
    }
}

/// Where a message is sent.
pub struct Destination {
    pub topic: TopicId,
    pub partition: i32,
    /// What it was partitioned by.
    pub key: Option<Bytes>,
    pub side: Side,
}

/// Sends a message on to the second stage of a part that has one side. With no key it keeps its source's partition.
pub fn send_by_key(
    part: &PartContext,
    topic: TopicId,
    key: Option<Bytes>,
    message: &Message,
    batch: &mut BatchContext,
) -> Result<(), Failure> {
    let partitions = part.partition_count(topic, batch.info.topic_info);
    let partition = match &key {
        Some(key) => partition_of(key, partitions),
        None => message.origin.partition.rem_euclid(partitions),
    };
    send(part, Destination { topic, partition, key, side: Side::Left }, message, batch)
}

/// Sends a message on to its part's second stage.
pub fn send(
    part: &PartContext,
    destination: Destination,
    message: &Message,
    batch: &mut BatchContext,
) -> Result<(), Failure> {
    let Destination { topic, partition, key, side } = destination;
    let is_unordered = batch.unordered_keys.has_key_of(message);
    let record = Record {
        key,
        value: message.json().map(|json| json.bytes().clone()),
        headers: headers_with_via(message, side, is_unordered),
        timestamp: None,
    };
    part.check_writable(topic, record.size(), batch.info.topic_info)?;

    // The value is shared with the message.
    let new_bytes = StagedRecord::BYTES + record.key.as_ref().map_or(0, Bytes::len) + record.headers.packed().len();
    if batch.charge_memory(message.ordinal, new_bytes).is_err() {
        // Nobody sees this failure: `PartContext::fail` meets the same overrun, and ends the batch.
        return Err(Failure::new("the batch is over its budget"));
    }
    batch.stage(message.ordinal, Outgoing { topic, partition: Some(partition), record });
    Ok(())
}

/// All of a message but its value, for a part that keeps it in its state.
pub fn pack(message: &Message) -> Bytes {
    headers_with_via(message, Side::Left, false).packed().clone()
}

/// Undoes [`pack`], and gives the message a value. Gives none if the bytes are damaged.
///
/// Its trace has lost its seed, so each use of one packed message needs a `branch` of its own.
pub fn unpack(part: &PartContext, packed: Bytes, json: Json, ordinal: usize) -> Option<Message> {
    let record =
        Record { value: Some(json.bytes().clone()), headers: Headers::from_packed(packed), ..Record::default() };
    let mut message = read(&record, None)?.into_message(Body::Object(json), ordinal);
    // The revision that packed it may have made event traces, though this one makes none.
    message.trace = message.trace.filter(|_| part.telemetry.propagator.is_on());
    Some(message)
}

/// The key of a message from [`pack`]. Gives none if it has none, or if the bytes are damaged.
pub fn key_of_packed(packed: Bytes) -> Option<Bytes> {
    read(&Record { headers: Headers::from_packed(packed), ..Record::default() }, None)?.record.key
}

fn headers_with_via(message: &Message, side: Side, is_unordered: bool) -> Headers {
    let Message { record, origin, source_timestamp, trace, has_string_key, watermark, is_due, computed_key, .. } =
        message;
    let has_other_timestamp = *source_timestamp != record.timestamp;
    let flag_if = |is_set: bool, flag: u8| if is_set { flag } else { 0 };
    let flags = flag_if(is_unordered, UNORDERED_FLAG)
        | flag_if(has_other_timestamp, SOURCE_TIMESTAMP_FLAG)
        | flag_if(trace.is_some(), TRACE_FLAG)
        | flag_if(*has_string_key, STRING_KEY_FLAG)
        | flag_if(*watermark != NO_TIME, WATERMARK_FLAG)
        | flag_if(*is_due, DUE_FLAG)
        | flag_if(computed_key.is_some(), COMPUTED_KEY_FLAG);
    let mut via = Vec::with_capacity(TYPICAL_HEADER_BYTES);
    via.put_slice(&[FORMAT_2, side.to_byte(), flags]);
    via.put_i64(record.timestamp.unwrap_or(NO_TIMESTAMP));
    via.put_i32(origin.partition);
    via.put_i64(origin.offset);
    put_field(&mut via, Some(origin.topic.as_bytes()));
    put_field(&mut via, record.key.as_deref());
    if has_other_timestamp {
        via.put_i64(source_timestamp.unwrap_or(NO_TIMESTAMP));
    }
    if let Some(trace) = trace {
        trace.put(&mut via);
    }
    if *watermark != NO_TIME {
        via.put_i64(*watermark);
    }
    if let Some(key) = computed_key {
        put_field(&mut via, Some(key));
    }
    record.headers.with_last(HEADER, &via)
}

/// Undoes [`send`]. Gives none for a record that is damaged, or of an unknown format.
///
/// If the record came from the topic `likely_topic`, it shares that name, which saves an allocation.
pub fn read(record: &Record, likely_topic: Option<&Arc<str>>) -> Option<OriginalRecord> {
    let (mut via, headers) = record.headers.split_last(HEADER)?;
    let format = via.try_get_u8().ok()?;
    let side = Side::from_byte(via.try_get_u8().ok()?)?;
    let flags = match format {
        FORMAT_1 => 0,
        FORMAT_2 => via.try_get_u8().ok()?,
        _ => return None,
    };
    let timestamp = match (format, via.try_get_i64().ok()?) {
        (FORMAT_1, ..=0) | (FORMAT_2, NO_TIMESTAMP) => None,
        (_, timestamp) => Some(timestamp),
    };
    let partition = via.try_get_i32().ok()?;
    let offset = via.try_get_i64().ok()?;
    let topic_name = str::from_utf8(take_field(&mut via).flatten()?).ok()?;
    let key = take_field(&mut via)?.map(|key| record.headers.packed().slice_ref(key));
    let source_timestamp = match flags & SOURCE_TIMESTAMP_FLAG {
        0 => timestamp,
        _ => Some(via.try_get_i64().ok()?).filter(|&timestamp| timestamp != NO_TIMESTAMP),
    };
    let trace = if flags & TRACE_FLAG == 0 { None } else { Some(Box::new(TraceContext::take(&mut via)?)) };
    let watermark = if flags & WATERMARK_FLAG == 0 { NO_TIME } else { via.try_get_i64().ok()? };
    let computed_key = if flags & COMPUTED_KEY_FLAG == 0 { None } else { Some(take_value(&mut via)?) };

    let topic = match likely_topic {
        Some(likely) if **likely == *topic_name => likely.clone(),
        _ => topic_name.into(),
    };
    Some(OriginalRecord {
        record: Record { key, value: record.value.clone(), headers, timestamp },
        origin: Origin { topic, partition, offset },
        side,
        is_unordered: flags & UNORDERED_FLAG != 0,
        source_timestamp,
        trace,
        has_string_key: flags & STRING_KEY_FLAG != 0,
        watermark,
        is_due: flags & DUE_FLAG != 0,
        computed_key,
    })
}

/// Reads a field that has one JSON value.
fn take_value(via: &mut &[u8]) -> Option<Arc<[u8]>> {
    let value = take_field(via).flatten()?;
    json::is_value(str::from_utf8(value).ok()?).then(|| value.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::{TraceId, TraceOrigin};

    fn maybe_bytes(random: &mut fastrand::Rng) -> Option<Bytes> {
        if !random.bool() {
            return None;
        }
        Some((0..random.usize(..9)).map(|_| random.u8(..)).collect())
    }

    #[test]
    fn a_record_of_format_1_opens() {
        for (time, timestamp) in [("0000000000000000", None), ("00000000000001f4", Some(500))] {
            let via = hex::decode(format!("0101{time}00000003000000000000000900000002696e000000016b")).unwrap();
            let sent = Record { headers: [(HEADER, Some(&via[..]))].into_iter().collect(), ..Record::default() };
            let record = Record { key: Some("k".into()), timestamp, ..Record::default() };
            let origin = Origin { topic: "in".into(), partition: 3, offset: 9 };
            let expected = OriginalRecord {
                record,
                origin,
                side: Side::Right,
                is_unordered: false,
                source_timestamp: timestamp,
                trace: None,
                has_string_key: false,
                watermark: NO_TIME,
                is_due: false,
                computed_key: None,
            };
            assert_eq!(read(&sent, None), Some(expected));
        }
    }

    #[test]
    fn a_message_comes_back_whole_and_a_damaged_one_not_at_all() {
        let random = &mut fastrand::Rng::with_seed(1);
        for side in Side::BOTH.repeat(100) {
            // The message's own headers may include one with the same name as weir's.
            let name = maybe_bytes(random);
            let headers = name.iter().flat_map(|name| [(&name[..], None), (HEADER, Some(&name[..]))]).collect();
            let record = Record {
                key: maybe_bytes(random),
                value: maybe_bytes(random),
                headers,
                timestamp: [None, Some(0), Some(1)][random.usize(..3)],
            };
            let is_unordered = random.bool();
            let origin = Origin { topic: "orders".into(), partition: 3, offset: 1 << 40 };
            let source_timestamp = [record.timestamp, None, Some(random.i64(0..))][random.usize(..3)];
            let trace_id = TraceId::new(random.u128(..2));
            let trace = trace_id.map(|id| Box::new(TraceContext::new(id, TraceOrigin::New, random.bool())));
            let message = Message::new(record.clone(), Body::Tombstone, origin.clone(), 0);
            let has_string_key = random.bool();
            let (watermark, is_due) = ([NO_TIME, random.i64(0..)][random.usize(..2)], random.bool());
            let message =
                Message { source_timestamp, trace: trace.clone(), has_string_key, watermark, is_due, ..message };
            let computed_key = random.bool().then(|| Arc::from(&br#"{"a":[1]}"#[..]));
            let message = Message { computed_key: computed_key.clone(), ..message };
            let headers = headers_with_via(&message, side, is_unordered);
            let sent = Record { key: maybe_bytes(random), headers, ..record.clone() };
            assert_eq!(
                read(&sent, None),
                Some(OriginalRecord {
                    record,
                    origin,
                    side,
                    is_unordered,
                    source_timestamp,
                    trace,
                    has_string_key,
                    watermark,
                    is_due,
                    computed_key
                })
            );

            let via = sent.headers.get("weir.via").unwrap();
            for length in 0..via.len() {
                let headers = [(HEADER, Some(&via[..length]))].into_iter().collect();
                assert_eq!(read(&Record { headers, ..sent.clone() }, None), None);
            }
        }
    }
}
