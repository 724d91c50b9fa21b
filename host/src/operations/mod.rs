//! What someone on call does to an application's data in Kafka. The commands use all of it, and the console reads.
//!
//! Each goes by the `stored` layout and positions, so it works whether hosts run files, deployments or nothing.
//!
//! - [`reset`] moves the inputs, and may `clear` the state. [`purge`] deletes it all. Both need the `idle_group`.
//! - [`state`] shows what a part has stored, and the `table_rows`.
//! - [`dead_letters`] lists, replays and drops those.
//! - `scanning` reads a topic under a progress bar.

mod clear;
pub mod dead_letters;
mod idle_group;
pub mod purge;
pub mod reset;
mod scanning;
pub mod state;
mod stored;
pub mod table_rows;

pub use scanning::{PartitionRanges, ranges_of, scan};
pub use stored::{RECORD_OVERHEAD, StoredApplication};
