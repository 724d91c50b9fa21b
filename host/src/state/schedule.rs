//! The keys of a store's schedule: queues of entries that wait for a time, such as open windows and timers.
//!
//! A key is its queue's byte, the time, and an id. So a queue's entries lie in the order of their times.

use bytes::{BufMut, Bytes};

/// The longest id. A table keeps only keys of up to 128 bytes in their order.
pub const MAX_ID_BYTES: usize = 96;
const TIME_BYTES: usize = size_of::<i64>();

/// What an entry waits for. The values are the first bytes of the keys.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub enum Queue {
    /// The part's time.
    RecordTime = b'T',
    Clock = b'C',
    /// The next commit.
    Updates = b'U',
}

/// An entry of a queue.
#[derive(Clone, Debug, PartialEq)]
pub struct Scheduled {
    pub time: i64,
    pub id: Bytes,
    pub value: Bytes,
}

impl Queue {
    const ALL: [Self; 3] = [Self::RecordTime, Self::Clock, Self::Updates];

    pub(super) fn key(self, time: i64, id: &[u8]) -> Bytes {
        debug_assert!(id.len() <= MAX_ID_BYTES);
        let mut key = Vec::with_capacity(1 + TIME_BYTES + id.len());
        key.put_u8(self as u8);
        // With the sign bit flipped, negative times sort first.
        key.put_i64(time ^ i64::MIN);
        key.put_slice(id);
        key.into()
    }
}

impl Scheduled {
    /// Gives none for a key that is too short.
    pub(super) fn of(key: &Bytes, value: Bytes) -> Option<Self> {
        Some(Self { time: time_of(key)?, id: key.slice(1 + TIME_BYTES..), value })
    }
}

fn time_of(key: &[u8]) -> Option<i64> {
    Some(i64::from_be_bytes(*key.get(1..)?.first_chunk()?) ^ i64::MIN)
}

/// For each queue, a key before which it has no entry, or none if it is known to be empty.
///
/// A search starts there. Otherwise it would step over all that has been deleted since the tree was last compacted.
pub struct Heads([Option<Bytes>; Queue::ALL.len()]);

impl Default for Heads {
    fn default() -> Self {
        Self(Queue::ALL.map(|queue| Some(queue.key(i64::MIN, b""))))
    }
}

impl Heads {
    /// Where to search for entries up to a time, unless there can be none.
    pub fn start_of_search(&self, queue: Queue, until: i64) -> Option<Bytes> {
        let head = self.0[index_of(queue as u8)?].as_ref()?;
        (time_of(head)? <= until).then(|| head.clone())
    }

    /// Notes what a search has found first.
    pub fn set(&mut self, queue: Queue, first_key: Option<Bytes>) {
        if let Some(index) = index_of(queue as u8) {
            self.0[index] = first_key;
        }
    }

    /// Notes that a key may have an entry now. It need not be a queue's.
    pub fn include(&mut self, key: &Bytes) {
        let Some(index) = key.first().copied().and_then(index_of) else { return };
        let head = &mut self.0[index];
        if head.as_ref().is_none_or(|head| key < head) {
            *head = Some(key.clone());
        }
    }
}

fn index_of(first_byte: u8) -> Option<usize> {
    Queue::ALL.iter().position(|&queue| queue as u8 == first_byte)
}
