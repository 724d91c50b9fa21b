//! What comes of a batch: its effects, or the reason why it has none.
//!
//! An ordinal is a record's index in its batch, and a part is an index into the manifest's parts.

use crate::formats::AwaitedSchema;
use crate::layout::SourceTimes;
use crate::message::{Origin, Outgoing};
use crate::state::StateError;
use crate::telemetry::declared::{Measurements, SeriesTotal};
use crate::telemetry::otlp::Span;
use crate::telemetry::{PendingAges, PendingCounts};

/// Everything that a batch did, apart from its logs and its writes to the store.
#[derive(Default)]
pub struct Effects {
    /// Event traces come first, so that a trace's first event is ahead of those that its outputs cause.
    pub records: Vec<Outgoing>,
    pub spans: Vec<Span>,
    pub counts: PendingCounts,
    pub ages: PendingAges,
    pub measurements: Measurements,
    /// The totals of declared metrics that the batch has stored, in order.
    pub totals: Vec<SeriesTotal>,
    /// The ordinals of the records that failed somewhere.
    pub failed: Vec<usize>,
    /// The parts that changed a key or used a route.
    pub rekeying: Vec<usize>,
    /// The times of the task's partition that the batch has moved on.
    pub source_times: SourceTimes,
    /// A part may be listed more than once.
    pub attempts: Vec<Attempts>,
    /// The parts with a `$throttle`, each with a number of messages that have entered it.
    pub throttled: Vec<(usize, usize)>,
    pub causes: Causes,
}

/// Which source records a batch's effects go back to. A host does not ask for this.
#[derive(Default)]
pub struct Causes {
    /// The last record that led to the last entry which came due.
    pub due: Option<Origin>,
    /// Each failure's record, with its part and reason.
    pub failures: Vec<(Origin, String)>,
}

/// How many messages a part's guest was given, and how many of them failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attempts {
    pub part: usize,
    pub messages: usize,
    pub failed: usize,
}

/// Why a batch has no effects.
#[derive(Debug)]
pub enum Halt {
    /// The application must stop before this record.
    Stop { ordinal: usize, reason: String },
    /// The batch takes too long or gives too much, which showed at this record.
    Overrun { ordinal: usize },
    /// This record trapped while the revision is on probation.
    Trapped { ordinal: usize, reason: String },
    /// The first record cannot be decoded until the registry has answered.
    AwaitsSchema(AwaitedSchema),
    /// The local state cannot be used.
    State(StateError),
}

impl From<StateError> for Halt {
    fn from(error: StateError) -> Self {
        Self::State(error)
    }
}
