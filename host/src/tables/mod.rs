//! The tables of `table` parts: the latest message for each key of a topic.
//!
//! - `rows` is what parts and guests look up.

mod rows;

pub use rows::{OpenTables, Row, Rows};
