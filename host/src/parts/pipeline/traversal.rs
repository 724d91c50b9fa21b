//! Takes a batch's messages through every part that they reach with no topic between.

use super::inboxes::Inboxes;
use super::overrun::{MostExpensivePart, Overruns};
use super::part_times::PartTimes;
use super::readers::{Reader, Readers};
use super::running_part::RunningPart;
use crate::message::{Message, TopicId};
use crate::parts::batch::{BatchContext, Budget};
use crate::parts::compiled::CompiledApplication;
use crate::parts::effects::Halt;
use crate::parts::failure::Failure;
use crate::parts::side::Side;
use crate::parts::time::{Due, Fired};
use crate::parts::topic::Role;
use crate::parts::topology::Input;

/// The way of one attempt at a batch through the parts.
pub struct Traversal<'a> {
    compiled: &'a CompiledApplication,
    parts: &'a mut [RunningPart],
    readers: &'a Readers,
    /// The overruns of earlier attempts. If there are any, the batch has one record.
    overruns: &'a Overruns,
    inboxes: Inboxes,
    /// The batch is from a topic that the manifest names, so its records move their partition's time.
    is_from_source: bool,
    /// It is kept up to date even if the traversal fails.
    pub most_expensive: MostExpensivePart,
    pub times: PartTimes<'a>,
}

impl<'a> Traversal<'a> {
    pub fn new(
        compiled: &'a CompiledApplication,
        parts: &'a mut [RunningPart],
        readers: &'a Readers,
        overruns: &'a Overruns,
    ) -> Self {
        let inboxes = Inboxes::new(parts.len());
        let most_expensive = MostExpensivePart::default();
        Self {
            compiled,
            parts,
            readers,
            overruns,
            inboxes,
            is_from_source: false,
            most_expensive,
            times: PartTimes::new(compiled),
        }
    }

    /// `sides` has one for each message, if `from` is a repartition topic or a replay topic.
    pub fn run(
        &mut self,
        from: TopicId,
        messages: Vec<Message>,
        sides: Vec<Side>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        match self.compiled.topology.topic(from).role {
            Role::Repartition { part, .. } | Role::Replay { part } if !self.overruns.is_empty() => {
                for (side, message) in sides.into_iter().zip(&messages) {
                    self.reject(self.reader_at(part, side), message, batch)?;
                }
            }
            Role::Repartition { part, .. } => self.run_second_stage(part, sides, messages, batch)?,
            Role::Replay { part } => {
                for (side, message) in sides.into_iter().zip(messages) {
                    self.inboxes.push(self.reader_at(part, side), message);
                }
            }
            _ => {
                self.is_from_source = true;
                self.deliver_unless_blamed(Input::Topic(from), messages, batch)?;
            }
        }
        self.empty_inboxes(batch)
    }

    /// Has a part emit what is due, and takes that through the later parts. Says how many entries were due.
    pub fn fire(&mut self, part: usize, due: Due, batch: &mut BatchContext) -> Result<usize, Halt> {
        let context = &self.compiled.parts[part].context;
        // One entry cannot be split, and the limits on a message and on a guest's call bound what it gives.
        let budget = (due.limit == 1).then(|| std::mem::replace(&mut batch.budget, Budget::UNLIMITED));
        let Fired { count, downstream } = self.times.measure(part, || self.parts[part].fire(context, due, batch))?;
        if let Some(budget) = budget {
            batch.budget = budget;
        }

        self.deliver_unless_blamed(Input::Part(part), downstream, batch)?;
        self.empty_inboxes(batch)?;
        Ok(count)
    }

    fn empty_inboxes(&mut self, batch: &mut BatchContext) -> Result<(), Halt> {
        // A part comes after those whose streams it reads, so one pass empties every inbox.
        for part in 0..self.parts.len() {
            for side in Side::BOTH {
                self.run_first_stage(Reader { part, side }, batch)?;
            }
        }
        Ok(())
    }

