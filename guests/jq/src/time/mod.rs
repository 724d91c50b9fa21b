//! `strftime` and `strptime` as glibc has them in its C locale, which is what jq uses on most of Linux.
//!
//! Those of WASI's C library lack conversions such as `%z`, `%s` and `%k`, and differ in others.

mod calendar;
mod format;
mod parse;

pub use format::format;
pub use parse::parse;
