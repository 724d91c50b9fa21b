//! The second stage of an inner join: it pairs messages as they come, and keeps them until they are replaced or expire.

use super::envelope::Notice;
use super::group::Group;
use super::member::Member;
use super::pairing::{Arrival, Pair};
use super::receiver::Receiver;
use super::router::Route;
use super::second_stage::SecondStage;
use super::version::{Age, MessageId, MessageVersion, Serial};
use super::{directory, identity};
use crate::message::{Message, Origin, object};
use crate::parts::batch::BatchContext;
use crate::parts::effects::Halt;
use crate::parts::failure::{Failure, FailureSite};
use crate::parts::partitioner::partition_of;
use crate::parts::side::Side;

/// The work of an inner join on one batch.
pub struct InnerStage<'a> {
    pub stage: SecondStage<'a>,
}

/// A message that can be stored, with pairs that can be written.
struct Paired {
    member: Member,
    pairs: Vec<Pair>,
}

impl<'a> Receiver<'a> for InnerStage<'a> {
    fn stage(&mut self) -> &mut SecondStage<'a> {
        &mut self.stage
    }

    fn receive_message(
        &mut self,
        version: MessageVersion,
        message: &Message,
        failure: Option<Failure>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        self.pair_and_store(version, message, failure, batch)?;
        self.tell_own_directory(version, batch)
    }

    /// Such a record is of format 1. It was partitioned by its `on` value as it was written.
    ///
    /// The directory has not been told of it.
    fn receive_without_envelope(
        &mut self,
        side: Side,
        mut message: Message,
        failure: Option<Failure>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        if let Some(failure) = failure {
            return self.stage.settings.reject(self.stage.part, side, &message, failure, batch);
        }

        let time = message.record.timestamp.unwrap_or(batch.info.now);
        let route = self.stage.router.route(
            side,
            &message,
            format_1_serial(&message.origin),
            time,
            self.stage.outbox.partitions,
        );
        let on_json = message.json().and_then(|json| self.stage.settings.on[side].field()?.find(json.bytes()));
        let (Route::ToGroup { version, on_value }, Some(on_json)) = (route, on_json) else {
            self.stage.settings.count_filtered(self.stage.part, side, &message, batch);
            return Ok(());
        };

        self.stage.partition = partition_of(object::as_text(on_json).as_bytes(), self.stage.outbox.partitions);
        if version.partition == self.stage.partition {
            self.pair_and_store(version, &message, None, batch)?;
            return self.report_to_directory(version, batch);
        }
        match self.stage.outbox.send_message(version, Some(on_value), &mut message, batch)? {
            Ok(()) => Ok(()),
            Err(failure) => self.stage.settings.reject(self.stage.part, side, &message, failure, batch),
        }
    }

    /// Removes the messages that came with a tombstone's key, as far as this partition knows of them.
    fn delete(&mut self, side: Side, tombstone: &Message, batch: &mut BatchContext) -> Result<(), Halt> {
        let Some(key) = &tombstone.record.key else { return Ok(()) };

        for version in self.stage.versions_to_delete(side, &object::short_hash(key), tombstone.ordinal, batch)? {
            self.stage.members(batch)?.remove(&version)?;
            if version.is_in_directory() {
                self.notify(Notice::Removed(version), batch)?;
            }
        }

        // A message whose key is its `_id` is not in the index. The partition with its entry in the directory finds it.
        let Some(identity) = identity::of_key(key) else { return Ok(()) };
        let id = MessageId { identity, side };
        if self.stage.router.directory_has_keys_of(side)
            && self.stage.outbox.directory_partition(id) == self.stage.partition
        {
            let outdated = directory::remove_keyed_by_id(batch.store()?, id)?;
            self.notify_outdated(outdated, batch)?;
        }
        Ok(())
    }

    fn apply_notice(&mut self, notice: Notice, batch: &mut BatchContext) -> Result<(), Halt> {
        match notice {
            Notice::Sent(version) => {
                let expiry = self.stage.settings.expiry(version.time, batch.info.now);
                let outdated = directory::add(batch.store()?, version, expiry)?;
                // The directory must expire too in a partition that has no groups.
                batch.store()?.advance_record_time(version.time);
                self.notify_outdated(outdated, batch)?;
            }
            Notice::Unjoined(id) => {
                let outdated = directory::remove_all(batch.store()?, id)?;
                self.notify_outdated(outdated, batch)?;
            }
            Notice::Removed(version) => directory::forget(batch.store()?, version)?,
            Notice::Outdated(version) => self.stage.members(batch)?.remove_outdated(&version)?,
            // Only a left or outer join sends this.
            Notice::Replaced { .. } => {}
        }
        Ok(())
    }
}

