//! Decides what becomes of each dead letter.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use anyhow::Result;

use super::disposition::Disposition;
use super::letter::Letter;
use super::names::ReplayNames;
use super::start::PartitionStart;
use crate::kafka::Kafka;
use crate::layout::Layout;
use crate::message::{Outgoing, Record, TopicId};
use crate::parts::dead_letter::{DeadLetter, PieceCollector};

/// How far back a dead letter's pieces are first looked for, in offsets.
const FIRST_WINDOW: i64 = 64;
/// Each further window is this many times as large as the one before.
const WINDOW_GROWTH: i64 = 4;

/// Finds the replay topic for a dead letter, by the application's stored layout.
pub struct Router<'a> {
    kafka: &'a Kafka,
    names: &'a ReplayNames,
    layout: &'a Layout,
    /// The producer's id for each of its topics, among which are all the replay topics that exist.
    topic_ids: BTreeMap<&'a str, TopicId>,
}

impl<'a> Router<'a> {
    /// `topics` are those of the producer, in its order.
    pub fn new(kafka: &'a Kafka, names: &'a ReplayNames, layout: &'a Layout, topics: &[&'a str]) -> Self {
        let topic_ids = topics.iter().enumerate().map(|(index, &name)| (name, TopicId(index))).collect();
        Self { kafka, names, layout, topic_ids }
    }

    pub fn route(&self, letter: &Letter, start: &PartitionStart) -> Result<Disposition> {
        let Some(content) = &letter.content else { return Ok(for_unreadable(&letter.record)) };
        Ok(match whole_record(self.kafka, self.names, letter, start)? {
            Some(whole) => self.route_to_part(whole, letter.part()),
            None => Disposition::GiveUp { reason: why_not_whole(content) },
        })
    }

    fn route_to_part(&self, record: Record, part: &str) -> Disposition {
        let Some(current_name) = self.layout.current_name(part) else {
            let reason = format!(
                "the application has no such part now; write `renamedFrom: {part}` on the one that should get them"
            );
            return Disposition::DeferPart { reason };
        };
        let topic_name = self.names.replay_topic(current_name);
        let Some(&topic) = self.topic_ids.get(topic_name.as_str()) else {
            let reason = format!("the topic {topic_name} does not exist; a host makes it when it starts");
            return Disposition::DeferPart { reason };
        };
        Disposition::Send(Outgoing { topic, partition: Some(0), record: Record { timestamp: None, ..record } })
    }
}

/// A letter's record with its input in it, unless that is gone.
///
/// For one that is in pieces it reads backwards, in growing windows, until it has them all.
pub fn whole_record(
    kafka: &Kafka,
    names: &ReplayNames,
    letter: &Letter,
    start: &PartitionStart,
) -> Result<Option<Record>> {
    if letter.content.as_ref().is_some_and(DeadLetter::is_whole) {
        return Ok(Some(letter.record.clone()));
    }
    let Some(mut pieces) = PieceCollector::wanted_by(&letter.record) else { return Ok(None) };

    let first_offset = start.offset_range.start;

    let mut window_end = letter.offset;
    let mut window_size = FIRST_WINDOW;
    while window_end > first_offset {
        let window_start = window_end.saturating_sub(window_size).max(first_offset);
        kafka.scan(&names.dead_letter_topic, &[(start.partition, window_start..window_end)], |_, incoming| {
            pieces.offer(&incoming.record);
            ControlFlow::Continue(())
        })?;
        if let Some(whole) = pieces.joined() {
            return Ok(Some(whole));
        }
        window_end = window_start;
        window_size = window_size.saturating_mul(WINDOW_GROWTH);
    }
    Ok(None)
}

/// A record that names a format is a later release's dead letter, which that release can send.
fn for_unreadable(record: &Record) -> Disposition {
    match record.headers.get("weir.format") {
        Some(_) => Disposition::DeferLetter { reason: "it is in a format that this release does not know".into() },
        None => Disposition::GiveUp { reason: "it is no dead letter".into() },
    }
}

fn why_not_whole(dead_letter: &DeadLetter) -> String {
    let cause = match dead_letter.header("omitted") {
        Some(_) => "its record was too large to keep",
        None => "some pieces of its record are gone",
    };
    match dead_letter.origin() {
        Some(origin) => format!("{cause}; that is at {origin}"),
        None => cause.into(),
    }
}
