//! One attempt at a batch: what the caller knows about it, what the parts have staged, and the budget for that.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use bytes::Bytes;

use super::effects::{Effects, Halt};
use super::topic_info::TopicInfo;
use crate::layout::SourceTimes;
use crate::message::{Message, Outgoing};
use crate::sandbox::BatchTelemetry;
use crate::state::{Savepoint, StateError, StateStore};
use crate::tables::OpenTables;
use crate::telemetry::EventTraces;

/// What the caller knows about a batch.
#[derive(Clone, Copy)]
pub struct BatchInfo<'a> {
    /// One for each topic of the topology.
    pub topic_info: &'a [TopicInfo],
    /// Milliseconds since the epoch.
    pub now: i64,
    /// A trap ends the batch, so that the caller can try the revision before.
    pub on_probation: bool,
    /// The indexes of the parts that have changed a key or used a route in this task.
    pub rekeying: &'a [usize],
    /// The latest times among the earlier records of this task's partition.
    pub source_times: &'a SourceTimes,
    pub tables: &'a OpenTables,
    /// Once it is set, slow work should be broken off.
    pub stopping: &'a AtomicBool,
    /// Whether the effects are to have their [`Causes`](super::effects::Causes).
    pub wants_causes: bool,
}

impl<'a> BatchInfo<'a> {
    /// For a task that is not on probation, and has had no records and no tables.
    pub fn new(topic_info: &'a [TopicInfo], now: i64, stopping: &'a AtomicBool) -> Self {
        static NO_TIMES: SourceTimes = SourceTimes::new();
        let tables = OpenTables::NONE;
        Self {
            topic_info,
            now,
            on_probation: false,
            rekeying: &[],
            source_times: &NO_TIMES,
            tables,
            stopping,
            wants_causes: false,
        }
    }
}

/// The time and the memory that one attempt at a batch may take, in all its parts together.
#[derive(Clone)]
pub(super) struct Budget {
    /// A batch of one record has none, since it cannot be split.
    deadline: Option<Instant>,
    max_bytes: usize,
    charged_bytes: usize,
}

impl Budget {
    pub const UNLIMITED: Self = Self::new(usize::MAX, None);

    pub const fn new(max_bytes: usize, deadline: Option<Instant>) -> Self {
        Self { deadline, max_bytes, charged_bytes: 0 }
    }
}

/// A record that is written if its batch is committed.
pub(super) struct StagedRecord {
    /// The ordinal of the input that led to it.
    pub ordinal: usize,
    pub outgoing: Outgoing,
}

impl StagedRecord {
    /// The memory that one takes, apart from its key, value and headers.
    pub const BYTES: usize = size_of::<Self>();
}

/// The keys in a batch whose records may be out of order, because a `keyBy` has spread them over partitions.
///
/// It has an entry for each ordinal, or none at all if the batch is from a named topic.
#[derive(Clone, Copy, Default)]
pub(super) struct UnorderedKeys<'a>(pub &'a [Option<Bytes>]);

impl UnorderedKeys<'_> {
    /// Whether a message still has the key with which its record came, and that key is out of order.
    pub fn has_key_of(self, message: &Message) -> bool {
        match self.0.get(message.ordinal) {
            Some(Some(key)) => message.record.key.as_ref() == Some(key),
            _ => false,
        }
    }
}

/// One attempt at a batch. Dropping it discards all that the parts did, apart from their writes to the store.
pub(super) struct BatchContext<'a> {
    pub info: &'a BatchInfo<'a>,
    /// Only a batch from the repartition topic of a part with state has one.
    pub store: &'a mut Option<StateStore>,
    pub records: Vec<StagedRecord>,
    pub traces: EventTraces,
    /// It gets the records and the event traces when the batch is done.
    pub effects: Effects,
    pub budget: Budget,
    pub unordered_keys: UnorderedKeys<'a>,
}

impl<'a> BatchContext<'a> {
    pub fn new(info: &'a BatchInfo<'a>, store: &'a mut Option<StateStore>, budget: Budget) -> Self {
        Self {
            info,
            store,
            records: Vec::new(),
            traces: EventTraces::default(),
            effects: Effects::default(),
            budget,
            unordered_keys: UnorderedKeys::default(),
        }
    }

    /// Adds a record to be written. The caller charges for its memory.
    #[inline]
    pub fn stage(&mut self, ordinal: usize, outgoing: Outgoing) {
        self.records.push(StagedRecord { ordinal, outgoing });
    }

    /// Notes the message that stands for an entry which has come due.
    #[inline]
    pub fn note_due(&mut self, message: &Message) {
        if self.info.wants_causes {
            self.effects.causes.due = Some(message.origin.clone());
        }
    }

    /// Notes a message that is skipped, or goes to the dead letters.
    pub fn note_failure(&mut self, part: &str, message: &Message, reason: &str) {
        if self.info.wants_causes {
            self.effects.causes.failures.push((message.origin.clone(), format!("`{part}`: {reason}")));
        }
    }

    /// Charges for memory, and checks the time too. It reads the clock, so it is for work that can be slow.
    ///
    /// Here and below, `ordinal` is that of the record which the work has reached.
    pub fn charge_and_check_time(&mut self, ordinal: usize, bytes: usize) -> Result<(), Halt> {
        self.charge_memory(ordinal, bytes)?;
        let Some(deadline) = self.budget.deadline else { return Ok(()) };
        if Instant::now() > deadline || self.info.stopping.load(Relaxed) {
            return Err(Halt::Overrun { ordinal });
        }
        Ok(())
    }

    /// Charges for memory. The charge stays if it is too much, so every later check fails too.
    #[inline]
    pub fn charge_memory(&mut self, ordinal: usize, bytes: usize) -> Result<(), Halt> {
        self.budget.charged_bytes = self.budget.charged_bytes.saturating_add(bytes);
        self.check_memory(ordinal)
    }

    #[inline]
    pub fn check_memory(&self, ordinal: usize) -> Result<(), Halt> {
        if self.memory_used() > self.budget.max_bytes {
            return Err(Halt::Overrun { ordinal });
        }
        Ok(())
    }

    /// Takes back a charge for memory that has been freed.
    pub fn refund_memory(&mut self, bytes: usize) {
        self.budget.charged_bytes = self.budget.charged_bytes.saturating_sub(bytes);
    }

    /// What has been charged, and the event traces and measurements, which need no charge.
    #[inline]
    pub fn memory_used(&self) -> usize {
        self.budget.charged_bytes.saturating_add(self.telemetry_bytes())
    }

    #[inline]
    pub fn telemetry_bytes(&self) -> usize {
        self.traces.size() + self.effects.measurements.size()
    }

    pub fn telemetry(&mut self) -> BatchTelemetry<'_> {
        let Effects { counts, measurements, spans, .. } = &mut self.effects;
        BatchTelemetry { counts, measurements, traces: &mut self.traces, spans }
    }

    /// The store, for a part that must have one.
    pub fn store(&mut self) -> Result<&mut StateStore, StateError> {
        self.store.as_mut().ok_or_else(|| StateError("a stateful part was given no state".into()))
    }
}

/// A savepoint in a store that may not be there.
#[derive(Clone, Copy)]
pub(super) struct OptionalSavepoint(Option<Savepoint>);

impl OptionalSavepoint {
    pub fn of(store: &Option<StateStore>) -> Self {
        Self(store.as_ref().map(StateStore::savepoint))
    }

    pub fn roll_back(self, store: &mut Option<StateStore>) {
        if let Some(store) = store
            && let Some(savepoint) = self.0
        {
            store.roll_back(savepoint);
        }
    }
}
