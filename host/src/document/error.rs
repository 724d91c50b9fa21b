//! Where something stands in a document, and the error that points there.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::file::ReadError;
use crate::limit::Limit;

/// The result of reading a document, or a value in one.
pub type Result<T> = std::result::Result<T, Invalid>;

/// A file and a line in it.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub file: Arc<Path>,
    /// It counts from 1. With 0, the whole file is meant.
    pub line: usize,
}

impl Location {
    pub fn whole(file: impl AsRef<Path>) -> Self {
        Self { file: file.as_ref().into(), line: 0 }
    }

    pub fn invalid(&self, message: impl fmt::Display) -> Invalid {
        Invalid { at: self.clone(), message: message.to_string(), limit: None, lacks_field_name: false }
    }

    pub fn exceeded(&self, limit: Limit, what: impl fmt::Display) -> Invalid {
        Invalid { limit: Some(limit), ..self.invalid(format_args!("{what} ({limit})")) }
    }

    /// The error for a file that is named here and cannot be read.
    pub fn unreadable(&self, file: impl fmt::Display, error: &ReadError) -> Invalid {
        let limit = match error {
            ReadError::TooLarge { limit, .. } => Some(*limit),
            ReadError::Io(_) => None,
        };
        Invalid { limit, ..self.invalid(format_args!("cannot read {file}: {error}")) }
    }

    /// The error for a value of the wrong kind. [`Invalid::in_field`] adds the name of its field.
    pub(super) fn mismatch(&self, expected: &str, found: &str) -> Invalid {
        Invalid { lacks_field_name: true, ..self.invalid(format_args!("expected {expected}, found {found}")) }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.file.display()),
            line => write!(f, "{}:{line}", self.file.display()),
        }
    }
}

/// A fault in a config, a manifest or a file that one of those names.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{at}: {message}")]
pub struct Invalid {
    pub at: Location,
    pub message: String,
    /// The limit that was exceeded, if that is the cause.
    pub limit: Option<Limit>,
    /// The message says only what was expected and found, and not yet in which field.
    lacks_field_name: bool,
}

impl Invalid {
    /// Puts the name of the innermost field in front of a mismatch. Any other message says what it is about.
    pub(super) fn in_field(mut self, name: &str) -> Self {
        if self.lacks_field_name {
            self.message = format!("`{name}`: {}", self.message);
            self.lacks_field_name = false;
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::check_size;

    #[test]
    fn only_a_file_that_is_too_large_carries_a_limit() {
        let at = Location::whole("application.yaml");
        let too_large = at.unreadable("a.wasm", &check_size(2, 1, Limit::ComponentSize).unwrap_err());
        assert_eq!(too_large.message, "cannot read a.wasm: it is larger than 1 bytes (limits.componentSize)");
        assert_eq!(too_large.limit, Some(Limit::ComponentSize));

        let other = std::io::Error::other("(limits.fileSize)").into();
        assert_eq!(at.unreadable("(limits.fileSize)", &other).limit, None);
    }

    #[test]
    fn only_a_mismatch_gets_a_field_name_and_only_the_innermost() {
        let at = Location::whole("application.yaml");
        let mismatch = at.mismatch("text", "a list").in_field("on").in_field("left");
        assert_eq!(mismatch.message, "`on`: expected text, found a list");
        assert_eq!(at.invalid("expected more").in_field("on").message, "expected more");
    }
}
