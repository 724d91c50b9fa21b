//! One worker's parts, and the way of a batch through them.

mod blame;
mod decode;
mod inboxes;
mod loops;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Instant;

use self::blame::{Blame, Costliest};
use self::decode::{Decoded, decode};
use self::inboxes::{Inboxes, Reader, Readers};
use super::aggregate::Aggregate;
use super::effects::{BatchContext, Budget};
use super::join::Join;
use super::seat::{Failure, PartContext};
use super::stream::Stream;
use super::topology::Feed;
use super::{BatchInfo, CompiledApplication, Effects, Halt, Role};
use crate::manifest::Kind;
use crate::message::{Codec, Incoming, Message, Outgoing, Partition, Record, TopicId};
use crate::sandbox::Guest;
use crate::state::StateStore;

/// A batch of so many stays in the processor's cache.
const MAX_RECORDS: usize = 128;

enum Logic {
    Stream(Stream),
    Join(Join),
    Aggregate(Aggregate),
}

impl Logic {
    /// Takes messages from a part's input. Gives its own stream, unless it has a second stage.
    fn first_stage(
        &mut self,
        seat: &PartContext,
        side: usize,
        messages: Vec<Message>,
        turn: &mut BatchContext,
    ) -> Result<Vec<Message>, Halt> {
        match (self, seat.wiring.repartition) {
            (Self::Stream(stream), None) => return stream.process(seat, messages, turn),
            (Self::Stream(stream), Some(topic)) => stream.repartition(seat, topic, messages, turn)?,
            (Self::Join(join), Some(topic)) => join.repartition(seat, topic, side, messages, turn)?,
            (Self::Aggregate(aggregate), Some(topic)) => aggregate.repartition(seat, topic, messages, turn)?,
            (_, None) => unreachable!("a part with state has a repartition topic"),
        }
        Ok(Vec::new())
    }

    /// Takes messages from a part's repartition topic, and gives its own stream.
    fn second_stage(
        &mut self,
        seat: &PartContext,
        sides: Vec<usize>,
        messages: Vec<Message>,
        turn: &mut BatchContext,
    ) -> Result<Vec<Message>, Halt> {
        match self {
            Self::Stream(stream) => stream.process(seat, messages, turn),
            Self::Join(join) => join.process(seat, sides.into_iter().zip(messages), turn),
            Self::Aggregate(aggregate) => aggregate.process(seat, messages, turn).map(|()| Vec::new()),
        }
    }

    /// Counts a message as the part's input, and fails it.
    fn reject(
        &self,
        seat: &PartContext,
        side: usize,
        message: &Message,
        failure: Failure,
        turn: &mut BatchContext,
    ) -> Result<(), Halt> {
        match self {
            Self::Stream(stream) => stream.reject(seat, message, failure, turn),
            Self::Join(join) => join.reject(seat, side, message, failure, turn),
            Self::Aggregate(aggregate) => aggregate.reject(seat, message, failure, turn),
        }
    }
}

