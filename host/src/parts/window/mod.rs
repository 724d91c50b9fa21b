//! Tumbling, hopping and session windows.
//!
//! The first stage sends each message to the partition of its `group`. There each open window is one entry of the
//! store's schedule, which holds its `state` and is due at the timestamp of its `result`.
//!
//! - An `arrival` becomes a window of one message. That is merged into the `fixed` windows that have its time, or with
//!   the `sessions` that it reaches.
//! - The host can `compute` a value in any order. A `reducer` needs the messages in order, so they wait in a `buffer`,
//!   and the state has only the progress of their `folds`.
//! - All share the `settings`, and `encoding` has helpers for the stored formats, which docs/formats.md describes.
//!
//! `view` shows its state to people.

mod arrival;
mod buffer;
mod compute;
mod encoding;
mod fixed;
mod folds;
mod group;
mod reducer;
mod result;
mod sessions;
mod settings;
mod state;
#[cfg(test)]
mod tests;
mod view;

use self::result::OpenWindow;
use self::settings::WindowSettings;
pub use self::view::WindowView;
use super::batch::BatchContext;
use super::context::{PartContext, QuietEnd};
use super::effects::Halt;
use super::failure::{Failure, FailureSite};
use super::repartition;
use super::time::{Due, Fired};
use crate::manifest::{self, Emit};
use crate::message::{Body, Message, TopicId};
use crate::sandbox::Guest;
use crate::state::Queue;

/// A window part, as one worker runs it.
pub struct Window {
    settings: WindowSettings,
    reducer: Option<Guest>,
}

impl Window {
    pub fn new(part: &PartContext, spec: &manifest::Window, reducer: Option<Guest>) -> Self {
        Self { settings: WindowSettings::new(part, spec), reducer }
    }

    pub fn guests(&mut self) -> &mut [Guest] {
        self.reducer.as_mut_slice()
    }

    /// The first stage. It gives the results that are replayed, for the parts that read the window's stream.
    pub fn repartition(
        &self,
        part: &PartContext,
        topic: TopicId,
        messages: Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<Vec<Message>, Halt> {
        let mut downstream = Vec::new();
        for mut message in messages {
            match message.body {
                Body::Tombstone => part.note_end(QuietEnd::Tombstone, &message, batch),
                Body::Object(_) if message.is_due => {
                    message.is_due = false;
                    result::emit(part, &self.settings, message, &[], &mut downstream, batch)?;
                }
                _ => {
                    if let Err(failure) = self.send(part, topic, &mut message, batch) {
                        self.reject(part, &message, failure, batch)?;
                    }
                }
            }
        }
        Ok(downstream)
    }

    /// The second stage. It only changes the open windows.
    pub fn process(&self, part: &PartContext, messages: Vec<Message>, batch: &mut BatchContext) -> Result<(), Halt> {
        let closed = part.closed(batch)?;
        for message in &messages {
            part.note_input(Some(&self.settings.input_subpart), message, batch);
            arrival::receive(part, &self.settings, message, closed.until(message), batch)?;
        }
        Ok(())
    }

    /// Counts a message as the part's input, and fails it.
    pub fn reject(
        &self,
        part: &PartContext,
        message: &Message,
        failure: Failure,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        part.note_input(Some(&self.settings.input_subpart), message, batch);
        part.fail(message, failure, FailureSite::Host, batch)
    }

    /// Gives the results of the windows that have closed, or the updates of those that have changed.
    pub fn fire(&mut self, part: &PartContext, due: Due, batch: &mut BatchContext) -> Result<Fired, Halt> {
        let entries = batch.store()?.due(due.queue, due.until, due.limit)?;
        let is_unwanted = match due.queue {
            Queue::RecordTime => false,
            // An earlier revision may have asked for them.
            Queue::Updates => self.settings.emit == Emit::Final,
            Queue::Clock => true,
        };
        if is_unwanted {
            for entry in &entries {
                batch.store()?.unschedule(due.queue, entry.time, &entry.id);
            }
            return Ok(Fired { count: entries.len(), downstream: Vec::new() });
        }

        if let Some(guest) = &mut self.reducer {
            return reducer::fire(part, &self.settings, guest, due, entries, batch);
        }
        let mut fired = Fired { count: entries.len(), downstream: Vec::new() };
        for (ordinal, entry) in entries.into_iter().enumerate() {
            let window = OpenWindow::of(due.queue, entry, &self.settings, batch.store()?)?;
            window.finish(part, &self.settings, ordinal, &mut fired.downstream, batch)?;
        }
        Ok(fired)
    }

    fn send(
        &self,
        part: &PartContext,
        topic: TopicId,
        message: &mut Message,
        batch: &mut BatchContext,
    ) -> Result<(), Failure> {
        if let Some(failure) = Failure::if_undecodable(message) {
            return Err(failure);
        }
        message.record.timestamp = Some(part.time_of(message, batch.info.now)?);
        let key = self.settings.group_of(message)?.key;
        repartition::send_by_key(part, topic, Some(key), message, batch)
    }
}
