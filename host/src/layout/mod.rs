//! What an application keeps in Kafka about itself, and what follows from that. Nothing here does I/O.
//!
//! The layout:
//! - `model` defines the [`Layout`], which says which parts an application has and what their state was built from.
//! - `from_manifest` makes the layout that a manifest declares.
//! - `graph` finds what lies upstream and downstream in a layout.
//! - `plan` has [`plan_change`], which decides how to get from one layout to the next.
//! - `topic_names` names the application's internal topics.
//!
//! The positions:
//! - `position` defines the [`Position`], which says how far a task has got.
//! - `group_offset` defines the copy of a position that the consumer group holds.
//! - `start` has [`find_start`], which decides from those two where a task goes on.
//!
//! `positions_log` writes and reads the records of the positions topic, which stores both. A command that
//! is `unfinished` has a record there too.

mod from_manifest;
mod graph;
mod group_offset;
mod model;
mod plan;
mod position;
mod positions_log;
mod start;
mod topic_names;
mod unfinished;

pub use group_offset::{CommittedBy, GroupOffset};
pub use model::{
    AGGREGATE_KIND, Input, InputSources, JOIN_KIND, Layout, Part, PartState, RetiredState, STREAM_KIND, StateBasis,
    StateDescriptor, WINDOW_KIND, is_section_kind,
};
pub use plan::{Change, plan_change};
pub use position::{Position, SourceTimes, is_same_topic};
pub use positions_log::{PositionsLog, TopicPartition, UnknownFormat};
pub use start::{Start, StartError, StartInputs, StartNotice, find_start};
pub use topic_names::{
    CHANGELOG_SUFFIX, DEAD_LETTERS, POSITIONS, REPARTITION_SUFFIX, REPLAY_SUFFIX, changelog, is_own_topic, repartition,
    replay,
};
pub use unfinished::Unfinished;
