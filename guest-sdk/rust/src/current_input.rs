//! Remembers which message is being handled, for code that has no `Context`: the `log` crate and the panic hook.

use std::cell::Cell;

thread_local! {
    /// The message's index in its batch. It is `None` during `start` and between two calls.
    pub static CURRENT_INPUT: Cell<Option<u32>> = const { Cell::new(None) };
}
