//! When a message of a left or outer join can be paired, whatever the order in which messages arrive.
//!
//! A message covers the times from its own to `window` later, and two messages match if those spans overlap. A span
//! starts later if windows had closed in the message's source partition, and ends sooner if the message is replaced.

use std::ops::RangeInclusive;

use bytes::{Buf, BufMut, Bytes};

use super::encoding::take_text;

const NEVER: i64 = i64::MAX;

/// What a left or outer join stores with a message. docs/formats.md has the bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Timing {
    /// The windows of the messages up to this time had closed for it.
    pub closed_until: i64,
    /// The time from which a later version or a tombstone has taken its place.
    pub replaced_at: i64,
    /// By how much its time is before its source record's timestamp, as it can be with `time`.
    pub shift: i64,
    /// The message without its value, for as long as something is to come of it if it stays unmatched.
    pub unmatched: Option<Bytes>,
}

impl Timing {
    pub fn new(closed_until: i64, shift: i64, unmatched: Option<Bytes>) -> Self {
        Self { closed_until, replaced_at: NEVER, shift, unmatched }
    }

    /// The span that a message with this time covers. It may be empty.
    pub fn span(&self, time: i64, window: i64) -> RangeInclusive<i64> {
        let end = time.saturating_add(window).min(self.replaced_at.saturating_sub(1));
        span_start(time, self.closed_until, window)..=end
    }

    pub fn is_replaced(&self) -> bool {
        self.replaced_at != NEVER
    }

    pub fn was_replaced_in_window(&self, time: i64, window: i64) -> bool {
        self.replaced_at <= time.saturating_add(window)
    }

    /// How many bytes [`put`](Self::put) writes.
    pub fn size(&self) -> usize {
        3 * size_of::<i64>() + size_of::<u32>() + self.unmatched.as_ref().map_or(0, Bytes::len)
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        out.put_i64(self.closed_until);
        out.put_i64(self.replaced_at);
        out.put_i64(self.shift);
        let unmatched = self.unmatched.as_deref().unwrap_or_default();
        out.put_u32(unmatched.len() as u32);
        out.put_slice(unmatched);
    }

    /// Gives none if the bytes are damaged.
    pub fn take(stored: &mut Bytes) -> Option<Self> {
        Some(Self {
            closed_until: stored.try_get_i64().ok()?,
            replaced_at: stored.try_get_i64().ok()?,
            shift: stored.try_get_i64().ok()?,
            unmatched: Some(take_text(stored)?).filter(|packed| !packed.is_empty()),
        })
    }
}

/// The first time from `time` on that is in no window which has closed.
pub fn span_start(time: i64, closed_until: i64, window: i64) -> i64 {
    time.max(closed_until.saturating_add(window).saturating_add(1))
}

pub fn overlap(one: &RangeInclusive<i64>, other: &RangeInclusive<i64>) -> bool {
    one.start().max(other.start()) <= one.end().min(other.end())
}
