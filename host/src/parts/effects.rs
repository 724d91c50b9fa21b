//! What handling a batch needs, and what comes of it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use super::TopicFacts;
use crate::message::Outgoing;
use crate::state::{StateError, Store};
use crate::telemetry::otlp::Span;
use crate::telemetry::{Tally, Traces};

/// Everything that a batch did, apart from its logs and its writes to the store.
#[derive(Default)]
pub struct Effects {
    /// Event traces come first, so that a trace's first event is ahead of those that its outputs cause.
    pub records: Vec<Outgoing>,
    pub spans: Vec<Span>,
    pub tally: Tally,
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
pub struct Conditions<'a> {
    pub facts: &'a [TopicFacts],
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

/// One attempt at a batch.
pub(super) struct Turn<'a> {
    pub conditions: &'a Conditions<'a>,
    pub store: &'a mut Option<Store>,
    /// Each with the place of the record that led to it.
    pub records: Vec<(usize, Outgoing)>,
    pub traces: Traces,
    pub effects: Effects,
    /// When to break off, and how many more bytes may be made. A batch of one record has neither.
    pub budget: Option<(Instant, usize)>,
}

impl Turn<'_> {
    /// Accounts for work done up to a place in the batch.
    pub fn spend(&mut self, ordinal: usize, bytes: usize) -> Result<(), Halt> {
        let Some((deadline, room)) = &mut self.budget else { return Ok(()) };
        *room = room.saturating_sub(bytes);
        let is_over = *room == 0 || Instant::now() > *deadline || self.conditions.stopping.load(Relaxed);
        if is_over { Err(Halt::Overrun { ordinal }) } else { Ok(()) }
    }

    pub fn store(&mut self) -> Result<&mut Store, StateError> {
        self.store.as_mut().ok_or_else(|| StateError("a stateful part was given no state".into()))
    }
}
