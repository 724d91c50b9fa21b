//! Deletes the numbered folders that processes have left behind.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// A table that is further behind than a day is mostly made again anyway.
pub const UNUSED_MILLIS: i64 = 24 * 3600 * 1000;
/// A process holds a lock on this file for as long as it has the folder.
const LOCK_FILE: &str = "lock";
/// Ends the name of a folder that is being deleted.
const DOOMED: &str = "deleted";

/// Says how many went.
pub fn delete_folders(parent: &Path, now: i64) -> io::Result<usize> {
    let mut deleted = 0;
    let Some(entries) = unless_gone(fs::read_dir(parent))? else { return Ok(0) };
    for entry in entries.collect::<io::Result<Vec<_>>>()? {
        let is_numbered = entry.file_name().to_str().is_some_and(|name| name.parse::<usize>().is_ok());
        // Another process may be deleting the same folders.
        if entry.path().extension().is_some_and(|extension| extension == DOOMED) {
            unless_gone(fs::remove_dir_all(entry.path()))?;
        } else if is_numbered && unless_gone(delete_if_unused(&entry.path(), now))? == Some(true) {
            deleted += 1;
        }
    }
    Ok(deleted)
}

fn delete_if_unused(folder: &Path, now: i64) -> io::Result<bool> {
    if now.saturating_sub(last_written(folder)?) < UNUSED_MILLIS {
        return Ok(false);
    }
    let lock = File::open(folder.join(LOCK_FILE))?;
    match lock.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Ok(false),
        Err(TryLockError::Error(error)) => return Err(error),
    }
    // A process that starts meanwhile must not find half of it.
    let doomed = folder.with_extension(DOOMED);
    fs::rename(folder, &doomed)?;
    fs::remove_dir_all(doomed).map(|()| true)
}

/// In milliseconds since the epoch. Every write goes to a journal, and those lie at the top.
fn last_written(folder: &Path) -> io::Result<i64> {
    let mut seconds = fs::symlink_metadata(folder)?.mtime();
    for entry in fs::read_dir(folder)? {
        seconds = seconds.max(entry?.metadata()?.mtime());
    }
    Ok(seconds.saturating_mul(1000))
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
