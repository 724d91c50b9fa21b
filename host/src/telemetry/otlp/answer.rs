//! What a transport makes of a collector's answer.

use std::time::Duration;

use bytes::Bytes;

/// Each text is the reason, which may quote a secret.
pub enum Answer {
    /// With the response's body.
    Accepted(Bytes),
    Retry {
        reason: String,
        after: Option<Duration>,
    },
    TooLarge(String),
    /// The credentials are at fault, and not the items.
    Denied(String),
    /// The address or the protocol is at fault, and not the items.
    Unserved(String),
    Refused(String),
}

/// For servers that have no code of its own for that: Go's gRPC, Java's, and Go's HTTP or tonic.
pub fn says_too_large(words: &str) -> bool {
    let words = words.to_ascii_lowercase();
    ["larger than max", "exceeds maximum size", "too large"].iter().any(|phrase| words.contains(phrase))
}

/// An error with its causes, which is where transports put the useful part.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let mut texts: Vec<_> =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    texts.dedup();
    texts.join(": ")
}
