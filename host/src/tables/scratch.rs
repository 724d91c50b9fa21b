//! Room on disk for one command, so that its memory does not grow with what it reads.

use std::cell::Cell;
use std::path::Path;
use std::{fs, io};

use super::disk::{TableFolder, TableFolders};
use crate::state::{Disk, Result, StateError, StateStore, Table, Tables};

const FOLDER_NAME: &str = "scratch";
const CONTENT: &str = "content";

/// Empty tables in a private folder of the data directory.
///
/// Dropping it deletes them. What a killed command has left is deleted by the next one.
pub struct Scratch {
    disk: Disk,
    table_count: Cell<i32>,
    folder: DeletedAtDrop,
}

struct DeletedAtDrop(TableFolder);

impl Scratch {
    pub fn new(data_directory: &Path) -> Result<Self> {
        let unusable = |error| StateError(format!("{} (dataDirectory): {error}", data_directory.display()));
        let folder = DeletedAtDrop(TableFolders::new(data_directory).take(FOLDER_NAME).map_err(unusable)?);
        folder.delete_content().map_err(unusable)?;
        Ok(Self { disk: Disk::new(&folder.0.path.join(CONTENT)), table_count: Cell::new(0), folder })
    }

    pub fn table(&self) -> Result<Box<dyn Table>> {
        let number = self.table_count.replace(self.table_count.get() + 1);
        self.disk.open(FOLDER_NAME, number)?.ok_or_else(|| StateError("a new table is in use".into()))
    }

    pub fn store(&self) -> Result<StateStore> {
        StateStore::new(self.table()?)
    }

    /// An empty file that has no name.
    pub fn file(&self) -> io::Result<fs::File> {
        tempfile::tempfile_in(&self.folder.0.path)
    }
}

impl DeletedAtDrop {
    fn delete_content(&self) -> io::Result<()> {
        match fs::remove_dir_all(self.0.path.join(CONTENT)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            other => other,
        }
    }
}

impl Drop for DeletedAtDrop {
    fn drop(&mut self) {
        // The next command tries again.
        let _ = self.delete_content();
    }
}
