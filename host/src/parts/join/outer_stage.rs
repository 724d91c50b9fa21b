//! The second stage of a left or outer join: it pairs messages as they come, and keeps them until their windows close.

use super::directory;
use super::envelope::Notice;
use super::group::Group;
use super::member::Member;
use super::open_members::OpenMembers;
use super::pairing::{Arrival, Pair};
use super::receiver::Receiver;
use super::second_stage::{REMOVAL_BYTES, SecondStage};
use super::settings::OuterSettings;
use super::timing::{Timing, overlap, span_start};
use super::unmatched;
use super::version::MessageVersion;
use crate::message::{Message, object};
use crate::parts::batch::BatchContext;
use crate::parts::effects::Halt;
use crate::parts::failure::{Failure, FailureSite};
use crate::parts::repartition;
use crate::parts::side::Side;
use crate::parts::time::{Closed, Due};
use crate::state::{Expiry, StateError};

/// The work of a left or outer join on one batch.
pub struct OuterStage<'a> {
    pub stage: SecondStage<'a>,
    outer: &'a OuterSettings,
    closed: Closed,
}

/// A message that can be stored, with pairs that can be written.
struct Paired {
    member: Member,
    pairs: Vec<Pair>,
    /// The stored messages for which these are the first pairs.
    newly_paired: Vec<Member>,
}

impl<'a> Receiver<'a> for OuterStage<'a> {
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
        let is_replayed_as_unmatched = message.is_due && failure.is_none();
        if is_replayed_as_unmatched {
            return unmatched::emit(&mut self.stage, self.outer, version.id.side, message, batch);
        }
        self.pair_and_store(version, message, failure, batch)
    }

    /// Every release that has had left and outer joins writes envelopes.
    fn receive_without_envelope(
        &mut self,
        side: Side,
        message: Message,
        _: Option<Failure>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        self.stage.reject_unknown_format(side, &message, batch)
    }

    /// Ends the messages that came with a tombstone's key. Every partition gets the tombstone, and has its own index.
    fn delete(&mut self, side: Side, tombstone: &Message, batch: &mut BatchContext) -> Result<(), Halt> {
        let Some(key) = &tombstone.record.key else { return Ok(()) };
        let timestamp = tombstone.source_timestamp.unwrap_or(batch.info.now);
        let (closed_until, window) = (self.closed.until(tombstone), self.outer.window);

        for version in self.stage.versions_to_delete(side, &object::short_hash(key), tombstone.ordinal, batch)? {
            // A tombstone has no field for `time`, so its timestamp is shifted as the message's was.
            let at = |timing: &Timing| span_start(timestamp.saturating_sub(timing.shift), closed_until, window);
            self.members(batch)?.replace(&version, at)?;
        }
        Ok(())
    }

    fn apply_notice(&mut self, notice: Notice, batch: &mut BatchContext) -> Result<(), Halt> {
        match notice {
            Notice::Sent(version) => {
                let expiry = self.stage.settings.expiry(version.time, batch.info.now);
                let rivals = directory::add_by_time(batch.store()?, version, expiry)?;
                batch.store()?.advance_record_time(version.time);
                // A group sees for itself which of its versions is the later.
                if let Some([earlier, later]) = rivals.filter(|[earlier, later]| earlier.group != later.group) {
                    self.notify(Notice::Replaced { version: earlier, at: later.time }, batch)?;
                }
            }
            Notice::Replaced { version, at } => self.members(batch)?.replace(&version, |_| at)?,
            // Only an inner join sends these.
            Notice::Unjoined(_) | Notice::Removed(_) | Notice::Outdated(_) => {}
        }
        Ok(())
    }
}

impl<'a> OuterStage<'a> {
    pub fn new(stage: SecondStage<'a>, outer: &'a OuterSettings, batch: &mut BatchContext) -> Result<Self, Halt> {
        Ok(Self { closed: stage.part.closed(batch)?, stage, outer })
    }

    /// Removes the messages whose windows have closed, and emits the unmatched ones. Says how many it has removed.
    pub fn fire(&mut self, due: Due, batch: &mut BatchContext) -> Result<usize, Halt> {
        let entries = batch.store()?.due(due.queue, due.until, due.limit)?;
        for (ordinal, entry) in entries.iter().enumerate() {
            let member = self.members(batch)?.take(entry)?;
            batch.charge_and_check_time(ordinal, REMOVAL_BYTES + member.max_size())?;
            unmatched::close(&mut self.stage, self.outer, &member, ordinal, batch)?;
        }
        Ok(entries.len())
    }

    /// Pairs a message with the other side's, and stores it unless it fails. Unless it is late, it replaces either way.
    fn pair_and_store(
        &mut self,
        version: MessageVersion,
        message: &Message,
        failure: Option<Failure>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        let (part, side) = (self.stage.part, version.id.side);
        part.note_input(Some(&self.stage.settings.input_subparts[side]), message, batch);

        let closed_until = self.closed.until(message);
        if version.time <= closed_until {
            return match failure {
                Some(failure) => part.fail(message, failure, FailureSite::JoinSide(side), batch),
                None => part.handle_late(message, FailureSite::JoinSide(side), batch),
            };
        }

        self.tell_own_directory(version, batch)?;

        let mut group = Group::read(batch.store()?, version.group)?;
        let paired = match failure {
            Some(failure) => Err(failure),
            None => self.pair(version, message, closed_until, &group, batch)?,
        };
        let Paired { member, pairs, newly_paired } = match paired {
            Ok(paired) => paired,
            Err(failure) => {
                self.members(batch)?.add(group, &version, closed_until, None)?;
                return part.fail(message, failure, FailureSite::JoinSide(side), batch);
            }
        };

        let mut members = self.members(batch)?;
        for other in newly_paired {
            members.note_paired(&mut group, other)?;
        }
        members.add(group, &version, closed_until, Some(member))?;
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
        closed_until: i64,
        group: &Group,
        batch: &mut BatchContext,
    ) -> Result<Result<Paired, Failure>, Halt> {
        let SecondStage { part, settings, .. } = self.stage;
        let window = self.outer.window;

        let is_end_traced = part.telemetry.has_full_detail() && message.sampled_trace().is_some();
        let has_unmatched_end = self.outer.unmatched_subparts[version.id.side].is_some() || is_end_traced;
        let shift = message.source_timestamp.map_or(0, |timestamp| timestamp.saturating_sub(version.time));
        let timing = Timing::new(closed_until, shift, has_unmatched_end.then(|| repartition::pack(message)));
        let span = timing.span(version.time, window);
        let mut member = match self.stage.to_member(version, message, Expiry::NEVER, Some(timing), batch) {
            Ok(member) => member,
            Err(failure) => return Ok(Err(failure)),
        };

        let mut newly_paired = Vec::new();
        let is_match = |other: &Member| {
            let Some(timing) = &other.timing else { return false };
            let is_match = overlap(&span, &timing.span(other.version.time, window));
            if is_match && timing.unmatched.is_some() {
                newly_paired.push(other.clone());
            }
            is_match
        };
        let arrival = Arrival { part, settings, message, member: &member };
        let matches = arrival.find_matches(group, is_match, batch)?;
        let pairs = arrival.make_pairs(&matches, batch.info.topic_info);

        if !matches.is_empty() {
            member.timing_mut()?.unmatched = None;
        }
        Ok(pairs.map(|pairs| Paired { member, pairs, newly_paired }))
    }

    fn members<'b>(&self, batch: &'b mut BatchContext) -> Result<OpenMembers<'b>, StateError> {
        Ok(OpenMembers { members: self.stage.members(batch)?, window: self.outer.window })
    }
}
