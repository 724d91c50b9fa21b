//! Keeps a table's committed writes in memory for a while. A key that is written often then reaches the tree seldom.
//!
//! The changelog has them all, so a crash only costs the next restore a few seconds' worth of records.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;

use crate::state::table::{Checkpoint, Write};
use crate::state::write_buffer::WriteBuffer;

/// For all the tables of a database together.
pub const MAX_BYTES: usize = 16 << 20;
/// Roughly what an entry takes besides its key and value.
const ENTRY_OVERHEAD_BYTES: usize = 200;
/// How far a busy table on disk may be behind.
const MAX_BUSY_MILLIS: u64 = 10_000;
/// How long a table keeps its writes when no more come.
const MAX_IDLE_MILLIS: u64 = 60_000;

/// The writes that one table has taken and not stored. Their keys and values are as `long_key` has them.
pub struct WriteBehind {
    pub writes: WriteBuffer,
    /// The checkpoints of the first and of the latest of them.
    checkpoints: Option<[Checkpoint; 2]>,
    bytes: usize,
    bytes_of_all_tables: Arc<AtomicUsize>,
}

impl WriteBehind {
    pub fn new(bytes_of_all_tables: Arc<AtomicUsize>) -> Self {
        Self { writes: WriteBuffer::default(), checkpoints: None, bytes: 0, bytes_of_all_tables }
    }

    /// The checkpoint that the writes lead to, unless there are none.
    pub fn checkpoint(&self) -> Option<Checkpoint> {
        self.checkpoints.map(|[_, latest]| latest)
    }

    pub fn add(&mut self, writes: impl Iterator<Item = Write>, checkpoint: Checkpoint) {
        let length = |value: &Option<Bytes>| value.as_ref().map_or(0, Bytes::len);
        let mut bytes = self.bytes;
        for (key, value) in writes {
            let new_entry_bytes = ENTRY_OVERHEAD_BYTES + key.len();
            bytes += length(&value);
            match self.writes.insert(key, value) {
                Some(replaced) => bytes -= length(&replaced),
                None => bytes += new_entry_bytes,
            }
        }
        self.set_bytes(bytes);
        self.checkpoints = Some([self.checkpoints.map_or(checkpoint, |[first, _]| first), checkpoint]);
    }

    /// Whether the writes must be stored, now that more have been added.
    pub fn is_due(&self) -> bool {
        let is_old = self.checkpoints.is_some_and(|[first, latest]| first.time.abs_diff(latest.time) > MAX_BUSY_MILLIS);
        is_old || self.bytes_of_all_tables.load(Relaxed) > MAX_BYTES
    }

    pub fn is_idle(&self, now: i64) -> bool {
        self.checkpoint().is_some_and(|latest| latest.time.abs_diff(now) > MAX_IDLE_MILLIS)
    }

    pub fn clear(&mut self) {
        self.writes = WriteBuffer::default();
        self.checkpoints = None;
        self.set_bytes(0);
    }

    fn set_bytes(&mut self, bytes: usize) {
        self.bytes_of_all_tables.fetch_add(bytes, Relaxed);
        self.bytes_of_all_tables.fetch_sub(std::mem::replace(&mut self.bytes, bytes), Relaxed);
    }
}

impl Drop for WriteBehind {
    fn drop(&mut self) {
        self.set_bytes(0);
    }
}
