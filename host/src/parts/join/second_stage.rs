//! Handles one batch of a join's repartition topic.

use std::time::Duration;

use bytes::Bytes;

use super::envelope::{self, Content, Envelope, Notice, UnknownFormat};
use super::group::{self, Group, Member};
use super::label::{Age, Label, Name, Scope, Stamp};
use super::members::Members;
use super::migration::Stored;
use super::outbox::Outbox;
use super::sender::{Route, Sender};
use super::{damaged, directory, identity};
use crate::manifest;
use crate::message::object::{self, Object};
use crate::message::{Body, Json, Message, Origin, Outgoing, Record};
use crate::parts::effects::{BatchContext, Halt};
use crate::parts::keyed;
use crate::parts::seat::{Failure, PartContext};
use crate::state::{Expiry, StateError};
use crate::telemetry::Subpart;

/// Roughly the memory that a pair takes besides its text, and that the removal of a message takes.
const STEP_BYTES: usize = 500;

pub struct Rules {
    pub spec: manifest::Join,
    pub entered: [Subpart; 2],
    pub left: [Subpart; 2],
}

impl Rules {
    /// Counts a record as the part's input, and fails it.
    pub fn fail(
        &self,
        seat: &PartContext,
        side: usize,
        message: &Message,
        failure: Failure,
        turn: &mut BatchContext,
    ) -> Result<(), Halt> {
        seat.note(&self.entered[side], [message], turn);
        seat.fail(message, failure, (Some(side), None), turn)
    }

    fn expiry(&self, time: i64, now: i64) -> Expiry {
        let after = |window: Duration| Expiry::after(millis(window.saturating_add(self.spec.grace)), now, time);
        self.spec.window.map_or(Expiry::NEVER, after)
    }
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

type Pairs = Vec<(Message, Option<Outgoing>)>;

pub struct SecondStage<'a> {
    rules: &'a Rules,
    sender: &'a Sender,
    seat: &'a PartContext,
    outbox: Outbox<'a>,
    /// The one that the record in hand was read from.
    partition: i32,
    stream: Vec<Message>,
}

impl<'a> SecondStage<'a> {
    pub fn new(rules: &'a Rules, sender: &'a Sender, seat: &'a PartContext, turn: &BatchContext) -> Result<Self, Halt> {
        let topic = seat.wiring.repartition.ok_or_else(|| StateError("a join has no repartition topic".into()))?;
        let outbox = Outbox::new(seat, topic, turn.conditions.topic_info);
        Ok(Self { rules, sender, seat, outbox, partition: 0, stream: Vec::new() })
    }

    /// Gives the part's own stream.
    pub fn finish(self, turn: &mut BatchContext) -> Result<Vec<Message>, Halt> {
        self.outbox.finish(turn)?;
        Ok(self.stream)
    }

    /// `failure` is given if the record is known to fail.
    pub fn receive(
        &mut self,
        side: usize,
        mut message: Message,
        failure: Option<Failure>,
        turn: &mut BatchContext,
    ) -> Result<(), Halt> {
        self.outbox.ordinal = message.ordinal;
        let failure = failure.or_else(|| self.seat.undecodable(&message));
        let Envelope { partition, content, notices } = match envelope::open(&mut message.record.headers) {
            Ok(Some(envelope)) => envelope,
            Ok(None) => return self.receive_format_1(side, message, failure, turn),
            Err(UnknownFormat) => {
                let failure = Failure::new("it is in a format that this release of weir does not know");
                return self.rules.fail(self.seat, side, &message, failure, turn);
            }
        };
        self.partition = partition;
        notices.into_iter().try_for_each(|notice| self.obey(notice, turn))?;
        match (content, failure) {
            (Content::Nothing, _) => Ok(()),
            (Content::Tombstone, None) => self.delete(side, &message, turn),
            (Content::Tombstone, Some(failure)) => self.rules.fail(self.seat, side, &message, failure, turn),
            (Content::Message(label), failure) => {
                self.arrive(label, &message, failure, turn)?;
                let is_told_here = label.is_in_directory() && self.outbox.directory_of(label.name) == partition;
                if is_told_here { self.obey(Notice::Sent(label), turn) } else { Ok(()) }
            }
        }
    }

    /// Such a record was partitioned by its `on` value as it was written, and the directory has not been told of it.
    fn receive_format_1(
        &mut self,
        side: usize,
        mut message: Message,
        failure: Option<Failure>,
        turn: &mut BatchContext,
    ) -> Result<(), Halt> {
        if let Some(failure) = failure {
            return self.rules.fail(self.seat, side, &message, failure, turn);
        }
        let Origin { topic, partition, offset } = &message.origin;
        let source = u128::from_be_bytes(object::short_hash(format!("{topic}/{partition}").as_bytes()));
        let stamp = Stamp { age: Age::Queued, sender: source as u64, number: *offset as u64 };
        let time = message.record.timestamp.unwrap_or(turn.conditions.now);
        let route = self.sender.route(side, &message, stamp, time, self.outbox.partitions);
        let written = message.json().and_then(|json| self.rules.spec.on[side].find(json.bytes()));
        let (Route::ToGroup { label, on }, Some(written)) = (route, written) else {
            self.seat.note(&self.rules.entered[side], [&message], turn);
            turn.effects.counts.add(&self.seat.filtered, 1);
            return Ok(());
        };
        self.partition = keyed::partition_of(object::as_text(written).as_bytes(), self.outbox.partitions);
        if label.partition != self.partition {
            let sent = self.outbox.send_message(label, on, &mut message, turn)?;
            return sent.or_else(|failure| self.rules.fail(self.seat, side, &message, failure, turn));
        }
        self.arrive(label, &message, None, turn)?;
        self.report(label, turn)
    }

