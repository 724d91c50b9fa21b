//! Why a guest failed an input.

use serde::Deserialize;

use crate::telemetry::{Logger, cut};

const MAX_REASON_BYTES: usize = 4096;

/// The reason that a guest gave to `outputs.fail`, or that the host gave on its behalf.
#[derive(Debug, Default, PartialEq)]
pub struct FailureReason {
    /// The text for logs, event traces and replies.
    pub shown: String,
    /// The reason with the message's values that `shown` leaves out, if there are any.
    pub unredacted: Option<String>,
}

/// The reason that a stock guest gives, as JSON.
#[derive(Deserialize)]
struct StockReason {
    shown: String,
    unredacted: String,
}

impl FailureReason {
    /// A reason that is shown as the guest's author wrote it.
    pub(super) fn verbatim(text: &str) -> Self {
        Self { shown: text.into(), unredacted: None }
    }

    /// A reason of a stock guest, after a prefix. Its errors quote values, which may be personal data.
    pub(super) fn of_stock_guest(text: &str, prefix: &str) -> Self {
        let Ok(StockReason { shown, unredacted }) = serde_json::from_str(text) else {
            // The guest has panicked, and the text of a panic may quote a value too.
            return Self { shown: format!("{prefix}the guest panicked"), unredacted: Some(text.into()) };
        };
        let unredacted = (unredacted != shown).then(|| format!("{prefix}{unredacted}"));
        Self { shown: format!("{prefix}{shown}"), unredacted }
    }

    /// Masks the logger's secrets and limits the length.
    pub(super) fn sanitized(self, logger: &Logger) -> Self {
        Self {
            shown: sanitize(&self.shown, logger),
            unredacted: self.unredacted.map(|unredacted| sanitize(&unredacted, logger)),
        }
    }

    pub(super) fn size(&self) -> usize {
        self.shown.len() + self.unredacted.as_ref().map_or(0, String::len)
    }
}

/// The text is masked before it is cut, since half a secret would not be found.
fn sanitize(text: &str, logger: &Logger) -> String {
    cut(&logger.mask(text), MAX_REASON_BYTES).into_owned()
}
