//! What became of one request, in the same terms for both transports.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;

/// What became of one attempt to send a request. Each `String` is the reason, which may quote a secret.
pub enum Outcome {
    /// The collector took the request. This has the response's body.
    Accepted(Bytes),
    /// The same request may succeed later.
    Retry {
        reason: String,
        /// The delay that the server asked for.
        after: Option<Duration>,
    },
    /// The same items may succeed in smaller requests.
    TooLarge(String),
    /// The credentials are at fault, and not the items.
    Unauthorized(String),
    /// The address or the protocol is at fault, and not the items.
    WrongEndpoint(String),
    /// The items will never be accepted.
    Refused(String),
}

/// What Go's gRPC says of a message that is over its limit.
pub const GO_GRPC_TOO_LARGE: &str = "larger than max";
/// What Java's gRPC says of one.
const JAVA_GRPC_TOO_LARGE: &str = "exceeds maximum size";
/// What Go's HTTP server and tonic say of one.
const OTHER_TOO_LARGE: &str = "too large";

/// Whether a server's message says that the request was too large.
///
/// These servers report that with a code that they use for other failures too, so only the text tells.
pub fn says_too_large(message: &str) -> bool {
    let message = message.to_ascii_lowercase();
    [GO_GRPC_TOO_LARGE, JAVA_GRPC_TOO_LARGE, OTHER_TOO_LARGE].iter().any(|phrase| message.contains(phrase))
}

/// Formats an error with its causes, which is where transports put the useful part.
pub fn with_causes(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    let mut texts: Vec<_> = chain.map(ToString::to_string).collect();
    texts.dedup();
    texts.join(": ")
}