    /// Stores a message of format 1 anew, or sends it to the partition that its `on` value has now.
    pub fn adopt(&mut self, partition: i32, stored: Stored, turn: &mut BatchContext) -> Result<(), Halt> {
        let Stored { group, side, expiry, time, text } = stored;
        self.partition = partition;
        let object = Object::parse(&text);
        // Format 1 kept no key. By convention it is the `_id`.
        let key = object.get("_id").map(|id| Bytes::from(object::as_text(id).into_owned()));
        let (name, scope) = self.sender.name(side, &object, key.as_deref());
        let mut label = Label { group, name, scope, partition, stamp: self.sender.stamp(Age::Stored), time };
        // It stays where it is if it was stored under an earlier `on`.
        let is_stored_under = |on: &&[u8]| object::short_hash(object::as_text(on).as_bytes()) == group;
        let on = self.rules.spec.on[side].find_in(&object).filter(is_stored_under);
        let on = on.map(|on| Bytes::from(object::as_key(on).into_owned()));
        if let Some(on) = &on {
            (label.group, label.partition) = (object::short_hash(on), keyed::partition_of(on, self.outbox.partitions));
        }

        let body = Body::Object(Json::parse(text.clone(), usize::MAX).map_err(|_| damaged())?);
        let record = Record { key, value: Some(text.clone()), timestamp: Some(time), ..Record::default() };
        let origin = Origin { topic: format!("{}.changelog", self.seat.voice.part).into(), partition, offset: -1 };
        let mut message = Message { record, body, origin, ordinal: 0 };
        let outcome = match on.filter(|_| label.partition != partition) {
            Some(on) => self.outbox.send_message(label, on, &mut message, turn)?,
            None => match self.admit(label, &message, expiry, turn) {
                Ok(member) => {
                    let group = Group::read(turn.store()?, label.group)?;
                    self.members(turn)?.replace(group, &label, Some(member))?;
                    self.report(label, turn)?;
                    Ok(())
                }
                Err(failure) => Err(failure),
            },
        };
        outcome.or_else(|failure| self.seat.fail(&message, failure, (Some(side), None), turn))
    }

    /// Pairs a message with the other side's, and stores it unless it fails. What it replaces goes either way.
    fn arrive(
        &mut self,
        label: Label,
        message: &Message,
        failure: Option<Failure>,
        turn: &mut BatchContext,
    ) -> Result<(), Halt> {
        let side = label.name.side;
        if label.stamp.age != Age::Stored {
            self.seat.note(&self.rules.entered[side], [message], turn);
        }
        let (group, expiry) =
            (Group::read(turn.store()?, label.group)?, self.rules.expiry(label.time, turn.conditions.now));
        let outcome = match failure.map_or_else(|| self.admit(label, message, expiry, turn), Err) {
            Ok(member) => {
                let others = self.matches(&group, &member, message.ordinal, turn)?;
                self.pair(&member, message, &others, turn).map(|pairs| (member, pairs))
            }
            Err(failure) => Err(failure),
        };
        let (member, pairs) = match outcome {
            Ok(paired) => paired,
            Err(failure) => {
                self.members(turn)?.replace(group, &label, None)?;
                return self.seat.fail(message, failure, (Some(side), None), turn);
            }
        };
        self.members(turn)?.replace(group, &label, Some(member))?;
        turn.store()?.advance_record_time(label.time);
        for (pair, record) in pairs {
            self.seat.note(&self.rules.left[side], [&pair], turn);
            turn.records.extend(record.map(|record| (pair.ordinal, record)));
            self.stream.extend(self.seat.is_read.then_some(pair));
        }
        Ok(())
    }

    /// A message as it is to be stored, if the changelog will take it.
    fn admit(&self, label: Label, message: &Message, expiry: Expiry, turn: &BatchContext) -> Result<Member, Failure> {
        let text = message.json().ok_or_else(|| Failure::new("it has no value"))?.bytes().clone();
        if let Some(changelog) = self.seat.wiring.changelog {
            self.seat.admit(changelog, group::OVERHEAD + text.len(), true, turn.conditions.topic_info)?;
        }
        let key = message.record.key.as_deref().filter(|_| label.scope != Scope::AnywhereByKey);
        Ok(Member { label, key: key.map(object::short_hash), expiry, text })
    }

