//! Why a message fails.

use std::fmt::Display;

pub type Result<T = ()> = std::result::Result<T, Failure>;

/// Why a message fails.
#[derive(Debug, PartialEq)]
pub struct Failure {
    /// The host logs this, so it quotes no value of the message.
    pub shown: String,
    /// The same with those values, for the dead letter.
    pub unredacted: String,
}

impl Failure {
    pub fn new(reason: impl Display) -> Self {
        Self { shown: reason.to_string(), unredacted: reason.to_string() }
    }

    /// A failure whose `detail` may come from the message.
    pub fn with_detail(reason: impl Display, detail: impl Display) -> Self {
        Self { shown: reason.to_string(), unredacted: format!("{reason}: {detail}") }
    }

    /// Says where it has happened.
    pub fn within(self, place: impl Display) -> Self {
        Self { shown: format!("{place}: {}", self.shown), unredacted: format!("{place}: {}", self.unredacted) }
    }
}
