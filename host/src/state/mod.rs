//! Keyed state. A changelog in Kafka is the truth, and a table here is its cache.

mod disk;
mod entry;
mod long_key;
mod memory;
mod recent;
mod store;
mod sweep;
mod unused;

use bytes::Bytes;

pub use disk::Disk;
pub use entry::{Expiry, decode as decode_entry};
pub use memory::Memory;
pub use store::{Entry, Savepoint, StateStore};

/// The local store failed, or holds what this release cannot read.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct StateError(pub String);

pub type Result<T> = std::result::Result<T, StateError>;

/// A key with its new value, or with none to remove it.
pub type Write = (Bytes, Option<Bytes>);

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

/// The committed state of one changelog partition.
pub trait Table: Send {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>>;

    /// The entries from `first` on, in the order of their keys' first 128 bytes. `prefix` is no longer than that.
    fn range<'a>(&'a self, first: &[u8], prefix: &[u8]) -> Box<dyn Iterator<Item = Result<(Bytes, Bytes)>> + 'a>;

    /// Stores all of it or nothing.
    fn apply(&mut self, writes: Vec<Write>, checkpoint: Checkpoint) -> Result<()>;

    fn checkpoint(&self) -> Result<Option<Checkpoint>>;

    fn clear(&mut self) -> Result<()>;
}

/// Where tables are kept.
pub trait Tables: Send + Sync {
    /// Gives none while another worker still has it open.
    fn open(&self, changelog: &str, partition: i32) -> Result<Option<Box<dyn Table>>>;

    /// Deletes the tables that nobody has had open for a day, and says how many folders and tables went. It is meant to
    /// be called every hour, and may take as long as a table is large. `now` is in milliseconds since the epoch.
    fn delete_unused(&self, _now: i64) -> Result<usize> {
        Ok(0)
    }

    /// What the log should say since this was last called: why tables were thrown away.
    fn take_warnings(&self) -> Vec<String> {
        Vec::new()
    }
}
