//! The messages of one group that wait for a reducer, in their order. Hopping windows share them.

use std::ops::{ControlFlow, RangeInclusive};

use bytes::{Buf, BufMut, Bytes};

use super::encoding::{Place, damaged, group_prefix, take_shared};
use crate::message::Message;
use crate::message::headers::put_field;
use crate::parts::repartition;
use crate::state::{Entry, Expiry, Result, StateStore};

const KEY_KIND: u8 = b'm';
/// A read ends with the message that takes it past this.
const MAX_READ_BYTES: usize = 1 << 20;

/// Where a message is in its group's buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    pub place: Place,
    /// It keeps the outputs of one record in the order of their arrival.
    pub serial: u64,
}

/// A message that waits.
pub struct Buffered {
    pub position: Position,
    /// It has been through `onError`, for an earlier one of its hopping windows.
    has_failed: bool,
    /// It is in no window whose last millisecond is at most this, since those had closed for it.
    closed_until: i64,
    /// From [`repartition::pack`].
    pub packed: Bytes,
    pub text: Bytes,
}

/// What a read has found.
pub struct Found {
    pub messages: Vec<Buffered>,
    /// No message of the window comes after them.
    pub is_complete: bool,
}

/// The buffer of one group.
pub struct Buffer {
    prefix: Vec<u8>,
}

impl Position {
    pub fn put(self, out: &mut Vec<u8>) {
        self.place.put(out);
        out.put_u64(self.serial);
    }

    pub fn take(bytes: &mut impl Buf) -> Option<Self> {
        Some(Self { place: Place::take(bytes)?, serial: bytes.try_get_u64().ok()? })
    }
}

impl Buffered {
    pub fn new(message: &Message, text: Bytes, position: Position, closed_until: i64) -> Self {
        Self { position, has_failed: false, closed_until, packed: repartition::pack(message), text }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = vec![self.has_failed.into()];
        out.put_i64(self.closed_until);
        put_field(&mut out, Some(&self.packed));
        out.put_slice(&self.text);
        out
    }

    fn decode(mut position: &[u8], mut value: Bytes) -> Option<Self> {
        Some(Self {
            position: Position::take(&mut position)?,
            has_failed: value.try_get_u8().ok()? != 0,
            closed_until: value.try_get_i64().ok()?,
            packed: take_shared(&mut value)??,
            text: value,
        })
    }
}

impl Buffer {
    pub fn of(group_id: &[u8]) -> Self {
        Self { prefix: group_prefix(KEY_KIND, group_id) }
    }

    pub fn key(&self, position: Position) -> Bytes {
        let mut key = self.prefix.clone();
        position.put(&mut key);
        key.into()
    }

    /// Says whether this is the message's first failure.
    pub fn mark_failed(&self, position: Position, store: &mut StateStore) -> Result<bool> {
        let key = self.key(position);
        let stored = self.decode(&key, store.get(&key)?.ok_or_else(damaged)?)?;
        let is_first_failure = !stored.has_failed;
        store.put(key, &Buffered { has_failed: true, ..stored }.encode(), Expiry::NEVER);
        Ok(is_first_failure)
    }

    /// At most `limit` of the messages that are in the window with these times, and come `after` a position.
    pub fn read(
        &self,
        times: RangeInclusive<i64>,
        after: Option<Position>,
        limit: usize,
        store: &StateStore,
    ) -> Result<Found> {
        let at_time = |time: &i64| [&self.prefix[..], &time.to_be_bytes()].concat();
        let first = match after {
            Some(position) => [&self.key(position)[..], &[0]].concat(),
            None => at_time(times.start()),
        };

        let mut messages = Vec::new();
        let mut bytes = 0;
        let mut is_complete = true;
        store.scan_between(&first, &at_time(times.end()), |Entry { key, value, .. }| {
            let size = value.len();
            let message = self.decode(&key, value);
            if message.as_ref().is_ok_and(|message| message.closed_until >= *times.end()) {
                return ControlFlow::Continue(());
            }
            if messages.len() == limit || bytes > MAX_READ_BYTES {
                is_complete = false;
                return ControlFlow::Break(());
            }
            bytes += size;
            messages.push(message);
            ControlFlow::Continue(())
        })?;
        Ok(Found { messages: messages.into_iter().collect::<Result<_>>()?, is_complete })
    }

    fn decode(&self, key: &[u8], value: Bytes) -> Result<Buffered> {
        Buffered::decode(&key[self.prefix.len()..], value).ok_or_else(damaged)
    }
}
