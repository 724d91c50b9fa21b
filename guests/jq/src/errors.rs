//! Tells the errors that a filter words from jaq's own, which quote values. The host keeps those out of its logs.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt::Display;

use jaq_core::data::JustLut;
use jaq_core::native::{self, Fun};
use jaq_core::{Cv, ValXs};
use jaq_json::Val;
use weir_guest::Error;

use crate::values::key_text;

/// The native filter under `error` and `error(message)`.
const RAISE: &str = "error_empty";
/// jaq may raise further errors before the first comes out, as in `error("a") + error("b")`.
const MOST_REMEMBERED: usize = 16;

thread_local! {
    static RAISED: RefCell<VecDeque<jaq_json::Error>> = const { RefCell::new(VecDeque::new()) };
}

/// Has a filter remember what it raises, if it is the one that does.
pub fn watch(filter: Fun<JustLut<Val>>) -> Fun<JustLut<Val>> {
    if filter.0 == RAISE { native::run::<JustLut<Val>>((RAISE, native::v(0), raise)) } else { filter }
}

fn raise(cv: Cv<'_, JustLut<Val>>) -> ValXs<'_, Val> {
    let error = jaq_json::Error::new(cv.1);
    RAISED.with_borrow_mut(|raised| {
        raised.truncate(MOST_REMEMBERED - 1);
        raised.push_front(error.clone());
    });
    native::bome(Err(error))
}

/// Drops what was raised for an earlier input.
pub fn forget() {
    RAISED.with_borrow_mut(VecDeque::clear);
}

pub fn describe(error: jaq_json::Error) -> Error {
    let is_worded = RAISED.with_borrow(|raised| raised.contains(&error));
    let text = key_text(&error.into_val()).unwrap_or("null".into());
    if is_worded { worded(text) } else { built_in(text) }
}

/// An error that may be shown as it is.
pub fn worded(text: impl Display) -> Error {
    Error::new(format_args!("worded: {text}"))
}

/// An error that may quote a value.
pub fn built_in(text: impl Display) -> Error {
    Error::new(format_args!("built-in: {text}"))
}
