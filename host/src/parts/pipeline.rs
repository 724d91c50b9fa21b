//! One worker's parts, and the way of a batch through them.

use std::sync::Arc;
use std::time::Instant;

use super::aggregate::Aggregate;
use super::dead_letter::Letter;
use super::effects::Turn;
use super::join::Join;
use super::stream::Stream;
use super::topology::Feed;
use super::{Conditions, Effects, Halt, Revision, Role, keyed};
use crate::manifest::Kind;
use crate::message::{Body, Incoming, Malformed, Message, Origin, Outgoing, Partition, Record, TopicId, wire};
use crate::sandbox::Guest;
use crate::state::Store;

/// A batch of so many stays in the processor's cache.
const MOST_RECORDS: usize = 128;
/// A batch ends with the record that takes its decoded values past this.
const MOST_BYTES: usize = 1 << 20;

enum Logic {
    Stream(Stream),
    Join(Join),
    Aggregate(Aggregate),
}

pub struct Pipeline {
    pub revision: Arc<Revision>,
    parts: Vec<Logic>,
    /// Shrinks when batches overrun, and grows back while they are quick.
    batch_limit: usize,
}

/// What came of the first records of a batch.
#[derive(Default)]
pub struct Processed {
    pub count: usize,
    pub effects: Effects,
    /// Why the application must stop after them.
    pub stop: Option<String>,
}

impl Pipeline {
    pub(super) fn start(revision: Arc<Revision>) -> crate::document::Result<Self> {
        let mut parts = Vec::new();
        for (part, (seat, programs)) in revision.application.parts.iter().zip(&revision.seats) {
            let mut guests: Vec<_> = programs.iter().cloned().map(Guest::start).collect::<Result<_, _>>()?;
            parts.push(match &part.kind {
                Kind::Stream(stream) => Logic::Stream(Stream::new(seat, stream, guests.pop())),
                Kind::Merge => Logic::Stream(Stream::merge(seat)),
                Kind::Join(join) => Logic::Join(Join::new(seat, join)),
                Kind::Aggregate(aggregate) => Logic::Aggregate(Aggregate::new(seat, aggregate, guests)),
            });
        }
        Ok(Self { revision, parts, batch_limit: MOST_RECORDS })
    }

    /// Drops the guest instances, whose memory may hold what was never committed.
    pub fn forget(&mut self) {
        for part in &mut self.parts {
            match part {
                Logic::Stream(stream) => stream.guests().iter_mut().for_each(Guest::forget),
                Logic::Aggregate(aggregate) => aggregate.guests().iter_mut().for_each(Guest::forget),
                Logic::Join(_) => {}
            }
        }
    }

    /// Handles the first of `records`, possibly none. After an error, `store` is as it was.
    pub fn process(
        &mut self,
        from: Partition,
        records: &[Incoming],
        store: &mut Option<Store>,
        conditions: &Conditions,
    ) -> Result<Processed, Halt> {
        let (began, limits) = (Instant::now(), self.revision.application.limits);
        let (mut records, mut stop) = (&records[..records.len().min(self.batch_limit)], None);
        store.iter_mut().for_each(|store| store.set_clock(conditions.now));
        let savepoint = store.as_ref().map(Store::savepoint);
        loop {
            let (messages, sides) = self.decode(from, records);
            let count = messages.len();
            // One record that never ends takes three time limits to be blamed.
            let budget = (count > 1).then(|| (Instant::now() + limits.cpu_time * 4, limits.batch_output));
            let mut turn = Turn {
                conditions,
                store,
                records: Vec::new(),
                traces: Default::default(),
                effects: Effects::default(),
                budget,
            };
            let halt = match self.flow(from.topic, messages, sides, &mut turn) {
                Ok(()) => {
                    if began.elapsed() < limits.cpu_time / 8 {
                        self.batch_limit = MOST_RECORDS.min(self.batch_limit.max(2 * count));
                    }
                    turn.effects.tally.add(&self.revision.traffic[from.topic.0][0], count as u64);
                    self.revision.batch_duration.record(began.elapsed());
                    return Ok(Processed { count, effects: self.collect(turn), stop });
                }
                Err(halt) => halt,
            };
            store.iter_mut().zip(savepoint).for_each(|(store, savepoint)| store.roll_back(savepoint));
            self.forget();
            match halt {
                Halt::Stop { ordinal, reason } => (records, stop) = (&records[..ordinal], Some(reason)),
                Halt::Overrun { ordinal } => {
                    self.batch_limit = (ordinal.min(count) / 2).max(1);
                    return Ok(Processed::default());
                }
                other => return Err(other),
            }
        }
    }

