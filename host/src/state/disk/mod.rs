//! Tables in one log-structured database on disk, so that their memory does not grow with their number.
//!
//! This file finds the process a folder and hands out tables. `database` is what they share, with the `read_cache`,
//! and `table` is one of them, with its `write_behind`. `long_key` shortens keys.
//!
//! Format 1, in the folder `state-1`: a table's keys start with its id, a number from 1, in three bytes.
//! Under the id 0, `n` and `<changelog>/<partition>` hold a table's id, `c` and that id its checkpoint,
//! and `u` and that id the time at which it was first found unused.
//! `s` and that id hold its size and the checkpoint that this is for, if a budget has asked for it.
//! A checkpoint ends with the byte 2, unless its table is from when long keys were stored whole.

mod database;
mod long_key;
mod read_cache;
mod table;
#[cfg(test)]
mod tests;
mod write_behind;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use self::database::{Database, TABLE_ID_PREFIX, unusable};
use self::table::DiskTable;
use super::error::{Result, StateError};
use super::table::{Table, Tables};
use crate::folder::MAX_PROCESSES;
use crate::folder::unused::{self, UNUSED_MILLIS};

/// The tables in a data directory.
pub struct Disk {
    folder: PathBuf,
    /// It is opened with the first table, since many hosts have no state.
    database: Mutex<Option<Arc<Database>>>,
    warnings: Mutex<Vec<String>>,
}

impl Disk {
    pub fn new(data_directory: &Path) -> Self {
        Self { folder: data_directory.join("state-1"), database: Mutex::default(), warnings: Mutex::default() }
    }

    fn warn(&self, warning: String) {
        let mut warnings = self.warnings.lock();
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    fn ensure_open(&self, database: &mut Option<Arc<Database>>) -> Result<Arc<Database>> {
        match database {
            Some(database) => Ok(database.clone()),
            None => Ok(database.insert(Arc::new(self.open_database()?)).clone()),
        }
    }

    /// Opens the database in the first numbered folder that no other process has.
    fn open_database(&self) -> Result<Database> {
        for number in 0..MAX_PROCESSES {
            let folder = self.folder.join(number.to_string());
            let warning = crate::folder::make_private(&folder).map_err(|error| unusable(&folder, error.into()))?;
            if let Some(warning) = warning {
                self.warn(warning);
            }

            match Database::open(&folder) {
                Ok(database) => return Ok(database),
                Err(fjall::Error::Locked) => continue,
                // The database is only a cache, so a damaged one is made again.
                Err(damage) => {
                    self.warn(format!("{}; it is made again from the changelogs", unusable(&folder, damage)));
                    return recreate_database(&folder).map_err(|error| unusable(&folder, error));
                }
            }
        }
        Err(StateError(format!(
            "{MAX_PROCESSES} processes use {}; give this one another dataDirectory",
            self.folder.display()
        )))
    }
}

impl Tables for Disk {
    fn open(&self, changelog: &str, partition: i32) -> Result<Option<Box<dyn Table>>> {
        // The lock is held until the table has its id, so that two tables cannot get the same one.
        let mut locked = self.database.lock();
        let database = self.ensure_open(&mut locked)?;
        let id = database.check(database.find_or_assign_id(&format!("{changelog}/{partition}")))?;
        let Some(mut table) = DiskTable::try_open(&database, id) else { return Ok(None) };
        drop(locked);

        table.clear_if_outdated()?;
        table.mark_used()?;
        Ok(Some(Box::new(table)))
    }

    fn delete_unused(&self, now: i64) -> Result<usize> {
        let database = self.database.lock().clone();
        let tables = match database {
            Some(database) => clear_unused_tables(&database, now)?,
            None => 0,
        };
        let folders = unused::delete_all(&self.folder, now).map_err(|error| unusable(&self.folder, error.into()))?;
        Ok(tables + folders)
    }

    fn delete_all(&self, changelog_prefix: &str) -> Result<bool> {
        if !self.folder.exists() {
            return Ok(true);
        }
        let database = self.ensure_open(&mut self.database.lock())?;

        let mut are_all_free = true;
        for entry in database.keyspace.prefix([TABLE_ID_PREFIX, changelog_prefix.as_bytes()].concat()) {
            let stored_id = database.check(entry.value())?;
            let Some(&id) = <[u8]>::as_array(&stored_id) else { continue };
            match DiskTable::try_open(&database, id) {
                Some(table) if table.is_blank()? => {}
                Some(mut table) => table.clear()?,
                None => are_all_free = false,
            }
        }
        Ok(are_all_free)
    }

    fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock())
    }
}

fn recreate_database(folder: &Path) -> fjall::Result<Database> {
    std::fs::remove_dir_all(folder)?;
    crate::folder::make_private(folder)?;
    Database::open(folder)
}

/// Says how many tables it has cleared. They keep their ids, since the next id is found by counting those.
fn clear_unused_tables(database: &Arc<Database>, now: i64) -> Result<usize> {
    let mut cleared = 0;
    for entry in database.keyspace.prefix(TABLE_ID_PREFIX) {
        let stored_id = database.check(entry.value())?;
        let Some(&id) = <[u8]>::as_array(&stored_id) else { continue };
        let Some(mut table) = DiskTable::try_open(database, id) else { continue };
        if table.is_blank()? {
            continue;
        }
        let unused_since = table.mark_unused(now)?;
        if now.saturating_sub(unused_since) >= UNUSED_MILLIS {
            table.clear()?;
            cleared += 1;
        }
    }
    Ok(cleared)
}
