//! Calls a part's function with one message at a time.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use super::fake_host::{FakeHost, HOST};
use super::outcome::{Envelope, Outcome};
use crate::batch::json_texts;
use crate::bindings::weir::streams::types::Batch;
use crate::emit::OutputBuffer;
use crate::{Context, FromJson, NoSettings, Result, ToJson, Value, run};

/// Runs a part's function. It keeps the part's settings, and its state, which never expires here.
pub struct Tester<S = NoSettings> {
    /// Change it to give the next messages a key, headers or a time.
    pub envelope: Envelope,
    settings: S,
    state: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl<S: DeserializeOwned> Tester<S> {
    /// Reads the settings as the part would.
    pub fn new(settings: Value) -> Result<Self> {
        crate::logging::install();
        Ok(Self {
            envelope: Envelope::default(),
            settings: S::from_json(&settings.to_string())?,
            state: BTreeMap::new(),
        })
    }

    /// Gives a message, as JSON text, to the function of a stream.
    pub fn stream<'a, T: FromJson<'a>>(
        &mut self,
        function: impl FnOnce(T, &mut Context<S>) -> Result,
        message: &'a str,
    ) -> Outcome {
        self.call(|cx| function(T::from_json(message)?, cx))
    }

    /// Gives a command and a state, as JSON text, to a reducer.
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
        self.call(|cx| {
            let result = reduce(cx);
            run::emit_if_rejected(result, cx)
        })
    }

    fn call(&mut self, function: impl FnOnce(&mut Context<S>) -> Result) -> Outcome {
        HOST.set(FakeHost { envelope: self.envelope.clone(), state: self.state.clone(), outcome: Outcome::default() });
        let result = self.emitted_values(function);
        let mut host = HOST.take();

        match result {
            Ok(values) => {
                for (index, value) in values.into_iter().enumerate() {
                    host.output(index).value = value;
                }
                self.state = host.state;
                host.outcome
            }
            Err(error) => Outcome { logs: host.outcome.logs, error: Some(error.to_string()), ..Outcome::default() },
        }
    }

    /// Calls `function`, and parses what it emitted.
    fn emitted_values(&self, function: impl FnOnce(&mut Context<S>) -> Result) -> Result<Vec<Value>> {
        let no_inputs = Batch { text: Vec::new(), ends: Vec::new() };
        let mut buffer = OutputBuffer::with_room_for(&no_inputs);
        function(&mut Context { settings: &self.settings, input: 0, outputs: &mut buffer })?;
        let results = buffer.into_results();
        json_texts(&results.values).map(Value::from_json).collect()
    }
}
