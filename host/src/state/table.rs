//! The interface to committed state, wherever it is kept.

use bytes::Bytes;

use super::error::Result;

/// A table keeps keys in the order of only so many of their first bytes.
pub const ORDERED_KEY_BYTES: usize = 128;

/// A key with its new value, or with none to remove it.
pub type Write = (Bytes, Option<Bytes>);

/// Keys with their values, as [`Table::range`] gives them.
pub type Entries<'a> = Box<dyn Iterator<Item = Result<(Bytes, Bytes)>> + 'a>;

/// How much of which changelog a table holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Checkpoint {
    /// Tells a changelog from an earlier one of the same name.
    pub log_id: u128,
    /// The first offset that the table may lack.
    pub offset: i64,
    /// When the table last had all of the changelog, in milliseconds since the epoch.
    pub time: i64,
}

impl Checkpoint {
    /// For a table that follows no changelog.
    pub const NONE: Self = Self { log_id: 0, offset: 0, time: 0 };
}

/// The committed state of one changelog partition.
pub trait Table: Send {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>>;

    /// The entries from the key `first` on, for as long as their keys start with `prefix`.
    ///
    /// They come in the order of their keys' first [`ORDERED_KEY_BYTES`], and `prefix` must be no longer than that.
    fn range<'a>(&'a self, first: &[u8], prefix: &[u8]) -> Entries<'a>;

    /// Takes writes, in order, and the checkpoint that they lead to.
    ///
    /// They may stay in memory for a while. After a crash, the table is as it was at some earlier checkpoint.
    fn apply(&mut self, writes: Vec<Write>, checkpoint: Checkpoint) -> Result<()>;

    /// Stores what has been in memory for long. It is meant to be called every second, with the clock's time.
    fn flush_if_idle(&mut self, _now: i64) -> Result<()> {
        Ok(())
    }

    fn checkpoint(&self) -> Result<Option<Checkpoint>>;

    /// The bytes of its keys and values. The first call may read them all.
    fn size(&mut self) -> Result<u64> {
        count_bytes(self.range(&[], &[]))
    }

    /// Removes every entry, and the checkpoint.
    fn clear(&mut self) -> Result<()>;
}

pub(super) fn count_bytes(entries: Entries) -> Result<u64> {
    entries.map(|entry| entry.map(|(key, value)| (key.len() + value.len()) as u64)).sum()
}

/// Where tables are kept.
pub trait Tables: Send + Sync {
    /// Opens the table of one changelog partition. Gives none while another worker still has it open.
    fn open(&self, changelog: &str, partition: i32) -> Result<Option<Box<dyn Table>>>;

    /// Deletes the tables that nobody has had open for a day, and says how many folders and tables went.
    ///
    /// It is meant to be called every hour, and takes longer the larger a table is. `now` is in milliseconds since
    /// the epoch.
    fn delete_unused(&self, _now: i64) -> Result<usize> {
        Ok(0)
    }

    /// Deletes the tables of the changelogs whose names start so. Says whether it could, since none was open.
    fn delete_all(&self, _changelog_prefix: &str) -> Result<bool> {
        Ok(true)
    }

    /// The reasons for which tables were thrown away since this was last called. They are for the log.
    fn take_warnings(&self) -> Vec<String> {
        Vec::new()
    }
}
