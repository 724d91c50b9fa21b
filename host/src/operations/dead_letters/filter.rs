//! Picks some dead letters. Its JSON is a stored format, and it must pick the same letters in every release.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// What a letter must have. The default picks all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Filter {
    /// One part, under each name that it has had. With none, any part will do.
    pub parts: BTreeSet<String>,
    /// A piece of the error's text.
    pub error: Option<String>,
    /// The earliest time of failure, in milliseconds since the epoch.
    pub since: Option<i64>,
}

/// What decides whether a letter is open.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub offset: i64,
    pub part: &'a str,
    pub error: &'a str,
    pub time: i64,
}

impl Filter {
    pub fn picks_all(&self) -> bool {
        *self == Self::default()
    }

    pub fn picks(&self, letter: Facts) -> bool {
        (self.parts.is_empty() || self.parts.contains(letter.part))
            && self.error.as_ref().is_none_or(|text| letter.error.contains(text))
            && self.since.is_none_or(|since| letter.time >= since)
    }
}
