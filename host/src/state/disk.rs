//! Tables in one log-structured store on disk, so that its memory does not grow with their number.
//!
//! Format 1, in the folder `state-1`: a table's keys start with its number, from 1, in three bytes.
//! Under the number 0, `n` and `<changelog>/<partition>` hold a table's number, `c` and that number its checkpoint,
//! and `u` and that number the time at which it was first found unused.
//! A checkpoint ends with the byte 2, unless its table is from when long keys were stored whole.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use fjall::compaction::Leveled;
use fjall::config::{PartitioningPolicy, PinningPolicy};
use fjall::{AbstractTree, Database, Keyspace, KeyspaceCreateOptions, PersistMode};
use parking_lot::Mutex;

use super::recent::Recent;
use super::unused::{self, UNUSED_MILLIS};
use super::{Checkpoint, Result, StateError, Table, Tables, Write, long_key};

const CACHE_BYTES: u64 = 40 << 20;
const WRITE_BUFFER_BYTES: u64 = 16 << 20;
/// More mean less rewriting, and a filter answers for each in a lookup.
const UNMERGED_RUNS: u8 = 8;
const MAX_PROCESSES: usize = 64;

/// So short that a key of 17 bytes, as most are, lies inside the store's own nodes.
type TableId = [u8; 3];
const NUMBERS: &[u8] = b"\0\0\0n";
const CHECKPOINTS: &[u8] = b"\0\0\0c";
const UNUSED_SINCE: &[u8] = b"\0\0\0u";
const TABLE_VERSION: u8 = 2;

pub struct Disk {
    folder: PathBuf,
    /// Opened with the first table, since many hosts have no state.
    shared: Mutex<Option<Arc<Shared>>>,
    warnings: Mutex<Vec<String>>,
}

struct Shared {
    database: Database,
    keyspace: Keyspace,
    recent: Recent,
    folder: PathBuf,
    in_use: Mutex<HashSet<TableId>>,
}

impl Disk {
    pub fn new(data_directory: &Path) -> Self {
        Self { folder: data_directory.join("state-1"), shared: Mutex::default(), warnings: Mutex::default() }
    }

    fn warn(&self, warning: String) {
        let mut warnings = self.warnings.lock();
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// Takes the first numbered folder that no other process has.
    fn open_database(&self) -> Result<Shared> {
        for slot in 0..MAX_PROCESSES {
            let folder = self.folder.join(slot.to_string());
            let emptied = crate::folder::make_private(&folder).map_err(|error| failure(&folder, error.into()))?;
            emptied.into_iter().for_each(|warning| self.warn(warning));
            match Shared::open(&folder) {
                Err(fjall::Error::Locked) => continue,
                Ok(shared) => return Ok(shared),
                // It is only a cache, so a damaged one is made again.
                Err(damage) => {
                    self.warn(format!("{}; it is made again from the changelogs", failure(&folder, damage)));
                    let emptied = std::fs::remove_dir_all(&folder).and_then(|()| crate::folder::make_private(&folder));
                    let shared = emptied.map_err(Into::into).and_then(|_| Shared::open(&folder));
                    return shared.map_err(|error| failure(&folder, error));
                }
            }
        }
        Err(StateError(format!(
            "{MAX_PROCESSES} processes use {}; give this one another dataDirectory",
            self.folder.display()
        )))
    }
}

impl Shared {
    fn open(folder: &Path) -> fjall::Result<Self> {
        // Of two workers, one spins while the other compacts.
        let builder = Database::builder(folder).cache_size(CACHE_BYTES).max_journaling_size(64 << 20).worker_threads(1);
        let database = builder.open()?;
        let keyspace = database.keyspace("tables", || {
            // Filters and indexes go through the cache, or they would grow with the state.
            KeyspaceCreateOptions::default()
                .max_memtable_size(WRITE_BUFFER_BYTES)
                .compaction_strategy(Arc::new(Leveled::default().with_l0_threshold(UNMERGED_RUNS)))
                .filter_block_pinning_policy(PinningPolicy::new([true, false]))
                .index_block_pinning_policy(PinningPolicy::new([true, false]))
                .filter_block_partitioning_policy(PartitioningPolicy::new([false, true]))
                .index_block_partitioning_policy(PartitioningPolicy::new([false, true]))
        })?;
        Ok(Self { database, keyspace, recent: Recent::new(), folder: folder.into(), in_use: Mutex::default() })
    }

