//! Who reads what, and the messages that wait for each part.

use crate::manifest::Kind;
use crate::message::Message;
use crate::parts::CompiledApplication;
use crate::parts::effects::{BatchContext, Halt};
use crate::parts::topology::Feed;

/// Where messages go into a part. Only a join has a second side.
#[derive(Clone, Copy)]
pub struct Reader {
    pub part: usize,
    pub side: usize,
}

pub struct Readers {
    of_topic: Vec<Vec<Reader>>,
    of_part: Vec<Vec<Reader>>,
}

impl Readers {
    pub fn new(CompiledApplication { manifest, topology, .. }: &CompiledApplication) -> Self {
        let mut of_topic = vec![Vec::new(); topology.topics.len()];
        let mut of_part = vec![Vec::new(); topology.parts.len()];
        for (part, wiring) in topology.parts.iter().enumerate() {
            let is_join = matches!(manifest.parts[part].kind, Kind::Join(_));
            for (input, feed) in wiring.feeds.iter().enumerate() {
                let readers = match *feed {
                    Feed::Topic(topic) => &mut of_topic[topic.0],
                    Feed::Part(read) => &mut of_part[read],
                };
                readers.push(Reader { part, side: if is_join { input } else { 0 } });
            }
        }
        Self { of_topic, of_part }
    }

    pub fn of(&self, feed: Feed) -> &[Reader] {
        match feed {
            Feed::Topic(topic) => &self.of_topic[topic.0],
            Feed::Part(part) => &self.of_part[part],
        }
    }
}

pub struct Inboxes(Vec<[Vec<Message>; 2]>);

impl Inboxes {
    pub fn new(parts: usize) -> Self {
        Self(vec![Default::default(); parts])
    }

    pub fn take(&mut self, Reader { part, side }: Reader) -> Vec<Message> {
        std::mem::take(&mut self.0[part][side])
    }

    pub fn push(&mut self, Reader { part, side }: Reader, message: Message) {
        self.0[part][side].push(message);
    }

    /// Each reader but the last gets copies, which count against the budget.
    pub fn deliver(
        &mut self,
        readers: &[Reader],
        mut messages: Vec<Message>,
        turn: &mut BatchContext,
    ) -> Result<(), Halt> {
        let (Some((last, others)), Some(latest)) = (readers.split_last(), messages.last()) else { return Ok(()) };
        for reader in others {
            turn.hold(latest.ordinal, size_of_val(&messages[..]))?;
            self.0[reader.part][reader.side].extend_from_slice(&messages);
        }
        match &mut self.0[last.part][last.side] {
            inbox if inbox.is_empty() => *inbox = messages,
            inbox => inbox.append(&mut messages),
        }
        Ok(())
    }
}
