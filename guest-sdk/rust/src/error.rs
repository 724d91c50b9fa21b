//! The error with which a part fails a message or rejects a command.

use std::fmt;

use serde_json::Value;

/// What a part's function returns.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a message failed. `?` makes one from any error, and `"text".into()` from text.
///
/// In a stream the manifest's `onError` decides what becomes of the message.
pub struct Error(pub(crate) Cause);

/// The two kinds of [`Error`].
pub(crate) enum Cause {
    /// Something went wrong, for this reason.
    Failure(String),
    /// A reducer refused its command, with these `errors` for the reply.
    Rejection(Value),
}

impl Error {
    /// A failure with this text. From a reducer, it is the reply's `exception`.
    pub fn new(reason: impl fmt::Display) -> Self {
        Self(Cause::Failure(reason.to_string()))
    }

    /// A reducer's refusal of a command. `errors` goes into the reply under that name.
    pub fn reject(errors: impl Into<Value>) -> Self {
        Self(Cause::Rejection(errors.into()))
    }
}

// `Error` must not be a `std::error::Error` itself, or this would overlap with `From<T> for T`.
impl<E: Into<Box<dyn std::error::Error>>> From<E> for Error {
    fn from(error: E) -> Self {
        let error = error.into();
        let error_and_sources = std::iter::successors(Some(&*error), |error| error.source());
        let texts: Vec<String> = error_and_sources.map(ToString::to_string).collect();
        Self::new(texts.join(": "))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Cause::Failure(reason) => f.write_str(reason),
            Cause::Rejection(errors) => write!(f, "rejected: {errors}"),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
