//! The context that a part's function gets with each message.

use std::fmt::Display;
use std::marker::PhantomData;

use crate::emit::OutputBuffer;
use crate::host::{clock, inputs, metrics, outputs, telemetry};
use crate::json::to_text;
use crate::{Attribute, AttributeValue, Header, LabelValue, Level, Output, Result, State, Table, Timers, ToJson};

/// The settings type of a part that reads none.
pub type NoSettings = serde::de::IgnoredAny;

/// A part's link to the host while it handles one message or timer.
///
/// `S` is the type into which the part's `settings` are read, once, when it starts.
pub struct Context<'a, S = NoSettings> {
    pub(crate) settings: &'a S,
    /// The message's index in its batch.
    pub(crate) input: u32,
    pub(crate) outputs: &'a mut OutputBuffer,
}

impl<'a, S> Context<'a, S> {
    /// The part's `settings` from the manifest.
    pub fn settings(&self) -> &'a S {
        self.settings
    }

    /// Adds an output, which must be a JSON object. If the message then fails, none go out.
    pub fn emit(&mut self, value: &(impl ToJson + ?Sized)) -> Result<Output<'_>> {
        let index = self.outputs.push(self.input, value)?;
        Ok(Output { index, context: PhantomData })
    }

    /// Adds a tombstone, which deletes the message's key, or the one that it is then given.
    pub fn emit_tombstone(&mut self) -> Output<'_> {
        let output = self.emit(&()).expect("`null` can be written");
        outputs::set_tombstone(output.index);
        output
    }

    /// One of the tables that the part lists under `tables` in the manifest.
    pub fn table<'t>(&'t self, name: &'t str) -> Table<'t> {
        Table { name, input: self.input, context: PhantomData }
    }

    /// The part's state, which needs `stateful: true` in the manifest.
    pub fn state(&self) -> State<'_> {
        State { input: self.input, context: PhantomData }
    }

    /// The timers under the message's key.
    pub fn timers(&self) -> Timers<'_> {
        Timers { input: self.input, context: PhantomData }
    }

    /// The host's clock, in milliseconds since the epoch. In `weir test` it is the script's.
    pub fn now(&self) -> i64 {
        clock::now()
    }

    /// The message's key.
    pub fn key(&self) -> Option<Vec<u8>> {
        inputs::key(self.input)
    }

    /// The message's headers, in order.
    pub fn headers(&self) -> Vec<Header> {
        inputs::headers(self.input)
    }

    /// The message's time, in milliseconds since the epoch.
    pub fn timestamp(&self) -> Option<i64> {
        inputs::timestamp(self.input)
    }

    /// The topic of the record that led to this message.
    pub fn topic(&self) -> String {
        inputs::topic(self.input)
    }

    /// That record's partition.
    pub fn partition(&self) -> i32 {
        inputs::partition(self.input)
    }

    /// That record's offset.
    pub fn offset(&self) -> i64 {
        inputs::offset(self.input)
    }

    /// Adds to the counter of `<part>.<subpart>`, if the message succeeds.
    pub fn count(&self, subpart: &str, amount: u64) {
        telemetry::count(self.input, subpart, amount);
    }

    /// Adds to a counter or a histogram that the part declares in its `metrics`, if the message succeeds.
    ///
    /// The labels are like `[("reason", "late".into()), ("vip", true.into())]`, or `[]`. No mistake fails the message:
    /// the host leaves out and counts a value that the metric cannot take, and a name that is not declared.
    pub fn record<'n>(
        &self,
        name: &str,
        value: impl Into<f64>,
        labels: impl IntoIterator<Item = (&'n str, LabelValue)>,
    ) {
        let label = |(name, LabelValue(value)): (&str, _)| metrics::Label { name: name.into(), value };
        let labels: Vec<_> = labels.into_iter().map(label).collect();
        metrics::record(self.input, name, value.into(), &labels);
    }

    /// Records a moment in the message's trace.
    pub fn trace(&self, subpart: &str) {
        telemetry::trace(self.input, subpart, None);
    }

    /// Records a moment with a JSON object, which is written only if the message is traced.
    pub fn trace_with(&self, subpart: &str, payload: &(impl ToJson + ?Sized)) {
        if !telemetry::is_traced(self.input) {
            return;
        }
        match to_text(payload) {
            Ok(json) => telemetry::trace(self.input, subpart, Some(&json)),
            // This does not fail the message, since its success must not depend on whether it was sampled.
            Err(error) => {
                self.log(Level::Warning, format_args!("the payload of `{subpart}` is left out: {error}"));
                telemetry::trace(self.input, subpart, None);
            }
        }
    }

    /// Writes to the application's log, with the message's trace id. With `format_args!`, the text
    /// is built only if the level is on.
    pub fn log(&self, level: Level, text: impl Display) {
        self.log_with(level, text, []);
    }

    /// As [`log`](Self::log), with attributes: `[("order", id.into()), ("total", 9.5.into())]`.
    pub fn log_with<'n>(
        &self,
        level: Level,
        text: impl Display,
        attributes: impl IntoIterator<Item = (&'n str, AttributeValue)>,
    ) {
        if telemetry::is_logged(level) {
            let attributes: Vec<_> = attributes.into_iter().map(|(name, value)| Attribute::new(name, value)).collect();
            telemetry::log(Some(self.input), level, &text.to_string(), &attributes);
        }
    }
}
