//! Records as Kafka holds them, messages as parts see them, and the codec between the two.
//!
//! - `record` and `headers` are what Kafka stores.
//! - `codec` turns a record's value into JSON within `bounds`, or says why it is `malformed`. It also turns JSON back.
//! - `decoded` has the [`Message`]: a record with its value as `validated` JSON, and its `trace_context`.
//! - A `trace_id` comes from a `corr` in the value, or from a [`traceparent`] header.
//! - `json`, `object`, `path` and `path_set` work on validated text without building a tree. `scan` is their grammar.
//!
//! The fuzzer includes this folder by its path, so it may use nothing else of the crate but `limit`.

mod bounds;
mod codec;
mod corr;
mod decoded;
pub mod headers;
pub mod json;
mod malformed;
pub mod object;
mod path;
mod path_set;
#[cfg(test)]
pub(crate) mod random;
mod record;
pub mod scan;
mod trace_context;
mod trace_id;
pub mod traceparent;
mod validated;

pub use bounds::Bounds;
pub use codec::{Codec, Format, GZIP_MAGIC, gunzip, gzip};
pub use corr::Corr;
pub use decoded::{Body, Message, NO_TIME, Origin};
pub use headers::Headers;
pub use malformed::Malformed;
pub use path::FieldPath;
pub use path_set::{PathId, PathSet};
pub use record::{Incoming, Outgoing, Partition, Record, TopicId};
pub use trace_context::{TraceContext, TraceOrigin, scramble};
pub use trace_id::{SpanId, SpanRef, TraceId, TracePosition};
pub use validated::{Json, KnownMembers};