pub struct Pipeline {
    pub compiled: Arc<CompiledApplication>,
    parts: Vec<Logic>,
    readers: Readers,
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
    pub(super) fn start(compiled: Arc<CompiledApplication>) -> crate::document::Result<Self> {
        let readers = Readers::new(&compiled);
        let closes_loop = loops::closing_parts(&compiled, &readers);
        let mut parts = Vec::new();
        for (part, (seat, programs)) in compiled.manifest.parts.iter().zip(&compiled.seats) {
            let mut guests: Vec<_> = programs.iter().cloned().map(Guest::start).collect::<Result<_, _>>()?;
            parts.push(match &part.kind {
                Kind::Stream(stream) => Logic::Stream(Stream::new(seat, stream, guests.pop(), closes_loop[seat.index])),
                Kind::Merge => Logic::Stream(Stream::merge(seat, closes_loop[seat.index])),
                Kind::Join(join) => Logic::Join(Join::new(seat, join)),
                Kind::Aggregate(aggregate) => Logic::Aggregate(Aggregate::new(seat, aggregate, guests)),
            });
        }
        Ok(Self { compiled, parts, readers, batch_limit: MAX_RECORDS })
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
        store: &mut Option<StateStore>,
        conditions: &BatchInfo,
    ) -> Result<Processed, Halt> {
        let (began, limits) = (Instant::now(), self.compiled.manifest.limits);
        let (mut records, mut stop) = (&records[..records.len().min(self.batch_limit)], None);
        store.iter_mut().for_each(|store| store.set_clock(conditions.now));
        let savepoint = store.as_ref().map(StateStore::savepoint);
        let mut blame = Blame::default();
        loop {
            let Decoded { messages, sides, unordered } = decode(&self.compiled, from, records);
            let count = messages.len();
            // One record that never ends takes three time limits to be blamed.
            let deadline = (count > 1).then(|| Instant::now() + limits.cpu_time * 4);
            let mut turn = BatchContext::new(conditions, store, Budget::new(limits.batch_output, deadline));
            turn.unordered = &unordered;
            let mut costliest = Costliest::default();
            let halt = match self.flow(from.topic, (messages, sides), &blame, &mut costliest, &mut turn) {
                Ok(()) => {
                    if began.elapsed() < limits.cpu_time / 8 {
                        self.batch_limit = MAX_RECORDS.min(self.batch_limit.max(2 * count));
                    }
                    turn.effects.counts.add(&self.compiled.traffic[from.topic.0][0], count as u64);
                    self.compiled.batch_duration.record(began.elapsed());
                    return Ok(Processed { count, effects: self.collect(turn), stop });
                }
                Err(halt) => halt,
            };
            store.iter_mut().zip(savepoint).for_each(|(store, savepoint)| store.roll_back(savepoint));
            self.forget();
            match halt {
                Halt::Stop { ordinal, reason } => (records, stop) = (&records[..ordinal], Some(reason)),
                Halt::Overrun { ordinal } if count > 1 => {
                    self.batch_limit = (ordinal.min(count) / 2).max(1);
                    return Ok(Processed::default());
                }
                Halt::Overrun { ordinal } if conditions.on_probation => {
                    let (topic, offset) = (&self.compiled.topology.topic(from.topic).name, records[0].offset);
                    let place = format!("topic {topic}, partition {}, offset {offset}", from.number);
                    let reason = format!("the record at {place} fails: {}", costliest.failure(&self.compiled).reason);
                    return Err(Halt::Trapped { ordinal, reason });
                }
                Halt::Overrun { .. } => {
                    blame.add(&self.compiled.topology, self.entries(from.topic).into_iter(), costliest)
                }
                other => return Err(other),
            }
        }
    }

    /// Brings some of the state that goes with `from` up to this release's format. Says whether all of it is.
    pub fn migrate(
        &mut self,
        from: Partition,
        store: &mut Option<StateStore>,
        conditions: &BatchInfo,
    ) -> Result<(bool, Effects), Halt> {
        let Role::Repartition { part, .. } = self.compiled.topology.topic(from.topic).role else {
            return Ok((true, Effects::default()));
        };
        let Logic::Join(join) = &self.parts[part] else { return Ok((true, Effects::default())) };
        store.iter_mut().for_each(|store| store.set_clock(conditions.now));
        let mut turn = BatchContext::new(conditions, store, Budget::UNLIMITED);
        let is_done = join.migrate(&self.compiled.seats[part].0, from.number, &mut turn)?;
        Ok((is_done, self.collect(turn)))
    }

    /// The parts at which a topic's records enter.
    fn entries(&self, from: TopicId) -> Vec<usize> {
        match self.compiled.topology.topic(from).role {
            Role::Repartition { part, .. } | Role::Replay { part } => vec![part],
            _ => self.readers.of(Feed::Topic(from)).iter().map(|reader| reader.part).collect(),
        }
    }