impl InnerStage<'_> {
    /// Pairs a message with the other side's, and stores it unless it fails. What it replaces goes either way.
    fn pair_and_store(
        &mut self,
        version: MessageVersion,
        message: &Message,
        failure: Option<Failure>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        let side = version.id.side;
        // A message that a migration has moved here was counted when it first came.
        if version.serial.age != Age::StoredInFormat1 {
            self.stage.part.note_input(Some(&self.stage.settings.input_subparts[side]), message, batch);
        }

        let group = Group::read(batch.store()?, version.group)?;
        let paired = match failure {
            Some(failure) => Err(failure),
            None => self.pair(version, message, &group, batch)?,
        };
        let Paired { member, pairs } = match paired {
            Ok(paired) => paired,
            Err(failure) => {
                self.stage.members(batch)?.replace(group, &version, None)?;
                return self.stage.part.fail(message, failure, FailureSite::JoinSide(side), batch);
            }
        };

        self.stage.members(batch)?.replace(group, &version, Some(member))?;
        batch.store()?.advance_record_time(version.time);
        for pair in pairs {
            self.stage.emit(&self.stage.settings.output_subparts[side], pair, batch)?;
        }
        Ok(())
    }

    /// Makes a message's pairs, and changes nothing yet. The inner error is the message's alone.
    fn pair(
        &self,
        version: MessageVersion,
        message: &Message,
        group: &Group,
        batch: &mut BatchContext,
    ) -> Result<Result<Paired, Failure>, Halt> {
        let expiry = self.stage.settings.expiry(version.time, batch.info.now);
        let member = match self.stage.to_member(version, message, expiry, None, batch) {
            Ok(member) => member,
            Err(failure) => return Ok(Err(failure)),
        };
        let arrival = Arrival { part: self.stage.part, settings: self.stage.settings, message, member: &member };
        let matches = arrival.find_matches(group, |_| true, batch)?;
        let pairs = arrival.make_pairs(&matches, batch.info.topic_info);
        Ok(pairs.map(|pairs| Paired { member, pairs }))
    }

    /// Tells the directory of a message from format 1 that has been stored here.
    pub fn report_to_directory(&mut self, version: MessageVersion, batch: &mut BatchContext) -> Result<(), Halt> {
        if version.is_in_directory() {
            self.notify(Notice::Sent(version), batch)?;
        }
        Ok(())
    }

    fn notify_outdated(&mut self, versions: Vec<MessageVersion>, batch: &mut BatchContext) -> Result<(), Halt> {
        for version in versions {
            self.notify(Notice::Outdated(version), batch)?;
        }
        Ok(())
    }
}

/// A record of format 1 has no serial number, so its source partition and its offset there stand in for one.
fn format_1_serial(origin: &Origin) -> Serial {
    let Origin { topic, partition, offset } = origin;
    let source_hash = u128::from_be_bytes(object::short_hash(format!("{topic}/{partition}").as_bytes()));
    Serial { age: Age::QueuedInFormat1, sender: source_hash as u64, number: *offset as u64 }
}