    /// The texts that an arrival pairs with.
    fn matches(
        &self,
        group: &Group,
        arrival: &Member,
        ordinal: usize,
        turn: &mut BatchContext,
    ) -> Result<Vec<Bytes>, Halt> {
        let Label { name, stamp, time, .. } = arrival.label;
        let around = |window| time.saturating_sub(window)..=time.saturating_add(window);
        let times = self.rules.spec.window.map(millis).map_or(i64::MIN..=i64::MAX, around);
        let (mut others, mut size) = (Vec::new(), 0);
        group.visit(turn.store()?, 1 - name.side, times, |other| {
            // What a migration moves has made its pairs, but for those with what came while it was on its way.
            if (stamp.age, other.label.stamp.age) != (Age::Stored, Age::Stored) {
                size += STEP_BYTES + other.text.len() + arrival.text.len();
                others.push(other.text.clone());
            }
            size <= self.seat.limits.batch_output
        })?;
        turn.spend(ordinal, size)?;
        Ok(others)
    }

    fn pair(
        &self,
        arrival: &Member,
        message: &Message,
        others: &[Bytes],
        turn: &BatchContext,
    ) -> Result<Pairs, Failure> {
        if others.is_empty() {
            return Ok(Vec::new());
        }
        let (seat, side, object) = (self.seat, arrival.label.name.side, Object::parse(&arrival.text));
        let path = &self.rules.spec.on[side];
        let on = object::as_key(path.find_in(&object).ok_or_else(|| Failure::new(format!("it has no {path}")))?);
        let (id, key) = (object::quote(&on), Bytes::copy_from_slice(on.as_bytes()));
        let pair = |other: &Bytes| {
            let [left, right] = if side == 0 { [&arrival.text, other] } else { [other, &arrival.text] };
            let mut joined = Object::default();
            joined.set("_id", &id).set("left", left).set("right", right).copy(&object, "_corr").copy(&object, "_jwt");
            let joined = seat.limits.message().parse(joined.write());
            let mut pair = message.with_value(joined.map_err(|error| Failure::malformed("a pair", &error))?);
            pair.record.key = Some(key.clone());
            let record = seat.wiring.to_topic.map(|topic| seat.record(topic, &pair, turn.conditions.topic_info));
            Ok((pair, record.transpose()?))
        };
        others.iter().map(pair).collect()
    }

    /// Removes what a tombstone's key has stored, as far as this partition knows of it.
    fn delete(&mut self, side: usize, tombstone: &Message, turn: &mut BatchContext) -> Result<(), Halt> {
        let Some(key) = &tombstone.record.key else { return Ok(()) };
        let most = self.seat.limits.batch_output / STEP_BYTES + 1;
        let labels = self.members(turn)?.with_key(side, &object::short_hash(key), most)?;
        turn.spend(tombstone.ordinal, labels.len() * STEP_BYTES)?;
        for label in labels {
            self.members(turn)?.remove(&label)?;
            if label.is_in_directory() {
                self.tell(Notice::Removed(label), turn)?;
            }
        }
        let name = identity::of_key(key).map(|identity| Name { identity, side });
        match name.filter(|&name| self.sender.lists_keys(side) && self.outbox.directory_of(name) == self.partition) {
            Some(name) => {
                let outdated = directory::remove_by_key(turn.store()?, name)?;
                self.tell_outdated(outdated, turn)
            }
            None => Ok(()),
        }
    }

    fn obey(&mut self, notice: Notice, turn: &mut BatchContext) -> Result<(), Halt> {
        let outdated = match notice {
            Notice::Sent(label) => {
                let expiry = self.rules.expiry(label.time, turn.conditions.now);
                let outdated = directory::add(turn.store()?, label, expiry)?;
                // The directory must expire too in a partition that has no groups.
                turn.store()?.advance_record_time(label.time);
                outdated
            }
            Notice::Unjoined(name) => directory::remove_all(turn.store()?, name)?,
            Notice::Removed(label) => return Ok(directory::forget(turn.store()?, label)?),
            Notice::Outdated(label) => return Ok(self.members(turn)?.remove_outdated(&label)?),
        };
        self.tell_outdated(outdated, turn)
    }

    /// Tells the directory of a message from format 1 that has been stored here.
    fn report(&mut self, label: Label, turn: &mut BatchContext) -> Result<(), Halt> {
        if label.is_in_directory() { self.tell(Notice::Sent(label), turn) } else { Ok(()) }
    }

    fn tell_outdated(&mut self, labels: Vec<Label>, turn: &mut BatchContext) -> Result<(), Halt> {
        labels.into_iter().try_for_each(|label| self.tell(Notice::Outdated(label), turn))
    }

    /// What is for this partition takes effect at once.
    fn tell(&mut self, notice: Notice, turn: &mut BatchContext) -> Result<(), Halt> {
        match self.outbox.destination(&notice) == self.partition {
            true => self.obey(notice, turn),
            false => self.outbox.post(notice, turn),
        }
    }

    fn members<'t>(&self, turn: &'t mut BatchContext) -> Result<Members<'t>, StateError> {
        let largest = self.seat.largest_change(turn.conditions.topic_info);
        Ok(Members { store: turn.store()?, largest })
    }
}
