//! Keeps a host's tables up to date with their topics, and tells workers when they may look up rows.
//!
//! A lookup must see every row that was committed before its record was fetched. So after a poll, a worker has the
//! table's `checker` ask Kafka where the topic ends, and waits until its `loader` has read that far. Open transactions
//! are included, since committed rows can lie behind them.
//!
//! - `host` has the tables of the process, and starts those two threads for each.
//! - They meet the workers in the `shared` state, whose `freshness` compares the checks with what has been read.
//! - `resume` decides whether a table can go on from its checkpoint, and `load_report` says how a load is going.
//! - `revision` is one worker's hold on the tables of one revision.

mod checker;
mod freshness;
mod host;
mod load_report;
mod loader;
mod resume;
mod revision;
mod shared;

pub use host::HostTables;
pub use revision::{RevisionTables, TableTrouble};
