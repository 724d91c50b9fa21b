//! Calls a part's function with one message at a time.

use serde::de::DeserializeOwned;

use super::fake_host::{FakeHost, HOST, Stored, Tables};
use super::outcome::{Envelope, Outcome};
use crate::batch::json_texts;
use crate::emit::OutputBuffer;
use crate::input::read_input;
use crate::{Context, FromJson, NoSettings, Result, TimeBase, Timer, ToJson, Value, run};

/// Runs a part's function. It keeps the part's settings, its timers, and its state, which never expires here.
pub struct Tester<S = NoSettings> {
    /// Change it to give the next messages a key, headers or a time. Timers are set under its key.
    pub envelope: Envelope,
    /// What [`Context::now`] gives. It starts at 0, and moves only when you change it.
    pub now: i64,
    settings: S,
    tables: Tables,
    stored: Stored,
}

impl<S: DeserializeOwned> Tester<S> {
    /// Reads the settings as the part would.
    pub fn new(settings: Value) -> Result<Self> {
        crate::logging::install();
        Ok(Self {
            envelope: Envelope::default(),
            now: 0,
            settings: S::from_json(&settings.to_string())?,
            tables: Tables::new(),
            stored: Stored::default(),
        })
    }

    /// Puts a row, as JSON text, in a table. A table that has been given none is empty.
    pub fn put_row(&mut self, table: &str, key: impl AsRef<[u8]>, row: &str) {
        self.tables.entry(table.into()).or_default().insert(key.as_ref().into(), row.into());
    }

    /// The timers that are set, each with its key, in the order of their keys and names.
    pub fn timers(&self) -> impl Iterator<Item = (&[u8], Timer)> {
        self.stored.timers.iter().map(|((key, _), (timer, _))| (&key[..], timer.clone().into()))
    }

    /// Fires the earliest timer of a time base, unless there is none at or before `until`.
    pub fn fire(
        &mut self,
        function: impl FnOnce(Timer, &mut Context<S>) -> Result,
        base: TimeBase,
        until: i64,
    ) -> Option<Outcome> {
        let due = self.stored.timers.iter().filter(|(_, (timer, _))| timer.base == base && timer.time <= until);
        let id = due.min_by_key(|(_, (timer, _))| timer.time)?.0.clone();
        let (timer, envelope) = self.stored.timers.remove(&id)?;
        Some(self.call(Envelope { timestamp: Some(timer.time), ..envelope }, |cx| function(timer.into(), cx)))
    }

    /// Gives a message, as JSON text, to the function of a stream. The text `null` is a tombstone.
    pub fn stream<'a, T: FromJson<'a>>(
        &mut self,
        function: impl FnOnce(T, &mut Context<S>) -> Result,
        message: &'a str,
    ) -> Outcome {
        self.call(self.envelope.clone(), |cx| function(read_input(message)?, cx))
    }

    /// Gives a command or a window's message, and a state, as JSON text, to a reducer.
    pub fn reduce<'a, C: FromJson<'a>, T: FromJson<'a>, R: ToJson>(
        &mut self,
        function: impl FnOnce(C, T, &mut Context<S>) -> Result<R>,
        command: &'a str,
        state: &'a str,
    ) -> Outcome {
        let reduce = |cx: &mut Context<S>| {
            let new_state = function(C::from_json(command)?, T::from_json(state)?, cx)?;
            cx.emit(&new_state)?;
            Ok(())
        };
        self.call(self.envelope.clone(), |cx| {
            let result = reduce(cx);
            run::emit_if_rejected(result, cx)
        })
    }

    fn call(&mut self, envelope: Envelope, function: impl FnOnce(&mut Context<S>) -> Result) -> Outcome {
        let (tables, stored) = (self.tables.clone(), self.stored.clone());
        HOST.set(FakeHost { envelope, now: self.now, tables, stored, outcome: Outcome::default() });
        let result = self.emitted_values(function);
        let mut host = HOST.take();

        // If the host has failed the message, that reason came first.
        match host.outcome.error.take().map_or(result, |reason| Err(reason.into())) {
            Ok(values) => {
                for (index, value) in values.into_iter().enumerate() {
                    host.output(index).value = value;
                }
                self.stored = host.stored;
                host.outcome
            }
            Err(error) => Outcome { logs: host.outcome.logs, error: Some(error.to_string()), ..Outcome::default() },
        }
    }

    /// Calls `function`, and parses what it emitted.
    fn emitted_values(&self, function: impl FnOnce(&mut Context<S>) -> Result) -> Result<Vec<Value>> {
        let mut buffer = OutputBuffer::empty();
        function(&mut Context { settings: &self.settings, input: 0, outputs: &mut buffer })?;
        let results = buffer.into_results();
        json_texts(&results.values).map(Value::from_json).collect()
    }
}