    /// Waits while one write buffer is full and another is not yet on disk.
    /// The store's own thread would replace a full one, but it lets it grow for as long as it compacts.
    fn make_room(&self) -> fjall::Result<()> {
        while self.keyspace.tree.active_memtable().size() > WRITE_BUFFER_BYTES {
            if self.keyspace.sealed_memtable_count() == 0 {
                self.keyspace.rotate_memtable()?;
            } else {
                // It fails if that thread has.
                self.database.persist(PersistMode::Buffer)?;
                std::thread::sleep(Duration::from_millis(2));
            }
        }
        Ok(())
    }

    /// Finds a table's number, or gives it the next one.
    fn number(&self, name: &str) -> fjall::Result<TableId> {
        let key = [NUMBERS, name.as_bytes()].concat();
        if let Some(&id) = self.keyspace.get(&key)?.as_deref().and_then(<[u8]>::as_array) {
            return Ok(id);
        }
        let count = self.keyspace.prefix(NUMBERS).try_fold(0_u32, |count, entry| entry.key().map(|_| count + 1))?;
        let [0, id @ ..] = (count + 1).to_be_bytes() else {
            return Err(std::io::Error::other("it has had too many tables; delete it").into());
        };
        self.keyspace.insert(key, id).map(|()| id)
    }

    /// Gives none while it is in use.
    fn take(self: &Arc<Self>, id: TableId) -> Option<DiskTable> {
        let is_free = self.in_use.lock().insert(id);
        is_free.then(|| DiskTable { shared: self.clone(), id })
    }

    /// A table keeps its number, since the next one's is found by counting.
    fn delete_unused(self: &Arc<Self>, now: i64) -> Result<usize> {
        let mut deleted = 0;
        for entry in self.keyspace.prefix(NUMBERS) {
            let number = entry.value().map_err(|error| failure(&self.folder, error))?;
            let Some(mut table) = <[u8]>::as_array(&number).and_then(|&id| self.take(id)) else { continue };
            if table.checkpoint()?.is_none() && self.keyspace.prefix(table.id).next().is_none() {
                continue;
            }
            if now.saturating_sub(table.unused_since(now)?) >= UNUSED_MILLIS {
                table.clear()?;
                deleted += 1;
            }
        }
        Ok(deleted)
    }
}

fn failure(folder: &Path, error: fjall::Error) -> StateError {
    let cause = match error {
        fjall::Error::Io(error) | fjall::Error::Storage(fjall::LsmError::Io(error)) => error.to_string(),
        fjall::Error::Poisoned => "a write failed, as on a full disk; make room and restart weir".into(),
        other => other.to_string(),
    };
    StateError(format!("the local state in {} (dataDirectory) cannot be used: {cause}", folder.display()))
}

impl Tables for Disk {
    fn open(&self, changelog: &str, partition: i32) -> Result<Option<Box<dyn Table>>> {
        let mut opened = self.shared.lock();
        let shared = match &*opened {
            Some(shared) => shared.clone(),
            None => opened.insert(self.open_database()?.into()).clone(),
        };
        let id = shared.number(&format!("{changelog}/{partition}")).map_err(|error| failure(&shared.folder, error))?;
        let Some(mut table) = shared.take(id) else { return Ok(None) };
        drop(opened);
        table.clear_if_outdated()?;
        table.checked(shared.keyspace.remove(table.unused_key()))?;
        Ok(Some(Box::new(table)))
    }

    fn delete_unused(&self, now: i64) -> Result<usize> {
        let shared = self.shared.lock().clone();
        let tables = shared.map_or(Ok(0), |shared| shared.delete_unused(now))?;
        let folders = unused::delete_folders(&self.folder, now).map_err(|error| failure(&self.folder, error.into()))?;
        Ok(tables + folders)
    }

    fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock())
    }
}

struct DiskTable {
    shared: Arc<Shared>,
    id: TableId,
}

impl DiskTable {
    fn key(&self, key: &[u8]) -> Vec<u8> {
        [&self.id[..], &long_key::stored_key(key)].concat()
    }

