//! What a guest did during one call. Each effect names its input, so that a failed input's share can be dropped.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::failure_reason::FailureReason;
use crate::message::Headers;
use crate::telemetry::otlp::Span;
use crate::telemetry::{EventTraces, GuestSubparts, PendingCounts};

/// The effects of one call. Inputs are numbered from the start of the call's range.
#[derive(Default)]
pub struct CallEffects {
    /// The outputs, in the order of their inputs.
    pub outputs: Vec<Output>,
    /// The inputs that failed.
    pub failures: BTreeMap<usize, FailureReason>,
    /// The inputs that wrote state.
    pub writers: Vec<usize>,
    /// Roughly how many bytes all of this takes.
    pub size: usize,
    pub(super) counts: Vec<StagedCount>,
    pub(super) traces: EventTraces,
    /// The input of each of `traces`.
    pub(super) traced_inputs: Vec<usize>,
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
}

/// A call of `telemetry.count`.
pub(super) struct StagedCount {
    pub input: usize,
    /// The subpart's index in the guest instance's [`GuestSubparts`].
    pub subpart_index: usize,
    pub amount: u64,
}

/// A call of `spans.emit`.
pub(super) struct StagedSpan {
    pub input: usize,
    pub span: Span,
}

impl CallEffects {
    /// Moves the telemetry of the inputs that did not fail to that of the batch.
    pub(super) fn move_telemetry(
        self,
        subparts: &GuestSubparts,
        counts: &mut PendingCounts,
        traces: &mut EventTraces,
        spans: &mut Vec<Span>,
    ) {
        let succeeded = |input: usize| !self.failures.contains_key(&input);
        for count in &self.counts {
            if succeeded(count.input) {
                counts.add(subparts.series(count.subpart_index), count.amount);
            }
        }
        traces.extend_from(&self.traces, |index| succeeded(self.traced_inputs[index]));
        for staged in self.spans {
            if succeeded(staged.input) {
                spans.push(staged.span);
            }
        }
    }
}
