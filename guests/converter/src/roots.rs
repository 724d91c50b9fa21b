//! Remembers which record is each trace's root, in the part's state.
//!
//! The key is the trace id's 16 bytes. The value has the format version, the root's partition and offset,
//! and the time of writing in seconds, all big-endian.

use std::time::{Duration, SystemTime};

use weir_guest::State;

use crate::ids::{RecordPosition, TraceId};

const FORMAT_VERSION: u8 = 1;
/// An entry lives this fraction of the retention longer than it must, so that most events need not renew it.
const SLACK_DIVISOR: u32 = 16;

/// What is stored for one trace.
struct Entry {
    root: RecordPosition,
    /// The time since the epoch.
    written_at: Duration,
}

/// Returns the position of the trace's root. If the trace is new, the record at `position` becomes its root.
pub fn get_or_insert(state: &State, trace: TraceId, position: RecordPosition, retention: Duration) -> RecordPosition {
    let key = trace.0.to_be_bytes();
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let slack = retention / SLACK_DIVISOR;

    let root = match state.get_bytes(key).as_deref().and_then(Entry::decode) {
        // The entry has at least the whole retention left.
        Some(entry) if now.saturating_sub(entry.written_at) <= slack => return entry.root,
        Some(entry) => entry.root,
        None => position,
    };
    let entry = Entry { root, written_at: now };
    state.set_bytes(key, &entry.encode(), Some(retention + slack));
    root
}

impl Entry {
    fn encode(&self) -> Vec<u8> {
        let fields: [&[u8]; 4] = [
            &[FORMAT_VERSION],
            &self.root.partition.to_be_bytes(),
            &self.root.offset.to_be_bytes(),
            &self.written_at.as_secs().to_be_bytes(),
        ];
        fields.concat()
    }

    fn decode(value: &[u8]) -> Option<Self> {
        let rest = value.strip_prefix(&[FORMAT_VERSION])?;
        let (partition, rest) = rest.split_first_chunk()?;
        let (offset, rest) = rest.split_first_chunk()?;
        let seconds = rest.first_chunk()?;
        Some(Self {
            root: RecordPosition { partition: i32::from_be_bytes(*partition), offset: i64::from_be_bytes(*offset) },
            written_at: Duration::from_secs(u64::from_be_bytes(*seconds)),
        })
    }
}
