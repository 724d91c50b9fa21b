//! A table on disk, in which a lookup takes at most two small reads however many rows it has.
//!
//! Writes gather in a buffer, which then becomes a `run`: a file that is ordered by the keys' hashes, in which a
//! directory leads straight to a key's `bucket`. A `merge` keeps the runs few, and a `filter` lets a lookup skip the
//! small ones. `layers` is the buffer with the runs, and `run_writer` makes a run.
//!
//! There is no journal, since the topic is one. After a crash the table goes on from its `checkpoint`.
//! `folders` says where the files are, and docs/formats.md what they hold.

mod bucket;
mod checkpoint;
mod filter;
mod folders;
mod layers;
mod merge;
mod run;
mod run_writer;
#[cfg(test)]
mod tests;

use std::fs;
use std::io;
use std::path::Path;
use std::sync::Arc;

pub use self::checkpoint::TablePosition;
use self::checkpoint::{CHECKPOINT_FILE, Checkpoint};
pub use self::folders::{TableFolder, TableFolders};
pub use self::layers::DiskEntries;
use self::merge::{Merge, MergeOrder};
use self::run::{Run, RunInfo};
use crate::folder::unused::LOCK_FILE;

/// The buffer becomes a run once it has this much.
const BUFFER_BYTES: usize = 24 << 20;
/// With so many runs, writes wait for the merge that is under way. Each run has an open file and a filter.
const MAX_RUNS: usize = 48;
/// How much of the runs' directories is kept in memory. The tests need runs on both sides of it.
const LOADED_DIRECTORY_BYTES: u64 = if cfg!(test) { 1 << 10 } else { 8 << 20 };

/// A table as the one thread that writes it has it.
pub struct DiskTable {
    entries: Arc<DiskEntries>,
    /// What the runs hold. A table that has never been saved has none.
    saved: Option<TablePosition>,
    next_number: u64,
    merge: Option<Merge>,
    /// It comes last, so that it is free only once the merge has ended.
    folder: TableFolder,
}

impl DiskTable {
    /// Opens the table as it was last saved. A damaged one is emptied, and the error that showed it is returned too.
    pub fn open(folder: TableFolder) -> io::Result<(Self, Option<io::Error>)> {
        let entries = Arc::new(DiskEntries::new(&folder.path, fastrand::u64(..), Vec::new()));
        let mut table = Self { entries, saved: None, next_number: 0, merge: None, folder };
        let damage = match table.read_checkpoint() {
            Ok(()) => None,
            Err(error) if bucket::is_damage(&error) => Some(error),
            Err(error) => return Err(error),
        };
        table.remove_other_files()?;
        Ok((table, damage))
    }

    pub fn entries(&self) -> &Arc<DiskEntries> {
        &self.entries
    }

    pub fn path(&self) -> &Path {
        &self.folder.path
    }

    pub fn saved_position(&self) -> Option<&TablePosition> {
        self.saved.as_ref()
    }

    /// Begins again with new, empty entries. The old ones stay as they are for those who hold them.
    pub fn clear(&mut self) -> io::Result<()> {
        self.merge = None;
        self.saved = None;
        self.entries = Arc::new(DiskEntries::new(self.path(), fastrand::u64(..), Vec::new()));
        self.remove_other_files()
    }

    /// Whether it must be saved before more is written.
    pub fn is_buffer_full(&self) -> bool {
        self.entries.layers.read().buffered_bytes >= BUFFER_BYTES
    }

    /// Whether more must not be written until a merge has ended.
    pub fn awaits_merge(&self) -> bool {
        self.merge.is_some() && self.entries.layers.read().runs.len() >= MAX_RUNS
    }

