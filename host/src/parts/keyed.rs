//! Records of a repartition topic, which brings the messages of one key to one partition.
//!
//! The key is what was partitioned by, and the value is JSON text. One more header ends the message's
//! own: `weir.via`, with the version byte, the join's side, a byte of flags, the timestamp (-1 for
//! none), the source's partition and offset, and then its topic and the message's key as fields.
//!
//! That is format 2. Format 1 has no flags, and 0 for no timestamp.

use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};

use super::effects::{BatchContext, is_unordered};
use super::seat::{Failure, PartContext};
use crate::message::headers::{pack, put_field, take_field};
use crate::message::{Headers, Message, Origin, Outgoing, Record, TopicId};

const HEADER: &[u8] = b"weir.via";
const FORMAT_VERSION: u8 = 2;
const UNORDERED: u8 = 1;
const NO_TIME: i64 = -1;

/// A record as it was before it went through a topic of weir's own.
#[derive(Debug, PartialEq)]
pub(super) struct Arrival {
    pub record: Record,
    pub origin: Origin,
    pub side: usize,
    /// An earlier `keyBy` has parted it from others with its key.
    pub is_unordered: bool,
}

/// Kafka's Java client puts a key in this partition.
pub fn partition_of(key: &[u8], partitions: i32) -> i32 {
    const M: u32 = 0x5bd1_e995;
    let (words, tail) = key.as_chunks();
    let mut hash = words.iter().fold(0x9747_b28c ^ key.len() as u32, |hash, word| {
        let word = u32::from_le_bytes(*word).wrapping_mul(M);
        hash.wrapping_mul(M) ^ (word ^ word >> 24).wrapping_mul(M)
    });
    if !tail.is_empty() {
        hash = (hash ^ tail.iter().rev().fold(0, |rest, &byte| rest << 8 | u32::from(byte))).wrapping_mul(M);
    }
    hash = (hash ^ hash >> 13).wrapping_mul(M);
    ((hash ^ hash >> 15) & 0x7fff_ffff) as i32 % partitions
}

/// Sends a message on to its part's second stage. With no key it stays with its source's partition.
pub(super) fn send(
    seat: &PartContext,
    topic: TopicId,
    key: Option<Bytes>,
    side: usize,
    message: &Message,
    turn: &mut BatchContext,
) -> Result<(), Failure> {
    let topic_info = turn.conditions.topic_info;
    // State stays where it is if the repartition topic is given more partitions.
    let partitions = topic_info[seat.wiring.changelog.unwrap_or(topic).0].partitions;
    let partition =
        key.as_ref().map_or(message.origin.partition.rem_euclid(partitions), |key| partition_of(key, partitions));
    let record = Record {
        key,
        value: message.json().map(|json| json.bytes().clone()),
        headers: headers(message, side, is_unordered(message, turn.unordered)),
        timestamp: None,
    };
    seat.admit(topic, record.size(), true, topic_info)?;
    let made = BatchContext::RECORD_BYTES + record.key.as_ref().map_or(0, Bytes::len) + record.headers.packed().len();
    // `PartContext::fail` meets the same overrun, and ends the turn.
    turn.hold(message.ordinal, made).map_err(|_| Failure::new("the batch is over its budget"))?;
    turn.records.push((message.ordinal, Outgoing { topic, partition: Some(partition), record }));
    Ok(())
}

fn headers(Message { record, origin, .. }: &Message, side: usize, is_unordered: bool) -> Headers {
    let mut via = Vec::with_capacity(128);
    via.extend([FORMAT_VERSION, side as u8, if is_unordered { UNORDERED } else { 0 }]);
    via.put_i64(record.timestamp.unwrap_or(NO_TIME));
    via.put_i32(origin.partition);
    via.put_i64(origin.offset);
    put_field(&mut via, Some(origin.topic.as_bytes()));
    put_field(&mut via, record.key.as_deref());
    let mut packed = Vec::with_capacity(record.headers.packed().len() + via.len() + 16);
    packed.extend(record.headers.packed());
    pack(&mut packed, (HEADER, Some(&via)));
    Headers::from_packed(packed.into())
}

