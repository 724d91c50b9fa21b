//! Joins a stream with a table.

use super::batch::BatchContext;
use super::context::PartContext;
use super::effects::Halt;
use super::failure::{Failure, FailureSite};
use crate::manifest;
use crate::message::Message;

/// A join with a table, as one worker runs it.
pub struct TableJoin;

impl TableJoin {
    pub fn new(_part: &PartContext, _spec: &manifest::TableJoin, _table: &str) -> Self {
        Self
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
}
