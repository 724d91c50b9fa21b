//! Inner, many-to-many joins.
//!
//! A stored message's key is `l` or `r`, then 16 bytes each of the SHA-256 of its `on` value and of
//! its identity. Its value is its timestamp, big-endian, and its JSON text.

use std::borrow::Cow;

use bytes::Bytes;

use super::effects::{Halt, Turn};
use super::keyed;
use super::seat::{Failure, Seat};
use crate::manifest;
use crate::message::object::{self, Object};
use crate::message::{Body, Message, Outgoing, TopicId};
use crate::state::{Expiry, Store};
use crate::telemetry::Subpart;

const SIDES: [&[u8]; 2] = [b"l", b"r"];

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
            let sent = match (self.on(side, &message), &message.body) {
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

    fn on<'m>(&self, side: usize, message: &'m Message) -> Option<Cow<'m, str>> {
        self.spec.on[side].find(message.json()?.bytes()).map(object::as_text)
    }

    /// Pairs a message with the other side's, and stores it unless it fails.
    fn arrive(
        &self,
        seat: &Seat,
        side: usize,
        message: &Message,
        turn: &mut Turn,
    ) -> Result<Result<Pairs, Failure>, Halt> {
        let (Some(text), Some(on)) = (message.json().map(|json| json.bytes()), self.on(side, message)) else {
            return Ok(seat.undecodable(message).map_or(Ok(Vec::new()), Err));
        };
        let (facts, now) = (turn.conditions.facts, turn.conditions.now);
        let (object, time) = (Object::parse(text), message.record.timestamp.unwrap_or(now));
        let window = self.spec.window.map(|window| window.as_millis() as u64);
        let on_hash = object::short_hash(on.as_bytes());

        let (mut matches, mut size) = (Vec::new(), 0);
        turn.store()?.scan(&[SIDES[1 - side], &on_hash].concat(), |stored| {
            let is_near =
                |stamp: &[u8; 8]| window.is_none_or(|window| i64::from_be_bytes(*stamp).abs_diff(time) <= window);
            if stored.first_chunk().is_some_and(is_near) {
                size += stored.len() + text.len();
                matches.push(stored.slice(8..));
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

        let (id, key) = (object::quote(&on), Bytes::copy_from_slice(on.as_bytes()));
        let pair = |other: &Bytes| {
            let [left, right] = if side == 0 { [text, other] } else { [other, text] };
            let mut joined = Object::default();
            joined.set("_id", &id).set("left", left).set("right", right).copy(&object, "_corr").copy(&object, "_jwt");
            let joined = seat
                .limits
                .message()
                .parse(joined.write())
                .map_err(|error| Failure::new(format!("a pair is {error}")))?;
            let mut pair = message.with_value(joined);
            pair.record.key = Some(key.clone());
            let record = seat.wiring.to_topic.map(|topic| seat.record(topic, &pair, facts)).transpose()?;
            Ok((pair, record))
        };
        let stored_key: Bytes = [SIDES[side], &on_hash, &identity(&object, message)].concat().into();
        let stored_size = Store::OVERHEAD + stored_key.len() + 8 + text.len();
        let admitted =
            seat.wiring.changelog.map_or(Ok(()), |changelog| seat.admit(changelog, stored_size, true, facts));
        let pairs = admitted.and_then(|()| matches.iter().map(pair).collect::<Result<Pairs, Failure>>());
        if pairs.is_ok() {
            let kept = |window: u64| Expiry::after(window as i64 + self.spec.grace.as_millis() as i64, now, time);
            let store = turn.store()?;
            store.saw_record_time(time);
            store.put(stored_key, &[&time.to_be_bytes()[..], text].concat(), window.map_or(Expiry::NEVER, kept));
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
