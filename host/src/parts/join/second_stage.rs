//! Handles one batch of an inner join's repartition topic: its messages, its tombstones and its notices.
//!
//! A left or outer join uses the steps that are public.

use super::encoding::Hash;
use super::envelope::{self, Content, Envelope, Notice, UnknownFormat};
use super::group::{self, Group};
use super::member::Member;
use super::member_store::MemberStore;
use super::outbox::Outbox;
use super::pairing::{Arrival, Pair};
use super::router::{Route, Router};
use super::settings::JoinSettings;
use super::timing::Timing;
use super::version::{Age, MessageId, MessageVersion, Scope, Serial};
use super::{directory, identity};
use crate::message::{Message, Origin, object};
use crate::parts::batch::BatchContext;
use crate::parts::context::PartContext;
use crate::parts::effects::Halt;
use crate::parts::failure::{Failure, FailureSite};
use crate::parts::partitioner::partition_of;
use crate::parts::side::Side;
use crate::state::{Expiry, StateError};
use crate::telemetry::Subpart;

/// Roughly the memory that the removal of a message takes.
pub const REMOVAL_BYTES: usize = 500;

/// The second stage's work on one batch.
pub struct SecondStage<'a> {
    pub settings: &'a JoinSettings,
    pub router: &'a Router,
    pub part: &'a PartContext,
    pub outbox: Outbox<'a>,
    /// The partition that the record in hand was read from.
    pub partition: i32,
    /// The pairs for the parts that read the join's stream.
    downstream: Vec<Message>,
}

/// A message that can be stored, with pairs that can be written.
struct Paired {
    member: Member,
    pairs: Vec<Pair>,
}

impl<'a> SecondStage<'a> {
    pub fn new(
        settings: &'a JoinSettings,
        router: &'a Router,
        part: &'a PartContext,
        batch: &BatchContext,
    ) -> Result<Self, Halt> {
        let topic = part.node.repartition.ok_or_else(|| StateError("a join has no repartition topic".into()))?;
        let outbox = Outbox::new(part, topic, batch.info.topic_info);
        Ok(Self { settings, router, part, outbox, partition: 0, downstream: Vec::new() })
    }

    /// Sends the notices that still wait, and gives the pairs for the parts that read the join's stream.
    pub fn finish(self, batch: &mut BatchContext) -> Result<Vec<Message>, Halt> {
        self.outbox.finish(batch)?;
        Ok(self.downstream)
    }

    /// Handles one record. `failure` is given if the record is known to fail, which its notices do not.
    pub fn receive(
        &mut self,
        side: Side,
        mut message: Message,
        failure: Option<Failure>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        self.outbox.ordinal = message.ordinal;
        let failure = failure.or_else(|| Failure::if_undecodable(&message));
        let Envelope { partition, content, notices } = match envelope::detach(&mut message.record.headers) {
            Ok(Some(envelope)) => envelope,
            Ok(None) => return self.receive_format_1(side, message, failure, batch),
            Err(UnknownFormat) => return self.reject_unknown_format(side, &message, batch),
        };
        self.partition = partition;

        for notice in notices {
            self.apply_notice(notice, batch)?;
        }

        match (content, failure) {
            (Content::Nothing, _) => {}
            (Content::Tombstone, None) => self.delete(side, &message, batch)?,
            (Content::Tombstone, Some(failure)) => self.settings.reject(self.part, side, &message, failure, batch)?,
            (Content::Message(version), failure) => {
                self.pair_and_store(version, &message, failure, batch)?;
                // The first stage sends no notice to a directory in the group's own partition.
                if version.is_in_directory() && self.outbox.directory_partition(version.id) == partition {
                    self.apply_notice(Notice::Sent(version), batch)?;
                }
            }
        }
        Ok(())
    }

    pub fn reject_unknown_format(&self, side: Side, message: &Message, batch: &mut BatchContext) -> Result<(), Halt> {
        let failure = Failure::new("it is in a format that this release of weir does not know");
        self.settings.reject(self.part, side, message, failure, batch)
    }