    fn checkpoint_key(&self) -> Vec<u8> {
        [CHECKPOINTS, &self.id].concat()
    }

    fn unused_key(&self) -> Vec<u8> {
        [UNUSED_SINCE, &self.id].concat()
    }

    /// When this was first asked since the table was last opened.
    fn unused_since(&self, now: i64) -> Result<i64> {
        let stored = self.checked(self.shared.keyspace.get(self.unused_key()))?;
        match stored.as_deref().and_then(<[u8]>::as_array) {
            Some(&since) => Ok(i64::from_be_bytes(since)),
            None => self.checked(self.shared.keyspace.insert(self.unused_key(), now.to_be_bytes())).map(|()| now),
        }
    }

    fn has_long_key(&self) -> Result<bool> {
        for entry in self.shared.keyspace.prefix(self.id) {
            if long_key::is_long(&self.checked(entry.key())?[self.id.len()..]) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Has a table with long keys in their earlier form made again from its changelog.
    fn clear_if_outdated(&mut self) -> Result<()> {
        let checkpoint = self.checked(self.shared.keyspace.get(self.checkpoint_key()))?;
        let is_current = checkpoint.is_some_and(|bytes| bytes.get(32) == Some(&TABLE_VERSION));
        if !is_current && self.has_long_key()? { self.clear() } else { Ok(()) }
    }

    fn checked<T>(&self, result: fjall::Result<T>) -> Result<T> {
        result.map_err(|error| failure(&self.shared.folder, error))
    }
}

impl Table for DiskTable {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        let read = |key: &[u8]| Ok(self.shared.keyspace.get(key)?.map(|value| Bytes::copy_from_slice(&value)));
        let stored = self.checked(self.shared.recent.get_or_read(self.key(key), read))?;
        stored.map(|stored| long_key::value(key, stored)).transpose()
    }

    fn range<'a>(&'a self, first: &[u8], prefix: &[u8]) -> Box<dyn Iterator<Item = Result<(Bytes, Bytes)>> + 'a> {
        let (_, end) = fjall::util::prefix_to_range(&self.key(prefix));
        let entries = self.shared.keyspace.range((std::ops::Bound::Included(self.key(first).into()), end));
        Box::new(entries.map(|entry| {
            let (key, value) = self.checked(entry.into_inner())?;
            long_key::entry(&key[self.id.len()..], &value)
        }))
    }

    /// Nothing is synced: a crash loses whole batches, and the changelog has those.
    fn apply(&mut self, writes: Vec<Write>, checkpoint: Checkpoint) -> Result<()> {
        self.checked(self.shared.make_room())?;
        let Shared { database, keyspace, recent, .. } = &*self.shared;
        let mut batch = database.batch();
        // A batch has one sequence number, so it must have a key only once.
        let mut seen = foldhash::HashSet::default();
        for (key, value) in writes.iter().rev().filter(|(key, _)| seen.insert(key)) {
            let (key, value) = (self.key(key), value.as_ref().map(|value| long_key::stored_value(key, value)));
            recent.note(&key, value.as_deref());
            match value {
                Some(value) => batch.insert(keyspace, key, &value[..]),
                None => batch.remove(keyspace, key),
            }
        }
        let Checkpoint { log_id, offset, time } = checkpoint;
        let encoded =
            [&log_id.to_be_bytes()[..], &offset.to_be_bytes(), &time.to_be_bytes(), &[TABLE_VERSION]].concat();
        batch.insert(keyspace, self.checkpoint_key(), encoded);
        self.checked(batch.commit().inspect_err(|_| recent.clear()))
    }

    fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        let stored = self.checked(self.shared.keyspace.get(self.checkpoint_key()))?;
        Ok(stored
            .as_deref()
            .filter(|bytes| matches!(bytes.get(32..), Some([] | [TABLE_VERSION])))
            .map(|mut bytes| Checkpoint { log_id: bytes.get_u128(), offset: bytes.get_i64(), time: bytes.get_i64() }))
    }

    /// The checkpoint goes first, so a table that is half cleared has none.
    fn clear(&mut self) -> Result<()> {
        let keyspace = &self.shared.keyspace;
        self.checked(keyspace.remove(self.checkpoint_key()))?;
        self.checked(keyspace.prefix(self.id).try_for_each(|entry| {
            let key = entry.key()?;
            self.shared.make_room()?;
            self.shared.recent.note(&key, None);
            keyspace.remove(key)
        }))
    }
}

