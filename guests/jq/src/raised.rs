//! Remembers the errors that a filter raises with `error`, since jaq gives them the same type as its own.

use std::cell::RefCell;
use std::collections::VecDeque;

use jaq_core::data::JustLut;
use jaq_core::native::{self, Fun};
use jaq_core::{Cv, ValXs};
use jaq_json::Val;

/// The native function under `error` and `error(message)`.
const ERROR_FUNCTION: &str = "error_empty";
/// jaq may raise further errors before the first comes out, as in `error("a") + error("b")`.
const MAX_REMEMBERED: usize = 16;

thread_local! {
    /// The errors that the filter has raised for the current input, latest first.
    static RAISED: RefCell<VecDeque<jaq_json::Error>> = const { RefCell::new(VecDeque::new()) };
}

/// Replaces the native function under `error` with one that remembers. Any other function is returned as it is.
pub fn intercept_error(function: Fun<JustLut<Val>>) -> Fun<JustLut<Val>> {
    let (name, ..) = function;
    if name != ERROR_FUNCTION {
        return function;
    }
    let no_arguments = native::v(0);
    native::run::<JustLut<Val>>((ERROR_FUNCTION, no_arguments, raise))
}

fn raise((_context, input): Cv<'_, JustLut<Val>>) -> ValXs<'_, Val> {
    let error = jaq_json::Error::new(input);
    RAISED.with_borrow_mut(|raised| {
        raised.truncate(MAX_REMEMBERED - 1);
        raised.push_front(error.clone());
    });
    native::bome(Err(error))
}

/// Whether the filter raised this error itself.
pub fn contains(error: &jaq_json::Error) -> bool {
    RAISED.with_borrow(|raised| raised.contains(error))
}

/// Forgets what was raised for an earlier input.
pub fn clear() {
    RAISED.with_borrow_mut(VecDeque::clear);
}
