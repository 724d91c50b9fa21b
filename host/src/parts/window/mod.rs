//! Tumbling, hopping and session windows.

use super::batch::BatchContext;
use super::context::PartContext;
use super::effects::Halt;
use super::failure::{Failure, FailureSite};
use super::time::{Due, Fired};
use crate::manifest;
use crate::message::Message;
use crate::message::TopicId;
use crate::sandbox::Guest;

/// A window part, as one worker runs it.
pub struct Window {
    reducer: Option<Guest>,
}

impl Window {
    pub fn new(_part: &PartContext, _spec: &manifest::Window, reducer: Option<Guest>) -> Self {
        Self { reducer }
    }

    pub fn guests(&mut self) -> &mut [Guest] {
        self.reducer.as_mut_slice()
    }

    /// The first stage. It gives the results that are replayed, for the parts that read the window's stream.
    pub fn repartition(
        &self,
        _part: &PartContext,
        _topic: TopicId,
        _messages: Vec<Message>,
        _batch: &mut BatchContext,
    ) -> Result<Vec<Message>, Halt> {
        Ok(Vec::new())
    }

    pub fn process(
        &mut self,
        _part: &PartContext,
        _messages: Vec<Message>,
        _batch: &mut BatchContext,
    ) -> Result<Vec<Message>, Halt> {
        Ok(Vec::new())
    }

    /// Counts a message as the part's input, and fails it.
    pub fn reject(
        &self,
        part: &PartContext,
        message: &Message,
        failure: Failure,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        part.fail(message, failure, FailureSite::Host, batch)
    }

    /// Takes entries that are due from the schedule, and emits what comes of them.
    pub fn fire(&mut self, _part: &PartContext, _due: Due, _batch: &mut BatchContext) -> Result<Fired, Halt> {
        Ok(Fired::default())
    }
}
