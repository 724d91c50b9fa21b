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

    /// Deletes the folders that no process has had for long, and says how many there were.
    pub fn delete_unused(&self, now: i64) -> io::Result<usize> {
        let tables = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(0),
            other => other?,
        };
        let mut deleted = 0;
        for table in tables {
            let path = table?.path();
            if path.is_dir() {
                deleted += unused::delete_all(&path, now)?;
                // This fails unless it is empty.
                let _ = fs::remove_dir(path);
            }
        }
        Ok(deleted)
    }
}
