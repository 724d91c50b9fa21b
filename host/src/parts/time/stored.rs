//! A part's time as its state has it, so that it never goes back.

use bytes::Buf;

use super::due::Closed;
use crate::message::NO_TIME;
use crate::state::{Expiry, Queue, Result, StateError, StateStore};

const KEY: &[u8] = b"hwatermark";

/// It is stored as two big-endian 64-bit integers.
#[derive(Clone, Copy)]
pub struct StoredTime {
    pub time: i64,
    /// The latest window that may have given its result. It stays closed even if a swap raises `grace`.
    fired_until: i64,
}

impl StoredTime {
    pub fn read(store: &StateStore) -> Result<Self> {
        let Some(mut value) = store.get(KEY)? else { return Ok(Self { time: NO_TIME, fired_until: NO_TIME }) };
        let mut number = || value.try_get_i64().map_err(|_| StateError("its changelog has a damaged time".into()));
        Ok(Self { time: number()?, fired_until: number()? })
    }

    pub fn write(self, store: &mut StateStore) {
        store.put(KEY.into(), &[self.time.to_be_bytes(), self.fired_until.to_be_bytes()].concat(), Expiry::NEVER);
    }

    pub fn closed(self, delay: i64) -> Closed {
        Closed { by_parts_time: self.fired_until.max(self.time.saturating_sub(delay)), delay }
    }

    /// The latest time that is due in a queue.
    pub fn due_until(self, queue: Queue, delay: i64, now: i64) -> i64 {
        match queue {
            Queue::RecordTime => self.closed(delay).by_parts_time,
            Queue::Clock => now,
            Queue::Updates => i64::MAX,
        }
    }

    /// As [`due_until`](Self::due_until), for a part that is about to fire what is due.
    pub fn close(store: &mut StateStore, queue: Queue, delay: i64, now: i64) -> Result<i64> {
        let stored = Self::read(store)?;
        let until = stored.due_until(queue, delay, now);
        if queue == Queue::RecordTime && until > stored.fired_until {
            Self { fired_until: until, ..stored }.write(store);
        }
        Ok(until)
    }
}
