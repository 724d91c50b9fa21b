//! Streams and merges.

use std::sync::Arc;

use bytes::Bytes;

use super::effects::{BatchContext, Halt, is_unordered};
use super::guest_run::Run;
use super::seat::{Failure, PartContext};
use super::{TopicInfo, keyed};
use crate::manifest;
use crate::message::Format;
use crate::message::{Body, FieldPath, Message, Outgoing, TopicId, object};
use crate::sandbox::{Guest, Output};
use crate::telemetry::{Subpart, cut};

/// So many messages get their event traces between two looks at the budget.
const TRACED_AT_ONCE: usize = 128;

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
    /// A tombstone that it wrote to its topic would come back to it.
    closes_loop: bool,
}

/// An output that is known to be writable.
struct Emitted {
    message: Message,
    record: Option<Outgoing>,
    is_routed: bool,
}

/// What decides whether a topic takes an output.
#[derive(Clone, Copy)]
struct Outlets<'a> {
    topic_info: &'a [TopicInfo],
    unordered: &'a [Option<Bytes>],
}

impl<'a> Outlets<'a> {
    fn of(turn: &BatchContext<'a>) -> Self {
        Self { topic_info: turn.conditions.topic_info, unordered: turn.unordered }
    }

    #[inline]
    fn record(self, seat: &PartContext, topic: TopicId, message: &Message) -> Result<Outgoing, Failure> {
        if self.topic_info[topic.0].needs_key && is_unordered(message, self.unordered) {
            let problem = "the topic is compacted, and `keyBy` does not keep the order of the input's key, so an \
                older value could replace a newer one; give outputs the `keyBy` value as their key, or remove `keyBy`";
            return Err(Failure { is_fatal: true, ..seat.cannot_write(topic, problem) });
        }
        seat.record(topic, message, self.topic_info)
    }
}

/// An input's outputs. Most have one, which then needs no list.
type Outputs = (Option<Emitted>, Vec<Emitted>);

impl Stream {
    pub fn new(seat: &PartContext, stream: &manifest::Stream, guest: Option<Guest>, closes_loop: bool) -> Self {
        let rules = Rules {
            entered: Some(seat.voice.subpart("in")),
            left: seat.voice.subpart("out"),
            routes: stream.routes.iter().map(|(name, _)| name.clone()).collect(),
            key_by: stream.key_by.clone(),
            is_converter: stream.privileged,
            closes_loop,
        };
        Self { guest, rules }
    }

    pub fn merge(seat: &PartContext, closes_loop: bool) -> Self {
        let rules = Rules {
            entered: None,
            left: seat.voice.subpart("merged"),
            routes: Vec::new(),
            key_by: None,
            is_converter: false,
            closes_loop,
        };
        Self { guest: None, rules }
    }

    pub fn guests(&mut self) -> &mut [Guest] {
        self.guest.as_mut_slice()
    }

    /// The first stage of a stream that has state or `keyBy`.
    pub fn repartition(
        &self,
        seat: &PartContext,
        topic: TopicId,
        messages: Vec<Message>,
        turn: &mut BatchContext,
    ) -> Result<(), Halt> {
        let keyed_by_text = seat.wiring.changelog.is_some_and(|own| turn.conditions.topic_info[own.0].keyed_by_text);
        for message in messages {
            let key = seat.undecodable(&message).map_or_else(|| self.rules.key(&message, keyed_by_text), Err);
            if let Err(failure) = key.and_then(|key| keyed::send(seat, topic, key, 0, &message, turn)) {
                self.reject(seat, &message, failure, turn)?;
            }
        }
        Ok(())
    }

    /// Counts a message as the part's input, and fails it.
    pub fn reject(
        &self,
        seat: &PartContext,
        message: &Message,
        failure: Failure,
        turn: &mut BatchContext,
    ) -> Result<(), Halt> {
        self.rules.enter(seat, std::slice::from_ref(message), turn)?;
        seat.fail(message, failure, (None, None), turn)
    }

