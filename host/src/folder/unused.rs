//! Deletes the numbered folders that processes have left behind.

use std::fs::{self, DirEntry, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// How long a table or a folder is kept without being used. One that is further behind is mostly made again anyway.
pub const UNUSED_MILLIS: i64 = 24 * 3600 * 1000;
/// A process holds a lock on this file for as long as it has the folder.
pub const LOCK_FILE: &str = "lock";
/// Ends the name of a folder that is being deleted.
const DELETED_EXTENSION: &str = "deleted";

/// Deletes the unused folders in `parent`, and says how many there were.
pub fn delete_all(parent: &Path, now: i64) -> io::Result<usize> {
    let Some(entries) = ignore_not_found(fs::read_dir(parent))? else { return Ok(0) };
    let entries: Vec<DirEntry> = entries.collect::<io::Result<_>>()?;

    // Another process may be deleting the same folders, so any of them can be gone at any step.
    let mut deleted = 0;
    for entry in entries {
        let folder = entry.path();
        if folder.extension().is_some_and(|extension| extension == DELETED_EXTENSION) {
            ignore_not_found(fs::remove_dir_all(folder))?;
        } else if is_numbered(&entry) {
            let was_deleted = ignore_not_found(delete_if_unused(&folder, now))?.unwrap_or(false);
            if was_deleted {
                deleted += 1;
            }
        }
    }
    Ok(deleted)
}

fn is_numbered(entry: &DirEntry) -> bool {
    entry.file_name().to_str().is_some_and(|name| name.parse::<usize>().is_ok())
}

/// Says whether it has deleted the folder.
fn delete_if_unused(folder: &Path, now: i64) -> io::Result<bool> {
    if now.saturating_sub(last_written_millis(folder)?) < UNUSED_MILLIS {
        return Ok(false);
    }
    let lock = File::open(folder.join(LOCK_FILE))?;
    match lock.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Ok(false),
        Err(TryLockError::Error(error)) => return Err(error),
    }

    // The folder is renamed first, since a process that starts meanwhile must not find half of it.
    let renamed = folder.with_extension(DELETED_EXTENSION);
    fs::rename(folder, &renamed)?;
    fs::remove_dir_all(renamed)?;
    Ok(true)
}

/// When a folder was last written. Every write changes a file at its top: a journal, or a checkpoint.
fn last_written_millis(folder: &Path) -> io::Result<i64> {
    let mut seconds = fs::symlink_metadata(folder)?.mtime();
    for entry in fs::read_dir(folder)? {
        seconds = seconds.max(entry?.metadata()?.mtime());
    }
    Ok(seconds.saturating_mul(1000))
}

fn ignore_not_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}
