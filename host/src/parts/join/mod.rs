//! Many-to-many joins of two streams.
//!
//! The first stage sends each message to the partition of its `on` value. The second pairs it there and stores it, and
//! the partitions tell each other, through the same topic, which stored messages have been replaced.
//!
//! - A message replaces the earlier one that has its `identity`. What a join knows of each is its `version`.
//! - In the first stage the `router` picks a message's partition, and the `outbox` sends it there in an `envelope`.
//! - In the `second_stage` a `receiver` opens the envelope. That of an inner join is the `inner_stage`. It does the
//!   `pairing`, and stores the message as a `member` of the `group` of its `on` value, through the `member_store`. The
//!   `directory` knows which group has the latest version of each message.
//! - A left or outer join has the `outer_stage` in its place. That keeps `open_members` until the part's time closes
//!   their windows, pairs them by their `timing`, and then emits the `unmatched` ones.
//! - Both stages share the `settings`. `encoding` has helpers for the stored formats, which docs/formats.md describes.
//! - `migration` stores anew what `format_1` reads from the state of an earlier release.
//!
//! `view` shows its state to people.

mod directory;
mod encoding;
mod envelope;
mod format_1;
mod group;
mod identity;
mod inner_stage;
mod member;
mod member_store;
mod migration;
mod open_members;
mod outbox;
mod outer_stage;
mod pairing;
mod receiver;
mod router;
mod second_stage;
mod settings;
#[cfg(test)]
mod tests;
mod timing;
mod unmatched;
mod version;
mod view;

use self::envelope::Notice;
use self::inner_stage::InnerStage;
use self::outbox::{Outbox, SendResult};
use self::outer_stage::OuterStage;
use self::receiver::Receiver;
use self::router::{Route, Router};
use self::second_stage::SecondStage;
use self::settings::JoinSettings;
use self::version::MessageVersion;
pub use self::view::JoinView;
use super::batch::BatchContext;
use super::context::{PartContext, QuietEnd};
use super::effects::Halt;
use super::failure::Failure;
use super::keys;
use super::side::Side;
use super::time::{Due, Fired};
use crate::manifest;
use crate::message::{Body, Message, TopicId};
use crate::sandbox::Guest;

/// A join, as one worker runs it.
pub struct Join {
    settings: JoinSettings,
    router: Router,
    /// One for each side whose `on` is computed, with the left one first.
    key_guests: Vec<Guest>,
}

impl Join {
    pub fn new(part: &PartContext, spec: &manifest::Join, key_guests: Vec<Guest>) -> Self {
        let settings = JoinSettings::new(part, spec);
        let router = Router::new(settings.on.clone());
        Self { settings, router, key_guests }
    }

    pub fn guests(&mut self) -> &mut [Guest] {
        &mut self.key_guests
    }

    fn key_guest(&mut self, side: Side) -> Option<&mut Guest> {
        self.settings.on[side].guest()?;
        if side == Side::Left { self.key_guests.first_mut() } else { self.key_guests.last_mut() }
    }

    /// The first stage. Both sides go into one topic, which fixes the order of their arrival.
    pub fn repartition(
        &mut self,
        part: &PartContext,
        topic: TopicId,
        side: Side,
        messages: Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        let mut outbox = Outbox::new(part, topic, batch.info.topic_info);
        for (mut message, failure) in keys::with_computed(self.key_guest(side), part, messages, |_| true, batch)? {
            if let Some(failure) = failure {
                self.settings.reject(part, side, &message, failure, batch)?;
                continue;
            }
            outbox.ordinal = message.ordinal;
            let sent = match &message.body {
                Body::Object(_) if self.settings.outer.is_some() => {
                    self.send_to_outer_stage(part, &mut outbox, side, &mut message, batch)?
                }
                Body::Object(_) => self.send(part, &mut outbox, side, &mut message, batch)?,
                Body::Tombstone => {
                    part.note_end(QuietEnd::Tombstone, &message, batch);
                    // A tombstone with no key deletes nothing.
                    if message.record.key.is_none() {
                        continue;
                    }
                    outbox.send_tombstone(side, &mut message, batch)?
                }
                Body::Undecodable(cause) => Err(Failure::malformed(cause.subject(), cause)),
            };
            if let Err(failure) = sent {
                self.settings.reject(part, side, &message, failure, batch)?;
            }
        }
        outbox.finish(batch)
    }

    /// The second stage. It gives the pairs for the parts that read the join's stream.
    pub fn process(
        &self,
        part: &PartContext,
        messages: impl Iterator<Item = (Side, Message)>,
        batch: &mut BatchContext,
    ) -> Result<Vec<Message>, Halt> {
        self.receive(part, messages.map(|(side, message)| (side, message, None)), batch)
    }

