//! The formats of an application's topics, by which records become JSON and JSON becomes records.
//!
//! - `application` has the [`Formats`] of one revision, with a `topic` format for each entry of `topics`.
//! - A topic has a `serde` for its keys and one for its values. `keys` and `values` say what each does with them.
//! - A `reader` decodes one batch of records, and finds the schemas that they name.
//! - The `recogniser` decodes records without a format, for `weir consume` and the console.

mod application;
mod keys;
mod reader;
mod recogniser;
mod serde;
#[cfg(test)]
mod tests;
mod topic;
mod values;

pub use application::Formats;
pub use reader::{AwaitedSchema, DecodeError, DecodedRecord, RecordReader, advise_if_framed};
pub use recogniser::Recogniser;
pub use topic::{Access, TopicFormat};
