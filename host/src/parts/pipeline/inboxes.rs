//! The messages that wait for each part, during one attempt at a batch.

use super::readers::Reader;
use crate::message::Message;
use crate::parts::batch::BatchContext;
use crate::parts::effects::Halt;
use crate::parts::side::BySide;

/// A list of messages for each side of each part.
pub struct Inboxes(Vec<BySide<Vec<Message>>>);

impl Inboxes {
    pub fn new(part_count: usize) -> Self {
        Self(vec![BySide::default(); part_count])
    }

    pub fn take(&mut self, reader: Reader) -> Vec<Message> {
        std::mem::take(self.inbox(reader))
    }

    pub fn push(&mut self, reader: Reader, message: Message) {
        self.inbox(reader).push(message);
    }

    /// Gives messages to readers. Each reader but the last gets copies, which are charged to the batch.
    pub fn deliver(
        &mut self,
        readers: &[Reader],
        mut messages: Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        let Some((&last_reader, other_readers)) = readers.split_last() else { return Ok(()) };
        let Some(last_message) = messages.last() else { return Ok(()) };
        for (index, &reader) in other_readers.iter().enumerate() {
            batch.charge_memory(last_message.ordinal, size_of_val(&messages[..]))?;
            self.inbox(reader).extend(messages.iter().map(|message| message.branch(index)));
        }

        if !other_readers.is_empty() {
            for message in &mut messages {
                message.trace = message.trace.as_ref().map(|trace| trace.branch(other_readers.len()));
            }
        }
        let inbox = self.inbox(last_reader);
        if inbox.is_empty() {
            *inbox = messages;
        } else {
            inbox.append(&mut messages);
        }
        Ok(())
    }

    fn inbox(&mut self, reader: Reader) -> &mut Vec<Message> {
        &mut self.0[reader.part][reader.side]
    }
}
