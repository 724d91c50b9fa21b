//! Marks each error for the host, by whether the filter's author or jaq wrote its text.
//!
//! jaq's own errors quote values, which the host keeps out of its logs. It knows them by the prefixes here.

use std::fmt::Display;

use weir_guest::Error;

/// An error whose text may be shown as it is.
pub fn worded(text: impl Display) -> Error {
    Error::new(format_args!("worded: {text}"))
}

/// An error whose text may quote a value.
pub fn built_in(text: impl Display) -> Error {
    Error::new(format_args!("built-in: {text}"))
}
