//! Inner, many-to-many joins.

mod group;

use bytes::Bytes;

use self::group::{Group, Member};
use super::effects::{Halt, Turn};
use super::keyed;
use super::seat::{Failure, Seat};
use crate::manifest;
use crate::message::object::{self, Object};
use crate::message::{Body, Message, Outgoing, TopicId};
use crate::state::Expiry;
use crate::telemetry::Subpart;

pub struct Join {
    spec: manifest::Join,
    entered: [Subpart; 2],
    left: [Subpart; 2],
}

type Pairs = Vec<(Message, Option<Outgoing>)>;

impl Join {
    pub fn new(seat: &Seat, spec: &manifest::Join) -> Self {
        let subparts = |names: [&str; 2]| names.map(|name| seat.voice.subpart(name));
        Self {
            spec: spec.clone(),
            entered: subparts(["left.in", "right.in"]),
            left: subparts(["left.out", "right.out"]),
        }
    }

    /// The first stage. Both sides go into one topic, which fixes the order of their arrival.
    pub fn repartition(
        &self,
        seat: &Seat,
        topic: TopicId,
        side: usize,
        messages: Vec<Message>,
        turn: &mut Turn,
    ) -> Result<(), Halt> {
        for message in messages {
            let on = message.json().and_then(|json| self.spec.on[side].find(json.bytes()));
            let sent = match (on.map(object::as_text), &message.body) {
                (Some(on), _) => {
                    keyed::send(seat, topic, Some(on.into_owned().into()), side, &message, turn).map_err(Some)
                }
                (None, Body::Tombstone) => {
                    turn.effects.tally.add(&seat.tombstones, 1);
                    continue;
                }
                (None, _) => Err(seat.undecodable(&message)),
            };
            if let Err(failure) = sent {
                seat.note(&self.entered[side], [&message], turn);
                match failure {
                    Some(failure) => seat.fail(&message, failure, (Some(side), None), turn)?,
                    None => turn.effects.tally.add(&seat.filtered, 1),
                }
            }
        }
        Ok(())
    }

    pub fn process(
        &self,
        seat: &Seat,
        arrivals: impl Iterator<Item = (usize, Message)>,
        turn: &mut Turn,
    ) -> Result<Vec<Message>, Halt> {
        let mut stream = Vec::new();
        for (side, message) in arrivals {
            seat.note(&self.entered[side], [&message], turn);
            match self.arrive(seat, side, &message, turn)? {
                Err(failure) => seat.fail(&message, failure, (Some(side), None), turn)?,
                Ok(pairs) => {
                    for (pair, record) in pairs {
                        seat.note(&self.left[side], [&pair], turn);
                        turn.records.extend(record.map(|record| (pair.ordinal, record)));
                        stream.extend(seat.is_read.then_some(pair));
                    }
                }
            }
        }
        Ok(stream)
    }

    /// Brings some of a partition's state up to this release's format. Says whether all of it is.
    pub fn migrate(&self, _seat: &Seat, _partition: i32, _turn: &mut Turn) -> Result<bool, Halt> {
        Ok(true)
    }

    /// Pairs a message with the other side's, and stores it unless it fails.
    fn arrive(
        &self,
        seat: &Seat,
        side: usize,
        message: &Message,
        turn: &mut Turn,
    ) -> Result<Result<Pairs, Failure>, Halt> {
        let text = message.json().map(|json| json.bytes());
        let object = text.map(|text| Object::parse(text)).unwrap_or_default();
        let (Some(text), Some(on)) = (text, self.spec.on[side].find_in(&object).map(object::as_text)) else {
            return Ok(seat.undecodable(message).map_or(Ok(Vec::new()), Err));
        };
        let (facts, now) = (turn.conditions.facts, turn.conditions.now);
        let time = message.record.timestamp.unwrap_or(now);
        let window = self.spec.window.map(|window| window.as_millis() as u64);

        let (group, mut matches, mut size) = (Group::read(turn.store()?, &on)?, Vec::new(), 0);
        group.visit(turn.store()?, 1 - side, |other_time, other| {
            if window.is_none_or(|window| other_time.abs_diff(time) <= window) {
                size += other.len() + text.len();
                matches.push(other);
            }
            size <= seat.limits.batch_output
        })?;
        turn.spend(message.ordinal, size)?;
        if size > seat.limits.batch_output {
            seat.voice.logger.passed("batchOutput");
            return Ok(Err(Failure::new(format!(
                "its pairs come to more than {} bytes (limits.batchOutput)",
                seat.limits.batch_output
            ))));
        }

        let pair = |other: &Bytes| {
            let id = object::quote(&on);
            let [left, right] = if side == 0 { [text, other] } else { [other, text] };
            let mut joined = Object::default();
            joined.set("_id", &id).set("left", left).set("right", right).copy(&object, "_corr").copy(&object, "_jwt");
            let joined = seat
                .limits
                .message()
                .parse(joined.write())
                .map_err(|error| Failure::new(format!("a pair is {error}")))?;
            let mut pair = message.with_value(joined);
            pair.record.key = Some(Bytes::copy_from_slice(on.as_bytes()));
            let record = seat.wiring.to_topic.map(|topic| seat.record(topic, &pair, facts)).transpose()?;
            Ok((pair, record))
        };
        let stored_size = group::OVERHEAD + text.len();
        let admitted =
            seat.wiring.changelog.map_or(Ok(()), |changelog| seat.admit(changelog, stored_size, true, facts));
        let pairs = admitted.and_then(|()| matches.iter().map(pair).collect::<Result<Pairs, Failure>>());
        if pairs.is_ok() {
            let kept = |window: u64| Expiry::after(window as i64 + self.spec.grace.as_millis() as i64, now, time);
            let store = turn.store()?;
            store.saw_record_time(time);
            let (identity, expiry) = (identity(&object, message), window.map_or(Expiry::NEVER, kept));
            group.add(store, Member { side, identity, expiry, time, text: text.clone() }, seat.largest_change(facts));
        }
        Ok(pairs)
    }
}

/// A message with no `_id` replaces no other.
fn identity(object: &Object, message: &Message) -> [u8; 16] {
    match object.get("_id") {
        Some(id) => object::content_hash(id),
        None => object::short_hash(&[message.origin.to_string().as_bytes(), &object.write()].concat()),
    }
}