    /// Takes entries that are due from the schedule, and emits what comes of them.
    pub fn fire(&mut self, part: &PartContext, due: Due, batch: &mut BatchContext) -> Result<Fired, Halt> {
        let Some(settings) = &self.settings.outer else { return Ok(Fired::default()) };
        let stage = SecondStage::new(&self.settings, &self.router, part, batch)?;
        let mut outer = OuterStage::new(stage, settings, batch)?;
        let count = outer.fire(due, batch)?;
        Ok(Fired { count, downstream: outer.stage.finish(batch)? })
    }

    /// Counts a message as the part's input, and fails it.
    pub fn reject(
        &self,
        part: &PartContext,
        side: Side,
        message: &Message,
        failure: Failure,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        let is_from_repartition_topic = batch.store.is_some();
        if !is_from_repartition_topic {
            return self.settings.reject(part, side, message, failure, batch);
        }
        // The notices in its envelope must take effect all the same.
        self.receive(part, std::iter::once((side, message.clone(), Some(failure))), batch)?;
        Ok(())
    }

    /// Brings some of a partition's state up to this release's format. Says whether all of it is.
    pub fn migrate(&self, part: &PartContext, partition: i32, batch: &mut BatchContext) -> Result<bool, Halt> {
        let chunk = format_1::take_chunk(batch.store()?)?;
        let mut inner = InnerStage { stage: SecondStage::new(&self.settings, &self.router, part, batch)? };
        for stored in chunk.messages {
            migration::migrate_message(&mut inner, partition, stored, batch)?;
        }
        inner.stage.finish(batch)?;
        Ok(chunk.is_last)
    }

    /// Takes records of the repartition topic, each with its failure if it is known to fail.
    fn receive(
        &self,
        part: &PartContext,
        mut records: impl Iterator<Item = (Side, Message, Option<Failure>)>,
        batch: &mut BatchContext,
    ) -> Result<Vec<Message>, Halt> {
        let stage = SecondStage::new(&self.settings, &self.router, part, batch)?;
        match &self.settings.outer {
            None => {
                let mut inner = InnerStage { stage };
                records.try_for_each(|(side, message, failure)| inner.receive(side, message, failure, batch))?;
                inner.stage.finish(batch)
            }
            Some(settings) => {
                let mut outer = OuterStage::new(stage, settings, batch)?;
                records.try_for_each(|(side, message, failure)| outer.receive(side, message, failure, batch))?;
                outer.stage.finish(batch)
            }
        }
    }

    /// Sends a message to its group. One with no `on` value is filtered out, but still replaces its earlier version.
    fn send(
        &self,
        part: &PartContext,
        outbox: &mut Outbox,
        side: Side,
        message: &mut Message,
        batch: &mut BatchContext,
    ) -> Result<SendResult, Halt> {
        let time = message.record.timestamp.unwrap_or(batch.info.now);
        match self.router.route(side, message, self.router.next_serial(), time, outbox.partitions) {
            Route::ToGroup { version, on_value } => {
                return outbox.send_message(version, Some(on_value), message, batch);
            }
            Route::NoOnValue { id, scope } if scope.needs_directory() => {
                outbox.queue(Notice::Unjoined(id), batch)?;
                // It is sent at once, so that it keeps its order among the other side's messages.
                outbox.flush(outbox.directory_partition(id), batch)?;
            }
            Route::NoOnValue { .. } => {}
        }
        self.settings.count_filtered(part, side, message, batch);
        Ok(Ok(()))
    }

    /// As [`send`](Self::send), for a left or outer join. There a message with no `on` value waits like any other.
    fn send_to_outer_stage(
        &self,
        part: &PartContext,
        outbox: &mut Outbox,
        side: Side,
        message: &mut Message,
        batch: &mut BatchContext,
    ) -> Result<SendResult, Halt> {
        let time = match part.time_of(message, batch.info.now) {
            Ok(time) => time,
            Err(failure) => return Ok(Err(failure)),
        };
        let serial = self.router.next_serial_at(&message.origin);
        match self.router.route(side, message, serial, time, outbox.partitions) {
            Route::ToGroup { version, on_value } => outbox.send_message(version, Some(on_value), message, batch),
            Route::NoOnValue { id, scope } => {
                let partition = outbox.directory_partition(id);
                let version = MessageVersion { group: id.own_group(), id, scope, partition, serial, time };
                outbox.send_message(version, None, message, batch)
            }
        }
    }
}
