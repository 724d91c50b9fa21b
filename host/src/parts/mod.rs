//! The logic of stream, merge, join and aggregate. None of it does I/O: a batch goes in, and its
//! effects come out for the caller to commit or drop.

mod aggregate;
pub mod dead_letter;
mod effects;
mod guest_run;
mod join;
mod keyed;
mod pipeline;
mod rehearsal;
mod revision;
mod seat;
mod stream;
mod topology;

pub use aggregate::bootstrap;
pub use effects::{Attempts, Conditions, Effects, Halt};
pub use keyed::partition_of;
pub use pipeline::{Pipeline, Processed};
pub use rehearsal::{Outcome, Rehearsal};
pub use revision::Revision;
pub use topology::{Refusal, Role, Topic, TopicFacts, Topology};
