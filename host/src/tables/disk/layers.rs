//! What a lookup reads: the writes that are still in memory, and then the runs from the latest to the oldest.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::RwLock;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::bucket::is_damage;
use super::run::Run;
use super::run_writer::{RunWriter, entry_bytes};
use crate::state::{Result, StateError};
use crate::tables::entries::Entries;

/// Roughly what an entry takes in memory besides its key and its value.
const BUFFERED_OVERHEAD_BYTES: usize = 128;

/// The entries of a table on disk. Those who hold it can read on after the table has been cleared.
pub struct DiskEntries {
    pub(super) layers: RwLock<Layers>,
    pub(super) seed: u64,
    folder: PathBuf,
    is_damaged: AtomicBool,
}

/// Only the table's own thread changes them.
#[derive(Default)]
pub(super) struct Layers {
    /// An entry with no value was removed.
    pub buffer: HashMap<Box<[u8]>, Option<Bytes>>,
    pub buffered_bytes: usize,
    /// From the oldest on.
    pub runs: Vec<Run>,
}

impl DiskEntries {
    pub(super) fn new(folder: &Path, seed: u64, runs: Vec<Run>) -> Self {
        let layers = RwLock::new(Layers { runs, ..Layers::default() });
        Self { layers, seed, folder: folder.into(), is_damaged: AtomicBool::new(false) }
    }

    /// Whether a read has shown that the table must be loaded anew.
    pub fn is_damaged(&self) -> bool {
        self.is_damaged.load(SeqCst)
    }

    pub(super) fn note_error(&self, error: &io::Error) {
        self.is_damaged.fetch_or(is_damage(error), SeqCst);
    }

    /// Makes a run of the buffer. Lookups go on meanwhile.
    pub(super) fn flush(&self, number: u64) -> io::Result<()> {
        let run = self.write_buffer(number)?;
        let mut layers = self.layers.write();
        layers.runs.push(run);
        layers.buffered_bytes = 0;
        let flushed = std::mem::take(&mut layers.buffer);
        drop(layers);
        drop(flushed);
        Ok(())
    }

    fn write_buffer(&self, number: u64) -> io::Result<Run> {
        let layers = self.layers.read();
        let mut entries: Vec<_> =
            layers.buffer.iter().map(|(key, value)| (self.hash(key), &**key, value.as_deref())).collect();
        entries.retain(|(_, _, value)| value.is_some() || !layers.runs.is_empty());
        entries.sort_unstable();

        let bytes = entries.iter().map(|&(_, key, value)| entry_bytes(key, value)).sum();
        let mut writer = RunWriter::create(&self.folder, number, entries.len() as u64, bytes)?;
        for (hash, key, value) in entries {
            writer.add(hash, key, value)?;
        }
        writer.finish()
    }

    #[inline]
    fn hash(&self, key: &[u8]) -> u64 {
        xxh3_64_with_seed(key, self.seed)
    }

    #[cold]
    fn unreadable(&self, error: &io::Error) -> StateError {
        self.note_error(error);
        let advice = if is_damage(error) { "; it is loaded anew at the next start" } else { "" };
        StateError(format!("the table in {} (dataDirectory) cannot be read: {error}{advice}", self.folder.display()))
    }
}

impl Entries for DiskEntries {
    fn read(&self, key: &[u8]) -> Result<Option<Bytes>> {
        let layers = self.layers.read();
        if let Some(value) = layers.buffer.get(key) {
            return Ok(value.clone());
        }
        let hash = self.hash(key);
        for run in layers.runs.iter().rev() {
            if let Some(value) = run.find(hash, key).map_err(|error| self.unreadable(&error))? {
                return Ok(value);
            }
        }
        Ok(None)
    }

    fn write(&self, key: &[u8], value: Option<Bytes>) {
        let size = |value: &Option<Bytes>| BUFFERED_OVERHEAD_BYTES + key.len() + value.as_ref().map_or(0, Bytes::len);
        let mut layers = self.layers.write();
        layers.buffered_bytes += size(&value);
        if let Some(replaced) = layers.buffer.insert(key.into(), value) {
            layers.buffered_bytes -= size(&replaced);
        }
    }
}