    /// Gives the part's own stream.
    pub fn process(
        &mut self,
        seat: &PartContext,
        messages: Vec<Message>,
        turn: &mut BatchContext,
    ) -> Result<Vec<Message>, Halt> {
        self.rules.enter(seat, &messages, turn)?;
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
            // What the guest does with the messages before a tombstone decides whether that may pass.
            self.call(seat, std::mem::take(&mut objects), &mut stream, turn)?;
            match self.rules.pass(seat, &message, turn) {
                Ok(record) => {
                    turn.hold(message.ordinal, if record.is_some() { BatchContext::RECORD_BYTES } else { 0 })?;
                    self.rules.leave(seat, Emitted { message, record, is_routed: false }, &mut stream, turn)?;
                }
                Err(failure) => seat.fail(&message, failure, (None, None), turn)?,
            }
        }
        self.call(seat, objects, &mut stream, turn)?;
        Ok(stream)
    }

    fn call(
        &mut self,
        seat: &PartContext,
        messages: Vec<Message>,
        stream: &mut Vec<Message>,
        turn: &mut BatchContext,
    ) -> Result<(), Halt> {
        let Some(guest) = self.guest.as_mut().filter(|_| !messages.is_empty()) else { return Ok(()) };
        let (messages, rules, outlets) = (Arc::new(messages), &self.rules, Outlets::of(turn));
        let judge = |index: usize, outputs: &[Output]| -> Result<Outputs, Failure> {
            let emit = |output: &Output| rules.emit(seat, &messages[index], output, outlets);
            let Some((first, others)) = outputs.split_first() else { return Ok((None, Vec::new())) };
            let (first, mut rest) = (emit(first)?, Vec::with_capacity(others.len()));
            for output in others {
                rest.push(emit(output)?);
            }
            Ok((Some(first), rest))
        };
        let spans_before = turn.effects.spans.len();
        let verdicts = Run { guest, seat, messages: &messages, states: &[], judge }.verdicts(turn)?;
        rules.left.count((turn.effects.spans.len() - spans_before) as u64, &mut turn.effects.counts);
        turn.records.reserve(messages.len());
        for (message, verdict) in messages.iter().zip(verdicts) {
            match verdict {
                Ok(_) if rules.is_converter => {}
                Ok((None, _)) => turn.effects.counts.add(&seat.filtered, 1),
                Ok((Some(first), rest)) => {
                    for emitted in std::iter::once(first).chain(rest) {
                        let is_moved = emitted.is_routed || emitted.message.record.key != message.record.key;
                        if is_moved && !turn.effects.rekeying.contains(&seat.index) {
                            turn.effects.rekeying.push(seat.index);
                        }
                        rules.leave(seat, emitted, stream, turn)?;
                    }
                }
                Err(failure) => seat.fail(message, failure, (None, Some(guest.digest())), turn)?,
            }
        }
        Ok(())
    }
}

impl Rules {
    fn enter(&self, seat: &PartContext, messages: &[Message], turn: &mut BatchContext) -> Result<(), Halt> {
        let Some(entered) = &self.entered else { return Ok(()) };
        messages.chunks(TRACED_AT_ONCE).try_for_each(|some| {
            seat.note(entered, some, turn);
            turn.hold(some[some.len() - 1].ordinal, 0)
        })
    }

    #[inline]
    fn leave(
        &self,
        seat: &PartContext,
        Emitted { message, record, is_routed }: Emitted,
        stream: &mut Vec<Message>,
        turn: &mut BatchContext,
    ) -> Result<(), Halt> {
        seat.note(&self.left, [&message], turn);
        // As JSON, a record shares its message's text.
        let encoded = record.as_ref().filter(|_| seat.format != Format::Json).and_then(|own| own.record.value.as_ref());
        turn.hold(message.ordinal, encoded.map_or(0, Bytes::len))?;
        turn.records.extend(record.map(|record| (message.ordinal, record)));
        if seat.is_read && !is_routed {
            stream.push(message);
        }
        Ok(())
    }

