//! Streams, and merges, which are streams with several inputs and no guest.
//!
//! This file decides which messages go to the guest and which pass it by. `output` checks what comes out.

mod output;

use std::sync::Arc;

use bytes::Bytes;

use self::output::{OutputChecker, ValidOutput, ValidOutputs};
use super::batch::{BatchContext, StagedRecord};
use super::context::{PartContext, QuietEnd};
use super::effects::Halt;
use super::failure::{Failure, FailureSite};
use super::guest_call::GuestCall;
use super::repartition;
use super::time::{Due, Fired};
use crate::manifest;
use crate::message::{Body, FieldPath, Message, Outgoing, TopicId, object};
use crate::sandbox::{Guest, Output};
use crate::telemetry::Subpart;

/// A stream or a merge, as one worker runs it.
pub struct Stream {
    guest: Option<Guest>,
    /// A merge has none.
    input_subpart: Option<Subpart>,
    output_subpart: Subpart,
    route_names: Vec<String>,
    key_by: Option<FieldPath>,
    /// It is the part that turns event traces into spans.
    is_converter: bool,
    /// A tombstone that it wrote to its topic would come back to it.
    closes_loop: bool,
}

impl Stream {
    pub fn new(part: &PartContext, spec: &manifest::Stream, guest: Option<Guest>, closes_loop: bool) -> Self {
        Self {
            guest,
            input_subpart: Some(part.telemetry.subpart("in")),
            output_subpart: part.telemetry.subpart("out"),
            route_names: spec.routes.iter().map(|(name, _)| name.clone()).collect(),
            key_by: spec.key_by.clone(),
            is_converter: spec.privileged,
            closes_loop,
        }
    }

    pub fn merge(part: &PartContext, closes_loop: bool) -> Self {
        Self {
            guest: None,
            input_subpart: None,
            output_subpart: part.telemetry.subpart("merged"),
            route_names: Vec::new(),
            key_by: None,
            is_converter: false,
            closes_loop,
        }
    }

    pub fn guests(&mut self) -> &mut [Guest] {
        self.guest.as_mut_slice()
    }

    /// The first stage of a stream that has state or `keyBy`.
    pub fn repartition(
        &self,
        part: &PartContext,
        topic: TopicId,
        messages: Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        let topic_info = batch.info.topic_info;
        let is_keyed_by_text = part.node.changelog.is_some_and(|changelog| topic_info[changelog.0].keyed_by_text);
        for message in messages {
            let sent = match self.partition_key(&message, is_keyed_by_text) {
                Ok(key) => repartition::send_by_key(part, topic, key, &message, batch),
                Err(failure) => Err(failure),
            };
            if let Err(failure) = sent {
                self.reject(part, &message, failure, batch)?;
            }
        }
        Ok(())
    }

    /// Counts a message as the part's input, and fails it.
    pub fn reject(
        &self,
        part: &PartContext,
        message: &Message,
        failure: Failure,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        self.count_inputs(part, std::slice::from_ref(message), batch)?;
        part.fail(message, failure, FailureSite::Host, batch)
    }

