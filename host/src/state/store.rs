//! A table with the writes that are not yet committed laid over it.
//!
//! In the changelog a key starts with a byte that says whose it is: `h` for the store's own two
//! entries, and others that the parts choose.

use std::collections::BTreeMap;
use std::ops::Bound;

use bytes::Bytes;

use super::entry::{self, Expiry};
use super::sweep::Sweep;
use super::{Checkpoint, Result, Table, Write};

/// Holds the number of partitions over which the keys were spread. It also marks the state as begun.
const PARTITIONS_KEY: &[u8] = b"hpartitions";
/// Holds the latest record time seen.
const RECORD_TIME_KEY: &[u8] = b"htime";
/// A record time that is further past the clock is not believed. A producer's clock may be this far ahead.
const MAX_MILLIS_AHEAD: i64 = 60_000;

/// What a scan finds.
pub struct Entry {
    pub key: Bytes,
    pub value: Bytes,
    pub expiry: Expiry,
}

/// A point to which a store can go back.
#[derive(Clone, Copy)]
pub struct Savepoint {
    undo: usize,
    record_time: i64,
}

pub struct StateStore {
    table: Box<dyn Table>,
    overlay: BTreeMap<Bytes, Option<Bytes>>,
    /// Each key that was written, with what the overlay had for it before.
    undo: Vec<(Bytes, Option<Option<Bytes>>)>,
    written_bytes: usize,
    now: i64,
    record_time: i64,
    committed_record_time: i64,
    /// The earliest record time that was not believed, since one last was.
    time_ahead: Option<i64>,
    sweep: Sweep,
}

impl StateStore {
    /// What a changelog record has besides its key and value.
    pub const OVERHEAD: usize = entry::HEADER_SIZE + 128;

    pub fn new(table: Box<dyn Table>) -> Result<Self> {
        let mut store = Self {
            table,
            overlay: BTreeMap::new(),
            undo: Vec::new(),
            written_bytes: 0,
            now: 0,
            record_time: 0,
            committed_record_time: 0,
            time_ahead: None,
            sweep: Sweep::default(),
        };
        store.record_time = store.number(RECORD_TIME_KEY)?.unwrap_or(0);
        store.committed_record_time = store.record_time;
        Ok(store)
    }

    /// Sets the clock by which entries expire, in milliseconds since the epoch.
    pub fn set_clock(&mut self, now: i64) {
        self.now = now;
        // Format 1 stored any time. The next record gives the true one.
        if self.is_ahead(self.record_time) {
            self.record_time = 0;
        }
    }

    pub fn clock(&self) -> i64 {
        self.now
    }

    /// Moves the record time on, but never past the clock. One record from the future does not move it.
    pub fn saw_record_time(&mut self, time: i64) {
        if !self.is_ahead(time) {
            self.record_time = self.record_time.max(time.min(self.now));
            return;
        }
        // Entries must expire even if every record is ahead, so such a time counts once the clock has reached it.
        if let Some(reached) = self.time_ahead.take_if(|earliest| *earliest <= self.now) {
            self.record_time = self.record_time.max(reached);
        }
        self.time_ahead = Some(self.time_ahead.map_or(time, |earliest| earliest.min(time)));
    }

    fn is_ahead(&self, time: i64) -> bool {
        time > self.now.saturating_add(MAX_MILLIS_AHEAD)
    }

    /// The partition count that the state was begun with, unless it is new.
    pub fn partitions(&self) -> Result<Option<i64>> {
        self.number(PARTITIONS_KEY)
    }

    pub fn begin(&mut self, partitions: i64) {
        self.put(PARTITIONS_KEY.into(), &partitions.to_be_bytes(), Expiry::NEVER);
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        Ok(self.get_with_expiry(key)?.map(|(value, _)| value))
    }

    pub fn get_with_expiry(&self, key: &[u8]) -> Result<Option<(Bytes, Expiry)>> {
        let stored = match self.overlay.get(key) {
            Some(written) => written.clone(),
            None => self.table.get(key)?,
        };
        Ok(stored.as_ref().map(entry::decode).transpose()?.filter(|(_, expiry)| !self.has_passed(*expiry)))
    }

    pub fn has_passed(&self, expiry: Expiry) -> bool {
        expiry.has_passed(self.now, self.record_time)
    }

    /// Visits the entries whose keys start with `prefix`, in key order, while `visit` says to go on.
    pub fn scan(&self, prefix: &[u8], visit: impl FnMut(Entry) -> bool) -> Result<()> {
        self.scan_between(prefix, prefix, visit)
    }