    /// Brings some of the state that goes with `from` up to this release's format. Says whether all of it is.
    pub fn migrate(
        &mut self,
        from: Partition,
        store: &mut Option<Store>,
        conditions: &Conditions,
    ) -> Result<(bool, Effects), Halt> {
        let Role::Repartition { part, .. } = self.revision.topology.topic(from.topic).role else {
            return Ok((true, Effects::default()));
        };
        let Logic::Join(join) = &self.parts[part] else { return Ok((true, Effects::default())) };
        store.iter_mut().for_each(|store| store.set_clock(conditions.now));
        let mut turn = Turn {
            conditions,
            store,
            records: Vec::new(),
            traces: Default::default(),
            effects: Effects::default(),
            budget: None,
        };
        let is_done = join.migrate(&self.revision.seats[part].0, from.number, &mut turn)?;
        Ok((is_done, self.collect(turn)))
    }

    /// Gives the messages, and for a topic of weir's own the side at which each enters.
    fn decode(&self, from: Partition, records: &[Incoming]) -> (Vec<Message>, Vec<usize>) {
        let (topic, bounds) = (self.revision.topology.topic(from.topic), self.revision.application.limits.message());
        let (mut messages, mut sides, mut size) = (Vec::<Message>::with_capacity(records.len()), Vec::new(), 0);
        for (ordinal, Incoming { offset, record }) in records.iter().enumerate() {
            let as_read =
                || (record.clone(), Origin { topic: topic.name.clone(), partition: from.number, offset: *offset }, 0);
            let unpacked = match topic.role {
                Role::Repartition { .. } => keyed::read(record, messages.last().map(|message| &message.origin.topic)),
                Role::Replay { .. } => Letter::read(record)
                    .and_then(|letter| Some((letter.record.clone(), letter.origin()?, letter.side()))),
                _ => Some(as_read()),
            };
            let body = match unpacked {
                Some(_) => wire::decode(record.value.as_ref(), bounds),
                None => Body::Undecodable(Malformed::new(
                    "in a topic of weir's own, in a format that this release does not know",
                )),
            };
            let (record, origin, side) = unpacked.unwrap_or_else(as_read);
            messages.push(Message { record, body, origin, ordinal });
            if topic.role != Role::Named {
                sides.push(side);
            }
            size += messages[ordinal].json().map_or(0, |json| json.bytes().len());
            if size > MOST_BYTES {
                break;
            }
        }
        (messages, sides)
    }

