//! A table with the writes that are not yet committed laid over it.
//!
//! In the changelog a key starts with a byte that says whose it is: `h` for the host's own entries, one for each
//! queue of the schedule, and others that the parts choose.

use std::ops::ControlFlow;

use bytes::Bytes;

use super::entry::{self, Expiry};
use super::error::Result;
use super::memory::MemoryTable;
use super::record_time::RecordTime;
use super::scan::{self, KeyRange};
use super::schedule::{Heads, Queue, Scheduled};
use super::sweep::Sweep;
use super::table::{Checkpoint, Table};
use super::write_buffer::WriteBuffer;

/// Holds the number of partitions over which the keys were spread. It also marks the state as begun.
const PARTITIONS_KEY: &[u8] = b"hpartitions";
/// Holds the latest record time seen.
const RECORD_TIME_KEY: &[u8] = b"htime";
/// At least the bytes that Kafka adds to a record's key and value.
const RECORD_FRAMING_BYTES: usize = 128;
/// A search for due entries ends with the one that takes their values past this.
const MAX_DUE_BYTES: usize = 1 << 20;
/// A page ends with the entry that takes it past this.
const MAX_PAGE_BYTES: usize = 1 << 20;
/// A store with no changelog commits once its writes take so much.
const MAX_UNLOGGED_BYTES: usize = 1 << 20;

/// What a scan finds.
pub struct Entry {
    pub key: Bytes,
    pub value: Bytes,
    pub expiry: Expiry,
}

/// One step through a range of keys. It may be empty though more is to come.
#[derive(Default)]
pub struct Page {
    pub entries: Vec<Entry>,
    /// The key after which the next page starts, unless the range is known to have no more.
    pub next: Option<Bytes>,
}

/// A point to which a store can go back.
#[derive(Clone, Copy)]
pub struct Savepoint {
    undo_log_length: usize,
    record_time: i64,
}

/// What it takes to undo one write.
struct Undo {
    key: Bytes,
    /// What the overlay had for the key before, if it had the key.
    previous: Option<Option<Bytes>>,
}

/// The state of one task: its committed table, and the writes of the open transaction.
pub struct StateStore {
    table: Box<dyn Table>,
    /// The uncommitted writes, as encoded entries.
    overlay: WriteBuffer,
    undo_log: Vec<Undo>,
    has_changes: bool,
    written_bytes: usize,
    /// The clock, as it was last set.
    now: i64,
    record_time: RecordTime,
    sweep: Sweep,
    queue_heads: Heads,
}

impl StateStore {
    /// The bytes that a changelog record has besides its key and value.
    pub const OVERHEAD: usize = entry::HEADER_SIZE + RECORD_FRAMING_BYTES;
    /// The memory that an uncommitted write takes besides its key and value.
    ///
    /// Most of it is its places in the overlay and the undo log, which both double as they grow.
    pub const MEMORY_OVERHEAD: usize = 400;

    pub fn new(table: Box<dyn Table>) -> Result<Self> {
        let store = Self::with_record_time(table, 0);
        let committed_time = store.get_i64(RECORD_TIME_KEY)?.unwrap_or(0);
        Ok(Self::with_record_time(store.table, committed_time))
    }

    /// An empty store that lasts as long as itself.
    pub fn in_memory() -> Self {
        Self::with_record_time(Box::new(MemoryTable::default()), 0)
    }

    fn with_record_time(table: Box<dyn Table>, committed_time: i64) -> Self {
        Self {
            table,
            overlay: WriteBuffer::default(),
            undo_log: Vec::new(),
            has_changes: false,
            written_bytes: 0,
            now: 0,
            record_time: RecordTime::new(committed_time),
            sweep: Sweep::default(),
            queue_heads: Heads::default(),
        }
    }

    /// Sets the clock by which entries expire, in milliseconds since the epoch.
    pub fn set_clock(&mut self, now: i64) {
        self.now = now;
        self.record_time.reset_if_ahead(now);
    }

