//! Applications as their manifests describe them, checked whole.
//!
//! - `find` looks for manifests, and `listing` for the applications in one. `load` turns each into the [`Manifest`] of
//!   `model`. On the way [`resolve`] fills in `${NAME}` and includes, `tracing` reads how messages are traced, `parts`
//!   reads each part with its `metrics`, and `graph` puts the parts in order with `sort`. `topics` reads the topics'
//!   formats, with their `schema_files`.
//! - `aggregate`, `join`, `stream`, `table` and `window` read those types of part, and `part_reader` the fields that
//!   several types have, such as a `script`. [`pipeline`] reads a pipeline, and makes a part of each `section`.
//! - `names`, `json_streams`, `conflicts`, `metric_conflicts`, `topic_uses` and `loops` each refuse one kind of
//!   mistake. [`prometheus`] says what a metric is called there.
//! - `files` is where the bytes come from, `named_files` follows one file to the next, and `bundle` keeps them together
//!   for a deploy. `from_config` notes what came from the host's config. A `table_outline` is the manifest of one table
//!   alone.
//! - `components` lists what a build must make, and `converter` makes the manifest of the built-in application.

mod aggregate;
mod bundle;
mod components;
mod conflicts;
mod converter;
mod files;
mod find;
mod from_config;
mod graph;
mod join;
mod json_streams;
mod listing;
mod load;
mod loops;
mod metric_conflicts;
mod metrics;
mod model;
mod named_files;
mod names;
mod part_reader;
mod parts;
mod pipeline;
pub mod prometheus;
mod resolve;
mod schema_files;
mod script;
mod section;
mod sort;
mod stream;
mod table;
mod table_outline;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod topic_tests;
mod topic_uses;
mod topics;
mod tracing;
mod window;

pub use bundle::{Bundle, Recorder};
pub use components::{NamedComponent, components};
pub use conflicts::check_against;
pub use converter::converter;
pub use files::{Disk, Files};
pub use find::find;
pub use listing::{ManifestPath, application_name, list, without_repeats};
pub use load::load;
pub use metrics::{DECLARED_PREFIX, Direction, Metric, MetricKind};
pub use model::{
    Aggregate, AggregateTopic, BUILT_IN_COMMANDS, Code, Command, Computed, Emit, Function, GuestSpec, Input, Join,
    JoinKind, KeySource, Kind, Manifest, OnError, Part, PipelineProgram, Source, Stream, Table, TableJoin, TableUse,
    Tombstones, Window, WindowLogic, WindowShape,
};
pub use names::{CONVERTER, METRICS_PART, is_application_name};
pub use section::{STAGE_COUNT, Section, SectionInput, SectionKind, is_part_name, split_name};
pub use topics::{DataFormat, FormatSpec, KeyOrValue, TopicSpec};
pub use tracing::{Correlation, Tracing};
