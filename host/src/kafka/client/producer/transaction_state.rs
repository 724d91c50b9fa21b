//! Whether a producer has a transaction open, and whether that has lasted too long.

use std::time::{Duration, Instant};

use crate::kafka::failure::{Failure, Result};

/// How long a transaction is waited for after its timeout, when the broker must have ended it.
pub(super) const GRACE: Duration = Duration::from_secs(10);
/// The same for its commit. It is longer, since only the answer to that says whether the work may be counted.
pub(super) const COMMIT_GRACE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transaction {
    /// The producer has no transactional id.
    Disabled,
    Idle,
    Open {
        /// When the broker aborts it.
        times_out: Instant,
    },
}

impl Transaction {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Open { .. })
    }

    /// librdkafka tries some steps for as long as no broker accepts them. A new producer settles the transaction.
    pub fn check_age(self, grace: Duration) -> Result<()> {
        match self {
            Self::Open { times_out } if times_out.elapsed() > grace => {
                Err(Failure::Broken("a transaction has not ended in time".into()))
            }
            _ => Ok(()),
        }
    }
}
