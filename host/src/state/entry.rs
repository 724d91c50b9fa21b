//! A value as the changelog and the table hold it.
//!
//! Format 1: the version byte, the two times of [`Expiry`] as big-endian 64-bit integers, the value.

use bytes::Bytes;

use super::{Result, StateError};

const FORMAT_VERSION: u8 = 1;
pub const HEADER_SIZE: usize = 17;

/// An entry expires once both times have passed. They are in milliseconds since the epoch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Expiry {
    pub clock: i64,
    pub record_time: i64,
}

impl Expiry {
    pub const NEVER: Self = Self::on_the_clock(i64::MAX);

    pub const fn on_the_clock(clock: i64) -> Self {
        Self { clock, record_time: i64::MIN }
    }

    /// `span` after a record's time, and after `now` too.
    pub fn after(span: i64, now: i64, record_time: i64) -> Self {
        Self { clock: now.saturating_add(span), record_time: record_time.saturating_add(span) }
    }

    /// One that passes before neither.
    pub fn or(self, other: Self) -> Self {
        Self { clock: self.clock.max(other.clock), record_time: self.record_time.max(other.record_time) }
    }

    pub(super) fn has_passed(self, now: i64, record_time: i64) -> bool {
        self.clock <= now && self.record_time < record_time
    }
}

pub fn encode(value: &[u8], expiry: Expiry) -> Bytes {
    [&[FORMAT_VERSION][..], &expiry.clock.to_be_bytes(), &expiry.record_time.to_be_bytes(), value].concat().into()
}

pub fn decode(entry: &Bytes) -> Result<(Bytes, Expiry)> {
    let times = entry.strip_prefix(&[FORMAT_VERSION]).and_then(|rest| {
        let (clock, rest) = rest.split_first_chunk()?;
        Some(Expiry { clock: i64::from_be_bytes(*clock), record_time: i64::from_be_bytes(*rest.first_chunk()?) })
    });
    match times {
        Some(expiry) => Ok((entry.slice(HEADER_SIZE..), expiry)),
        None => {
            Err(StateError("its changelog has a record in a format that this release of weir does not know".into()))
        }
    }
}
