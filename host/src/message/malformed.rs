//! The error for a value that is not a message.

use std::fmt::Display;
use std::sync::Arc;

use crate::limit::Limit;

/// Why a value is not a message. Its text completes a sentence such as "the value is ...".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{reason}")]
pub struct Malformed {
    reason: Arc<str>,
    /// The limit that was exceeded, if that is the cause.
    pub limit: Option<Limit>,
    pub is_about_key: bool,
}

impl Malformed {
    pub fn new(reason: impl Display) -> Self {
        Self { reason: reason.to_string().into(), limit: None, is_about_key: false }
    }

    /// The same error, for a record's key.
    pub fn in_key(self) -> Self {
        Self { is_about_key: true, ..self }
    }

    /// What it is about, if it is about a record: "the key" or "the value".
    pub fn subject(&self) -> &'static str {
        if self.is_about_key { "the key" } else { "the value" }
    }

    pub fn exceeded(limit: Limit, what: impl Display) -> Self {
        Self { limit: Some(limit), ..Self::new(format_args!("{what} ({limit})")) }
    }

    pub fn too_large(size: usize, max_size: usize) -> Self {
        Self::exceeded(Limit::MessageSize, format_args!("{size} bytes, over the limit of {max_size}"))
    }

    pub fn too_deep(max_depth: usize) -> Self {
        Self::exceeded(Limit::MessageDepth, format_args!("nested more than {max_depth} deep"))
    }
}
