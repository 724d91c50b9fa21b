//! One table in the database on disk.

use std::ops::Bound;
use std::sync::Arc;

use bytes::{Buf, Bytes};

use super::database::{Database, TableId};
use super::long_key;
use super::write_behind::WriteBehind;
use crate::state::error::Result;
use crate::state::scan;
use crate::state::table::{Checkpoint, Entries, Table, Write, count_bytes};

/// Starts the keys that hold the tables' checkpoints, each of which ends with a table's id.
pub const CHECKPOINT_PREFIX: &[u8] = b"\0\0\0c";
/// Starts the keys that hold when the tables were first found unused, each of which ends with a table's id.
const UNUSED_SINCE_PREFIX: &[u8] = b"\0\0\0u";
/// Starts the keys that hold the tables' sizes, each of which ends with a table's id.
const SIZE_PREFIX: &[u8] = b"\0\0\0s";
/// The bytes of a stored checkpoint's three numbers.
const CHECKPOINT_BYTES: usize = 32;
/// Follows a stored checkpoint's numbers. A table from when long keys were stored whole has no version.
const TABLE_VERSION: u8 = 2;

/// The only handle to a table. Nobody else can open the table until it is dropped.
pub struct DiskTable {
    database: Arc<Database>,
    id: TableId,
    /// It is kept up to date once it has been asked for.
    size: Option<u64>,
    write_behind: WriteBehind,
}

impl DiskTable {
    /// Gives none while the table is open elsewhere.
    pub fn try_open(database: &Arc<Database>, id: TableId) -> Option<Self> {
        let was_free = database.open_tables.lock().insert(id);
        if !was_free {
            return None;
        }
        let write_behind = WriteBehind::new(database.write_behind_bytes.clone());
        Some(Self { database: database.clone(), id, size: None, write_behind })
    }

    /// Whether it has neither a checkpoint nor any entry.
    pub fn is_blank(&self) -> Result<bool> {
        Ok(self.checkpoint()?.is_none() && self.database.keyspace.prefix(self.id).next().is_none())
    }

    /// Marks the table as unused since `now`, unless it is so marked already. Gives the time of the mark.
    pub fn mark_unused(&self, now: i64) -> Result<i64> {
        let database = &self.database;
        let stored = database.check(database.keyspace.get(self.unused_since_key()))?;
        if let Some(&since) = stored.as_deref().and_then(<[u8]>::as_array) {
            return Ok(i64::from_be_bytes(since));
        }
        database.check(database.keyspace.insert(self.unused_since_key(), now.to_be_bytes()))?;
        Ok(now)
    }

    pub fn mark_used(&self) -> Result<()> {
        self.database.check(self.database.keyspace.remove(self.unused_since_key()))
    }

    /// Clears a table that has long keys in their earlier form, so that it is made again from its changelog.
    pub fn clear_if_outdated(&mut self) -> Result<()> {
        let checkpoint = self.stored_checkpoint()?;
        let is_current = checkpoint.is_some_and(|stored| stored.get(CHECKPOINT_BYTES) == Some(&TABLE_VERSION));
        if !is_current && self.has_long_key()? {
            self.clear()?;
        }
        Ok(())
    }

