//! Plans the change from one layout to another.
//!
//! - `change` has [`plan_change`], which says whether the change is a swap or a restart, and what must be drained.
//! - `next_layout` works out the layout that follows: which part goes on with which state.
//! - `state_basis` refuses a state that would be used under another meaning than it was built with.

mod change;
mod next_layout;
mod state_basis;
#[cfg(test)]
mod tests;

pub use change::{Change, plan_change};
