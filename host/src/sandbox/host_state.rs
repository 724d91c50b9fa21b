//! The data in a guest instance's Wasmtime store.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use wasmtime::{Result, bail, ensure};
use wasmtime_wasi::{WasiCtxView, WasiView};

use super::effects::{CallEffects, Output, OutputOverrides};
use super::failure_reason::FailureReason;
use super::limiter::Limiter;
use super::repeatable::Repeatable;
use super::span_sources::SpanSources;
use super::wasi::WasiState;
use super::wit::Results;
use super::world::World;
use crate::budgets::MemoryShare;
use crate::config::Limits;
use crate::message::Message;
use crate::state::StateStore;
use crate::tables::OpenTables;
use crate::telemetry::{GaugeShare, GuestSubparts, PartTelemetry, Series, instruments};

/// What an output costs the host beyond its text, on its way to a topic or to the next part.
const OUTPUT_BYTES: usize = 640;

/// The host's side of one guest instance. The imports read and change it.
pub struct HostState {
    pub telemetry: Arc<PartTelemetry>,
    pub limits: Limits,
    pub world: World,
    kind: GuestKind,
    /// The names in the part's `tables`.
    pub listed_tables: Arc<[String]>,
    pub limiter: Limiter,
    pub wasi: WasiState,
    pub subparts: GuestSubparts,
    pub refused_calls: Series,
    pub span_sources: SpanSources,

    // The remaining fields belong to the current call.
    pub inputs: CallInputs,
    pub state: Option<LentState>,
    /// What the guest has set on its outputs, by output index.
    pub overrides: BTreeMap<u32, OutputOverrides>,
    pub effects: CallEffects,
}

/// Tells the stock guests that run a manifest's logic from all others, since the host reads their errors differently.
#[derive(Clone, Copy, PartialEq)]
pub enum GuestKind {
    /// These two give each reason twice, with and without the message's values.
    StockJq,
    StockPipeline,
    Other,
}

/// The messages that a call is about, and what the guest may read beside them. Outside a call there are none.
#[derive(Default)]
pub struct CallInputs {
    pub messages: Arc<Vec<Message>>,
    /// Which of `messages` the guest was given.
    pub range: Range<usize>,
    /// Milliseconds since the epoch.
    pub now: i64,
    /// All the application's tables, of which the guest may read only those that its part lists.
    pub tables: OpenTables,
}

impl CallInputs {
    /// The message that the guest knows by this index. An index that is out of range traps.
    #[inline]
    pub fn get(&self, index: u32) -> Result<&Message> {
        let inputs = &self.messages[self.range.clone()];
        match inputs.get(index as usize) {
            Some(message) => Ok(message),
            None => bail!("the guest named input {index} of a call that has {}", inputs.len()),
        }
    }
}

/// A task's state store, which a guest has for the length of a call.
pub struct LentState {
    pub store: StateStore,
    /// The most bytes that a record of its changelog may have.
    pub max_record_bytes: usize,
}

impl HostState {
    pub fn new(
        telemetry: Arc<PartTelemetry>,
        limits: Limits,
        world: World,
        kind: GuestKind,
        listed_tables: Arc<[String]>,
        share: MemoryShare,
        repeatable: Option<Repeatable>,
    ) -> Self {
        Self {
            limits,
            world,
            kind,
            listed_tables,
            limiter: Limiter::new(limits, GaugeShare::of(telemetry.series(&instruments::MEMORY)), share),
            wasi: WasiState::new(&telemetry.logger, limits.log_record, repeatable),
            subparts: GuestSubparts::default(),
            refused_calls: telemetry.series(&instruments::REFUSED_CALLS),
            span_sources: SpanSources::default(),
            inputs: CallInputs::default(),
            state: None,
            overrides: BTreeMap::new(),
            effects: CallEffects::default(),
            telemetry,
        }
    }

    /// Traps if the guest names an input that the call does not have.
    #[inline]
    pub fn check_input(&self, index: u32) -> Result<()> {
        self.inputs.get(index)?;
        Ok(())
    }

    /// Fails an input. If it has failed already, the first reason stays.
    pub fn fail_input(&mut self, input: u32, text: &str) {
        let Entry::Vacant(entry) = self.effects.failures.entry(input as usize) else {
            return;
        };
        let reason = match self.kind {
            GuestKind::StockJq => FailureReason::of_stock_guest(text, "jq: "),
            GuestKind::StockPipeline => FailureReason::of_stock_guest(text, ""),
            GuestKind::Other => FailureReason::verbatim(text),
        };
        let reason = reason.sanitized(&self.telemetry.logger);
        self.limiter.add_output(reason.size());
        entry.insert(reason);
    }

    /// Checks what a call returned, and takes the call's effects. An error counts as a trap.
    pub fn finish_call(&mut self, results: Results) -> Result<CallEffects> {
        let mut outputs = self.split_outputs(results)?;

        let output_count = outputs.len();
        for (index, overrides) in std::mem::take(&mut self.overrides) {
            let Some(output) = outputs.get_mut(index as usize) else {
                bail!("the guest named output {index} of a call that gave {output_count}");
            };
            output.overrides = Some(Box::new(overrides));
        }

        // The sorts are stable, so what one input did keeps its order.
        outputs.sort_by_key(|output| output.input);
        self.effects.timer_changes.sort_by_key(|change| change.input);
        let staged = std::mem::take(&mut self.effects);
        Ok(CallEffects { outputs, size: self.limiter.output_bytes(), ..staged })
    }

    /// Cuts the returned text into outputs, which share its buffer.
    fn split_outputs(&mut self, Results { values, inputs }: Results) -> Result<Vec<Output>> {
        ensure!(
            values.ends.len() == inputs.len(),
            "the guest returned {} values for {} inputs",
            values.ends.len(),
            inputs.len()
        );
        let overhead = inputs.len().saturating_mul(OUTPUT_BYTES);
        self.limiter.charge_output(values.text.len().saturating_add(overhead))?;

        let text = Bytes::from(values.text);
        let mut outputs = Vec::with_capacity(inputs.len());
        let mut start = 0;
        for (end, input) in values.ends.into_iter().zip(inputs) {
            self.check_input(input)?;
            let end = end as usize;
            ensure!(
                (start..=text.len()).contains(&end),
                "the guest returned a value that ends at {end}, outside its text"
            );
            outputs.push(Output { input: input as usize, value: text.slice(start..end), overrides: None });
            start = end;
        }
        Ok(outputs)
    }
}

impl WasiView for HostState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.wasi.view()
    }
}