    pub fn clock(&self) -> i64 {
        self.now
    }

    /// Moves the record time on, but never past the clock. One record from the future does not move it.
    pub fn advance_record_time(&mut self, timestamp: i64) {
        self.record_time.advance(timestamp, self.now);
    }

    pub fn has_passed(&self, expiry: Expiry) -> bool {
        expiry.has_passed(self.now, self.record_time.current)
    }

    /// The partition count that the state was begun with, unless it is new.
    pub fn partitions(&self) -> Result<Option<i64>> {
        self.get_i64(PARTITIONS_KEY)
    }

    /// Marks the state as begun, with its keys spread over so many partitions.
    pub fn begin(&mut self, partitions: i64) {
        self.put(PARTITIONS_KEY.into(), &partitions.to_be_bytes(), Expiry::NEVER);
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        Ok(self.get_with_expiry(key)?.map(|(value, _)| value))
    }

    /// The value of a key that holds one big-endian number.
    pub fn get_i64(&self, key: &[u8]) -> Result<Option<i64>> {
        let Some(value) = self.get(key)? else { return Ok(None) };
        Ok(value.first_chunk().copied().map(i64::from_be_bytes))
    }

    pub fn get_with_expiry(&self, key: &[u8]) -> Result<Option<(Bytes, Expiry)>> {
        let stored = match self.overlay.get(key) {
            Some(uncommitted) => uncommitted.clone(),
            None => self.table.get(key)?,
        };
        let Some(stored) = stored else { return Ok(None) };
        let (value, expiry) = entry::decode(&stored)?;
        if self.has_passed(expiry) {
            return Ok(None);
        }
        Ok(Some((value, expiry)))
    }

    /// Visits the entries whose keys start with `prefix`, in key order, until `visit` breaks off.
    ///
    /// Their keys must be short enough for a table to keep in order.
    pub fn scan(&self, prefix: &[u8], visit: impl FnMut(Entry) -> ControlFlow<()>) -> Result<()> {
        self.scan_between(prefix, prefix, visit)
    }

    /// As [`scan`](Self::scan), from the key `first` to the last key that starts with `last`.
    pub fn scan_between(
        &self,
        first: &[u8],
        last: &[u8],
        mut visit: impl FnMut(Entry) -> ControlFlow<()>,
    ) -> Result<()> {
        let common_length = first.iter().zip(last).take_while(|(a, b)| a == b).count();
        let committed = self.table.range(first, &first[..common_length]);
        let committed = committed.map(|entry| entry.map(|(key, stored)| (key, Some(stored))));

        for write in scan::merge(self.overlay.sorted_from(first), committed) {
            let (key, stored) = write?;
            let is_past_last = key[..] > *last && !key.starts_with(last);
            if is_past_last {
                break;
            }
            if let Some(entry) = self.live_entry(key, stored)?
                && visit(entry).is_break()
            {
                break;
            }
        }
        Ok(())
    }

    /// The first entries of a range, at most `limit` of them. Unlike a scan, it has keys of any length in order.
    pub fn page(&self, range: KeyRange, limit: usize) -> Result<Page> {
        let mut page = Page::default();
        let Some(start) = range.start() else { return Ok(page) };
        let uncommitted = self.overlay.sorted_from(start).skip_while(|(key, _)| range.after == Some(key));
        let uncommitted = uncommitted.take_while(|(key, _)| range.contains(key));
        let mut writes = scan::merge(uncommitted, scan::in_key_order(&*self.table, start, range));

        let mut bytes = 0;
        for _ in 0..scan::MAX_KEYS_EXAMINED {
            let Some((key, stored)) = writes.next().transpose()? else { return Ok(Page { next: None, ..page }) };
            page.next = Some(key.clone());
            let Some(entry) = self.live_entry(key, stored)? else { continue };
            bytes += entry.key.len() + entry.value.len();
            page.entries.push(entry);
            if page.entries.len() >= limit || bytes > MAX_PAGE_BYTES {
                break;
            }
        }
        Ok(page)
    }

