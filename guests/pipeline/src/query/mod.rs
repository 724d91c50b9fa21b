//! Queries, which say whether a message fits.
//!
//! `compile` makes the `tree` of one, whose leaves each `check` a field against an operand.

mod check;
mod compile;
mod tree;

pub use tree::Query;