    /// Makes all that was written last. `position` says what that is.
    pub fn save(&mut self, position: &TablePosition) -> io::Result<()> {
        if self.entries.is_damaged() {
            self.saved = None;
            return self.remove_checkpoint();
        }
        let has_writes = !self.entries.layers.read().buffer.is_empty();
        if has_writes {
            let number = self.take_number();
            self.entries.flush(number).inspect_err(|_| merge::remove_unfinished(self.path(), number))?;
        }
        self.saved = Some(position.clone());
        self.write_checkpoint()
    }

    /// Takes over the result of a merge that has ended, and starts the next if one is due. It never waits for one.
    pub fn maintain(&mut self, is_loading: bool) -> io::Result<()> {
        if let Some(merge) = &mut self.merge {
            let Some(result) = merge.take_result() else { return Ok(()) };
            let replaces = merge.replaces.clone();
            self.merge = None;
            let merged = result.inspect_err(|error| self.entries.note_error(error))?;

            let replaced: Vec<_> = self.entries.layers.write().runs.splice(replaces, [merged]).collect();
            self.write_checkpoint()?;
            for run in replaced {
                fs::remove_file(run.info.path(self.path()))?;
            }
        }

        let runs = self.run_infos();
        if let Some(first) = merge::find_due(&runs, is_loading) {
            let number = self.take_number();
            let (folder, seed) = (self.path().into(), self.entries.seed);
            let order = MergeOrder { folder, seed, runs, first, number, is_loading };
            self.merge = Some(Merge::start(order)?);
        }
        if is_loading { Ok(()) } else { self.load_directories() }
    }

    /// Loads those that fit. The oldest runs go first, since they have the most rows.
    fn load_directories(&self) -> io::Result<()> {
        let runs = &self.entries.layers.read().runs;
        let mut room = LOADED_DIRECTORY_BYTES - runs.iter().map(Run::loaded_bytes).sum::<u64>();
        for run in runs {
            if run.loaded_bytes() == 0 && run.info.buckets_start() <= room {
                run.load_directory()?;
                room -= run.loaded_bytes();
            }
        }
        Ok(())
    }

    /// The bytes of the keys and values in its runs, with those that later ones have replaced.
    pub fn stored_bytes(&self) -> u64 {
        self.entries.layers.read().runs.iter().map(|run| run.info.entry_bytes).sum()
    }

    fn take_number(&mut self) -> u64 {
        self.next_number += 1;
        self.next_number - 1
    }

    fn run_infos(&self) -> Vec<RunInfo> {
        self.entries.layers.read().runs.iter().map(|run| run.info).collect()
    }

    fn read_checkpoint(&mut self) -> io::Result<()> {
        let Some(Checkpoint { seed, runs, position }) = Checkpoint::read(self.path())? else { return Ok(()) };
        self.next_number = runs.iter().map(|run| run.number + 1).max().unwrap_or(0);
        let runs = runs.into_iter().map(|info| Run::open(self.path(), info)).collect::<io::Result<_>>()?;
        self.entries = Arc::new(DiskEntries::new(self.path(), seed, runs));
        self.saved = Some(position);
        Ok(())
    }

    fn write_checkpoint(&self) -> io::Result<()> {
        let Some(position) = self.saved.clone() else { return Ok(()) };
        Checkpoint { seed: self.entries.seed, runs: self.run_infos(), position }.write(self.path())
    }

    fn remove_checkpoint(&self) -> io::Result<()> {
        match fs::remove_file(self.path().join(CHECKPOINT_FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            other => other,
        }
    }

    /// Deletes what a crash has left behind, or what the table had before it was cleared.
    fn remove_other_files(&self) -> io::Result<()> {
        if self.saved.is_none() {
            self.remove_checkpoint()?;
        }
        let mut kept: Vec<_> = self.run_infos().iter().map(|run| run.path(self.path())).collect();
        kept.extend([CHECKPOINT_FILE, LOCK_FILE].map(|name| self.path().join(name)));
        for entry in fs::read_dir(self.path())? {
            let path = entry?.path();
            if path.is_file() && !kept.contains(&path) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}
