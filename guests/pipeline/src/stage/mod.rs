//! The stages of a pipeline.
//!
//! `compile` finds each by its name, and a `sequence` runs them in order. `interface` is what they have in common.
//!
//! - `reshape`, `project`, `redact` and `scripts` change a message, and `logging` only looks at it.
//! - `routing` sends it to a topic.
//! - `group` with its `accumulators`, `deduplicate`, `per` and `delay` keep state, each in its own part of the `store`.

mod accumulators;
mod compile;
mod deduplicate;
mod delay;
mod group;
mod interface;
mod logging;
mod per;
mod project;
mod redact;
mod reshape;
mod routing;
mod scripts;
mod sequence;
mod store;

pub use compile::Setting;
pub use interface::{Key, Message, Output, Run};
pub use routing::Routes;
pub use sequence::Sequence;
