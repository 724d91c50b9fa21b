//! The error of every operation on state.

/// The local store failed, or holds what this release cannot read.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct StateError(pub String);

/// The result of an operation on state.
pub type Result<T, E = StateError> = std::result::Result<T, E>;
