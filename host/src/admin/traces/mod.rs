//! Event traces, read back from their topic.
//!
//! `search` finds the records of one trace, each is read as an [`Event`], and a [`Trace`] puts them in order.

mod event;
mod search;
mod trace;

pub use event::Event;
pub use search::visit;
pub use trace::Trace;
