//! The tables of `table` parts: the latest message for each key of a topic.
//!
//! - `rows` is what parts and guests look up.
//! - A table's `source` turns its topic's records into changes of its `entries`, each of which is an `entry`.
//! - `disk` keeps those for a host, and `standalone` for a test case or a command.
//! - `scratch` is the room on disk that a command has for these, and for state.
//!
//! `runtime/tables` reads the topics.

mod disk;
mod entries;
mod entry;

mod rows;
mod scratch;
mod source;
mod standalone;
#[cfg(test)]
mod tests;

pub use disk::{DiskTable, TableFolders, TablePosition};
pub use rows::{OpenTables, Row, Rows};
pub use scratch::Scratch;
pub use source::{Applied, NotApplied, TableSource};
pub use standalone::StandaloneTables;