impl Drop for DiskTable {
    fn drop(&mut self) {
        self.shared.in_use.lock().remove(&self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHECKPOINT: Checkpoint = Checkpoint { log_id: 7, offset: 42, time: 1 };

    fn write(key: &'static str, value: Option<&'static str>) -> Write {
        (key.into(), value.map(Bytes::from))
    }

    #[test]
    fn a_table_is_there_after_a_restart_and_apart_from_others() {
        let folder = tempfile::tempdir().unwrap();
        let writes = vec![write("a", Some("1")), write("b", Some("2")), write("a", Some("3")), write("b", None)];
        Disk::new(folder.path()).open("log", 0).unwrap().unwrap().apply(writes, CHECKPOINT).unwrap();

        let disk = Disk::new(folder.path());
        let (mut table, other) = (disk.open("log", 0).unwrap().unwrap(), disk.open("log", 1).unwrap().unwrap());
        assert!(disk.open("log", 0).unwrap().is_none(), "it is in use");
        assert_eq!(table.range(b"", b"").map(Result::unwrap).collect::<Vec<_>>(), [("a".into(), "3".into())]);
        assert_eq!((table.checkpoint().unwrap(), other.checkpoint().unwrap()), (Some(CHECKPOINT), None));
        assert_eq!(other.get(b"a").unwrap(), None);
        for value in [Some("4"), None, Some("5")] {
            table.get(b"a").unwrap();
            table.apply(vec![write("a", value)], CHECKPOINT).unwrap();
            assert_eq!(table.get(b"a").unwrap(), value.map(Bytes::from));
        }
        table.clear().unwrap();
        assert_eq!((table.checkpoint().unwrap(), table.get(b"a").unwrap()), (None, None));
    }

    #[test]
    fn keys_of_any_length_come_back_whole_and_a_range_goes_on_from_each() {
        let folder = tempfile::tempdir().unwrap();
        let mut table = Disk::new(folder.path()).open("log", 0).unwrap().unwrap();
        let entries = [1, 127, 128, 129, 160, 161, 4097]
            .map(|length| (Bytes::from(vec![b'k'; length]), Bytes::from(length.to_string())));
        table
            .apply(entries.iter().map(|(key, value)| (key.clone(), Some(value.clone()))).collect(), CHECKPOINT)
            .unwrap();
        let mut found: Vec<_> = table.range(b"", b"").map(Result::unwrap).collect();
        for (place, (key, value)) in found.iter().enumerate() {
            assert_eq!(table.get(key).unwrap().as_ref(), Some(value));
            assert_eq!(table.range(key, b"k").map(Result::unwrap).collect::<Vec<_>>(), found[place..]);
        }
        found.sort();
        assert_eq!(found, entries);
        table.apply(entries.iter().map(|(key, _)| (key.clone(), None)).collect(), CHECKPOINT).unwrap();
        assert_eq!((table.range(b"", b"").count(), table.get(&entries[6].0).unwrap()), (0, None));
    }

    #[test]
    fn a_table_of_the_first_version_is_kept_unless_it_has_a_long_key() {
        let folder = tempfile::tempdir().unwrap();
        let disk = Disk::new(folder.path());
        for (number, length, is_kept) in [(1, 128, true), (2, 129, false)] {
            let (id, key) = ([0, 0, number], vec![b'k'; length]);
            drop(disk.open("log", number.into()).unwrap());
            let keyspace = disk.shared.lock().as_ref().unwrap().keyspace.clone();
            keyspace.insert([&id[..], &key].concat(), "v").unwrap();
            keyspace.insert([CHECKPOINTS, &id].concat(), vec![0; 32]).unwrap();
            let table = disk.open("log", number.into()).unwrap().unwrap();
            assert_eq!(table.checkpoint().unwrap().is_some(), is_kept);
            assert_eq!(table.get(&key).unwrap(), is_kept.then(|| "v".into()));
        }
    }

    #[test]
    fn writes_wait_for_the_disk_and_do_not_pile_up() {
        const BATCH_BYTES: u64 = 4 << 20;
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let disk = Disk::new(folder.path());
        let mut table = disk.open("log", 0).unwrap().unwrap();
        let keyspace = disk.shared.lock().as_ref().unwrap().keyspace.clone();
        let value: Bytes = (0..BATCH_BYTES / 64).map(|_| random.u8(..)).collect();
        // Enough for a compaction, during which nothing is flushed.
        for _ in 0..80 {
            let writes = (0..64).map(|_| (random.u64(..).to_string().into(), Some(value.clone())));
            table.apply(writes.collect(), CHECKPOINT).unwrap();
            assert!(keyspace.tree.active_memtable().size() <= WRITE_BUFFER_BYTES + BATCH_BYTES);
            assert!(keyspace.sealed_memtable_count() <= 1);
        }
    }

    #[test]
    fn a_damaged_store_starts_empty() {
        let folder = tempfile::tempdir().unwrap();
        Disk::new(folder.path()).open("log", 0).unwrap().unwrap().apply(Vec::new(), CHECKPOINT).unwrap();
        std::fs::write(folder.path().join("state-1/0/version"), "damaged").unwrap();
        let disk = Disk::new(folder.path());
        assert_eq!(disk.open("log", 0).unwrap().unwrap().checkpoint().unwrap(), None);
        assert!(disk.take_warnings()[0].ends_with("it is made again from the changelogs"));
    }

    #[test]
    fn a_store_that_others_could_write_starts_empty_and_says_why() {
        use std::os::unix::fs::PermissionsExt;
        let folder = tempfile::tempdir().unwrap();
        Disk::new(folder.path()).open("log", 0).unwrap().unwrap().apply(Vec::new(), CHECKPOINT).unwrap();
        std::fs::set_permissions(folder.path().join("state-1/0"), PermissionsExt::from_mode(0o770)).unwrap();
        let disk = Disk::new(folder.path());
        assert_eq!(disk.open("log", 0).unwrap().unwrap().checkpoint().unwrap(), None);
        let warnings = disk.take_warnings();
        assert!(warnings[0].contains("state-1/0") && warnings[0].contains("fsGroupChangePolicy: OnRootMismatch"));
        assert_eq!((warnings.len(), disk.take_warnings().len()), (1, 0));
    }

    #[test]
    fn only_a_table_that_nobody_has_opened_for_a_day_is_deleted() {
        let folder = tempfile::tempdir().unwrap();
        let disk = Disk::new(folder.path());
        let open = |name| disk.open(name, 0).unwrap().unwrap();
        for name in ["held", "opened again", "left"] {
            open(name).apply(vec![write("a", Some(name))], CHECKPOINT).unwrap();
        }
        let held = open("held");
        assert_eq!([0, UNUSED_MILLIS - 1].map(|now| disk.delete_unused(now).unwrap()), [0, 0]);
        drop(open("opened again"));
        assert_eq!([UNUSED_MILLIS; 2].map(|now| disk.delete_unused(now).unwrap()), [1, 0]);

        let values = [held, open("opened again"), open("left"), open("new")].map(|table| table.get(b"a").unwrap());
        assert_eq!(values, [Some("held".into()), Some("opened again".into()), None, None]);
        assert_eq!(open("left").checkpoint().unwrap(), None);
    }

    #[test]
    fn the_folder_of_a_process_that_has_been_gone_for_a_day_is_deleted() {
        let folder = tempfile::tempdir().unwrap();
        let [running, gone, stateless] = [(); 3].map(|()| Disk::new(folder.path()));
        assert_eq!(stateless.delete_unused(0).unwrap(), 0);
        let _table = running.open("log", 0).unwrap();
        gone.open("log", 0).unwrap();
        drop(gone);
        let now = jiff::Timestamp::now().as_millisecond();
        assert_eq!([now, now + UNUSED_MILLIS + 1000].map(|now| stateless.delete_unused(now).unwrap()), [0, 1]);
        let left = std::fs::read_dir(folder.path().join("state-1")).unwrap();
        assert_eq!(left.map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>(), ["0"]);
    }
}
