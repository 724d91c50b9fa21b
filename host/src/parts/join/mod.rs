//! Inner, many-to-many joins.
//!
//! The first stage sends each message to the partition of its `on` value. The second pairs it there and stores it, and
//! the partitions tell each other, through the same topic, which stored messages have been replaced.

mod directory;
mod envelope;
mod group;
mod identity;
mod label;
mod members;
mod migration;
mod outbox;
mod second_stage;
mod sender;
#[cfg(test)]
mod tests;

use self::envelope::Notice;
use self::label::Age;
use self::outbox::Outbox;
use self::second_stage::SecondStage;
use self::sender::{Route, Sender};
use super::effects::{BatchContext, Halt};
use super::seat::{Failure, PartContext};
use crate::manifest;
use crate::message::{Body, Message, TopicId};
use crate::state::StateError;

pub struct Join {
    rules: second_stage::Rules,
    sender: Sender,
}

impl Join {
    pub fn new(seat: &PartContext, spec: &manifest::Join) -> Self {
        let subparts = |names: [&str; 2]| names.map(|name| seat.voice.subpart(name));
        let (entered, left) = (subparts(["left.in", "right.in"]), subparts(["left.out", "right.out"]));
        Self { rules: second_stage::Rules { spec: spec.clone(), entered, left }, sender: Sender::new(&spec.on) }
    }

    /// The first stage. Both sides go into one topic, which fixes the order of their arrival.
    pub fn repartition(
        &self,
        seat: &PartContext,
        topic: TopicId,
        side: usize,
        messages: Vec<Message>,
        turn: &mut BatchContext,
    ) -> Result<(), Halt> {
        let mut outbox = Outbox::new(seat, topic, turn.conditions.topic_info);
        for mut message in messages {
            outbox.ordinal = message.ordinal;
            let sent = match &message.body {
                Body::Object(_) => self.send(seat, &mut outbox, side, &mut message, turn)?,
                Body::Tombstone => {
                    turn.effects.counts.add(&seat.tombstones, 1);
                    if message.record.key.is_none() {
                        continue;
                    }
                    outbox.send_tombstone(side, &mut message, turn)?
                }
                Body::Undecodable(cause) => Err(Failure::malformed("the value", cause)),
            };
            if let Err(failure) = sent {
                self.rules.fail(seat, side, &message, failure, turn)?;
            }
        }
        outbox.finish(turn)
    }

    pub fn process(
        &self,
        seat: &PartContext,
        arrivals: impl Iterator<Item = (usize, Message)>,
        turn: &mut BatchContext,
    ) -> Result<Vec<Message>, Halt> {
        let mut stage = SecondStage::new(&self.rules, &self.sender, seat, turn)?;
        for (side, message) in arrivals {
            stage.receive(side, message, None, turn)?;
        }
        stage.finish(turn)
    }

    /// Counts a record as the part's input, and fails it.
    pub fn reject(
        &self,
        seat: &PartContext,
        side: usize,
        message: &Message,
        failure: Failure,
        turn: &mut BatchContext,
    ) -> Result<(), Halt> {
        if turn.store.is_none() {
            return self.rules.fail(seat, side, message, failure, turn);
        }
        // It is from the repartition topic, and what rides with it must not fail too.
        let mut stage = SecondStage::new(&self.rules, &self.sender, seat, turn)?;
        stage.receive(side, message.clone(), Some(failure), turn)?;
        stage.finish(turn).map(drop)
    }

    /// Brings some of a partition's state up to this release's format. Says whether all of it is.
    pub fn migrate(&self, seat: &PartContext, partition: i32, turn: &mut BatchContext) -> Result<bool, Halt> {
        let piece = migration::take_piece(turn.store()?)?;
        let mut stage = SecondStage::new(&self.rules, &self.sender, seat, turn)?;
        for stored in piece.messages {
            stage.adopt(partition, stored, turn)?;
        }
        stage.finish(turn)?;
        Ok(piece.is_last)
    }

    fn send(
        &self,
        seat: &PartContext,
        outbox: &mut Outbox,
        side: usize,
        message: &mut Message,
        turn: &mut BatchContext,
    ) -> Result<Result<(), Failure>, Halt> {
        let time = message.record.timestamp.unwrap_or(turn.conditions.now);
        match self.sender.route(side, message, self.sender.stamp(Age::Current), time, outbox.partitions) {
            Route::ToGroup { label, on } => return outbox.send_message(label, on, message, turn),
            Route::Unjoined(Some(name)) => {
                outbox.post(Notice::Unjoined(name), turn)?;
                // At once, so that it keeps its place among the other side's messages.
                outbox.flush(outbox.directory_of(name), turn)?;
            }
            Route::Unjoined(None) => {}
        }
        seat.note(&self.rules.entered[side], [&*message], turn);
        turn.effects.counts.add(&seat.filtered, 1);
        Ok(Ok(()))
    }
}

fn damaged() -> StateError {
    StateError("a join's state is damaged".into())
}
