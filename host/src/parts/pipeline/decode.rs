//! Turns the first records of a batch into messages.

use bytes::Bytes;

use crate::manifest::Kind;
use crate::message::{Body, Codec, Incoming, Malformed, Message, Origin, Partition};
use crate::parts::dead_letter::DeadLetter;
use crate::parts::keyed::{self, Arrival};
use crate::parts::{CompiledApplication, Role};

/// A batch ends with the record that takes its decoded values past this.
const MAX_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Decoded {
    pub messages: Vec<Message>,
    /// For a topic of weir's own, the side at which each enters.
    pub sides: Vec<usize>,
    /// For a topic of weir's own, each one's key if `keyBy` has parted it from others with that key.
    pub unordered: Vec<Option<Bytes>>,
}

pub fn decode(compiled: &CompiledApplication, from: Partition, records: &[Incoming]) -> Decoded {
    let (topic, bounds) = (compiled.topology.topic(from.topic), compiled.manifest.limits.message());
    let has_key_by = match topic.role {
        Role::Repartition { part, .. } => {
            matches!(&compiled.manifest.parts[part].kind, Kind::Stream(stream) if stream.key_by.is_some())
        }
        _ => false,
    };
    let mut decoded = Decoded { messages: Vec::with_capacity(records.len()), ..Decoded::default() };
    let mut size = 0;
    for (ordinal, Incoming { offset, record: read }) in records.iter().enumerate() {
        let as_read = || {
            let origin = Origin { topic: topic.name.clone(), partition: from.number, offset: *offset };
            Arrival { record: read.clone(), origin, side: 0, is_unordered: false }
        };
        let arrival = match topic.role {
            Role::Repartition { .. } => keyed::read(read, decoded.messages.last().map(|last| &last.origin.topic)),
            Role::Replay { .. } => DeadLetter::read(read).filter(DeadLetter::is_whole).and_then(replayed),
            _ => Some(as_read()),
        };
        let body = match &arrival {
            Some(arrival) => Codec::json(bounds).decode(arrival.record.value.as_ref()),
            None => Body::Undecodable(Malformed::new(
                "in a topic of weir's own, in a format that this release does not know",
            )),
        };
        let Arrival { record, origin, side, is_unordered } = arrival.unwrap_or_else(as_read);
        if topic.role != Role::NamedComponent {
            let is_unordered = is_unordered || has_key_by && record.key != read.key;
            decoded.unordered.push(record.key.clone().filter(|_| is_unordered));
            decoded.sides.push(side);
        }
        let message = Message { record, body, origin, ordinal };
        size += message.json().map_or(0, |json| json.bytes().len());
        // A packed letter grows when it is read, whether or not its input can be decoded.
        size += message.record.size().saturating_sub(read.size());
        decoded.messages.push(message);
        if size > MAX_BYTES {
            break;
        }
    }
    decoded
}

fn replayed(letter: DeadLetter) -> Option<Arrival> {
    Some(Arrival { origin: letter.origin()?, side: letter.side(), record: letter.record, is_unordered: false })
}
