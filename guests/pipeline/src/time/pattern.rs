//! The patterns of Java's `SimpleDateFormat`, in English.

use crate::failure::{Failure, Result};

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
pub const HALVES_OF_DAY: [&str; 2] = ["AM", "PM"];
/// The length of a month's or a weekday's short name.
pub const SHORT_NAME: usize = 3;

const LETTERS: &str = "yMdHhmsSaEXZ";

/// One piece of a pattern.
#[derive(Clone, Copy, PartialEq)]
pub enum Piece {
    Literal(char),
    /// A letter, and how often it is repeated.
    Field(char, usize),
}

impl Piece {
    pub fn is_number(self) -> bool {
        matches!(self, Self::Field('y' | 'd' | 'H' | 'h' | 'm' | 's' | 'S', _) | Self::Field('M', ..=2))
    }
}

pub fn pieces(pattern: &str) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    let mut is_quoted = false;
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        if character == '\'' && characters.next_if_eq(&'\'').is_none() {
            is_quoted = !is_quoted;
        } else if is_quoted || !character.is_ascii_alphabetic() {
            pieces.push(Piece::Literal(character));
        } else if LETTERS.contains(character) {
            let count = 1 + std::iter::from_fn(|| characters.next_if_eq(&character)).count();
            pieces.push(Piece::Field(character, count));
        } else {
            return Err(Failure::new(format_args!("the format has `{character}`, which is none of {LETTERS}")));
        }
    }
    if is_quoted {
        return Err(Failure::new("the format has a quote that is not closed"));
    }
    Ok(pieces)
}
