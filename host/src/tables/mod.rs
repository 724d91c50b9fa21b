//! The tables of `table` parts: the latest message for each key of a topic.
//!
//! - `rows` is what parts and guests look up.
//! - A table's `source` turns its topic's records into changes of its `entries`.
//! - `memory` keeps those for a test case.

mod entries;
mod memory;
mod rows;
mod source;

pub use memory::MemoryTables;
pub use rows::{OpenTables, Row, Rows};
pub use source::{Applied, NotApplied, TableSource};
