//! Times as text.
//!
//! Expressions have the `instant`. JSLT has a `pattern` of Java's letters, with which it can `format` and `parse`.

mod format;
mod instant;
mod parse;
mod pattern;

pub use format::format_time;
pub use instant::{Instant, NANOS_PER_MILLI, NANOS_PER_SECOND, is_date, is_timestamp};
pub use parse::parse_time;
