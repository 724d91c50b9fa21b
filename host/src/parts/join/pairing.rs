//! Finds the members that an arriving message pairs with, and makes the pairs.

use std::ops::ControlFlow;

use bytes::Bytes;

use super::group::Group;
use super::member::Member;
use super::settings::JoinSettings;
use super::version::Age;
use crate::limit::Limit;
use crate::message::object::Object;
use crate::message::{Message, NO_TIME, Outgoing, SpanRef};
use crate::parts::batch::BatchContext;
use crate::parts::context::PartContext;
use crate::parts::effects::Halt;
use crate::parts::failure::Failure;
use crate::parts::keys;
use crate::parts::pair::{PairKey, make_pair};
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

impl Pair {
    pub fn new(
        part: &PartContext,
        message: Message,
        link: Option<SpanRef>,
        topic_info: &[TopicInfo],
    ) -> Result<Self, Failure> {
        let to_record = |topic| part.to_record(topic, &message, message.traceparent_bytes(), topic_info);
        let record = part.node.to_topic.map(to_record).transpose()?;
        Ok(Self { message, record, link })
    }
}

/// What a pair needs of a stored message.
pub struct Match {
    time: i64,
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
    /// The other side's members in the message's window that pass `is_match`. The batch is charged for their pairs.
    pub fn find_matches(
        &self,
        group: &Group,
        mut is_match: impl FnMut(&Member) -> bool,
        batch: &mut BatchContext,
    ) -> Result<Vec<Match>, Halt> {
        let version = &self.member.version;
        let mut matches = Vec::new();
        let mut pair_bytes = 0;
        group.visit(batch.store()?, version.id.side.other(), self.settings.window_around(version.time), |other| {
            // What a migration moves has made its pairs, but for those with what came while it was on its way.
            let were_paired_before =
                version.serial.age == Age::StoredInFormat1 && other.version.serial.age == Age::StoredInFormat1;
            if !were_paired_before && is_match(other) {
                pair_bytes += PAIR_OVERHEAD_BYTES + other.text.len() + self.member.text.len();
                matches.push(Match { time: other.version.time, text: other.text.clone(), span: other.span });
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
        let on = &self.settings.on[side];
        let Some(on_json) = keys::on_value(on, self.message, &fields) else {
            return Err(Failure::new(format!("it has no {on}")));
        };
        let key = PairKey::of(on_json);

        let mut encoded_bytes = 0;
        let mut pairs = Vec::with_capacity(matches.len());
        for (index, other) in matches.iter().enumerate() {
            let sides = arrange(side, text, &other.text);
            let mut message = make_pair(self.part, self.message, &fields, Some(&key), sides)?;
            message.trace = self.message.trace.as_ref().map(|trace| trace.branch(index));
            if self.settings.outer.is_some() {
                // Which of the two came last must not matter to a later window.
                message.record.timestamp = Some(self.member.version.time.max(other.time));
                message.watermark = NO_TIME;
            }
            let pair = Pair::new(self.part, message, other.span, topic_info)?;

            // A schema's defaults can make a record far larger than the pair, which alone has been charged for.
            encoded_bytes += pair.record.as_ref().map_or(0, |record| self.part.encoding_bytes(record));
            if encoded_bytes > self.part.limits.batch_output {
                return Err(Failure::exceeded(Limit::BatchOutput, "its pairs are too large once they are encoded"));
            }
            pairs.push(pair);
        }
        Ok(pairs)
    }
}

/// The texts of a pair's sides, of which `own` is that of `side`.
pub fn arrange<'a>(side: Side, own: &'a [u8], other: &'a [u8]) -> BySide<&'a [u8]> {
    match side {
        Side::Left => BySide { left: own, right: other },
        Side::Right => BySide { left: other, right: own },
    }
}
