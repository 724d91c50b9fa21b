//! The keys of a store's schedule: queues of entries that wait for a time, such as open windows and timers.
//!
//! A key is its queue's byte, the time, and an id. So a queue's entries lie in the order of their times.

use std::collections::BTreeSet;

use bytes::{BufMut, Bytes};

/// The longest id. A table keeps only keys of up to 128 bytes in their order.
pub const MAX_ID_BYTES: usize = 96;
const TIME_BYTES: usize = size_of::<i64>();
/// How many keys a queue's head lists. In tests it is so few that they soon overflow.
const MAX_LISTED_KEYS: usize = if cfg!(test) { 3 } else { 1024 };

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

    /// The id in a key, if that is one of this queue's.
    pub fn id_in(self, key: &[u8]) -> Option<&[u8]> {
        key.strip_prefix(&[self as u8])?.get(TIME_BYTES..)
    }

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
    pub fn of(key: &Bytes, value: Bytes) -> Option<Self> {
        Some(Self { time: time_of(key)?, id: key.slice(1 + TIME_BYTES..), value })
    }
}

fn time_of(key: &[u8]) -> Option<i64> {
    Some(i64::from_be_bytes(*key.get(1..)?.first_chunk()?) ^ i64::MIN)
}

/// What is known of the start of each queue.
///
/// A scan steps over all that has been deleted since the tree was last compacted, such as an hour of cancelled timers.
/// So no scan goes over a stretch again only because an entry has been put before it.
pub struct Heads([Head; Queue::ALL.len()]);

/// The start of one queue.
struct Head {
    /// It has the key of every entry before `scan_from`, and may have keys with no entry.
    listed: BTreeSet<Bytes>,
    /// With none, all entries are listed.
    scan_from: Option<Bytes>,
}

impl Default for Heads {
    fn default() -> Self {
        Self(Queue::ALL.map(|queue| Head { listed: BTreeSet::new(), scan_from: Some(queue.key(i64::MIN, b"")) }))
    }
}

impl Heads {
    /// The keys up to a time that a search must look up, in order, before it scans.
    pub fn listed(&self, queue: Queue, until: i64) -> impl Iterator<Item = &Bytes> {
        let keys = index_of(queue as u8).into_iter().flat_map(|index| &self.0[index].listed);
        keys.take_while(move |key| time_of(key) <= Some(until))
    }

    /// Where to scan for further entries up to a time, unless there can be none.
    pub fn start_of_scan(&self, queue: Queue, until: i64) -> Option<Bytes> {
        let start = self.0[index_of(queue as u8)?].scan_from.as_ref()?;
        (time_of(start)? <= until).then(|| start.clone())
    }

    /// Notes what a scan has found first.
    pub fn set_start_of_scan(&mut self, queue: Queue, first_key: Option<Bytes>) {
        if let Some(index) = index_of(queue as u8) {
            self.0[index].scan_from = first_key;
        }
    }

    /// Notes that a key may have an entry now. It need not be a queue's.
    pub fn include(&mut self, key: &Bytes) {
        let Some(head) = self.head_of(key) else { return };
        if head.scan_from.as_ref().is_none_or(|start| key < start) {
            head.listed.insert(key.clone());
        }
        if head.listed.len() > MAX_LISTED_KEYS {
            head.scan_from = head.listed.pop_last();
        }
    }

    /// Notes that a key has no entry.
    pub fn exclude(&mut self, key: &Bytes) {
        if let Some(head) = self.head_of(key) {
            head.listed.remove(key);
        }
    }

    fn head_of(&mut self, key: &[u8]) -> Option<&mut Head> {
        Some(&mut self.0[index_of(*key.first()?)?])
    }
}

fn index_of(first_byte: u8) -> Option<usize> {
    Queue::ALL.iter().position(|&queue| queue as u8 == first_byte)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;
    use crate::state::memory::MemoryTable;
    use crate::state::table::Entries;
    use crate::state::{Checkpoint, Result, StateStore, Table, Write};

    /// A table that counts its scans.
    struct CountingTable(MemoryTable, Arc<AtomicUsize>);

    impl Table for CountingTable {
        fn range<'a>(&'a self, first: &[u8], prefix: &[u8]) -> Entries<'a> {
            self.1.fetch_add(1, Relaxed);
            self.0.range(first, prefix)
        }

        fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
            self.0.get(key)
        }

        fn apply(&mut self, writes: Vec<Write>, checkpoint: Checkpoint) -> Result<()> {
            self.0.apply(writes, checkpoint)
        }

        fn checkpoint(&self) -> Result<Option<Checkpoint>> {
            self.0.checkpoint()
        }

        fn clear(&mut self) -> Result<()> {
            self.0.clear()
        }
    }

    #[test]
    fn an_entry_that_comes_and_goes_before_later_ones_causes_no_scan() {
        let scans = Arc::new(AtomicUsize::new(0));
        let mut store = StateStore::new(Box::new(CountingTable(MemoryTable::default(), scans.clone()))).unwrap();
        store.schedule(Queue::Clock, 1000, b"late", b"");
        for time in 0..10 {
            store.schedule(Queue::Clock, time, b"early", b"");
            assert_eq!(store.due(Queue::Clock, time, 9).unwrap().len(), 1);
            store.unschedule(Queue::Clock, time, b"early");
            assert_eq!(store.due(Queue::Clock, time, 9).unwrap(), []);
        }
        // The first early entry was found by a scan, and the second scan went on from there to the late one.
        assert_eq!(scans.load(Relaxed), 2);
    }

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
