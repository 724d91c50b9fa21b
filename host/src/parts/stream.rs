//! Streams and merges.

use std::sync::Arc;

use bytes::Bytes;

use super::effects::{Halt, Turn};
use super::guest_run::Run;
use super::seat::{Failure, Seat};
use super::{TopicFacts, keyed};
use crate::manifest;
use crate::message::{Body, FieldPath, Message, Outgoing, TopicId, object};
use crate::sandbox::{Guest, Output};
use crate::telemetry::{Subpart, cut};

pub struct Stream {
    guest: Option<Guest>,
    rules: Rules,
}

struct Rules {
    /// A merge has none.
    entered: Option<Subpart>,
    left: Subpart,
    routes: Vec<String>,
    key_by: Option<FieldPath>,
    is_converter: bool,
}

/// An output that is known to be writable.
struct Emitted {
    message: Message,
    record: Option<Outgoing>,
    is_routed: bool,
}

/// An input's outputs. Most have one, which then needs no list.
type Outputs = (Option<Emitted>, Vec<Emitted>);

impl Stream {
    pub fn new(seat: &Seat, stream: &manifest::Stream, guest: Option<Guest>) -> Self {
        let rules = Rules {
            entered: Some(seat.voice.subpart("in")),
            left: seat.voice.subpart("out"),
            routes: stream.routes.iter().map(|(name, _)| name.clone()).collect(),
            key_by: stream.key_by.clone(),
            is_converter: stream.privileged,
        };
        Self { guest, rules }
    }

    pub fn merge(seat: &Seat) -> Self {
        let rules = Rules {
            entered: None,
            left: seat.voice.subpart("merged"),
            routes: Vec::new(),
            key_by: None,
            is_converter: false,
        };
        Self { guest: None, rules }
    }

    pub fn guests(&mut self) -> &mut [Guest] {
        self.guest.as_mut_slice()
    }

    /// The first stage of a stream that has state or `keyBy`.
    pub fn repartition(
        &self,
        seat: &Seat,
        topic: TopicId,
        messages: Vec<Message>,
        turn: &mut Turn,
    ) -> Result<(), Halt> {
        for message in messages {
            let key = seat.undecodable(&message).map_or_else(|| self.rules.key(&message), Err);
            if let Err(failure) = key.and_then(|key| keyed::send(seat, topic, key, 0, &message, turn)) {
                self.rules.enter(seat, std::slice::from_ref(&message), turn);
                seat.fail(&message, failure, (None, None), turn)?;
            }
        }
        Ok(())
    }

    /// Gives the part's own stream.
    pub fn process(&mut self, seat: &Seat, messages: Vec<Message>, turn: &mut Turn) -> Result<Vec<Message>, Halt> {
        self.rules.enter(seat, &messages, turn);
        let mut stream = Vec::with_capacity(if seat.is_read { messages.len() } else { 0 });
        if self.guest.is_some() && messages.iter().all(|message| message.json().is_some()) {
            self.call(seat, messages, &mut stream, turn)?;
            return Ok(stream);
        }
        let mut objects = Vec::new();
        for message in messages {
            if self.guest.is_some() && message.json().is_some() {
                objects.push(message);
                continue;
            }
            self.call(seat, std::mem::take(&mut objects), &mut stream, turn)?;
            let record =
                || seat.wiring.to_topic.map(|topic| seat.record(topic, &message, turn.conditions.facts)).transpose();
            match seat.undecodable(&message).map_or_else(record, Err) {
                Ok(record) => self.rules.leave(seat, Emitted { message, record, is_routed: false }, &mut stream, turn),
                Err(failure) => seat.fail(&message, failure, (None, None), turn)?,
            }
        }
        self.call(seat, objects, &mut stream, turn)?;
        Ok(stream)
    }

