//! The `telemetry` interface: a guest's counts, event traces and logs.

use wasmtime::component::{Linker, WasmStr};
use wasmtime::{Result, StoreContextMut};

use crate::config::Level;
use crate::message::object::quote;
use crate::message::{Json, SpanRef, TracePosition};
use crate::sandbox::effects::{StagedCount, StagedTrace};
use crate::sandbox::host_state::HostState;
use crate::sandbox::wit::{self, Attribute};
use crate::telemetry::{clock, cut};

/// What staging one count costs the host.
const COUNT_BYTES: usize = 64;
/// After this many refused calls, only each power of two is logged.
const REFUSALS_LOGGED_IN_FULL: u64 = 32;
const MAX_QUOTED_SUBPART_BYTES: usize = 128;

impl wit::telemetry::Host for HostState {
    /// Guests get [`count_in_place`] instead.
    fn count(&mut self, input: u32, subpart: String, amount: u64) -> Result<()> {
        self.check_input(input)?;
        match self.subparts.find(&subpart) {
            Some(index) => self.stage_count(input, index, amount),
            None => self.count_new_subpart(input, &subpart, amount),
        }
    }

    fn trace(&mut self, input: u32, subpart: String, payload: Option<String>) -> Result<()> {
        let is_traced = self.is_traced(input)?;
        if let Err(reason) = self.telemetry.check_traced_subpart(&subpart) {
            self.report_refused_call(input, "trace", &subpart, reason);
            return Ok(());
        }
        if !is_traced {
            return Ok(());
        }

        // The event trace around the payload takes one level.
        let max_depth = self.limits.message_depth - 1;
        match payload.map(|text| Json::parse(text.into(), max_depth)).transpose() {
            Ok(payload) => self.stage_trace(input, &subpart, payload.as_ref(), None),
            Err(error) => {
                self.report_refused_call(input, "trace", &subpart, &format!("its payload is {error}"));
                Ok(())
            }
        }
    }

    fn is_traced(&mut self, input: u32) -> Result<bool> {
        Ok(self.inputs.get(input)?.sampled_trace().is_some())
    }

    /// Guests get [`log_in_place`] instead.
    fn log(
        &mut self,
        input: Option<u32>,
        level: wit::telemetry::Level,
        text: String,
        attributes: Vec<Attribute>,
    ) -> Result<()> {
        self.write_log(input, level.into(), &text, attributes)
    }

    fn is_logged(&mut self, level: wit::telemetry::Level) -> Result<bool> {
        Ok(self.telemetry.logger.is_on(level.into()))
    }
}

/// Replaces the generated `count` and `log` with functions that read their text in the guest's memory.
///
/// A guest may call both for every message, and the generated ones would allocate a `String` each time. That is
/// wasted on a subpart that was counted before, and on a record that the log's level or rate drops.
pub fn link_in_place_functions(linker: &mut Linker<HostState>) -> Result<()> {
    let mut interface = linker.instance("weir:streams/telemetry@1.1.0")?;
    interface.func_wrap("count", count_in_place)?;
    interface.func_wrap("log", log_in_place)
}

fn count_in_place(mut store: StoreContextMut<HostState>, (input, subpart, amount): (u32, WasmStr, u64)) -> Result<()> {
    store.data().check_input(input)?;
    let subpart = subpart.to_str(&store)?;
    match store.data().subparts.find(&subpart) {
        Some(index) => store.data_mut().stage_count(input, index, amount),
        None => {
            // The text borrows the store, which is about to change.
            let subpart = subpart.into_owned();
            store.data_mut().count_new_subpart(input, &subpart, amount)
        }
    }
}

fn log_in_place(
    store: StoreContextMut<HostState>,
    (input, level, text, attributes): (Option<u32>, wit::telemetry::Level, WasmStr, Vec<Attribute>),
) -> Result<()> {
    store.data().write_log(input, level.into(), &text.to_str(&store)?, attributes)
}

impl HostState {
    fn count_new_subpart(&mut self, input: u32, subpart: &str, amount: u64) -> Result<()> {
        match self.subparts.register(&self.telemetry, subpart) {
            Ok(index) => self.stage_count(input, index, amount),
            Err(reason) => {
                self.report_refused_call(input, "count", subpart, reason);
                Ok(())
            }
        }
    }

    #[inline]
    fn stage_count(&mut self, input: u32, subpart_index: usize, amount: u64) -> Result<()> {
        self.effects.counts.push(StagedCount { input: input as usize, subpart_index, amount });
        self.limiter.charge_output(COUNT_BYTES)
    }

    /// Makes an event that links to the span of a row, if the input is traced.
    pub(super) fn trace_lookup(&mut self, input: u32, row_span: SpanRef) -> Result<()> {
        if self.inputs.get(input)?.sampled_trace().is_none() {
            return Ok(());
        }
        self.stage_trace(input, "lookup", None, Some(row_span))
    }

    fn stage_trace(&mut self, input: u32, subpart: &str, payload: Option<&Json>, link: Option<SpanRef>) -> Result<()> {
        let Some(tracer) = &self.telemetry.tracer else { return Ok(()) };
        let payload = payload.map(|json| tracer.redact(json.bytes()));
        let staged =
            StagedTrace { input: input as usize, quoted_name: quote(subpart), payload, link, nanos: clock::nanos() };

        self.limiter.charge_output(tracer.size_of(self.inputs.get(input)?, &staged.event()))?;
        self.effects.traces.push(staged);
        Ok(())
    }

    /// Where an input is in its trace.
    fn position_of(&self, input: u32) -> Option<TracePosition> {
        self.telemetry.propagator.position_of(self.inputs.get(input).ok()?)
    }

    fn write_log(&self, input: Option<u32>, level: Level, text: &str, attributes: Vec<Attribute>) -> Result<()> {
        input.map(|input| self.check_input(input)).transpose()?;

        let logger = &self.telemetry.logger;
        if logger.is_on(level) {
            let attributes = attributes.into_iter().map(|Attribute { name, value }| (name, value.into())).collect();
            logger.log(level, input.and_then(|input| self.position_of(input)), text, attributes);
        }
        Ok(())
    }

    /// Counts and logs a call of `count` or `trace` that changes nothing.
    fn report_refused_call(&self, input: u32, function: &str, subpart: &str, reason: &str) {
        self.refused_calls.add(1);

        // The same mistake tends to come with every message.
        let refusals = self.refused_calls.get();
        if refusals > REFUSALS_LOGGED_IN_FULL && !refusals.is_power_of_two() {
            return;
        }
        let logger = &self.telemetry.logger;
        let subpart = logger.mask(subpart);
        let text = format!("{function}({:?}) is ignored: {reason}", cut(&subpart, MAX_QUOTED_SUBPART_BYTES));
        logger.log(Level::Warning, self.position_of(input), text, Vec::new());
    }
}
