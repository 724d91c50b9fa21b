//! Takes messages through stages, one stage after the other.

use super::compile::Setting;
use super::interface::{Message, Run, Stage};
use super::store::Store;
use crate::compiler::{Compiled, Compiler};
use crate::failure::{Failure, Result};
use crate::host::Host;
use crate::value::Value;

/// The stages of a pipeline, or of a section of one.
pub struct Sequence(Vec<Entry>);

struct Entry {
    stage: Box<dyn Stage>,
    /// Its name, file and line.
    place: String,
    /// What the keys of its state start with, if it has any.
    state: Option<String>,
}

impl Compiler<'_> {
    /// Each entry of the list is `{at, state, stage: {<name>: <body>}}`.
    pub fn sequence(&mut self, list: &Value, setting: &Setting) -> Compiled<Sequence> {
        let entry = |this: &mut Self, entry: &Value| {
            this.at = this.required(entry, "at", Self::text)?;
            let state = this.optional(entry, "state", Self::text)?;
            let mut only = this.required(entry, "stage", |this, stage| {
                this.each_member(stage, |this, name, body| {
                    let stage = this.stage(name, body, Store::new(state.clone().unwrap_or_default()), setting)?;
                    Ok(Entry { stage, place: format!("`{name}` at {}", this.at), state: state.clone() })
                })
            })?;
            only.pop().ok_or_else(|| this.refusal("a stage needs a name"))
        };
        self.each(list, entry).map(Sequence)
    }
}

impl Sequence {
    /// Gives what the last stage passes on.
    pub fn process(&self, messages: Vec<Message>, run: &mut Run) -> Result<Vec<Message>> {
        process(&self.0, messages, run)
    }

    /// As [`process`](Self::process), for a timer. Gives none unless a stage has this `state`.
    pub fn fire(&self, state: &str, timer: &str, run: &mut Run) -> Result<Option<Vec<Message>>> {
        let Some(index) = self.0.iter().position(|entry| entry.state.as_deref() == Some(state)) else {
            return Ok(None);
        };
        let Entry { stage, place, .. } = &self.0[index];
        stage.fire(timer, run).map_err(|failure| failure.within(place))?;
        process(&self.0[index + 1..], std::mem::take(&mut run.passed), run).map(Some)
    }

    /// The value under which a message has its state in the first stage.
    pub fn state_key(&self, message: &Value, host: &mut dyn Host) -> Result<Value> {
        let Entry { stage, place, .. } = self.0.first().ok_or_else(|| Failure::new("there is no stage"))?;
        stage.state_key(message, host).map_err(|failure| failure.within(place))
    }
}

fn process(entries: &[Entry], mut messages: Vec<Message>, run: &mut Run) -> Result<Vec<Message>> {
    for Entry { stage, place, .. } in entries {
        for message in messages.drain(..) {
            stage.process(message, run).map_err(|failure| failure.within(place))?;
        }
        std::mem::swap(&mut messages, &mut run.passed);
    }
    Ok(messages)
}
