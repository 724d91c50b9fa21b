//! Reads JSON Streams' pipelines and expressions, for the stock guest that runs them.
//!
//! - `stages` reads a pipeline as far as the host must understand it, and `expressions` puts in the scripts.
//! - `stream` cuts a stream's pipeline into sections, and `commands` makes those and the guests of an aggregate.
//! - `program` makes what a guest is started with, and `drafts` turns the sections into parts.

mod commands;
mod drafts;
mod expressions;
mod program;
mod stages;
mod stream;

pub use commands::Preprocessing;
pub use drafts::{Drafts, expand};
