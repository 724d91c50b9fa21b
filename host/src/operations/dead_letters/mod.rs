//! Lists, replays and drops an application's dead letters.
//!
//! A `letter` is *open* until it is replayed or dropped, as the stored `progress` says. `start` finds that for each
//! partition, and `names` names the topics. A `filter` picks some letters.
//!
//! - `reader` goes through the open letters, and `summary` groups them by their cause.
//! - For a replay, `routing` gives each its `disposition`. The `sender` carries that out in transactions, together with
//!   the progress, so each is sent once. A group has a copy of its offset. The `report` tells the operator.

mod disposition;
mod filter;
mod letter;
mod names;
mod progress;
mod reader;
mod report;
mod routing;
mod sender;
mod start;
mod summary;

pub use filter::Filter;
pub use letter::Letter;
pub use reader::OpenLetters;
pub use report::Report;
pub use sender::{Closing, close};
pub use summary::{CauseGroup, Summary, cause_of};