    /// As [`scan`](Self::scan), from the key `first` to the last key that starts with `last`.
    pub fn scan_between(&self, first: &[u8], last: &[u8], mut visit: impl FnMut(Entry) -> bool) -> Result<()> {
        let shared = first.iter().zip(last).take_while(|(a, b)| a == b).count();
        let mut written = self.overlay.range::<[u8], _>((Bound::Included(first), Bound::Unbounded)).peekable();
        let mut committed = self.table.range(first, &first[..shared]);
        let mut next = committed.next().transpose()?;
        loop {
            let is_first = |key: &Bytes| next.as_ref().is_none_or(|(other, _)| key <= other);
            let (key, stored) = match written.next_if(|(key, _)| is_first(key)) {
                Some((key, value)) => {
                    if next.as_ref().is_some_and(|(other, _)| other == key) {
                        next = committed.next().transpose()?;
                    }
                    (key.clone(), value.clone())
                }
                None => match std::mem::replace(&mut next, committed.next().transpose()?) {
                    Some((key, value)) => (key, Some(value)),
                    None => return Ok(()),
                },
            };
            if key[..] > *last && !key.starts_with(last) {
                return Ok(());
            }
            let Some((value, expiry)) = stored.as_ref().map(entry::decode).transpose()? else { continue };
            if !self.has_passed(expiry) && !visit(Entry { key, value, expiry }) {
                return Ok(());
            }
        }
    }

    pub fn put(&mut self, key: Bytes, value: &[u8], expiry: Expiry) {
        self.sweep.note_write(expiry, self.now);
        self.write(key, Some(entry::encode(value, expiry)));
    }

    pub fn delete(&mut self, key: Bytes) {
        self.sweep.note_write(Expiry::NEVER, self.now);
        self.write(key, None);
    }

    pub fn savepoint(&self) -> Savepoint {
        Savepoint { undo: self.undo.len(), record_time: self.record_time }
    }

    pub fn roll_back(&mut self, savepoint: Savepoint) {
        for (key, before) in self.undo.drain(savepoint.undo..).rev() {
            match before {
                Some(value) => self.overlay.insert(key, value),
                None => self.overlay.remove(&key),
            };
        }
        self.record_time = savepoint.record_time;
    }

    /// Roughly the memory that uncommitted writes take.
    pub fn written_bytes(&self) -> usize {
        self.written_bytes
    }

    /// What the changelog must get before [`commit`](Self::commit).
    pub fn changes(&mut self) -> impl Iterator<Item = (&Bytes, &Option<Bytes>)> {
        if self.record_time != self.committed_record_time {
            self.write(RECORD_TIME_KEY.into(), Some(entry::encode(&self.record_time.to_be_bytes(), Expiry::NEVER)));
        }
        self.overlay.iter()
    }

    pub fn has_changes(&self) -> bool {
        !self.overlay.is_empty()
    }

    pub fn commit(&mut self, checkpoint: Checkpoint) -> Result<()> {
        let writes: Vec<Write> = std::mem::take(&mut self.overlay).into_iter().collect();
        self.committed_record_time = self.record_time;
        self.discard();
        self.table.apply(writes, checkpoint)
    }

    pub fn discard(&mut self) {
        if !self.overlay.is_empty() {
            // The sweep's removals may be among these.
            self.sweep.repeat();
        }
        self.overlay.clear();
        self.undo = Vec::new();
        self.written_bytes = 0;
        self.record_time = self.committed_record_time;
    }

    /// Removes some of what has expired. At the end of a round, gives the size of what is left.
    pub fn sweep(&mut self) -> Result<Option<u64>> {
        let (expired, size) = self.sweep.step(&*self.table, self.now, self.record_time)?;
        for key in expired {
            if !self.overlay.contains_key(&key) {
                self.write(key, None);
            }
        }
        Ok(size)
    }

    fn write(&mut self, key: Bytes, value: Option<Bytes>) {
        self.written_bytes += Self::OVERHEAD + key.len() + value.as_ref().map_or(0, Bytes::len);
        self.undo.push((key.clone(), self.overlay.insert(key, value)));
    }

