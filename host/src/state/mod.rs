//! Keyed state. A changelog in Kafka is the truth, and a local table is its cache.
//!
//! - `store` is what parts use: a table with the uncommitted writes laid over it.
//! - `write_buffer` holds those writes, and also the committed ones that have yet to reach the disk.
//! - `entry` is the format of a stored value, which carries its expiry.
//! - `record_time` and `sweep` decide when entries have expired, and find them.
//! - `scan` goes through the keys in order.
//! - `schedule` orders the entries that wait for a time.
//! - `table` has the traits for committed state, which `disk` and `memory` implement.

mod disk;
mod entry;
mod error;
mod memory;
#[cfg(test)]
mod page_tests;
mod record_time;
mod scan;
mod schedule;
mod store;
mod sweep;
mod table;
mod write_buffer;

pub use disk::Disk;
pub use entry::{Expiry, decode as decode_entry};
pub use error::{Result, StateError};
pub use memory::Memory;
pub use scan::KeyRange;
pub use schedule::{MAX_ID_BYTES, Queue, Scheduled};
pub use store::{Entry, Savepoint, StateStore};
pub use table::{Checkpoint, Entries, Table, Tables, Write};
