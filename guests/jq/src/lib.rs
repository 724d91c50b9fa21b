//! Runs jq filters on jq's own C library, for the stock guests of jq and of pipelines.
//!
//! `program` runs the filter that `compile` makes, and `json` writes its outputs. The filter can call weir's
//! `functions`, two of which set `marks` on outputs, and one of which makes a `table_key`. `libjq` is the interface to
//! the C code, which calls back through `hooks` for modules, exact `integers` and formats of `time`.

mod compile;
mod functions;
mod hooks;
mod integers;
mod json;
mod libjq;
mod marks;
mod program;
mod table_key;
mod time;

pub use compile::{Module, Role, Script};
pub use json::key_for;
pub use libjq::{Kind, Value};
pub use marks::Mark;
pub use program::{Failure, Program};