    /// Gives messages to the readers of an input, and fails them at those that are blamed for an overrun.
    fn deliver_unless_blamed(
        &mut self,
        input: Input,
        messages: Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        let readers = self.readers.of(input);
        if self.overruns.is_empty() {
            return self.inboxes.deliver(readers, messages, batch);
        }

        let mut unblamed = Vec::new();
        for (index, &reader) in readers.iter().enumerate() {
            if self.overruns.blamed_on(reader.part).is_none() {
                unblamed.push(reader);
                continue;
            }
            for message in &messages {
                // The readers that are not blamed take the lower indexes.
                self.reject(reader, &message.branch(readers.len() + index), batch)?;
            }
        }
        self.inboxes.deliver(&unblamed, messages, batch)
    }

    /// Gives a part the messages that wait for one of its sides.
    fn run_first_stage(&mut self, reader: Reader, batch: &mut BatchContext) -> Result<(), Halt> {
        let mut messages = self.inboxes.take(reader);
        if messages.is_empty() {
            return Ok(());
        }
        let context = &self.compiled.parts[reader.part].context;
        if context.node.inputs.len() > 1 {
            // They have come one input after the other, and must be in the order of their records again.
            messages.sort_by_key(|message| message.ordinal);
        }

        if self.compiled.throttles.paces(reader.part) {
            batch.effects.throttled.push((reader.part, messages.len()));
        }
        if let Some(source) = self.compiled.time.source_of(reader.part, reader.side) {
            for (message, failure) in source.stamp(&mut messages, self.is_from_source, batch) {
                self.parts[reader.part].reject(context, reader.side, &message, failure, batch)?;
            }
        }

        let bytes_before = batch.memory_used();
        let outputs = self
            .times
            .measure(reader.part, || self.parts[reader.part].first_stage(context, reader.side, messages, batch));
        self.deliver_outputs(reader.part, outputs, bytes_before, batch)
    }

    fn run_second_stage(
        &mut self,
        part: usize,
        sides: Vec<Side>,
        messages: Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        let context = &self.compiled.parts[part].context;
        let bytes_before = batch.memory_used();
        let outputs = self.times.measure(part, || self.parts[part].second_stage(context, sides, messages, batch));
        self.deliver_outputs(part, outputs, bytes_before, batch)
    }

    /// Gives a part's outputs to its readers. The memory that the part took is recorded even if it has failed.
    fn deliver_outputs(
        &mut self,
        part: usize,
        outputs: Result<Vec<Message>, Halt>,
        bytes_before: usize,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        let delivered = match outputs {
            Ok(outputs) => self.inboxes.deliver(self.readers.of(Input::Part(part)), outputs, batch),
            Err(halt) => Err(halt),
        };
        self.most_expensive.consider(part, batch.memory_used().saturating_sub(bytes_before));
        delivered
    }

    /// Where a record from a part's repartition topic or replay topic enters.
    fn reader_at(&self, part: usize, side: Side) -> Reader {
        match self.parts[part] {
            RunningPart::Join(_) => Reader { part, side },
            // The record may be from when the part was a join.
            _ => Reader { part, side: Side::Left },
        }
    }

    /// Fails a message at a part that is blamed for its overrun. That is not charged for, so it cannot overrun too.
    fn reject(&self, reader: Reader, message: &Message, batch: &mut BatchContext) -> Result<(), Halt> {
        let failure = match Failure::if_undecodable(message) {
            Some(failure) => failure,
            None => self.overruns.blamed_on(reader.part).unwrap_or_default().failure(self.compiled),
        };
        let context = &self.compiled.parts[reader.part].context;
        let budget = std::mem::replace(&mut batch.budget, Budget::UNLIMITED);
        self.parts[reader.part].reject(context, reader.side, message, failure, batch)?;
        batch.budget = budget;
        Ok(())
    }
}
