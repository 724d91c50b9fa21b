//! Decides whether a worker may join its consumer group, and stores the layout that it will run.
//!
//! All hosts in a group must have the same graph. A worker is admitted once the stored layout has its graph.
//!
//! - `admit` is the way in, and `request` has what goes in and what comes out.
//! - `layout_change` stores the next layout, once nothing is in the way.
//! - `adoption` works out the layout of an application that has none stored, from what `topic_survey` finds in Kafka.
//! - `backlog` finds records that must be drained before a change.
//! - `group` finds out who else uses the consumer group.
//! - `start_offsets` gives the group its first offsets.
//! - `partitions` lists the partitions of topics.
//! - `reasons` has the reasons to wait that the worker gives too.
//!
//! A worker repeats some of these checks when it is assigned partitions, since another host may have acted in between.

mod admit;
mod adoption;
mod backlog;
mod group;
mod layout_change;
mod partitions;
mod reasons;
mod request;
mod start_offsets;
mod topic_survey;

pub use admit::admit;
pub use backlog::{find_backlog, find_topic_with_backlog};
pub use group::{check_group_owner, find_other_hosts};
pub use partitions::find_input_partitions;
pub use reasons::{GRAPH_WAS_CHANGED, HANGING_TRANSACTION_ADVICE, describe_undecided_positions};
pub use request::{Admission, AdmissionRequest};
