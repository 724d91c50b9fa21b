//! `weir reset`: moves a paused application's inputs, and may clear its state.
//!
//! `plan` works out the moves and changes nothing. `apply` makes them, so that it can be interrupted and done again.

mod apply;
mod plan;

pub use apply::apply;
pub use plan::{Move, Plan, Request, StateChoice, Target, plan};