    fn has_long_key(&self) -> Result<bool> {
        for entry in self.database.keyspace.prefix(self.id) {
            let database_key = self.database.check(entry.key())?;
            if long_key::is_long(&database_key[self.id.len()..]) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn stored_checkpoint(&self) -> Result<Option<fjall::Slice>> {
        self.database.check(self.database.keyspace.get(self.checkpoint_key()))
    }

    fn remove_entries(&self) -> fjall::Result<()> {
        for entry in self.database.keyspace.prefix(self.id) {
            let database_key = entry.key()?;
            self.database.wait_for_write_buffer()?;
            self.database.read_cache.on_write(database_key.to_vec(), None);
            self.database.keyspace.remove(database_key)?;
        }
        Ok(())
    }

    /// Stores the writes that are in memory, all or none. Nothing is synced, since the changelog has them.
    fn flush(&mut self) -> Result<()> {
        let Some(checkpoint) = self.write_behind.checkpoint().map(encode_checkpoint) else { return Ok(()) };
        let database = &self.database;
        database.check(database.wait_for_write_buffer())?;

        let mut batch = database.fjall.batch();
        for (stored_key, value) in self.write_behind.writes.roughly_sorted() {
            let database_key = self.database_key(stored_key);
            match value {
                Some(value) => batch.insert(&database.keyspace, &database_key[..], &value[..]),
                None => batch.remove(&database.keyspace, &database_key[..]),
            }
            // Until the batch is stored, no lookup of this key gets as far as the cache.
            database.read_cache.on_write(database_key, value.clone());
        }
        if let Some(size) = self.size {
            batch.insert(&database.keyspace, self.size_key(), [&size.to_be_bytes()[..], &checkpoint].concat());
        }
        batch.insert(&database.keyspace, self.checkpoint_key(), checkpoint);

        let committed = batch.commit();
        if committed.is_err() {
            // The cache has values that the database never got.
            database.read_cache.clear();
        }
        database.check(committed)?;
        self.write_behind.clear();
        Ok(())
    }

    /// The size that the table has after these writes.
    fn size_after(&self, mut size: u64, writes: &[Write]) -> Result<u64> {
        let mut seen_keys = foldhash::HashSet::default();
        for (key, value) in writes.iter().rev().filter(|(key, _)| seen_keys.insert(key)) {
            let size_with = |value: Option<&Bytes>| value.map_or(0, |value| (key.len() + value.len()) as u64);
            size = (size + size_with(value.as_ref())).saturating_sub(size_with(self.get(key)?.as_ref()));
        }
        Ok(size)
    }

    /// The key under which the database has one of this table's keys, which is in its stored form.
    fn database_key(&self, stored_key: &[u8]) -> Vec<u8> {
        [&self.id[..], stored_key].concat()
    }

    fn checkpoint_key(&self) -> Vec<u8> {
        [CHECKPOINT_PREFIX, &self.id].concat()
    }

    fn size_key(&self) -> Vec<u8> {
        [SIZE_PREFIX, &self.id].concat()
    }

    /// A size is stored with the checkpoint that it is for, since a table may be written with no size kept.
    fn stored_size(&self) -> Result<Option<u64>> {
        let stored = self.database.check(self.database.keyspace.get(self.size_key()))?;
        let Some((size, checkpoint)) = stored.as_deref().and_then(<[u8]>::split_first_chunk) else { return Ok(None) };
        Ok((self.stored_checkpoint()?.as_deref() == Some(checkpoint)).then_some(u64::from_be_bytes(*size)))
    }

    fn unused_since_key(&self) -> Vec<u8> {
        [UNUSED_SINCE_PREFIX, &self.id].concat()
    }
}

impl Table for DiskTable {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        let database = &self.database;
        let stored_key = long_key::encode_key(key);
        let read = |key: &[u8]| Ok(database.keyspace.get(key)?.map(|value| Bytes::copy_from_slice(&value)));
        let stored = match self.write_behind.writes.get(&stored_key) {
            Some(in_memory) => in_memory.clone(),
            None => database.check(database.read_cache.get_or_read(self.database_key(&stored_key), read))?,
        };
        stored.map(|stored| long_key::decode_value(key, stored)).transpose()
    }

    fn range<'a>(&'a self, first: &[u8], prefix: &[u8]) -> Entries<'a> {
        let first = long_key::encode_key(first);
        let (_, end) = fjall::util::prefix_to_range(&self.database_key(prefix));
        let start = Bound::Included(self.database_key(&first).into());
        let on_disk = self.database.keyspace.range((start, end)).map(|entry| {
            let (database_key, value) = self.database.check(entry.into_inner())?;
            Ok((Bytes::copy_from_slice(&database_key[self.id.len()..]), Some(Bytes::copy_from_slice(&value))))
        });

        let prefix = prefix.to_vec();
        let in_memory =
            self.write_behind.writes.sorted_from(&first).take_while(move |(key, _)| key.starts_with(&prefix));
        Box::new(scan::merge(in_memory, on_disk).filter_map(|write| match write {
            Ok((key, value)) => Some(long_key::decode_entry(key, value?)),
            Err(error) => Some(Err(error)),
        }))
    }

    fn apply(&mut self, writes: Vec<Write>, checkpoint: Checkpoint) -> Result<()> {
        self.size = self.size.map(|size| self.size_after(size, &writes)).transpose()?;
        self.write_behind.add(writes.into_iter().map(long_key::encode_write), checkpoint);
        if self.write_behind.is_due() { self.flush() } else { Ok(()) }
    }

    fn flush_if_idle(&mut self, now: i64) -> Result<()> {
        if self.write_behind.is_idle(now) { self.flush() } else { Ok(()) }
    }

    fn size(&mut self) -> Result<u64> {
        if self.size.is_none() {
            self.flush()?;
            self.size = self.stored_size()?;
        }
        match self.size {
            Some(size) => Ok(size),
            None => Ok(*self.size.insert(count_bytes(self.range(&[], &[]))?)),
        }
    }

    fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        match self.write_behind.checkpoint() {
            Some(in_memory) => Ok(Some(in_memory)),
            None => Ok(self.stored_checkpoint()?.as_deref().and_then(decode_checkpoint)),
        }
    }

    /// The checkpoint goes first, so a table that is half cleared has none.
    fn clear(&mut self) -> Result<()> {
        self.size = None;
        self.write_behind.clear();
        self.database.check(self.database.keyspace.remove(self.checkpoint_key()))?;
        self.database.check(self.database.keyspace.remove(self.size_key()))?;
        self.database.check(self.remove_entries())
    }
}

impl Drop for DiskTable {
    fn drop(&mut self) {
        // If this fails, the next restore reads those writes from the changelog.
        let _ = self.flush();
        self.database.open_tables.lock().remove(&self.id);
    }
}

fn encode_checkpoint(Checkpoint { log_id, offset, time }: Checkpoint) -> Vec<u8> {
    [&log_id.to_be_bytes()[..], &offset.to_be_bytes(), &time.to_be_bytes(), &[TABLE_VERSION]].concat()
}

/// Gives none for a checkpoint that is damaged, or of a later version.
fn decode_checkpoint(stored: &[u8]) -> Option<Checkpoint> {
    let (mut numbers, version) = stored.split_at_checked(CHECKPOINT_BYTES)?;
    if !matches!(version, [] | [TABLE_VERSION]) {
        return None;
    }
    Some(Checkpoint { log_id: numbers.get_u128(), offset: numbers.get_i64(), time: numbers.get_i64() })
}
