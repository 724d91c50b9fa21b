//! Dead letters: a failed record with the details of its failure, and the way back from there.
//!
//! Format 1: the part's input as it came, then headers of text, the first of which is `weir.format`.
//!
//! Format 2, for an input that does not fit in that: the same headers alone, and the input packed into
//! the value. If that does not fit either, the value goes ahead of the dead letter in pieces.
//!
//! `write` makes dead letters and `read` takes them apart. They share weir's `headers`, and the `packed` form of an
//! input, whose `pieces` a replay gathers.

mod headers;
mod packed;
mod pieces;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub use self::pieces::{PieceCollector, is_piece};
pub use self::read::DeadLetter;
pub(super) use self::write::{Cause, Encoded, encode};
use crate::config::Config;
use crate::layout::DEAD_LETTERS;

/// The name of an application's dead-letter topic.
pub fn topic(config: &Config, application: &str) -> String {
    format!("{}.{application}.{DEAD_LETTERS}", config.prefix())
}
