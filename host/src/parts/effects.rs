//! What handling a batch needs, and what comes of it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use bytes::Bytes;

use super::TopicInfo;
use crate::message::{Message, Outgoing};
use crate::state::{StateError, StateStore};
use crate::telemetry::otlp::Span;
use crate::telemetry::{EventTraces, PendingCounts};

/// Everything that a batch did, apart from its logs and its writes to the store.
#[derive(Default)]
pub struct Effects {
    /// Event traces come first, so that a trace's first event is ahead of those that its outputs cause.
    pub records: Vec<Outgoing>,
    pub spans: Vec<Span>,
    pub counts: PendingCounts,
    /// The places in the batch of the records that failed somewhere.
    pub failed: Vec<usize>,
    /// The parts that changed a key or used a route, by their place in the manifest's list.
    pub rekeying: Vec<usize>,
    /// A part may be listed more than once.
    pub attempts: Vec<Attempts>,
}

/// How a part's guest fared with some messages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attempts {
    /// Its place in the manifest's list.
    pub part: usize,
    pub messages: usize,
    pub failed: usize,
}

/// What the caller knows about a batch.
#[derive(Clone, Copy)]
pub struct BatchInfo<'a> {
    pub topic_info: &'a [TopicInfo],
    /// Milliseconds since the epoch.
    pub now: i64,
    /// A trap ends the batch, so that the caller can try the revision before.
    pub on_probation: bool,
    /// The parts that have changed a key or used a route in this task, by their place in the manifest's list.
    pub rekeying: &'a [usize],
    /// Slow work should be broken off.
    pub stopping: &'a AtomicBool,
}

/// Why a batch has no effects.
#[derive(Debug)]
pub enum Halt {
    /// The application must stop before the record at this place.
    Stop {
        ordinal: usize,
        reason: String,
    },
    /// The batch takes too long or gives too much, which showed at this place.
    Overrun {
        ordinal: usize,
    },
    /// On probation, the record at this place trapped.
    Trapped {
        ordinal: usize,
        reason: String,
    },
    State(StateError),
}

impl From<StateError> for Halt {
    fn from(error: StateError) -> Self {
        Self::State(error)
    }
}

/// The time and the memory that one attempt at a batch may take, in all its parts together.
pub(super) struct Budget {
    /// A batch of one record has none, since it cannot be split.
    deadline: Option<Instant>,
    bytes: usize,
    spent: usize,
}

impl Budget {
    pub const UNLIMITED: Self = Self::new(usize::MAX, None);

    pub const fn new(bytes: usize, deadline: Option<Instant>) -> Self {
        Self { deadline, bytes, spent: 0 }
    }
}

/// One attempt at a batch.
pub(super) struct BatchContext<'a> {
    pub conditions: &'a BatchInfo<'a>,
    pub store: &'a mut Option<StateStore>,
    /// Each with the place of the record that led to it.
    pub records: Vec<(usize, Outgoing)>,
    pub traces: EventTraces,
    pub effects: Effects,
    pub budget: Budget,
    /// By the place of a record, its key if `keyBy` has parted it from others with that key.
    pub unordered: &'a [Option<Bytes>],
}

/// Whether a message still has a key for which order no longer holds.
pub(super) fn is_unordered(message: &Message, unordered: &[Option<Bytes>]) -> bool {
    unordered.get(message.ordinal).is_some_and(|key| key.is_some() && *key == message.record.key)
}

impl<'a> BatchContext<'a> {
    /// What an entry of `records` takes, apart from its key, value and headers.
    pub const RECORD_BYTES: usize = size_of::<(usize, Outgoing)>();

    pub fn new(conditions: &'a BatchInfo<'a>, store: &'a mut Option<StateStore>, budget: Budget) -> Self {
        let (records, traces, effects) = Default::default();
        Self { conditions, store, records, traces, effects, budget, unordered: &[] }
    }

    /// Accounts for the time and the memory of work done up to a place in the batch.
    pub fn spend(&mut self, ordinal: usize, bytes: usize) -> Result<(), Halt> {
        self.hold(ordinal, bytes)?;
        let is_due = |deadline| Instant::now() > deadline || self.conditions.stopping.load(Relaxed);
        if self.budget.deadline.is_some_and(is_due) { Err(Halt::Overrun { ordinal }) } else { Ok(()) }
    }

    /// Accounts for memory alone. Once this has failed, it fails for the rest of the turn.
    #[inline]
    pub fn hold(&mut self, ordinal: usize, bytes: usize) -> Result<(), Halt> {
        self.budget.spent = self.budget.spent.saturating_add(bytes);
        if self.spent() > self.budget.bytes { Err(Halt::Overrun { ordinal }) } else { Ok(()) }
    }

    /// Takes back bytes that were held, and are freed.
    pub fn release(&mut self, bytes: usize) {
        self.budget.spent = self.budget.spent.saturating_sub(bytes);
    }

    /// Event traces count by themselves.
    #[inline]
    pub fn spent(&self) -> usize {
        self.budget.spent.saturating_add(self.traces.size())
    }

    pub fn store(&mut self) -> Result<&mut StateStore, StateError> {
        self.store.as_mut().ok_or_else(|| StateError("a stateful part was given no state".into()))
    }
}
