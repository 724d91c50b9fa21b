//! Joins a stream with a table. Each message gives at most one pair, at once, so the part has no state.

use super::batch::{BatchContext, StagedRecord};
use super::context::{PartContext, QuietEnd};
use super::effects::Halt;
use super::failure::{Failure, FailureSite};
use super::keys;
use super::pair::{PairKey, make_pair};
use super::side::{BySide, Side};
use crate::manifest::{self, JoinKind, KeySource};
use crate::message::object::Object;
use crate::message::{Body, Json, Message};
use crate::sandbox::Guest;
use crate::state::StateError;
use crate::tables::Rows;
use crate::telemetry::Subpart;

/// A join with a table, as one worker runs it.
pub struct TableJoin {
    table: String,
    on: KeySource,
    /// It computes `on`, unless that is a field.
    key_guest: Option<Guest>,
    input: Subpart,
    output: Subpart,
    /// Counts the pairs whose `right` is `null`. An inner join gives none.
    unmatched: Option<Subpart>,
}

impl TableJoin {
    pub fn new(part: &PartContext, spec: &manifest::TableJoin, table: &str, key_guest: Option<Guest>) -> Self {
        Self {
            table: table.into(),
            on: spec.on.clone(),
            key_guest,
            input: part.telemetry.subpart("left.in"),
            output: part.telemetry.subpart("left.out"),
            unmatched: (spec.kind == JoinKind::Left).then(|| part.telemetry.subpart("left.unmatched")),
        }
    }

    pub fn guests(&mut self) -> &mut [Guest] {
        self.key_guest.as_mut_slice()
    }

    /// Gives the pairs for the parts that read the join's stream.
    pub fn process(
        &mut self,
        part: &PartContext,
        messages: Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<Vec<Message>, Halt> {
        let tables = batch.info.tables;
        let rows = tables.find(&self.table).ok_or_else(|| StateError(format!("`{}` is not open", self.table)))?;

        let mut downstream = Vec::new();
        for (message, failure) in keys::with_computed(self.key_guest.as_mut(), part, messages, |_| true, batch)? {
            let message = &message;
            if let Some(failure) = failure {
                self.reject(part, message, failure, batch)?;
                continue;
            }
            match &message.body {
                Body::Object(json) => {
                    let pair = self.join(part, &**rows, message, json, batch)?;
                    downstream.extend(pair.filter(|_| part.node.is_read));
                }
                Body::Tombstone => part.note_end(QuietEnd::Tombstone, message, batch),
                Body::Undecodable(cause) => {
                    self.reject(part, message, Failure::malformed(cause.subject(), cause), batch)?;
                }
            }
        }
        Ok(downstream)
    }

    /// Counts a message as the part's input, and fails it.
    pub fn reject(
        &self,
        part: &PartContext,
        message: &Message,
        failure: Failure,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        part.note_input(Some(&self.input), message, batch);
        part.fail(message, failure, FailureSite::JoinSide(Side::Left), batch)
    }

    /// Looks up a message's row, and emits their pair if there is to be one.
    fn join(
        &self,
        part: &PartContext,
        rows: &dyn Rows,
        message: &Message,
        json: &Json,
        batch: &mut BatchContext,
    ) -> Result<Option<Message>, Halt> {
        part.note_input(Some(&self.input), message, batch);
        let fields = Object::parse(json.bytes());
        let key = keys::on_value(&self.on, message, &fields).map(PairKey::of);
        let row = match &key {
            Some(key) => rows.get(&key.text)?,
            None => None,
        };

        let (subpart, right, link) = match (&row, &self.unmatched) {
            (Some(row), _) => (&self.output, &row.json[..], row.span),
            (None, Some(unmatched)) => (unmatched, &b"null"[..], None),
            (None, None) => {
                let lacks_on = QuietEnd::Filtered(Some("it has no `on` value"));
                part.note_end(if key.is_some() { QuietEnd::Unmatched } else { lacks_on }, message, batch);
                return Ok(None);
            }
        };
        batch.charge_memory(message.ordinal, StagedRecord::BYTES + json.bytes().len() + right.len())?;

        let sides = BySide { left: &json.bytes()[..], right };
        let written = make_pair(part, message, &fields, key.as_ref(), sides).and_then(|mut pair| {
            pair.trace = message.trace.as_ref().map(|trace| trace.branch(0));
            let to_record = |topic| part.to_record(topic, &pair, pair.traceparent_bytes(), batch.info.topic_info);
            let record = part.node.to_topic.map(to_record).transpose()?;
            Ok((pair, record))
        });
        let (pair, record) = match written {
            Ok(written) => written,
            Err(failure) => {
                part.fail(message, failure, FailureSite::JoinSide(Side::Left), batch)?;
                return Ok(None);
            }
        };

        part.note_output(subpart, &pair, link.as_slice(), batch);
        if let Some(record) = record {
            batch.charge_memory(message.ordinal, part.encoding_bytes(&record))?;
            part.stage_output(&pair, record, batch)?;
        }
        Ok(Some(pair))
    }
}
