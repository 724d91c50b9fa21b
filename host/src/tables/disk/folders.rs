//! Where tables are in the data directory: `tables-1/<table>/<number>`, with a number for each process that has it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::folder::unused::{self, LOCK_FILE};
use crate::folder::{MAX_PROCESSES, make_private};

/// The tables' part of a data directory.
#[derive(Clone)]
pub struct TableFolders(PathBuf);

/// A folder that no other process uses until this is dropped.
pub struct TableFolder {
    pub path: PathBuf,
    /// Why it was emptied, if it was.
    pub warning: Option<String>,
    _lock: File,
}

impl TableFolders {
    pub fn new(data_directory: &Path) -> Self {
        Self(data_directory.join("tables-1"))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Takes the first of a table's folders that is free.
    pub fn take(&self, table: &str) -> io::Result<TableFolder> {
        for number in 0..MAX_PROCESSES {
            let path = self.0.join(table).join(number.to_string());
            let warning = make_private(&path)?;
            let lock = File::create(path.join(LOCK_FILE))?;
            match lock.try_lock() {
                Ok(()) => return Ok(TableFolder { path, warning, _lock: lock }),
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Err(io::Error::other(format!("{MAX_PROCESSES} processes have it; give this one another dataDirectory")))
    }

    /// Deletes one of a table's folders, unless some process has it.
    pub fn delete_if_free(path: &Path) -> io::Result<()> {
        let lock = File::open(path.join(LOCK_FILE))?;
        lock.try_lock()?;
        fs::remove_dir_all(path)
    }

    /// Deletes the folders of the tables whose names start so, apart from those that another process has.
    pub fn delete_all(&self, prefix: &str) -> io::Result<()> {
        self.visit_tables(|table| {
            if table.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
                for folder in fs::read_dir(table)? {
                    match Self::delete_if_free(&folder?.path()) {
                        Err(error) if !matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::NotFound) => {
                            return Err(error);
                        }
                        _ => {}
                    }
                }
            }
            Ok(())
        })
    }

    /// Deletes the folders that no process has had for long, and says how many there were.
    pub fn delete_unused(&self, now: i64) -> io::Result<usize> {
        let mut deleted = 0;
        self.visit_tables(|table| unused::delete_all(table, now).map(|count| deleted += count))?;
        Ok(deleted)
    }

    /// Visits the parent of each table's folders, and removes it if it is then empty.
    fn visit_tables(&self, mut visit: impl FnMut(&Path) -> io::Result<()>) -> io::Result<()> {
        let tables = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            other => other?,
        };

        for table in tables {
            let path = table?.path();
            if path.is_dir() {
                visit(&path)?;
                // This fails unless it is empty.
                let _ = fs::remove_dir(path);
            }
        }
        Ok(())
    }
}