    fn number(&self, key: &[u8]) -> Result<Option<i64>> {
        Ok(self.get(key)?.and_then(|value| value.first_chunk().copied().map(i64::from_be_bytes)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::memory::MemoryTable;

    const CHECKPOINT: Checkpoint = Checkpoint { log_id: 0, offset: 0, time: 0 };

    #[test]
    fn a_store_behaves_like_a_map_through_commits_and_roll_backs() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut store = StateStore::new(Box::new(MemoryTable::default())).unwrap();
            let (mut model, mut committed) = (BTreeMap::new(), BTreeMap::new());
            let mut saved = (store.savepoint(), model.clone());
            for step in 0..200_u8 {
                let key = Bytes::from(vec![random.u8(0..3), random.u8(0..4)]);
                match random.u8(0..12) {
                    0..6 => (store.put(key.clone(), &[step], Expiry::NEVER), model.insert(key.clone(), vec![step])).0,
                    6..8 => (store.delete(key.clone()), model.remove(&key)).0,
                    8 => saved = (store.savepoint(), model.clone()),
                    9 => (store.roll_back(saved.0), model.clone_from(&saved.1)).0,
                    ending => {
                        match ending {
                            10 => (store.commit(CHECKPOINT).unwrap(), committed.clone_from(&model)),
                            _ => (store.discard(), model.clone_from(&committed)),
                        };
                        saved = (store.savepoint(), model.clone());
                    }
                }
                assert_eq!(store.get(&key).unwrap().map(Vec::from).as_ref(), model.get(&key), "seed {seed}");
                let mut scanned = Vec::new();
                store.scan(&key[..1], |entry| (scanned.push(entry.value.to_vec()), true).1).unwrap();
                let expected = model.iter().filter(|(other, _)| other[0] == key[0]).map(|(_, value)| value.clone());
                assert_eq!(scanned, expected.collect::<Vec<_>>(), "seed {seed}");

                let (last, mut keys) = ([random.u8(0..3), random.u8(0..4)], Vec::new());
                store.scan_between(&key, &last, |entry| (keys.push(entry.key), true).1).unwrap();
                let expected = model.keys().filter(|other| (&key[..]..=&last[..]).contains(&&other[..]));
                assert_eq!(keys, expected.cloned().collect::<Vec<_>>(), "seed {seed}");
            }
        }
    }

    const HOUR: i64 = 3_600_000;

    /// Its entry `k` expires an hour after 1970, and its clock says ten hours.
    fn store_with_an_old_entry() -> StateStore {
        let mut store = StateStore::new(Box::new(MemoryTable::default())).unwrap();
        store.put("k".into(), b"v", Expiry::after(HOUR, 0, 0));
        store.set_clock(10 * HOUR);
        store
    }

    #[test]
    fn one_record_from_the_future_expires_nothing() {
        let mut store = store_with_an_old_entry();
        store.saw_record_time(11 * HOUR);
        store.set_clock(12 * HOUR);
        store.saw_record_time(HOUR);
        assert!(store.get(b"k").unwrap().is_some());
        store.saw_record_time(12 * HOUR + 5);
        assert_eq!((store.get(b"k").unwrap(), store.record_time), (None, 12 * HOUR));
    }

    #[test]
    fn entries_expire_though_every_record_is_from_the_future() {
        let mut store = store_with_an_old_entry();
        for now in 10..14 {
            store.set_clock(now * HOUR);
            store.saw_record_time((now + 2) * HOUR);
            assert_eq!(store.get(b"k").unwrap().is_some(), now < 12);
        }
    }

    #[test]
    fn a_stored_record_time_from_the_future_is_dropped() {
        let mut table = MemoryTable::default();
        let time = entry::encode(&(11 * HOUR).to_be_bytes(), Expiry::NEVER);
        let old = entry::encode(b"v", Expiry::after(HOUR, 0, 0));
        table.apply(vec![(RECORD_TIME_KEY.into(), Some(time)), ("k".into(), Some(old))], CHECKPOINT).unwrap();
        let mut store = StateStore::new(Box::new(table)).unwrap();
        store.set_clock(10 * HOUR);
        assert!(store.get(b"k").unwrap().is_some());
    }

    #[test]
    fn an_entry_goes_only_when_both_its_times_have_passed() {
        for (now, record_time, is_kept) in [(5000, 50, true), (50, 5000, true), (5000, 5000, false)] {
            let table = MemoryTable::default();
            let mut store = StateStore::new(Box::new(table.clone())).unwrap();
            store.put("k".into(), b"v", Expiry::after(100, 10, 10));
            store.commit(CHECKPOINT).unwrap();
            store.set_clock(now);
            store.saw_record_time(record_time);
            assert_eq!(store.get(b"k").unwrap().is_some(), is_kept);
            store.sweep().unwrap();
            store.commit(CHECKPOINT).unwrap();
            assert_eq!(table.get(b"k").unwrap().is_some(), is_kept);
        }
    }
}
