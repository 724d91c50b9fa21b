//! The one fjall database that holds all of a process's tables.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use fjall::compaction::Leveled;
use fjall::config::{HashRatioPolicy, PartitioningPolicy, PinningPolicy};
use fjall::{AbstractTree, Keyspace, KeyspaceCreateOptions, PersistMode};
use parking_lot::Mutex;

use super::read_cache::ReadCache;
use crate::state::error::{Result, StateError};

const BLOCK_CACHE_BYTES: u64 = 40 << 20;
const MAX_JOURNAL_BYTES: u64 = 64 << 20;
pub const WRITE_BUFFER_BYTES: u64 = 16 << 20;
/// How many runs may wait to be merged. More mean less rewriting, and a filter answers for each in a lookup.
const UNMERGED_RUNS: u8 = 8;
/// Each block gets a hash index with so many one-byte slots for a key, which saves a lookup its binary search.
const HASH_SLOTS_PER_KEY: f32 = 2.0;
/// How often a writer looks whether a full write buffer has reached the disk.
const FLUSH_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Starts the keys that hold the tables' ids, each of which ends with a table's name.
pub const TABLE_ID_PREFIX: &[u8] = b"\0\0\0n";

/// A table's number, which starts its keys. It is so short that a key of 17 bytes, as most are, fits inside the
/// database's own nodes.
pub type TableId = [u8; 3];

/// An open database, which its tables share.
pub struct Database {
    pub fjall: fjall::Database,
    pub keyspace: Keyspace,
    pub read_cache: ReadCache,
    /// What the tables have yet to store.
    pub write_behind_bytes: Arc<AtomicUsize>,
    folder: PathBuf,
    pub open_tables: Mutex<HashSet<TableId>>,
}

impl Database {
    pub fn open(folder: &Path) -> fjall::Result<Self> {
        let fjall = fjall::Database::builder(folder)
            .cache_size(BLOCK_CACHE_BYTES)
            .max_journaling_size(MAX_JOURNAL_BYTES)
            // Of two threads, one would spin while the other compacts.
            .worker_threads(1)
            .open()?;
        let keyspace = fjall.keyspace("tables", keyspace_options)?;
        Ok(Self {
            fjall,
            keyspace,
            read_cache: ReadCache::new(),
            write_behind_bytes: Arc::default(),
            folder: folder.into(),
            open_tables: Mutex::default(),
        })
    }

    /// Waits while one write buffer is full and another is not yet on disk.
    ///
    /// fjall's own thread would replace a full one, but it lets it grow for as long as it compacts.
    pub fn wait_for_write_buffer(&self) -> fjall::Result<()> {
        while self.keyspace.tree.active_memtable().size() > WRITE_BUFFER_BYTES {
            if self.keyspace.sealed_memtable_count() == 0 {
                self.keyspace.rotate_memtable()?;
            } else {
                // This call fails if that thread has failed, which ends a wait that would last for ever.
                self.fjall.persist(PersistMode::Buffer)?;
                std::thread::sleep(FLUSH_POLL_INTERVAL);
            }
        }
        Ok(())
    }

    /// Finds a table's id, or gives it the next one.
    pub fn find_or_assign_id(&self, table_name: &str) -> fjall::Result<TableId> {
        let key = [TABLE_ID_PREFIX, table_name.as_bytes()].concat();
        let stored = self.keyspace.get(&key)?;
        if let Some(&id) = stored.as_deref().and_then(<[u8]>::as_array) {
            return Ok(id);
        }

        let mut table_count = 0_u32;
        for entry in self.keyspace.prefix(TABLE_ID_PREFIX) {
            entry.key()?;
            table_count += 1;
        }
        let [0, id @ ..] = (table_count + 1).to_be_bytes() else {
            return Err(std::io::Error::other("it has had too many tables; delete it").into());
        };
        self.keyspace.insert(key, id)?;
        Ok(id)
    }

    /// Turns an error of fjall's into one that names this database's folder.
    pub fn check<T>(&self, result: fjall::Result<T>) -> Result<T> {
        result.map_err(|error| unusable(&self.folder, error))
    }
}

/// Filters and indexes go through the block cache, or their memory would grow with the state.
fn keyspace_options() -> KeyspaceCreateOptions {
    // A policy has one entry for level 0, and one for all the levels after it.
    let pin_level_0 = || PinningPolicy::new([true, false]);
    let partition_after_level_0 = || PartitioningPolicy::new([false, true]);
    KeyspaceCreateOptions::default()
        .max_memtable_size(WRITE_BUFFER_BYTES)
        .compaction_strategy(Arc::new(Leveled::default().with_l0_threshold(UNMERGED_RUNS)))
        .data_block_hash_ratio_policy(HashRatioPolicy::all(HASH_SLOTS_PER_KEY))
        .filter_block_pinning_policy(pin_level_0())
        .index_block_pinning_policy(pin_level_0())
        .filter_block_partitioning_policy(partition_after_level_0())
        .index_block_partitioning_policy(partition_after_level_0())
}

/// The error for a folder whose state cannot be used.
pub fn unusable(folder: &Path, error: fjall::Error) -> StateError {
    let cause = match error {
        fjall::Error::Io(error) | fjall::Error::Storage(fjall::LsmError::Io(error)) => error.to_string(),
        fjall::Error::Poisoned => "a write failed, as on a full disk; make room and restart weir".into(),
        other => other.to_string(),
    };
    StateError(format!("the local state in {} (dataDirectory) cannot be used: {cause}", folder.display()))
}
