//! What a guest did during one call. Each effect names its input, so that a failed input's share can be dropped.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::failure_reason::FailureReason;
use super::timer::Timer;
use crate::message::{Headers, Message, SpanRef};
use crate::telemetry::declared::{Measurements, Reading};
use crate::telemetry::otlp::Span;
use crate::telemetry::{Event, EventTraces, GuestSubparts, PartTelemetry, PendingCounts};

/// The effects of one call. Inputs are numbered from the start of the call's range.
#[derive(Default)]
pub struct CallEffects {
    /// The outputs, in the order of their inputs.
    pub outputs: Vec<Output>,
    /// What was done to timers, in the order of the inputs.
    pub timer_changes: Vec<TimerChange>,
    /// The inputs that failed.
    pub failures: BTreeMap<usize, FailureReason>,
    /// The inputs that wrote state.
    pub writers: Vec<usize>,
    /// Roughly how many bytes all of this takes.
    pub size: usize,
    pub(super) counts: Vec<StagedCount>,
    pub(super) traces: Vec<StagedTrace>,
    pub(super) readings: Vec<StagedReading>,
    pub(super) spans: Vec<StagedSpan>,
}

/// A value that a guest returned.
pub struct Output {
    pub input: usize,
    /// The host has not yet checked that this is JSON.
    pub value: Bytes,
    pub overrides: Option<Box<OutputOverrides>>,
}

/// What a guest set on an output. Where a field is `None`, the output takes after its input.
#[derive(Default)]
pub struct OutputOverrides {
    pub route: Option<String>,
    /// `Some(None)` removes the key.
    pub key: Option<Option<Bytes>>,
    pub headers: Option<Headers>,
    pub timestamp: Option<i64>,
    pub is_tombstone: bool,
}

/// A call of `timers.set` or `timers.cancel`, whose arguments are within their limits.
pub struct TimerChange {
    pub input: usize,
    pub action: TimerAction,
}

/// What a guest does to one of the timers under its input's key.
pub enum TimerAction {
    Set(Timer),
    /// It has the timer's name.
    Cancel(String),
}

impl TimerAction {
    pub fn name(&self) -> &str {
        match self {
            Self::Set(Timer { name, .. }) | Self::Cancel(name) => name,
        }
    }
}

/// A call of `telemetry.count`.
pub(super) struct StagedCount {
    pub input: usize,
    /// The subpart's index in the guest instance's [`GuestSubparts`].
    pub subpart_index: usize,
    pub amount: u64,
}

/// A call of `telemetry.trace`, or a lookup. Its event is written only if its input succeeds, since later events name
/// it as a parent.
pub(super) struct StagedTrace {
    pub input: usize,
    pub quoted_name: Vec<u8>,
    /// It has been redacted.
    pub payload: Option<Vec<u8>>,
    /// The span of the row that a lookup found.
    pub link: Option<SpanRef>,
    pub nanos: u64,
}

impl StagedTrace {
    pub fn event(&self) -> Event<'_> {
        let Self { quoted_name, payload, link, nanos, .. } = self;
        Event {
            quoted_name,
            payload: payload.as_deref(),
            links: link.as_slice(),
            nanos: Some(*nanos),
            ..Event::default()
        }
    }
}

/// A call of `metrics.record`.
pub(super) struct StagedReading {
    pub input: usize,
    pub reading: Reading,
}

/// A call of `spans.emit`.
pub(super) struct StagedSpan {
    pub input: usize,
    pub span: Span,
}

/// Where a batch keeps its telemetry until it is committed.
pub struct BatchTelemetry<'a> {
    pub counts: &'a mut PendingCounts,
    pub measurements: &'a mut Measurements,
    pub traces: &'a mut EventTraces,
    pub spans: &'a mut Vec<Span>,
}

impl CallEffects {
    /// Moves the telemetry of those of the call's `inputs` that did not fail to that of the batch.
    pub(super) fn move_telemetry(
        self,
        inputs: &[Message],
        part: &PartTelemetry,
        subparts: &GuestSubparts,
        batch: BatchTelemetry,
    ) {
        let succeeded = |input: usize| !self.failures.contains_key(&input);

        for count in self.counts.iter().filter(|count| succeeded(count.input)) {
            batch.counts.add(subparts.series(count.subpart_index), count.amount);
        }
        for staged in self.traces.iter().filter(|staged| succeeded(staged.input)) {
            part.trace(&inputs[staged.input], &staged.event(), batch.traces);
        }
        for StagedReading { input, reading } in self.readings.into_iter().filter(|staged| succeeded(staged.input)) {
            if let Some(measurement) = reading.measurement() {
                batch.measurements.add(measurement, inputs[input].sampled_span());
            }
            batch.counts.merge(reading.counts);
        }
        batch.spans.extend(self.spans.into_iter().filter(|staged| succeeded(staged.input)).map(|staged| staged.span));
    }
}
