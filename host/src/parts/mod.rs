//! The logic of stream, merge, join and aggregate. None of it does I/O: a batch goes in, and its
//! effects come out for the caller to commit or drop.

mod aggregate;
mod compiled;
pub mod dead_letter;
mod dry_run;
mod effects;
mod guest_run;
mod join;
mod keyed;
mod pipeline;
mod seat;
mod stream;
mod topology;

pub use aggregate::bootstrap;
pub use compiled::CompiledApplication;
pub use dry_run::{DryRun, DryRunOutcome};
pub use effects::{Attempts, BatchInfo, Effects, Halt};
pub use keyed::partition_of;
pub use pipeline::{Pipeline, Processed};
pub use topology::{Role, Topic, TopicInfo, Topology, WriteRefusal};
