//! A value as the changelog and the table hold it.
//!
//! Format 1: the version byte, the two times of [`Expiry`] as big-endian 64-bit integers, the value.

use bytes::{Buf, Bytes};

use super::error::{Result, StateError};

const FORMAT_VERSION: u8 = 1;
/// The bytes of an entry that come before its value.
pub const HEADER_SIZE: usize = 1 + 2 * size_of::<i64>();

/// When an entry expires: once both times have passed. They are in milliseconds since the epoch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Expiry {
    pub clock: i64,
    pub record_time: i64,
}

impl Expiry {
    pub const NEVER: Self = Self::on_the_clock(i64::MAX);

    /// An expiry that does not wait for the record time.
    pub const fn on_the_clock(clock: i64) -> Self {
        Self { clock, record_time: i64::MIN }
    }

    /// An expiry that is `millis` after a record's time, and as long after `now`.
    pub fn after(millis: i64, now: i64, record_time: i64) -> Self {
        Self { clock: now.saturating_add(millis), record_time: record_time.saturating_add(millis) }
    }

    /// The earliest expiry that passes before neither of the two.
    pub fn max(self, other: Self) -> Self {
        Self { clock: self.clock.max(other.clock), record_time: self.record_time.max(other.record_time) }
    }

    pub(super) fn has_passed(self, now: i64, record_time: i64) -> bool {
        self.clock <= now && self.record_time < record_time
    }
}

pub fn encode(value: &[u8], expiry: Expiry) -> Bytes {
    [&[FORMAT_VERSION][..], &expiry.clock.to_be_bytes(), &expiry.record_time.to_be_bytes(), value].concat().into()
}

/// Gives an entry's value and its expiry.
pub fn decode(entry: &Bytes) -> Result<(Bytes, Expiry)> {
    let Some(expiry) = read_header(entry) else {
        return Err(StateError(
            "its changelog has a record in a format that this release of weir does not know".into(),
        ));
    };
    Ok((entry.slice(HEADER_SIZE..), expiry))
}

fn read_header(entry: &[u8]) -> Option<Expiry> {
    let mut rest = entry.strip_prefix(&[FORMAT_VERSION])?;
    let clock = rest.try_get_i64().ok()?;
    let record_time = rest.try_get_i64().ok()?;
    Some(Expiry { clock, record_time })
}