    /// Takes messages through every part that they reach with no topic between.
    fn flow(
        &mut self,
        from: TopicId,
        (messages, sides): (Vec<Message>, Vec<usize>),
        blame: &Blame,
        costliest: &mut Costliest,
        turn: &mut BatchContext,
    ) -> Result<(), Halt> {
        let mut inboxes = Inboxes::new(self.parts.len());
        let compiled = self.compiled.clone();
        match compiled.topology.topic(from).role {
            Role::Repartition { part, .. } | Role::Replay { part } if !blame.is_empty() => {
                for (side, message) in sides.into_iter().zip(&messages) {
                    self.reject(self.own_reader(part, side), message, blame, turn)?;
                }
            }
            Role::Repartition { part, .. } => {
                let seat = &compiled.seats[part].0;
                let delivered = (self.parts[part].second_stage(seat, sides, messages, turn))
                    .and_then(|stream| inboxes.deliver(self.readers.of(Feed::Part(part)), stream, turn));
                costliest.note(part, turn.spent());
                delivered?;
            }
            Role::Replay { part } => {
                for (side, message) in sides.into_iter().zip(messages) {
                    inboxes.push(self.own_reader(part, side), message);
                }
            }
            _ if blame.is_empty() => inboxes.deliver(self.readers.of(Feed::Topic(from)), messages, turn)?,
            _ => {
                let readers = self.readers.of(Feed::Topic(from)).iter().copied();
                let (blamed, others): (Vec<_>, Vec<_>) = readers.partition(|reader| blame.of(reader.part).is_some());
                for reader in blamed {
                    messages.iter().try_for_each(|message| self.reject(reader, message, blame, turn))?;
                }
                inboxes.deliver(&others, messages, turn)?;
            }
        }
        for (part, (logic, (seat, _))) in self.parts.iter_mut().zip(&compiled.seats).enumerate() {
            for side in 0..2 {
                let mut messages = inboxes.take(Reader { part, side });
                if messages.is_empty() {
                    continue;
                }
                if seat.wiring.feeds.len() > 1 {
                    messages.sort_by_key(|message| message.ordinal);
                }
                let spent_before = turn.spent();
                let delivered = (logic.first_stage(seat, side, messages, turn))
                    .and_then(|stream| inboxes.deliver(self.readers.of(Feed::Part(part)), stream, turn));
                costliest.note(part, turn.spent().saturating_sub(spent_before));
                delivered?;
            }
        }
        Ok(())
    }

    /// Where a record from one of a part's own topics enters. It may be from when the part was a join.
    fn own_reader(&self, part: usize, side: usize) -> Reader {
        Reader { part, side: if matches!(self.parts[part], Logic::Join(_)) { side } else { 0 } }
    }

    /// Fails a record at a part that is to blame for its passing the budget. This cannot overrun in turn.
    fn reject(&self, reader: Reader, message: &Message, blame: &Blame, turn: &mut BatchContext) -> Result<(), Halt> {
        let seat = &self.compiled.seats[reader.part].0;
        let overrun = || blame.of(reader.part).unwrap_or_default().failure(&self.compiled);
        let failure = seat.undecodable(message).unwrap_or_else(overrun);
        let budget = std::mem::replace(&mut turn.budget, Budget::UNLIMITED);
        self.parts[reader.part].reject(seat, reader.side, message, failure, turn)?;
        turn.budget = budget;
        Ok(())
    }

    fn collect(&self, turn: BatchContext) -> Effects {
        let BatchContext { mut records, traces, mut effects, conditions, .. } = turn;
        if let Some(topic) = self.compiled.topology.traces {
            let topic_info = &conditions.topic_info[topic.0];
            for (key, text) in traces.into_records() {
                let value =
                    Codec::new(self.compiled.trace_format, self.compiled.manifest.limits.message()).encode(&text).ok();
                let record = Record { key: Some(key), value, timestamp: Some(conditions.now), ..Record::default() };
                match record.value.is_some() && record.size() <= topic_info.largest && topic_info.refusal.is_none() {
                    true => effects.records.push(Outgoing { topic, partition: None, record }),
                    false => effects.counts.add(&self.compiled.dropped_traces, 1),
                }
            }
        }
        for run in records.chunk_by(|(_, a), (_, b)| a.topic == b.topic) {
            effects.counts.add(&self.compiled.traffic[run[0].1.topic.0][1], run.len() as u64);
        }
        // Parts that write to one topic keep the order of their inputs.
        if !records.is_sorted_by_key(|(ordinal, _)| *ordinal) {
            records.sort_by_cached_key(|(ordinal, _)| *ordinal);
        }
        effects.records.extend(records.into_iter().map(|(_, record)| record));
        effects
    }
}
