//! The tables of `table` parts: the latest message for each key of a topic.
//!
//! - `rows` is what parts and guests look up.
//! - A table's `source` turns its topic's records into changes of its `entries`, each of which is an `entry`.
//! - `disk` keeps those for a host, and `memory` for a test case.
//!
//! `runtime/tables` reads the topics.

mod disk;
mod entries;
mod entry;
mod memory;
mod rows;
mod source;
#[cfg(test)]
mod tests;

pub use disk::{DiskTable, TableFolders, TablePosition};
pub use memory::MemoryTables;
pub use rows::{OpenTables, Row, Rows};
pub use source::{Applied, NotApplied, TableSource};