    fn call(
        &mut self,
        seat: &Seat,
        messages: Vec<Message>,
        stream: &mut Vec<Message>,
        turn: &mut Turn,
    ) -> Result<(), Halt> {
        let Some(guest) = self.guest.as_mut().filter(|_| !messages.is_empty()) else { return Ok(()) };
        let (messages, rules, facts) = (Arc::new(messages), &self.rules, turn.conditions.facts);
        let judge = |index: usize, outputs: &[Output]| -> Result<Outputs, Failure> {
            let mut emitted = outputs.iter().map(|output| rules.emit(seat, &messages[index], output, facts));
            Ok((emitted.next().transpose()?, emitted.collect::<Result<_, _>>()?))
        };
        let spans_before = turn.effects.spans.len();
        let verdicts = Run { guest, seat, messages: &messages, states: &[], judge }.verdicts(turn)?;
        rules.left.count((turn.effects.spans.len() - spans_before) as u64, &mut turn.effects.tally);
        turn.records.reserve(messages.len());
        for (message, verdict) in messages.iter().zip(verdicts) {
            match verdict {
                Ok(_) if rules.is_converter => {}
                Ok((None, _)) => turn.effects.tally.add(&seat.filtered, 1),
                Ok((Some(first), rest)) => {
                    rules.leave(seat, first, stream, turn);
                    rest.into_iter().for_each(|emitted| rules.leave(seat, emitted, stream, turn));
                }
                Err(failure) => seat.fail(message, failure, (None, Some(guest.digest())), turn)?,
            }
        }
        Ok(())
    }
}

impl Rules {
    fn enter(&self, seat: &Seat, messages: &[Message], turn: &mut Turn) {
        self.entered.iter().for_each(|entered| seat.note(entered, messages, turn));
    }

    #[inline]
    fn leave(
        &self,
        seat: &Seat,
        Emitted { message, record, is_routed }: Emitted,
        stream: &mut Vec<Message>,
        turn: &mut Turn,
    ) {
        seat.note(&self.left, [&message], turn);
        turn.records.extend(record.map(|record| (message.ordinal, record)));
        if seat.is_read && !is_routed {
            stream.push(message);
        }
    }

    /// What to partition by.
    fn key(&self, message: &Message) -> Result<Option<Bytes>, Failure> {
        match (&self.key_by, &message.body) {
            (Some(path), Body::Object(object)) => {
                let text = object::as_text(
                    path.find(object.bytes())
                        .ok_or_else(|| Failure::new(format!("it has no {path} to be keyed by")))?,
                );
                Ok(Some(if self.is_converter { text.to_ascii_lowercase() } else { text.into_owned() }.into()))
            }
            (_, Body::Tombstone) if self.is_converter => Err(Failure::new("it is a tombstone")),
            _ => Ok(message.record.key.clone()),
        }
    }

    #[inline]
    fn emit(&self, seat: &Seat, input: &Message, output: &Output, facts: &[TopicFacts]) -> Result<Emitted, Failure> {
        let value = match input.json().filter(|json| *json.bytes() == output.value) {
            Some(unchanged) => unchanged.clone(),
            None => (seat.limits.message().parse(output.value.clone()))
                .map_err(|error| Failure::new(format!("an output is {error}")))?,
        };
        let (mut message, mut route) = (input.with_value(value), None);
        if let Some(changes) = &output.changes {
            let record = &mut message.record;
            changes.key.iter().for_each(|key| record.key.clone_from(key));
            changes.headers.iter().for_each(|headers| record.headers.clone_from(headers));
            record.timestamp = changes.timestamp.or(record.timestamp);
            if let Some(time @ ..1) = changes.timestamp {
                return Err(Failure::new(format!("an output has the timestamp {time}, which is not after 1970")));
            }
            route = changes.route.as_deref().map(|name| self.route(seat, name)).transpose()?;
        }
        let record = route.or(seat.wiring.to_topic).map(|topic| seat.record(topic, &message, facts)).transpose()?;
        Ok(Emitted { message, record, is_routed: route.is_some() })
    }

    fn route(&self, seat: &Seat, name: &str) -> Result<TopicId, Failure> {
        let place = self.routes.iter().position(|route| route == name);
        let undeclared = || Failure::new(format!("the route {:?} is not among the part's `routes`", cut(name, 128)));
        place.map(|place| seat.wiring.others[place]).ok_or_else(undeclared)
    }
}
