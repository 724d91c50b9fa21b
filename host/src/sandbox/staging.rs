//! What a guest does during a call, held by input so that a failed input's share can be dropped.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use wasmtime::{Result, bail, ensure};

use super::meter::Meter;
use super::reason::FailureReason;
use super::span_sources::SpanSources;
use super::wasi::Wasi;
use super::wit::Results;
use super::{World, jq_errors};
use crate::config::Limits;
use crate::message::{Headers, Message};
use crate::state::StateStore;
use crate::telemetry::otlp::Span;
use crate::telemetry::{EventTraces, GaugeShare, GuestSubparts, PartTelemetry, PendingCounts, Series, instruments};

/// What an output costs the host beyond its text, on its way to a topic or to the next part.
const OUTPUT_BYTES: usize = 640;

/// The host's side of one guest instance.
pub struct Host {
    pub voice: Arc<PartTelemetry>,
    pub limits: Limits,
    pub world: World,
    is_jq: bool,
    pub meter: Meter,
    pub wasi: Wasi,
    pub subparts: GuestSubparts,
    pub refused_calls: Series,
    pub span_sources: SpanSources,
    /// The current call's inputs are these messages in that range.
    pub inputs: (Arc<Vec<Message>>, Range<usize>),
    /// The state, with the most bytes that a record of its changelog may have.
    pub state: Option<(StateStore, usize)>,
    pub changes: BTreeMap<u32, Changes>,
    pub reply: Reply,
}

/// What a guest set on an output.
#[derive(Default)]
pub struct Changes {
    pub route: Option<String>,
    pub key: Option<Option<Bytes>>,
    pub headers: Option<Headers>,
    pub timestamp: Option<i64>,
}

pub struct Output {
    pub input: usize,
    /// Not yet known to be JSON.
    pub value: Bytes,
    pub changes: Option<Box<Changes>>,
}

/// The effects of one call. Inputs are numbered from the start of the call's range.
#[derive(Default)]
pub struct Reply {
    /// In the order of their inputs.
    pub outputs: Vec<Output>,
    pub failures: BTreeMap<usize, FailureReason>,
    /// The inputs that wrote state.
    pub writers: Vec<usize>,
    /// Roughly the bytes of it all.
    pub size: usize,
    /// Each has an input, a place in the instance's subparts, and an amount.
    pub(super) counts: Vec<(usize, usize, u64)>,
    pub(super) traces: EventTraces,
    pub(super) traced_inputs: Vec<usize>,
    pub(super) spans: Vec<(usize, Span)>,
}

impl Host {
    pub fn new(voice: Arc<PartTelemetry>, limits: Limits, world: World, is_jq: bool) -> Self {
        Self {
            limits,
            world,
            is_jq,
            meter: Meter::new(limits, GaugeShare::of(voice.series(&instruments::MEMORY))),
            wasi: Wasi::new(&voice.logger, limits.log_record),
            subparts: GuestSubparts::default(),
            refused_calls: voice.series(&instruments::REFUSED_CALLS),
            span_sources: SpanSources::default(),
            inputs: Default::default(),
            state: None,
            changes: BTreeMap::new(),
            reply: Reply::default(),
            voice,
        }
    }

    #[inline]
    pub fn input(&self, index: u32) -> Result<&Message> {
        let inputs = &self.inputs.0[self.inputs.1.clone()];
        match inputs.get(index as usize) {
            Some(message) => Ok(message),
            None => bail!("the guest named input {index} of a call that has {}", inputs.len()),
        }
    }

    /// The first reason stays.
    pub fn fail_input(&mut self, input: u32, text: &str) {
        if let Entry::Vacant(entry) = self.reply.failures.entry(input as usize) {
            let reason = if self.is_jq { jq_errors::reason(text) } else { FailureReason::plain(text) };
            let reason = entry.insert(reason.cleaned(&self.voice.logger));
            self.meter.note_output(reason.size());
        }
    }

    /// Ends a call that returned.
    pub fn finish(&mut self, Results { values, inputs }: Results) -> Result<Reply> {
        ensure!(
            values.ends.len() == inputs.len(),
            "the guest returned {} values for {} inputs",
            values.ends.len(),
            inputs.len()
        );
        self.meter.spend_output(values.text.len().saturating_add(inputs.len().saturating_mul(OUTPUT_BYTES)))?;
        let (text, mut start) = (Bytes::from(values.text), 0);
        let mut outputs = Vec::with_capacity(inputs.len());
        for (end, input) in values.ends.into_iter().map(|end| end as usize).zip(inputs) {
            self.input(input)?;
            ensure!(
                (start..=text.len()).contains(&end),
                "the guest returned a value that ends at {end}, outside its text"
            );
            outputs.push(Output { input: input as usize, value: text.slice(start..end), changes: None });
            start = end;
        }
        for (index, changes) in std::mem::take(&mut self.changes) {
            let count = outputs.len();
            let Some(output) = outputs.get_mut(index as usize) else {
                bail!("the guest named output {index} of a call that gave {count}")
            };
            output.changes = Some(changes.into());
        }
        outputs.sort_by_key(|output| output.input);
        Ok(Reply { outputs, size: self.meter.output(), ..std::mem::take(&mut self.reply) })
    }

    /// Hands over the telemetry of the inputs that did not fail.
    pub fn stage(&self, reply: Reply, counts: &mut PendingCounts, traces: &mut EventTraces, spans: &mut Vec<Span>) {
        let is_kept = |input: &usize| !reply.failures.contains_key(input);
        for (_, place, amount) in reply.counts.iter().filter(|(input, ..)| is_kept(input)) {
            counts.add(self.subparts.series(*place), *amount);
        }
        traces.extend_from(&reply.traces, |index| is_kept(&reply.traced_inputs[index]));
        spans.extend(reply.spans.into_iter().filter(|(input, _)| is_kept(input)).map(|(_, span)| span));
    }
}
