//! What a command leads to, when all its records have been made and none has been staged.

use bytes::Bytes;

use crate::message::Outgoing;
use crate::parts::batch::StagedRecord;

/// What one command leads to.
pub enum Outcome {
    Unchanged,
    Refused { reply: Box<Outgoing>, refusal: Refusal },
    Changed(Change),
}

/// Why a command is invalid.
pub enum Refusal {
    OutOfSequence,
    Forbidden,
    /// Its reducer has rejected it, with this JSON text as its `errors`.
    Rejected(Option<Bytes>),
    /// It is malformed, or could not be applied, for this reason.
    Failed(String),
}

impl Refusal {
    /// The reason without the reducer's `errors`, which may hold the command's values.
    pub fn summary(&self) -> &str {
        match self {
            Self::OutOfSequence => "its `_seq` is not the state's",
            Self::Forbidden => "its user may not give it",
            Self::Rejected(_) => "its reducer has rejected it",
            Self::Failed(reason) => reason,
        }
    }
}

/// An instance's next state, and the records that tell of it.
pub struct Change {
    /// A deleted instance has none.
    pub state: Option<Bytes>,
    /// The state as its topic gets it, which is what `from: out` measures.
    pub published_state: Bytes,
    pub records: Vec<Outgoing>,
    /// The instance shrinks or is deleted, which no limit may prevent.
    pub frees_space: bool,
    /// Its records were too large, and leave something out.
    pub is_abridged: bool,
}

impl Outcome {
    /// The memory that it takes until it is committed.
    pub fn size(&self) -> usize {
        match self {
            Self::Unchanged => 0,
            Self::Refused { reply, .. } => staged_size(reply),
            Self::Changed(change) => {
                let state_bytes = change.state.as_ref().map_or(0, Bytes::len);
                state_bytes + change.records.iter().map(staged_size).sum::<usize>()
            }
        }
    }

    pub fn frees_space(&self) -> bool {
        matches!(self, Self::Changed(change) if change.frees_space)
    }
}

pub fn staged_size(outgoing: &Outgoing) -> usize {
    StagedRecord::BYTES + outgoing.record.size()
}
