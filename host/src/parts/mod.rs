//! The logic of streams, merges, joins, windows and aggregates.
//!
//! Parts never touch Kafka: a batch of records goes in, and its effects come out for the caller to commit or drop.
//! They do read state from the disk, write logs and read the clock.
//!
//! - `topology` says which topics an application has, each a `topic` with its `topic_info`, and how parts use them.
//! - `compiled` is an application that is ready to run. Each worker starts a `pipeline` from it, which takes a batch
//!   through the parts. `dry_run` drives a pipeline and keeps nothing, and the `standalone_runner` drives one with
//!   no Kafka.
//! - `stream`, `join`, `table_join`, `window` and `aggregate` are the kinds of part. Each is given its part's `context`
//!   and the `batch` in hand, to whose `effects` it adds. `guest_call` runs their guests.
//! - Every join gives the same kind of `pair`. The `table_plan` says which stages look up which tables.
//! - [`time`] says when windows close and timers fire.
//! - A part with state or `keyBy` has two stages. The first sends each message through a `repartition` topic to the
//!   partition that the `partitioner` picks, and the second does the work there. `keys` finds what decides that.
//! - `throttles` has what each part with a `$throttle` may still take in this second.
//! - An application with declared metrics has one more part, which keeps their `totals`.
//! - The `state_view` shows what a part has stored, each thing as a `state_item`.
//! - A message that meets a `failure` is handled by `onError`, which may make it a `dead_letter`.
//!
//! Parts see only JSON. Records are decoded in `pipeline/decode.rs`, and encoded in `PartContext::encode`.
//! Event traces and an aggregate's bootstrap are the only other users of a codec.

mod aggregate;
mod batch;
mod compiled;
mod context;
pub mod dead_letter;
mod dry_run;
mod effects;
mod failure;
mod guest_call;
mod join;
mod keys;
mod pair;
mod partitioner;
mod pipeline;
mod repartition;
mod side;
mod standalone_runner;
mod state_item;
mod state_view;
mod stream;
mod table_join;
mod table_plan;
#[cfg(test)]
mod testing;
mod throttles;
pub mod time;
mod topic;
mod topic_info;
mod topology;
mod totals;
mod window;

pub use aggregate::bootstrap;
pub use batch::BatchInfo;
pub use compiled::CompiledApplication;
pub use dry_run::{DryRun, DryRunOutcome};
pub use effects::{Attempts, Effects, Halt};
pub use partitioner::partition_of;
pub use pipeline::{Pipeline, Processed, Work};
pub use standalone_runner::{Sink, StandaloneRunner};
pub use state_item::StateItem;
pub use state_view::StateView;
pub use topic::{Role, Topic};
pub use topic_info::{TopicInfo, WriteRefusal};
pub use topology::Topology;
pub use totals::read_totals;
