//! JSON Streams' pipelines, with their expressions, queries, validators and JSLT. The stock guest in `part` runs them.
//!
//! - A `program` is what the host sends: stages, a reducer, validators or one expression.
//! - The `compiler` turns each `stage`, `expression`, `query`, `validator` and `script` into something that runs. An
//!   expression runs in a `scope`, and a script is [`jslt`] or jq.
//! - All of them work on a `value`, with the help of `text` and `time`, and may end in a `failure`.
//! - `host` is what they need from outside: the clock, the log, state, timers and jq.

mod compiler;
mod expression;
mod failure;
mod host;
pub mod jslt;
mod program;
mod query;
mod scope;
mod script;
mod stage;
mod text;
mod time;
mod validator;
mod value;

pub use compiler::Refusal;
pub use failure::{Failure, Result};
pub use host::{Host, JqOutput, JqUse, Level, Loader};
pub use program::Program;
pub use stage::{Key, Output};
pub use value::{Object, Value};
