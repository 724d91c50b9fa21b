//! The memory of which record is each trace's root.
//!
//! Stored under the trace id's 16 bytes: the format version, then the root's partition and offset
//! and the time of writing in seconds, all big-endian.

use std::time::{Duration, SystemTime};

use weir_guest::State;

use crate::ids::{Position, TraceId};

const FORMAT_VERSION: u8 = 1;

/// The position of the trace's root, which is `position` if the trace is new.
pub fn find_or_become(state: &State, trace: TraceId, position: Position, retention: Duration) -> Position {
    let key = trace.0.to_be_bytes();
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    // An entry lives a little longer than it must, so that most sightings need not renew it.
    let slack = retention / 16;
    let root = match state.get_bytes(key).as_deref().and_then(decode) {
        Some((root, written)) if now.saturating_sub(written) <= slack => return root,
        Some((root, _)) => root,
        None => position,
    };
    let value = [
        &[FORMAT_VERSION][..],
        &root.partition.to_be_bytes(),
        &root.offset.to_be_bytes(),
        &now.as_secs().to_be_bytes(),
    ];
    state.set_bytes(key, &value.concat(), Some(retention + slack));
    root
}

fn decode(value: &[u8]) -> Option<(Position, Duration)> {
    let (partition, rest) = value.strip_prefix(&[FORMAT_VERSION])?.split_first_chunk()?;
    let (offset, rest) = rest.split_first_chunk()?;
    let root = Position { partition: i32::from_be_bytes(*partition), offset: i64::from_be_bytes(*offset) };
    Some((root, Duration::from_secs(u64::from_be_bytes(*rest.first_chunk()?))))
}
