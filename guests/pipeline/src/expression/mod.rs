//! Expressions, in the style of MongoDB's.
//!
//! `compile` reads fields, variables, objects and calls. Most operators take values: the `table` says which
//! `arguments`, and `arithmetic`, `arrays`, `sets`, `strings`, `conversions`, `dates` and `events` have their
//! functions. The `forms` decide for themselves what is evaluated.

mod arguments;
pub mod arithmetic;
mod arrays;
mod compile;
mod conversions;
mod dates;
mod events;
mod forms;
mod sets;
mod strings;
mod table;

pub use compile::call_of;
