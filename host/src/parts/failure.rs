//! Why and where one message failed.

use std::fmt::Display;

use super::side::Side;
use crate::limit::Limit;
use crate::message::{Body, Malformed, Message};

/// Why a message failed at a part.
#[derive(Default)]
pub struct Failure {
    pub kind: FailureKind,
    /// It is fit for logs, event traces and replies.
    pub reason: String,
    /// The reason with the values that `reason` leaves out, if it does. Only the dead letter gets it, since that has
    /// the message anyway.
    pub full_reason: Option<String>,
    /// Only the log gets it.
    pub backtrace: String,
    /// The limit that was exceeded, if that is the cause.
    pub limit: Option<Limit>,
}

/// What is at fault in a failure.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum FailureKind {
    /// The message could not be processed.
    #[default]
    Processing,
    /// The message was processed, but the result cannot be written.
    Unwritable,
    /// The manifest is at fault and not the message, so the application stops, whatever `onError` says.
    Manifest,
}

/// Where in a part a message failed. Its dead letter says so.
#[derive(Clone, Copy)]
pub enum FailureSite<'a> {
    /// In the host's own work for the part.
    Host,
    /// At one side of a join.
    JoinSide(Side),
    /// In a call of the guest whose component has this digest, or in what that gave.
    Guest { digest: &'a str },
}

impl Failure {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), ..Self::default() }
    }

    pub fn unwritable(reason: impl Into<String>) -> Self {
        Self { kind: FailureKind::Unwritable, ..Self::new(reason) }
    }

    pub fn exceeded(limit: Limit, what: impl Display) -> Self {
        Self { limit: Some(limit), ..Self::new(format!("{what} ({limit})")) }
    }

    /// `subject` names what is no valid message, such as "an output".
    pub fn malformed(subject: &str, cause: &Malformed) -> Self {
        Self { limit: cause.limit, ..Self::new(format!("{subject} is {cause}")) }
    }

    /// The failure of a message whose key or value could not be decoded.
    #[inline]
    pub fn if_undecodable(message: &Message) -> Option<Self> {
        let Body::Undecodable(cause) = &message.body else { return None };
        Some(Self::malformed(cause.subject(), cause))
    }

    /// The bytes of its texts.
    pub fn size(&self) -> usize {
        self.reason.len() + self.full_reason.as_ref().map_or(0, String::len) + self.backtrace.len()
    }
}
