//! What a replay can do with a dead letter.

use crate::message::Outgoing;

/// A dead letter that is due, with what is to become of it.
pub struct RoutedLetter {
    pub offset: i64,
    /// The name that its part had when it failed.
    pub part: String,
    pub disposition: Disposition,
}

/// What becomes of a dead letter.
pub enum Disposition {
    Send(Outgoing),
    /// It is closed without a replay.
    Drop,
    /// Nothing reads for its part now. It stays due, with all the later ones of that part.
    DeferPart {
        reason: String,
    },
    /// It cannot be sent now, though others of its part can. It stays due.
    DeferLetter {
        reason: String,
    },
    /// No replay can send it.
    GiveUp {
        reason: String,
    },
}