    /// Gives none for a key that has been deleted, or has expired.
    fn live_entry(&self, key: Bytes, stored: Option<Bytes>) -> Result<Option<Entry>> {
        let Some(stored) = stored else { return Ok(None) };
        let (value, expiry) = entry::decode(&stored)?;
        Ok((!self.has_passed(expiry)).then_some(Entry { key, value, expiry }))
    }

    pub fn put(&mut self, key: Bytes, value: &[u8], expiry: Expiry) {
        self.sweep.on_write(expiry, self.now);
        self.write(key, Some(entry::encode(value, expiry)));
    }

    pub fn delete(&mut self, key: Bytes) {
        self.sweep.on_write(Expiry::NEVER, self.now);
        self.write(key, None);
    }

    pub fn savepoint(&self) -> Savepoint {
        Savepoint { undo_log_length: self.undo_log.len(), record_time: self.record_time.current }
    }

    /// Undoes what was written since a savepoint of the same transaction.
    pub fn roll_back(&mut self, savepoint: Savepoint) {
        for Undo { key, previous } in self.undo_log.drain(savepoint.undo_log_length..).rev() {
            self.queue_heads.include(&key);
            match previous {
                Some(stored) => self.overlay.insert(key, stored),
                None => self.overlay.remove(&key),
            };
        }
        self.record_time.current = savepoint.record_time;
    }

    /// Frees the values that later writes have replaced. No earlier savepoint may be used after this.
    pub fn release_savepoints(&mut self) {
        self.has_changes |= !self.undo_log.is_empty();
        for Undo { key, previous } in self.undo_log.drain(..) {
            let freed_bytes = previous.map_or(0, |stored| Self::size_of_write(&key, &stored));
            self.written_bytes = self.written_bytes.saturating_sub(freed_bytes);
        }
    }

    /// Roughly the size of the uncommitted writes, as changelog records.
    pub fn written_bytes(&self) -> usize {
        self.written_bytes
    }

    /// What the changelog must get before [`commit`](Self::commit). That includes the record time, if it has moved.
    pub fn changes(&mut self) -> impl Iterator<Item = (&Bytes, &Option<Bytes>)> {
        if self.record_time.current != self.record_time.committed {
            let stored = entry::encode(&self.record_time.current.to_be_bytes(), Expiry::NEVER);
            self.write(RECORD_TIME_KEY.into(), Some(stored));
        }
        self.overlay.iter()
    }

    pub fn has_changes(&self) -> bool {
        self.has_changes || !self.undo_log.is_empty()
    }

    /// Moves the uncommitted writes into the table, once the changelog has them.
    pub fn commit(&mut self, checkpoint: Checkpoint) -> Result<()> {
        let writes = self.overlay.take();
        self.record_time.committed = self.record_time.current;
        self.sweep.on_commit();
        self.discard();
        self.table.apply(writes, checkpoint)
    }

    /// For a store with no changelog: commits once the writes take much memory.
    pub fn commit_if_large(&mut self) -> Result<()> {
        if self.written_bytes < MAX_UNLOGGED_BYTES {
            return Ok(());
        }
        self.commit(Checkpoint::NONE)
    }

    /// Drops the uncommitted writes.
    pub fn discard(&mut self) {
        if !self.overlay.is_empty() {
            // The sweep's removals may be among them, so it must find those entries again.
            self.sweep.make_due();
            for (key, _) in self.overlay.take() {
                self.queue_heads.include(&key);
            }
        }
        self.undo_log = Vec::new();
        self.has_changes = false;
        self.written_bytes = 0;
        self.record_time.current = self.record_time.committed;
    }

