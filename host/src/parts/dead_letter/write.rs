//! Makes the dead letter of a failed message, in a format that fits its topic.

use bytes::Bytes;

use super::headers::{FORMAT_HEADER, PACKED_FORMAT, PLAIN_FORMAT, text_header};
use super::packed;
use crate::message::headers::Header;
use crate::message::object::digest;
use crate::message::{Headers, Message, Record};
use crate::parts::failure::FailureSite;
use crate::parts::topic_info::TopicInfo;

/// The size of a record for a topic that has refused one, and so has a limit that is not known.
const CAUTIOUS_RECORD_BYTES: usize = 16 << 10;
/// Smaller pieces would be mostly headers.
const MIN_PIECE_BYTES: usize = 256;

/// Where and why a message failed.
pub struct Cause<'a> {
    pub application: &'a str,
    pub version: &'a str,
    pub part: &'a str,
    pub site: FailureSite<'a>,
    pub error: &'a str,
}

/// The records of one dead letter.
pub enum Encoded {
    /// It shares the input's key and value.
    Plain(Record),
    /// Any pieces, and then the dead letter. They must go to one partition.
    Packed(Vec<Record>),
}

/// Gives nothing if the topic cannot hold the input in any form.
pub fn encode(message: &Message, cause: &Cause, topic: &TopicInfo) -> Option<Encoded> {
    let input = &message.record;
    let cause_headers = cause_headers(message, cause);
    if topic.refusal.is_some() {
        return encode_packed(input, &cause_headers, topic.max_record_bytes.min(CAUTIOUS_RECORD_BYTES))
            .map(Encoded::Packed);
    }

    let format = text_header(FORMAT_HEADER, PLAIN_FORMAT);
    let headers = input.headers.iter().chain([format]).chain(cause_headers.iter()).collect();
    // The record gets the time of the failure, since the broker may refuse the input's own.
    let plain = Record { headers, timestamp: None, ..input.clone() };
    if plain.size() <= topic.max_record_bytes {
        return Some(Encoded::Plain(plain));
    }
    encode_packed(input, &cause_headers, topic.max_record_bytes).map(Encoded::Packed)
}

/// The headers that both formats have.
fn cause_headers(message: &Message, cause: &Cause) -> Headers {
    let origin = &message.origin;
    let mut headers = vec![
        ("weir.application", cause.application.to_owned()),
        ("weir.version", cause.version.to_owned()),
        ("weir.part", cause.part.to_owned()),
    ];
    match cause.site {
        FailureSite::Host => {}
        FailureSite::JoinSide(side) => headers.push(("weir.side", side.name().to_owned())),
        FailureSite::Guest { digest } => headers.push(("weir.component", format!("sha256:{digest}"))),
    }
    headers.push(("weir.topic", origin.topic.to_string()));
    headers.push(("weir.partition", origin.partition.to_string()));
    headers.push(("weir.offset", origin.offset.to_string()));
    if let Some(timestamp) = message.record.timestamp {
        headers.push(("weir.timestamp", timestamp.to_string()));
    }
    if message.is_undecoded {
        headers.push(("weir.undecoded", "true".to_owned()));
    }
    if message.has_string_key {
        headers.push(("weir.stringKey", "true".to_owned()));
    }
    if message.is_due {
        headers.push(("weir.due", "true".to_owned()));
    }
    headers.push(("weir.error", cause.error.to_owned()));
    headers.iter().map(|(name, value)| text_header(name, value)).collect()
}

/// Gives any pieces and then the dead letter, none of them over `max_record_bytes`.
fn encode_packed(input: &Record, cause_headers: &Headers, max_record_bytes: usize) -> Option<Vec<Record>> {
    let packed = packed::pack(input);
    let digest = digest(&packed);
    let packed_size = packed.len().to_string();
    let shared_headers = [
        text_header(FORMAT_HEADER, PACKED_FORMAT),
        text_header("weir.digest", &digest),
        text_header("weir.packed", &packed_size),
    ];

    let dead_letter = Record {
        key: Some(digest.clone().into()),
        value: None,
        headers: shared_headers.into_iter().chain(cause_headers.iter()).collect(),
        timestamp: None,
    };
    let room_in_dead_letter = max_record_bytes.checked_sub(dead_letter.size())?;
    if packed.len() <= room_in_dead_letter {
        return Some(vec![Record { value: Some(packed), ..dead_letter }]);
    }

    // No piece starts as late as this one, so none has a longer key or longer headers.
    let empty_piece = piece(&digest, &shared_headers, packed.len(), Bytes::new());
    let room_in_piece = max_record_bytes.checked_sub(empty_piece.size())?;
    if room_in_piece < MIN_PIECE_BYTES {
        return None;
    }
    let mut records = Vec::new();
    for (index, chunk) in packed.chunks(room_in_piece).enumerate() {
        records.push(piece(&digest, &shared_headers, index * room_in_piece, packed.slice_ref(chunk)));
    }
    records.push(dead_letter);
    Some(records)
}

/// `start` is the index of the piece's first byte in the packed input.
fn piece(digest: &str, shared_headers: &[Header], start: usize, value: Bytes) -> Record {
    let start = start.to_string();
    Record {
        key: Some(format!("{digest}/{start}").into()),
        value: Some(value),
        headers: shared_headers.iter().copied().chain([text_header("weir.piece", &start)]).collect(),
        timestamp: None,
    }
}
