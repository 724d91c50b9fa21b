//! Finds the members that an arriving message pairs with, and makes the pairs.

use std::ops::ControlFlow;

use bytes::Bytes;

use super::group::Group;
use super::member::Member;
use super::settings::JoinSettings;
use super::version::Age;
use crate::limit::Limit;
use crate::message::object::{self, Object};
use crate::message::{Message, Outgoing, SpanRef, json};
use crate::parts::batch::BatchContext;
use crate::parts::context::PartContext;
use crate::parts::effects::Halt;
use crate::parts::failure::Failure;
use crate::parts::side::{BySide, Side};
use crate::parts::topic_info::TopicInfo;

/// Roughly the memory that a pair takes besides its text.
const PAIR_OVERHEAD_BYTES: usize = 500;

/// An output of a join that is known to be writable.
pub struct Pair {
    pub message: Message,
    /// It has none if it only goes on to other parts.
    pub record: Option<Outgoing>,
    /// The span of the stored message.
    pub link: Option<SpanRef>,
}

/// What a pair needs of a stored message.
pub struct Match {
    text: Bytes,
    span: Option<SpanRef>,
}

/// A message that has reached its group.
pub struct Arrival<'a> {
    pub part: &'a PartContext,
    pub settings: &'a JoinSettings,
    pub message: &'a Message,
    /// The message as it is to be stored.
    pub member: &'a Member,
}

impl Arrival<'_> {
    /// The other side's members in the message's window. The batch is charged for their pairs.
    pub fn find_matches(&self, group: &Group, batch: &mut BatchContext) -> Result<Vec<Match>, Halt> {
        let version = &self.member.version;
        let mut matches = Vec::new();
        let mut pair_bytes = 0;
        group.visit(batch.store()?, version.id.side.other(), self.settings.window_around(version.time), |other| {
            // What a migration moves has made its pairs, but for those with what came while it was on its way.
            let were_paired_before =
                version.serial.age == Age::StoredInFormat1 && other.version.serial.age == Age::StoredInFormat1;
            if !were_paired_before {
                pair_bytes += PAIR_OVERHEAD_BYTES + other.text.len() + self.member.text.len();
                matches.push(Match { text: other.text.clone(), span: other.span });
            }
            // Past the budget there is no use in reading on, since the charge below fails.
            if pair_bytes > self.part.limits.batch_output { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        batch.charge_and_check_time(self.message.ordinal, pair_bytes)?;
        Ok(matches)
    }

    /// Makes a pair with each match. If one of them cannot be written, the message fails and gives none.
    pub fn make_pairs(&self, matches: &[Match], topic_info: &[TopicInfo]) -> Result<Vec<Pair>, Failure> {
        if matches.is_empty() {
            return Ok(Vec::new());
        }
        let side = self.member.version.id.side;
        let text = &self.member.text;
        let fields = Object::parse(text);
        let path = &self.settings.on[side];
        let Some(on_json) = path.find_in(&fields) else { return Err(Failure::new(format!("it has no {path}"))) };

        // The `on` value is each pair's `_id`, and its key.
        let on_value = object::as_key(on_json);
        let id = object::quote(&on_value);
        let key = Bytes::copy_from_slice(on_value.as_bytes());

        let has_string_key = on_json.starts_with(b"\"") && json::is_value(&on_value);

        let mut encoded_bytes = 0;
        let mut pairs = Vec::with_capacity(matches.len());
        for (index, other) in matches.iter().enumerate() {
            let sides = match side {
                Side::Left => BySide { left: text, right: &other.text },
                Side::Right => BySide { left: &other.text, right: text },
            };
            let mut pair = Object::default();
            pair.set("_id", &id).set("left", sides.left).set("right", sides.right);
            pair.copy(&fields, "_corr").copy(&fields, "_jwt");
            let mut message = self.parse_pair(pair.write())?;
            message.record.key = Some(key.clone());
            message.has_string_key = has_string_key;
            message.trace = self.message.trace.as_ref().map(|trace| trace.branch(index));

            let to_record = |topic| self.part.to_record(topic, &message, message.traceparent_bytes(), topic_info);
            let record = self.part.node.to_topic.map(to_record).transpose()?;

            // A schema's defaults can make a record far larger than the pair, which alone has been charged for.
            encoded_bytes += record.as_ref().map_or(0, |record| self.part.encoding_bytes(record));
            if encoded_bytes > self.part.limits.batch_output {
                return Err(Failure::exceeded(Limit::BatchOutput, "its pairs are too large once they are encoded"));
            }
            pairs.push(Pair { message, record, link: other.span });
        }
        Ok(pairs)
    }

    fn parse_pair(&self, text: Bytes) -> Result<Message, Failure> {
        let json = self.part.limits.message().parse(text).map_err(|error| Failure::malformed("a pair", &error))?;
        Ok(self.message.with_value(json))
    }
}