    /// Such a record was partitioned by its `on` value as it was written, and the directory has not been told of it.
    fn receive_format_1(
        &mut self,
        side: Side,
        mut message: Message,
        failure: Option<Failure>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        if let Some(failure) = failure {
            return self.settings.reject(self.part, side, &message, failure, batch);
        }

        let time = message.record.timestamp.unwrap_or(batch.info.now);
        let route = self.router.route(side, &message, format_1_serial(&message.origin), time, self.outbox.partitions);
        let on_json = message.json().and_then(|json| self.settings.on[side].find(json.bytes()));
        let (Route::ToGroup { version, on_value }, Some(on_json)) = (route, on_json) else {
            self.settings.count_filtered(self.part, side, &message, batch);
            return Ok(());
        };

        self.partition = partition_of(object::as_text(on_json).as_bytes(), self.outbox.partitions);
        if version.partition == self.partition {
            self.pair_and_store(version, &message, None, batch)?;
            return self.report_to_directory(version, batch);
        }
        match self.outbox.send_message(version, Some(on_value), &mut message, batch)? {
            Ok(()) => Ok(()),
            Err(failure) => self.settings.reject(self.part, side, &message, failure, batch),
        }
    }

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
            self.part.note_input(Some(&self.settings.input_subparts[side]), message, batch);
        }

        let group = Group::read(batch.store()?, version.group)?;
        let paired = match failure {
            Some(failure) => Err(failure),
            None => self.pair(version, message, &group, batch)?,
        };
        let Paired { member, pairs } = match paired {
            Ok(paired) => paired,
            Err(failure) => {
                self.members(batch)?.replace(group, &version, None)?;
                return self.part.fail(message, failure, FailureSite::JoinSide(side), batch);
            }
        };

        self.members(batch)?.replace(group, &version, Some(member))?;
        batch.store()?.advance_record_time(version.time);
        for pair in pairs {
            self.emit(&self.settings.output_subparts[side], pair, batch)?;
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
        let expiry = self.settings.expiry(version.time, batch.info.now);
        let member = match self.to_member(version, message, expiry, None, batch) {
            Ok(member) => member,
            Err(failure) => return Ok(Err(failure)),
        };
        let arrival = Arrival { part: self.part, settings: self.settings, message, member: &member };
        let matches = arrival.find_matches(group, |_| true, batch)?;
        let pairs = arrival.make_pairs(&matches, batch.info.topic_info);
        Ok(pairs.map(|pairs| Paired { member, pairs }))
    }

    pub fn emit(&mut self, subpart: &Subpart, pair: Pair, batch: &mut BatchContext) -> Result<(), Halt> {
        let Pair { message, record, link } = pair;
        self.part.note_output(subpart, &message, link.as_slice(), batch);
        match record {
            Some(record) => {
                batch.charge_memory(message.ordinal, self.part.encoding_bytes(&record))?;
                self.part.stage_output(&message, record, batch)?;
            }
            None => batch.check_memory(message.ordinal)?,
        }
        if self.part.node.is_read {
            self.downstream.push(message);
        }
        Ok(())
    }

    /// A message as it is to be stored, if the changelog will take it.
    pub fn to_member(
        &self,
        version: MessageVersion,
        message: &Message,
        expiry: Expiry,
        timing: Option<Timing>,
        batch: &BatchContext,
    ) -> Result<Member, Failure> {
        let Some(json) = message.json() else { return Err(Failure::new("it has no value")) };
        let text = json.bytes().clone();
        let key_hash = match version.scope {
            // A tombstone finds it through the directory, so it needs no entry in the index of keys. In a left or outer
            // join its window could close before the directory's notice has come.
            Scope::AnywhereByKey if timing.is_none() => None,
            _ => message.record.key.as_deref().map(object::short_hash),
        };
        let span = self.part.telemetry.tracer.as_ref().and_then(|tracer| tracer.link_to(message));
        let member = Member { version, key_hash, span, timing: timing.map(Box::new), expiry, text };

        if let Some(changelog) = self.part.node.changelog {
            self.part.check_writable(
                changelog,
                group::MAX_RECORD_OVERHEAD + member.own_size(),
                batch.info.topic_info,
            )?;
        }
        Ok(member)
    }

    /// Removes the messages that came with a tombstone's key, as far as this partition knows of them.
    fn delete(&mut self, side: Side, tombstone: &Message, batch: &mut BatchContext) -> Result<(), Halt> {
        let Some(key) = &tombstone.record.key else { return Ok(()) };

        for version in self.versions_to_delete(side, &object::short_hash(key), tombstone.ordinal, batch)? {
            self.members(batch)?.remove(&version)?;
            if version.is_in_directory() {
                self.notify(Notice::Removed(version), batch)?;
            }
        }

        // A message whose key is its `_id` is not in the index. The partition with its entry in the directory finds it.
        let Some(identity) = identity::of_key(key) else { return Ok(()) };
        let id = MessageId { identity, side };
        if self.router.directory_has_keys_of(side) && self.outbox.directory_partition(id) == self.partition {
            let outdated = directory::remove_keyed_by_id(batch.store()?, id)?;
            self.notify_outdated(outdated, batch)?;
        }
        Ok(())
    }

    /// The versions that the index has for a tombstone's key. The batch is charged for their removal.
    pub fn versions_to_delete(
        &self,
        side: Side,
        key_hash: &Hash,
        ordinal: usize,
        batch: &mut BatchContext,
    ) -> Result<Vec<MessageVersion>, Halt> {
        // One more than the budget allows is enough to find that there are too many.
        let limit = self.part.limits.batch_output / REMOVAL_BYTES + 1;
        let indexed = self.members(batch)?.versions_with_key(side, key_hash, limit)?;
        batch.charge_and_check_time(ordinal, indexed.len() * REMOVAL_BYTES)?;
        Ok(indexed)
    }

    /// Acts on a notice that is for this partition.
    fn apply_notice(&mut self, notice: Notice, batch: &mut BatchContext) -> Result<(), Halt> {
        match notice {
            Notice::Sent(version) => {
                let expiry = self.settings.expiry(version.time, batch.info.now);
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
            Notice::Outdated(version) => self.members(batch)?.remove_outdated(&version)?,
            // Only a left or outer join sends this.
            Notice::Replaced { .. } => {}
        }
        Ok(())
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

    /// Sends a notice to its partition. One for this partition takes effect at once.
    fn notify(&mut self, notice: Notice, batch: &mut BatchContext) -> Result<(), Halt> {
        if self.outbox.partition_for(&notice) == self.partition {
            self.apply_notice(notice, batch)
        } else {
            self.outbox.queue(notice, batch)
        }
    }

    pub fn members<'b>(&self, batch: &'b mut BatchContext) -> Result<MemberStore<'b>, StateError> {
        let max_record_bytes = self.part.max_changelog_record(batch.info.topic_info);
        Ok(MemberStore { store: batch.store()?, max_record_bytes })
    }
}

/// A record of format 1 has no serial number, so its source partition and its offset there stand in for one.
fn format_1_serial(origin: &Origin) -> Serial {
    let Origin { topic, partition, offset } = origin;
    let source_hash = u128::from_be_bytes(object::short_hash(format!("{topic}/{partition}").as_bytes()));
    Serial { age: Age::QueuedInFormat1, sender: source_hash as u64, number: *offset as u64 }
}
