//! JSON values that are cheap to copy, and whose numbers stay as they were written.
//!
//! - `tree` is the value, with its `number`. `parse` reads one, and `write` gives its text.
//! - `order` compares values, and a `path` leads into one.
//! - A `marker` is a value that no message can have, such as `$$REMOVE`.

mod marker;
mod number;
mod order;
mod parse;
mod path;
mod tree;
mod write;

pub use marker::Marker;
pub use number::{MAX_DIGITS, Number};
pub use order::{compare_alike, compare_any};
pub use path::Path;
pub use tree::{Object, Value};
