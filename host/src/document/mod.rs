//! Files that people write, as one kind of tree in which every value knows its file and line.
//!
//! - `file` reads a file's bytes within a limit, and `text` decodes them.
//! - [`yaml`] and [`hocon`] parse text into the tree of `node`. `definitions` is the bookkeeping of the latter.
//! - `fields` reads an object's fields by name, and `units` parses durations and sizes.
//! - `error` has the locations, and the one error that all of these give.

mod definitions;
mod error;
mod fields;
mod file;
pub mod hocon;
mod node;
mod text;
mod units;
pub mod yaml;

pub use error::{Invalid, Location, Result};
pub use fields::{Fields, nearest_names, suggestion};
pub use file::{ReadError, check_size, read_bytes};
pub use node::{Content, MAX_DEPTH, Node};
pub use text::decode_text;
pub use units::{parse_duration, parse_size};