    /// Removes some of what has expired. At the end of a round, gives the size of what is left.
    pub fn sweep(&mut self) -> Result<Option<u64>> {
        self.table.flush_if_idle(self.now)?;
        let step = self.sweep.step(&*self.table, self.now, self.record_time.current)?;
        for key in step.expired_keys {
            // The sweep sees only the table, and a key may have been written again since.
            if self.overlay.get(&key).is_none() {
                self.write(key, None);
            }
        }
        Ok(step.table_size)
    }

    fn size_of_write(key: &[u8], stored: &Option<Bytes>) -> usize {
        Self::OVERHEAD + key.len() + stored.as_ref().map_or(0, Bytes::len)
    }

    fn write(&mut self, key: Bytes, stored: Option<Bytes>) {
        self.written_bytes += Self::size_of_write(&key, &stored);
        let previous = self.overlay.insert(key.clone(), stored);
        self.undo_log.push(Undo { key, previous });
    }
}

// The schedule.
impl StateStore {
    /// Puts an entry in a queue, in place of any with that time and id. It never expires.
    pub fn schedule(&mut self, queue: Queue, time: i64, id: &[u8], value: &[u8]) {
        let key = queue.key(time, id);
        self.queue_heads.include(&key);
        self.put(key, value, Expiry::NEVER);
    }

    pub fn scheduled(&self, queue: Queue, time: i64, id: &[u8]) -> Result<Option<Bytes>> {
        self.get(&queue.key(time, id))
    }

    pub fn unschedule(&mut self, queue: Queue, time: i64, id: &[u8]) {
        let key = queue.key(time, id);
        self.queue_heads.exclude(&key);
        // Many entries come and go between two commits. Those need no tombstone, which searches would step over.
        let is_uncommitted = self.overlay.get(&key).is_some() && matches!(self.table.get(&key), Ok(None));
        if is_uncommitted {
            let previous = self.overlay.remove(&key);
            self.undo_log.push(Undo { key, previous });
        } else {
            self.delete(key);
        }
    }

    /// The time of a queue's last entry. It reads the whole queue.
    pub fn last_scheduled(&self, queue: Queue) -> Result<Option<i64>> {
        let mut last = None;
        self.scan(&[queue as u8], |Entry { key, value, .. }| {
            last = Scheduled::of(&key, value).map(|entry| entry.time);
            ControlFlow::Continue(())
        })?;
        Ok(last)
    }

    /// The first entries of a queue whose times are at most `until`, in the order of their times and ids.
    pub fn due(&mut self, queue: Queue, until: i64, limit: usize) -> Result<Vec<Scheduled>> {
        let mut due = Vec::new();
        let mut bytes = 0;
        let mut add_if_due = |key: &Bytes, value: Bytes| {
            let entry = Scheduled::of(key, value).filter(|entry| entry.time <= until && due.len() < limit);
            let Some(entry) = entry else { return ControlFlow::Break(()) };
            bytes += entry.value.len();
            due.push(entry);
            if due.len() < limit && bytes < MAX_DUE_BYTES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };

        let mut is_complete = false;
        let mut absent_keys = Vec::new();
        for key in self.queue_heads.listed(queue, until) {
            match self.get(key)? {
                Some(value) => is_complete = add_if_due(key, value).is_break(),
                None => absent_keys.push(key.clone()),
            }
            if is_complete {
                break;
            }
        }
        absent_keys.iter().for_each(|key| self.queue_heads.exclude(key));

        if !is_complete && let Some(start) = self.queue_heads.start_of_scan(queue, until) {
            let mut first_key = None;
            self.scan_between(&start, &[queue as u8], |Entry { key, value, .. }| {
                first_key.get_or_insert_with(|| key.clone());
                add_if_due(&key, value)
            })?;
            self.queue_heads.set_start_of_scan(queue, first_key);
        }
        Ok(due)
    }
}

#[cfg(test)]
#[path = "store_tests.rs"]
mod tests;
