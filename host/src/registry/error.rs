//! The two ways in which a request to the registry fails.

use std::fmt::Display;
use std::sync::Arc;

/// Why the registry has given no schema. Each text is a whole clause, which starts with "the schema registry".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RegistryError {
    /// It is down, slow or refuses the credentials. That says nothing about a record or a version, so those wait.
    #[error("{0}")]
    Unavailable(Arc<str>),
    /// It has answered, and the answer is no.
    #[error("{0}")]
    Refused(Arc<str>),
}

impl RegistryError {
    /// `what` completes "the schema registry ...".
    pub(super) fn unavailable(what: impl Display) -> Self {
        Self::Unavailable(format!("the schema registry {what}").into())
    }

    /// `what` completes "the schema registry ...".
    pub(super) fn refused(what: impl Display) -> Self {
        Self::Refused(format!("the schema registry {what}").into())
    }

    pub(super) fn no_answer_yet() -> Self {
        Self::unavailable("has not answered yet")
    }
}
