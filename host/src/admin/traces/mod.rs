//! Event traces, read back from their topic.
//!
//! `query` says which trace a text names, and `search` finds its records. Each is read as an [`Event`] with its
//! `details`. A [`Trace`] puts them in the order of their times, and `tree` below their parents.

mod details;
mod event;
mod query;
mod search;
mod trace;
pub mod tree;

pub use details::Details;
pub use event::{Event, Link, shorten};
pub use query::TraceQuery;
pub use search::{KEY_ADVICE, Search};
pub use trace::Trace;
