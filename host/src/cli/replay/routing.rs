//! Decides what becomes of each dead letter.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use anyhow::Result;

use super::Names;
use super::start::Start;
use crate::kafka::Kafka;
use crate::layout::{self, Layout};
use crate::message::{Incoming, Outgoing, Record, TopicId};
use crate::parts::dead_letter::{self, DeadLetter, Pieces};

/// How far back a letter's pieces are first looked for, in offsets.
const FIRST_WINDOW: i64 = 64;

/// A letter that is due.
pub struct Entry {
    pub offset: i64,
    /// The name that its part had when it failed.
    pub part: String,
    pub fate: Fate,
}

/// Each but the first has its reason.
pub enum Fate {
    Send(Outgoing),
    /// Nothing reads for its part now.
    KeepPart(String),
    /// It cannot be sent now, though others of its part can.
    KeepLetter(String),
    /// No replay can send it.
    GiveUp(String),
}

pub struct Router<'a> {
    kafka: &'a Kafka,
    names: &'a Names,
    layout: &'a Layout,
    /// The replay topics that exist, with their ids in the sink.
    topics: BTreeMap<&'a str, TopicId>,
}

impl<'a> Router<'a> {
    /// `topics` are those of the sink, in its order.
    pub fn new(kafka: &'a Kafka, names: &'a Names, layout: &'a Layout, topics: &[&'a str]) -> Self {
        let topics = topics.iter().enumerate().map(|(index, &name)| (name, TopicId(index))).collect();
        Self { kafka, names, layout, topics }
    }

    /// Gives nothing for a piece, and for a letter that is not due.
    pub fn route(&self, Incoming { offset, record }: Incoming, start: &Start) -> Result<Option<Entry>> {
        if dead_letter::is_piece(&record) {
            return Ok(None);
        }
        let letter = DeadLetter::read(&record);
        let part = letter.as_ref().and_then(|letter| letter.fact("part")).unwrap_or_default().to_owned();
        if !start.progress.is_due(offset, &part) {
            return Ok(None);
        }
        let fate = match letter {
            None if record.headers.get("weir.format").is_none() => Fate::GiveUp("it is no dead letter".into()),
            None => Fate::KeepLetter("it is in a format that this release does not know".into()),
            Some(letter) if letter.is_whole() => self.send(record, &part),
            Some(letter) => match self.join_pieces(&record, offset, start)? {
                Some(whole) => self.send(whole, &part),
                None => Fate::GiveUp(why_not_whole(&letter)),
            },
        };
        Ok(Some(Entry { offset, part, fate }))
    }

    fn send(&self, record: Record, part: &str) -> Fate {
        let Some(current) = self.layout.current_name(part) else {
            return Fate::KeepPart(format!(
                "the application has no such part now; write `renamedFrom: {part}` on the one that should get them"
            ));
        };
        let name = self.names.own(&layout::replay(current));
        match self.topics.get(&*name) {
            Some(&topic) => {
                Fate::Send(Outgoing { topic, partition: Some(0), record: Record { timestamp: None, ..record } })
            }
            None => Fate::KeepPart(format!("the topic {name} does not exist; a host makes it when it starts")),
        }
    }

    /// Reads backwards from a letter, in growing windows, until it has all of its pieces.
    fn join_pieces(&self, letter: &Record, offset: i64, start: &Start) -> Result<Option<Record>> {
        let Some(mut pieces) = Pieces::wanted_by(letter) else { return Ok(None) };
        let (mut end, mut window) = (offset, FIRST_WINDOW);
        while end > start.extent.start {
            let from = end.saturating_sub(window).max(start.extent.start);
            self.kafka.scan(&self.names.dead_letters, &[(start.partition, from..end)], |_, incoming| {
                pieces.offer(&incoming.record);
                ControlFlow::Continue(())
            })?;
            if let Some(whole) = pieces.joined() {
                return Ok(Some(whole));
            }
            (end, window) = (from, window.saturating_mul(4));
        }
        Ok(None)
    }
}

fn why_not_whole(letter: &DeadLetter) -> String {
    let cause = match letter.fact("omitted") {
        Some(_) => "its record was too large to keep",
        None => "some pieces of its record are gone",
    };
    letter.origin().map_or_else(|| cause.into(), |origin| format!("{cause}; that is at {origin}"))
}