/// `likely` saves making a topic's name again.
pub(super) fn read(record: &Record, likely: Option<&Arc<str>>) -> Option<Arrival> {
    let packed = record.headers.packed();
    let (HEADER, Some(whole)) = record.headers.iter().last()? else { return None };
    let mut via = whole;
    let (version, side) = (via.try_get_u8().ok()?, via.try_get_u8().ok().filter(|&side| side < 2)?);
    let (flags, timestamp) = match version {
        1 => (0, Some(via.try_get_i64().ok()?).filter(|&time| time > 0)),
        FORMAT_VERSION => (via.try_get_u8().ok()?, Some(via.try_get_i64().ok()?).filter(|&time| time != NO_TIME)),
        _ => return None,
    };
    let (partition, offset) = (via.try_get_i32().ok()?, via.try_get_i64().ok()?);
    let topic = str::from_utf8(take_field(&mut via)??).ok()?;
    let record = Record {
        key: take_field(&mut via)?.map(|key| packed.slice_ref(key)),
        value: record.value.clone(),
        headers: Headers::from_packed(packed.slice(..packed.len() - whole.len() - HEADER.len() - 8)),
        timestamp,
    };
    let topic = likely.filter(|name| ***name == *topic).cloned().unwrap_or_else(|| topic.into());
    let origin = Origin { topic, partition, offset };
    Some(Arrival { record, origin, side: side.into(), is_unordered: flags & UNORDERED != 0 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::Body;

    #[test]
    fn keys_are_hashed_as_the_java_client_does() {
        // The hashes that Kafka's own tests expect of murmur2.
        for (key, hash) in [
            ("21", -973_932_308_i32),
            ("foobar", -790_332_482),
            ("a-little-bit-long-string", -985_981_536),
            ("abc", 479_470_107),
        ] {
            assert_eq!(partition_of(key.as_bytes(), 1_000_003), (hash & 0x7fff_ffff) % 1_000_003, "{key}");
        }
    }

    #[test]
    fn a_record_of_format_1_opens() {
        for (time, timestamp) in [("0000000000000000", None), ("00000000000001f4", Some(500))] {
            let via = hex::decode(format!("0101{time}00000003000000000000000900000002696e000000016b")).unwrap();
            let sent = Record { headers: [(HEADER, Some(&via[..]))].into_iter().collect(), ..Record::default() };
            let record = Record { key: Some("k".into()), timestamp, ..Record::default() };
            let origin = Origin { topic: "in".into(), partition: 3, offset: 9 };
            assert_eq!(read(&sent, None), Some(Arrival { record, origin, side: 1, is_unordered: false }));
        }
    }

    #[test]
    fn a_message_comes_back_whole_and_a_damaged_one_not_at_all() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut bytes = || random.bool().then(|| (0..random.usize(..9)).map(|_| random.u8(..)).collect::<Bytes>());
        for side in (0..200).map(|round| round % 2) {
            let own = bytes();
            let headers = own.iter().flat_map(|name| [(&name[..], None), (HEADER, Some(&name[..]))]).collect();
            let record =
                Record { key: bytes(), value: bytes(), headers, timestamp: bytes().map(|some| some.len() as i64 % 2) };
            let is_unordered = bytes().is_some();
            let origin = Origin { topic: "orders".into(), partition: 3, offset: 1 << 40 };
            let message = Message { record: record.clone(), body: Body::Tombstone, origin: origin.clone(), ordinal: 0 };
            let sent = Record { key: bytes(), headers: super::headers(&message, side, is_unordered), ..record.clone() };
            assert_eq!(read(&sent, None), Some(Arrival { record, origin, side, is_unordered }));

            let via = sent.headers.get("weir.via").unwrap();
            for length in 0..via.len() {
                let headers = [(HEADER, Some(&via[..length]))].into_iter().collect();
                assert_eq!(read(&Record { headers, ..sent.clone() }, None), None);
            }
        }
    }
}
