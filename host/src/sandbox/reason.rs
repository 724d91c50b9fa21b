//! Why a guest gave up on an input.

use crate::telemetry::{Logger, cut};

const LONGEST: usize = 4096;

#[derive(Debug, Default, PartialEq)]
pub struct FailureReason {
    /// Fit for logs, event traces and replies.
    pub shown: String,
    /// The reason with the values that `shown` leaves out, if there are any.
    pub whole: Option<String>,
}

impl FailureReason {
    /// In the words of the guest's author.
    pub(super) fn plain(text: &str) -> Self {
        Self { shown: text.into(), whole: None }
    }

    /// Masked before it is cut, since half a secret would not be found.
    pub(super) fn cleaned(self, logger: &Logger) -> Self {
        let clean = |text: &str| cut(&logger.mask(text), LONGEST).into_owned();
        Self { shown: clean(&self.shown), whole: self.whole.as_deref().map(clean) }
    }

    pub(super) fn size(&self) -> usize {
        self.shown.len() + self.whole.as_ref().map_or(0, String::len)
    }
}