    /// What to partition by. With `by_text`, the part's state is from when `7` and `7.0` were two keys.
    fn key(&self, message: &Message, by_text: bool) -> Result<Option<Bytes>, Failure> {
        let Some(path) = &self.key_by else { return Ok(message.record.key.clone()) };
        let json = message.json().ok_or_else(|| unkeyed_tombstone(path))?;
        let value = path.find(json.bytes()).ok_or_else(|| Failure::new(format!("it has no {path} to be keyed by")))?;
        let text = if by_text { object::as_text(value) } else { object::as_key(value) };
        Ok(Some(if self.is_converter { text.to_ascii_lowercase() } else { text.into_owned() }.into()))
    }

    /// The record for a message that no guest sees.
    fn pass(&self, seat: &PartContext, message: &Message, turn: &BatchContext) -> Result<Option<Outgoing>, Failure> {
        if let Some(failure) = seat.undecodable(message) {
            return Err(failure);
        }
        if matches!(message.body, Body::Tombstone) {
            self.admit_tombstone(seat, turn)?;
        }
        seat.wiring.to_topic.map(|topic| Outlets::of(turn).record(seat, topic, message)).transpose()
    }

    /// A tombstone passes only where it is sure to follow its key's values, and to come to an end.
    fn admit_tombstone(&self, seat: &PartContext, turn: &BatchContext) -> Result<(), Failure> {
        // Only an earlier version lets one into the repartition topic.
        if let Some(path) = &self.key_by {
            return Err(unkeyed_tombstone(path));
        }
        if self.closes_loop {
            return Err(Failure::new("it is a tombstone, which no guest sees, and would go round a loop for ever"));
        }
        if turn.conditions.rekeying.contains(&seat.index) || turn.effects.rekeying.contains(&seat.index) {
            return Err(Failure::new(
                "it is a tombstone, which cannot follow its key's values once the part has changed a key or used a route",
            ));
        }
        Ok(())
    }

    #[inline]
    fn emit(&self, seat: &PartContext, input: &Message, output: &Output, outlets: Outlets) -> Result<Emitted, Failure> {
        let value = match input.json().filter(|json| *json.bytes() == output.value) {
            Some(unchanged) => unchanged.clone(),
            None => (seat.limits.message().parse(output.value.clone()))
                .map_err(|error| Failure::malformed("an output", &error))?,
        };
        let (mut message, mut route) = (input.with_value(value), None);
        if let Some(changes) = &output.changes {
            let record = &mut message.record;
            changes.key.iter().for_each(|key| record.key.clone_from(key));
            changes.headers.iter().for_each(|headers| record.headers.clone_from(headers));
            record.timestamp = changes.timestamp.or(record.timestamp);
            if let Some(time @ ..0) = changes.timestamp {
                return Err(Failure::new(format!("an output has the timestamp {time}, which is before 1970")));
            }
            route = changes.route.as_deref().map(|name| self.route(seat, name)).transpose()?;
        }
        let record = route.or(seat.wiring.to_topic).map(|topic| outlets.record(seat, topic, &message)).transpose()?;
        Ok(Emitted { message, record, is_routed: route.is_some() })
    }

    fn route(&self, seat: &PartContext, name: &str) -> Result<TopicId, Failure> {
        let place = self.routes.iter().position(|route| route == name);
        let undeclared = || Failure::new(format!("the route {:?} is not among the part's `routes`", cut(name, 128)));
        place.map(|place| seat.wiring.others[place]).ok_or_else(undeclared)
    }
}

fn unkeyed_tombstone(path: &FieldPath) -> Failure {
    Failure::new(format!("it is a tombstone, which has no {path} to be keyed by, and could overtake its key's values"))
}