    fn flow(
        &mut self,
        from: TopicId,
        mut messages: Vec<Message>,
        sides: Vec<usize>,
        turn: &mut Turn,
    ) -> Result<(), Halt> {
        let revision = &*self.revision;
        let mut inboxes = Inboxes { revision, sides: vec![Default::default(); self.parts.len()] };
        match revision.topology.topic(from).role {
            Role::Repartition { part, .. } => {
                let seat = &revision.seats[part].0;
                let stream = match &mut self.parts[part] {
                    Logic::Stream(stream) => stream.process(seat, messages, turn)?,
                    Logic::Join(join) => join.process(seat, sides.into_iter().zip(messages), turn)?,
                    Logic::Aggregate(aggregate) => aggregate.process(seat, messages, turn).map(|()| Vec::new())?,
                };
                inboxes.deliver(Feed::Part(part), stream);
            }
            Role::Replay { part } => {
                let last_side = usize::from(matches!(self.parts[part], Logic::Join(_)));
                sides
                    .into_iter()
                    .zip(messages)
                    .for_each(|(side, message)| inboxes.sides[part][side.min(last_side)].push(message));
            }
            _ => inboxes.deliver(Feed::Topic(from), messages),
        }
        for (part, (logic, (seat, _))) in self.parts.iter_mut().zip(&revision.seats).enumerate() {
            for side in 0..2 {
                messages = std::mem::take(&mut inboxes.sides[part][side]);
                if messages.is_empty() {
                    continue;
                }
                if seat.wiring.feeds.len() > 1 {
                    messages.sort_by_key(|message| message.ordinal);
                }
                match (&mut *logic, seat.wiring.repartition) {
                    (Logic::Stream(stream), None) => {
                        inboxes.deliver(Feed::Part(part), stream.process(seat, messages, turn)?)
                    }
                    (Logic::Stream(stream), Some(topic)) => stream.repartition(seat, topic, messages, turn)?,
                    (Logic::Join(join), Some(topic)) => join.repartition(seat, topic, side, messages, turn)?,
                    (Logic::Aggregate(aggregate), Some(topic)) => aggregate.repartition(seat, topic, messages, turn)?,
                    (_, None) => unreachable!("a part with state has a repartition topic"),
                }
            }
        }
        Ok(())
    }

    fn collect(&self, turn: Turn) -> Effects {
        let Turn { mut records, traces, mut effects, conditions, .. } = turn;
        if let Some(topic) = self.revision.topology.traces {
            let facts = &conditions.facts[topic.0];
            for (key, text) in traces.into_records() {
                let value = wire::encode(&text, self.revision.trace_format).ok();
                let record = Record { key: Some(key), value, timestamp: Some(conditions.now), ..Record::default() };
                match record.value.is_some() && record.size() <= facts.largest && facts.refusal.is_none() {
                    true => effects.records.push(Outgoing { topic, partition: None, record }),
                    false => effects.tally.add(&self.revision.dropped_traces, 1),
                }
            }
        }
        for run in records.chunk_by(|(_, a), (_, b)| a.topic == b.topic) {
            effects.tally.add(&self.revision.traffic[run[0].1.topic.0][1], run.len() as u64);
        }
        // Parts that write to one topic keep the order of their inputs.
        if !records.is_sorted_by_key(|(ordinal, _)| *ordinal) {
            records.sort_by_cached_key(|(ordinal, _)| *ordinal);
        }
        effects.records.extend(records.into_iter().map(|(_, record)| record));
        effects
    }
}

/// The messages that wait for each part. Only a join has any on its second side.
struct Inboxes<'a> {
    revision: &'a Revision,
    sides: Vec<[Vec<Message>; 2]>,
}

impl Inboxes<'_> {
    fn deliver(&mut self, feed: Feed, mut messages: Vec<Message>) {
        let parts = self.revision.application.parts.iter().zip(&self.revision.topology.parts).enumerate();
        let readers = parts.flat_map(|(index, (part, wiring))| {
            let inputs = wiring.feeds.iter().enumerate().filter(move |(_, own)| **own == feed);
            inputs.map(move |(input, _)| (index, if matches!(part.kind, Kind::Join(_)) { input } else { 0 }))
        });
        let mut readers = readers.peekable();
        while let Some((part, side)) = readers.next() {
            let inbox = &mut self.sides[part][side];
            match readers.peek() {
                None if inbox.is_empty() => *inbox = std::mem::take(&mut messages),
                _ => inbox.extend_from_slice(&messages),
            }
        }
    }
}