    /// Does the part's work, and gives the messages for the parts that read its stream.
    pub fn process(
        &mut self,
        part: &PartContext,
        messages: Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<Vec<Message>, Halt> {
        self.count_inputs(part, &messages, batch)?;
        let mut downstream = if part.node.is_read { Vec::with_capacity(messages.len()) } else { Vec::new() };

        // Usually the guest gets every message, and then they need not be sorted out.
        if messages.iter().all(|message| self.is_for_guest(message)) {
            self.call_guest(part, messages, &mut downstream, batch)?;
            return Ok(downstream);
        }

        let mut for_guest = Vec::new();
        for message in messages {
            if self.is_for_guest(&message) {
                for_guest.push(message);
                continue;
            }
            // What the guest does with the messages before a tombstone decides whether that may pass.
            self.call_guest(part, std::mem::take(&mut for_guest), &mut downstream, batch)?;
            self.pass_through(part, message, &mut downstream, batch)?;
        }
        self.call_guest(part, for_guest, &mut downstream, batch)?;
        Ok(downstream)
    }

    /// Takes entries that are due from the schedule, and emits what comes of them.
    pub fn fire(&mut self, _part: &PartContext, _due: Due, _batch: &mut BatchContext) -> Result<Fired, Halt> {
        Ok(Fired::default())
    }

    /// A guest sees neither tombstones nor values that could not be decoded.
    #[inline]
    fn is_for_guest(&self, message: &Message) -> bool {
        self.guest.is_some() && message.json().is_some()
    }

    fn count_inputs(&self, part: &PartContext, messages: &[Message], batch: &mut BatchContext) -> Result<(), Halt> {
        for message in messages {
            part.note_input(self.input_subpart.as_ref(), message, batch);
            batch.check_memory(message.ordinal)?;
        }
        Ok(())
    }

    /// What to partition a message by. With `is_keyed_by_text`, the state is from when `7` and `7.0` were two keys.
    fn partition_key(&self, message: &Message, is_keyed_by_text: bool) -> Result<Option<Bytes>, Failure> {
        if let Some(failure) = Failure::if_undecodable(message) {
            return Err(failure);
        }
        let Some(path) = &self.key_by else { return Ok(message.record.key.clone()) };
        let Some(json) = message.json() else { return Err(unkeyed_tombstone(path)) };
        let Some(value) = path.find(json.bytes()) else {
            return Err(Failure::new(format!("it has no {path} to be keyed by")));
        };

        let text = if is_keyed_by_text { object::as_text(value) } else { object::as_key(value) };
        // The converter is keyed by `traceId`, whose letter case must not split a trace.
        let key = if self.is_converter { text.to_ascii_lowercase() } else { text.into_owned() };
        Ok(Some(key.into()))
    }

    fn call_guest(
        &mut self,
        part: &PartContext,
        messages: Vec<Message>,
        downstream: &mut Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        let Some(guest) = &mut self.guest else { return Ok(()) };
        if messages.is_empty() {
            return Ok(());
        }

        let messages = Arc::new(messages);
        let checker = OutputChecker::new(part, &self.route_names, batch);
        let convert = |index: usize, outputs: &[Output]| checker.check_all(&messages[index], outputs);
        let spans_before = batch.effects.spans.len();
        let results = GuestCall { guest, part, messages: &messages, states: &[], convert }.run(batch)?;
        if let Some(bytes) = checker.overrun_bytes() {
            return batch.charge_memory(messages[messages.len() - 1].ordinal, bytes);
        }

        // The converter's outputs are spans.
        let new_spans = batch.effects.spans.len() - spans_before;
        self.output_subpart.count(new_spans as u64, &mut batch.effects.counts);

        batch.records.reserve(messages.len());
        for (input, result) in messages.iter().zip(results) {
            match result {
                Ok(_) if self.is_converter => {}
                Ok(ValidOutputs { first: None, .. }) => part.note_end(QuietEnd::Filtered(None), input, batch),
                Ok(ValidOutputs { first: Some(first), rest }) => {
                    for (index, mut output) in std::iter::once(first).chain(rest).enumerate() {
                        output.follow(part, input, index, batch)?;
                        mark_if_rekeyed(part, input, &output, batch);
                        output.emit(part, &self.output_subpart, downstream, batch)?;
                    }
                }
                Err(failure) => part.fail(input, failure, FailureSite::Guest { digest: guest.digest() }, batch)?,
            }
        }
        Ok(())
    }

    /// Makes an output of a message that no guest sees, or fails it.
    fn pass_through(
        &self,
        part: &PartContext,
        message: Message,
        downstream: &mut Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        let record = match self.check_pass_through(part, &message, batch) {
            Ok(record) => record,
            Err(failure) => return part.fail(&message, failure, FailureSite::Host, batch),
        };
        let record_bytes = if record.is_some() { StagedRecord::BYTES } else { 0 };
        batch.charge_memory(message.ordinal, record_bytes)?;
        ValidOutput { message, record, is_routed: false, has_guests_headers: false }.emit(
            part,
            &self.output_subpart,
            downstream,
            batch,
        )
    }

    /// Gives the message's record, if the part writes to a topic.
    fn check_pass_through(
        &self,
        part: &PartContext,
        message: &Message,
        batch: &BatchContext,
    ) -> Result<Option<Outgoing>, Failure> {
        if let Some(failure) = Failure::if_undecodable(message) {
            return Err(failure);
        }
        if matches!(message.body, Body::Tombstone) {
            self.check_tombstone(part, batch)?;
        }
        OutputChecker::new(part, &self.route_names, batch).record_for(
            part.node.to_topic,
            message,
            message.traceparent_bytes(),
        )
    }

    /// A tombstone passes only where it is sure to follow its key's values, and to come to an end.
    fn check_tombstone(&self, part: &PartContext, batch: &BatchContext) -> Result<(), Failure> {
        // With `keyBy`, only an earlier revision can have let a tombstone into the repartition topic.
        if let Some(path) = &self.key_by {
            return Err(unkeyed_tombstone(path));
        }
        if self.closes_loop {
            return Err(Failure::new("it is a tombstone, which no guest sees, and would go round a loop for ever"));
        }
        if batch.info.rekeying.contains(&part.index) || batch.effects.rekeying.contains(&part.index) {
            return Err(Failure::new(
                "it is a tombstone, which cannot follow its key's values once the part has changed a key \
                 or used a route",
            ));
        }
        Ok(())
    }
}

/// Remembers that the part has changed a key or used a route, after which it lets no tombstone pass.
#[inline]
fn mark_if_rekeyed(part: &PartContext, input: &Message, output: &ValidOutput, batch: &mut BatchContext) {
    let is_rekeyed = output.is_routed || output.message.record.key != input.record.key;
    if is_rekeyed && !batch.effects.rekeying.contains(&part.index) {
        batch.effects.rekeying.push(part.index);
    }
}

fn unkeyed_tombstone(path: &FieldPath) -> Failure {
    Failure::new(format!("it is a tombstone, which has no {path} to be keyed by, and could overtake its key's values"))
}
