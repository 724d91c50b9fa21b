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
    RecordTime = b'Q',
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::state::memory::MemoryTable;
    use crate::state::{Checkpoint, StateStore};

    #[test]
    fn what_is_due_is_the_start_of_a_sorted_map_through_commits_and_roll_backs() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut store = StateStore::new(Box::new(MemoryTable::default())).unwrap();
            let (mut model, mut committed) = (BTreeMap::new(), BTreeMap::new());
            let mut saved = (store.savepoint(), model.clone());
            for step in 0..200_u8 {
                let queue = Queue::ALL[random.usize(..2)];
                let (time, id) = (random.i64(-3..3), [random.u8(..2)]);
                let event = random.u8(..12);
                match event {
                    0..4 => {
                        store.schedule(queue, time, &id, &[step]);
                        model.insert((queue as u8, time, id), step);
                    }
                    4..8 => {
                        store.unschedule(queue, time, &id);
                        model.remove(&(queue as u8, time, id));
                    }
                    8 => {
                        store.roll_back(saved.0);
                        model.clone_from(&saved.1);
                    }
                    9 => {
                        store.commit(Checkpoint { log_id: 0, offset: 0, time: 0 }).unwrap();
                        committed.clone_from(&model);
                    }
                    10 => {
                        store.discard();
                        model.clone_from(&committed);
                    }
                    _ => {}
                }
                if event >= 9 {
                    saved = (store.savepoint(), model.clone());
                }

                let (until, limit) = (random.i64(-3..3), random.usize(1..4));
                let due = store.due(queue, until, limit).unwrap();
                let found = due.iter().map(|entry| (entry.time, entry.value[0]));
                let entries = model.iter().filter(|((of, time, _), _)| *of == queue as u8 && *time <= until);
                let expected = entries.map(|((_, time, _), value)| (*time, *value)).take(limit);
                assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "seed {seed}");
            }
        }
    }
}
