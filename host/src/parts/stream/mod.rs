//! Streams, and merges, which are streams with several inputs and no guest.
//!
//! This file decides which messages go to the guest and which pass it by. `output` checks what comes out, and
//! `timers` keeps what the guest has set. A timer that is due is a message too, with `is_due`.
//!
//! `view` shows its state to people.

mod output;
#[cfg(test)]
mod tests;
mod timers;
mod view;

use std::sync::Arc;

use bytes::Bytes;

use self::output::{OutputChecker, ValidOutput, ValidOutputs};
use self::timers::{TimerKey, ValidChanges};
pub use self::view::StreamView;
use super::batch::{BatchContext, StagedRecord};
use super::context::{PartContext, QuietEnd};
use super::effects::Halt;
use super::failure::{Failure, FailureKind, FailureSite};
use super::guest_call::GuestCall;
use super::repartition;
use super::time::{Due, Fired};
use crate::manifest::{self, Tombstones};
use crate::message::{Body, FieldPath, Message, Outgoing, TopicId, json, object};
use crate::sandbox::{Guest, Output, Timer, TimerChange};
use crate::telemetry::Subpart;

/// What a call gives as its earliest change to the schedule, if it has made none.
const NO_CHANGE: i64 = i64::MAX;

/// A stream or a merge, as one worker runs it.
pub struct Stream {
    guest: Option<Guest>,
    /// A merge has none.
    input_subpart: Option<Subpart>,
    output_subpart: Subpart,
    /// It has one only if its guest has a handler for timers.
    timer_subpart: Option<Subpart>,
    route_names: Vec<String>,
    key_by: Option<FieldPath>,
    tombstones: Tombstones,
    /// It is the part that turns event traces into spans.
    is_converter: bool,
    /// A tombstone that it wrote to its topic would come back to it.
    closes_loop: bool,
}

impl Stream {
    pub fn new(part: &PartContext, spec: &manifest::Stream, guest: Option<Guest>, closes_loop: bool) -> Self {
        let has_timers = guest.as_ref().is_some_and(Guest::has_timers);
        Self {
            guest,
            input_subpart: Some(part.telemetry.subpart("in")),
            output_subpart: part.telemetry.subpart("out"),
            timer_subpart: has_timers.then(|| part.telemetry.subpart("timer")),
            route_names: spec.routes.iter().map(|(name, _)| name.clone()).collect(),
            key_by: spec.key_by.clone(),
            tombstones: spec.tombstones,
            is_converter: spec.privileged,
            closes_loop,
        }
    }

    pub fn merge(part: &PartContext, closes_loop: bool) -> Self {
        Self {
            guest: None,
            input_subpart: None,
            output_subpart: part.telemetry.subpart("merged"),
            timer_subpart: None,
            route_names: Vec::new(),
            key_by: None,
            tombstones: Tombstones::Pass,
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
        let is_keyed_by_text = is_keyed_by_text(part, batch);
        for message in messages {
            if self.drops(&message) {
                self.count_inputs(part, std::slice::from_ref(&message), batch)?;
                part.note_end(QuietEnd::Tombstone, &message, batch);
                continue;
            }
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
        if let Some(first) = messages.first() {
            self.check_timers_can_fire(part, first, batch)?;
        }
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
            if message.is_due {
                self.call_handler(part, message, &mut downstream, batch)?;
            } else if self.drops(&message) {
                part.note_end(QuietEnd::Tombstone, &message, batch);
            } else {
                self.pass_through(part, message, &mut downstream, batch)?;
            }
        }
        self.call_guest(part, for_guest, &mut downstream, batch)?;
        Ok(downstream)
    }

    /// Fires timers that are due, and emits what comes of them.
    ///
    /// Each has a call of its own, since its handler may cancel the next one, or set one that comes before that.
    pub fn fire(&mut self, part: &PartContext, due: Due, batch: &mut BatchContext) -> Result<Fired, Halt> {
        let mut fired = Fired::default();
        let mut read_ahead = due.limit;
        while fired.count < due.limit {
            let entries = batch.store()?.due(due.queue, due.until, read_ahead.min(due.limit - fired.count))?;
            if entries.is_empty() {
                break;
            }

            // What was read is still right up to the earliest time at which a handler has changed the schedule.
            let count_before = fired.count;
            let mut earliest_change = NO_CHANGE;
            for entry in &entries {
                let timer = timers::take(part, batch.store()?, due.queue, entry, fired.count)?;
                batch.note_due(&timer);
                self.count_inputs(part, std::slice::from_ref(&timer), batch)?;
                earliest_change = earliest_change.min(self.call_handler(part, timer, &mut fired.downstream, batch)?);
                fired.count += 1;

                if entries.get(fired.count - count_before).is_some_and(|next| next.time >= earliest_change) {
                    break;
                }
            }
            // So little is read in vain, even if every handler makes such a change.
            read_ahead = 2 * (fired.count - count_before);
        }
        Ok(fired)
    }

    /// Whether a message goes to the guest's `process`. That never sees a value that could not be decoded.
    #[inline]
    fn is_for_guest(&self, message: &Message) -> bool {
        match message.body {
            Body::Object(_) => self.guest.is_some() && !message.is_due,
            // With `keyBy`, it would come to another partition than its key's values.
            Body::Tombstone => self.tombstones == Tombstones::Deliver && self.key_by.is_none(),
            Body::Undecodable(_) => false,
        }
    }

    #[inline]
    fn drops(&self, message: &Message) -> bool {
        self.tombstones == Tombstones::Drop && matches!(message.body, Body::Tombstone)
    }

    /// A guest without a handler would neither fire the timers that an earlier one has set, nor cancel them.
    fn check_timers_can_fire(&self, part: &PartContext, next: &Message, batch: &mut BatchContext) -> Result<(), Halt> {
        if self.timer_subpart.is_some() || part.node.changelog.is_none() || !timers::is_any_set(batch.store()?)? {
            return Ok(());
        }
        let problem = "the part has timers set, and its guest has no handler for them; keep a handler until all \
            have fired, or give the part a new `stateVersion`";
        part.fail(next, Failure { kind: FailureKind::Manifest, ..Failure::new(problem) }, FailureSite::Host, batch)
    }

    fn count_inputs(&self, part: &PartContext, messages: &[Message], batch: &mut BatchContext) -> Result<(), Halt> {
        for message in messages {
            match &self.timer_subpart {
                Some(subpart) if message.is_due => part.count_and_trace(subpart, message, &[], batch),
                _ => part.note_input(self.input_subpart.as_ref(), message, batch),
            }
            batch.check_memory(message.ordinal)?;
        }
        Ok(())
    }

    /// What to partition a message by.
    fn partition_key(&self, message: &Message, is_keyed_by_text: bool) -> Result<Option<Bytes>, Failure> {
        if let Some(failure) = Failure::if_undecodable(message) {
            return Err(failure);
        }
        // A timer that is replayed has the value of `keyBy` as its key.
        let Some(path) = self.key_by.as_ref().filter(|_| !message.is_due) else {
            return Ok(message.record.key.clone());
        };
        let Some(json) = message.json() else { return Err(unkeyed_tombstone(path)) };
        let Some(value) = path.find(json.bytes()) else {
            return Err(Failure::new(format!("it has no {path} to be keyed by")));
        };

        let text = if is_keyed_by_text { object::as_text(value) } else { object::as_key(value) };
        // The converter is keyed by `traceId`, whose letter case must not split a trace.
        let key = if self.is_converter { text.to_ascii_lowercase() } else { text.into_owned() };
        Ok(Some(key.into()))
    }

    /// Timers are under the key by which their input was partitioned.
    fn timer_key(&self, input: &Message, is_keyed_by_text: bool) -> Result<TimerKey, Failure> {
        let Some(bytes) = self.partition_key(input, is_keyed_by_text)? else {
            return Err(Failure::new("it has no key for its timers to be under; give the part a `keyBy`"));
        };
        let is_string = match (&self.key_by, input.json()) {
            (Some(path), Some(value)) if !input.is_due => {
                path.find(value.bytes()).and_then(json::string).is_some_and(|text| json::is_value(&text))
            }
            _ => input.has_string_key,
        };
        Ok(TimerKey { bytes, is_string })
    }

    /// As [`call_guest`](Self::call_guest), for a timer that is due or is replayed.
    fn call_handler(
        &mut self,
        part: &PartContext,
        timer: Message,
        downstream: &mut Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<i64, Halt> {
        if self.timer_subpart.is_some() && Timer::of(&timer).is_some() {
            return self.call_guest(part, vec![timer], downstream, batch);
        }
        let problem =
            "it is a timer or a result that came due in an earlier version, and the part has no handler for it";
        part.fail(&timer, Failure::new(problem), FailureSite::Host, batch)?;
        Ok(NO_CHANGE)
    }

    /// Gives the earliest time at which the guest has changed the schedule.
    fn call_guest(
        &mut self,
        part: &PartContext,
        messages: Vec<Message>,
        downstream: &mut Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<i64, Halt> {
        if messages.is_empty() {
            return Ok(NO_CHANGE);
        }
        // The guest is lent out, so that the checks can use the rest of the stream during the call.
        let Some(mut guest) = self.guest.take() else { return Ok(NO_CHANGE) };
        let earliest_change = self.call_and_emit(&mut guest, part, messages, downstream, batch);
        self.guest = Some(guest);
        earliest_change
    }

    fn call_and_emit(
        &self,
        guest: &mut Guest,
        part: &PartContext,
        messages: Vec<Message>,
        downstream: &mut Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<i64, Halt> {
        let messages = Arc::new(messages);
        let checker = OutputChecker::new(part, &self.route_names, batch);
        let is_keyed_by_text = is_keyed_by_text(part, batch);
        let max_changelog_record = part.max_changelog_record(batch.info.topic_info);
        let convert = |index: usize, outputs: &[Output], timer_changes: &[TimerChange]| {
            let input = &messages[index];
            let outputs = checker.check_all(input, outputs)?;
            if timer_changes.is_empty() {
                return Ok((outputs, None));
            }
            let key = self.timer_key(input, is_keyed_by_text)?;
            let timer_changes = ValidChanges::check(part, input, key, timer_changes, max_changelog_record)?;
            Ok((outputs, Some(Box::new(timer_changes))))
        };

        let spans_before = batch.effects.spans.len();
        let results = GuestCall { guest, part, messages: &messages, states: &[], convert }.run_with_timers(batch)?;
        if let Some(bytes) = checker.overrun_bytes() {
            // This ends the batch, unless that is one timer, which has no budget and keeps its result.
            batch.charge_memory(messages[messages.len() - 1].ordinal, bytes)?;
        }

        // The converter's outputs are spans.
        let new_spans = batch.effects.spans.len() - spans_before;
        self.output_subpart.count(new_spans as u64, &mut batch.effects.counts);

        batch.records.reserve(messages.len());
        let mut earliest_change = NO_CHANGE;
        for (input, result) in messages.iter().zip(results) {
            match result {
                Ok(_) if self.is_converter => {}
                Ok((outputs, timer_changes)) => {
                    if let Some(timer_changes) = timer_changes {
                        earliest_change = earliest_change.min(timer_changes.apply(input, batch)?);
                    }
                    self.emit_all(part, input, outputs, downstream, batch)?;
                }
                Err(failure) => part.fail(input, failure, FailureSite::Guest { digest: guest.digest() }, batch)?,
            }
        }
        Ok(earliest_change)
    }

    #[inline]
    fn emit_all(
        &self,
        part: &PartContext,
        input: &Message,
        ValidOutputs { first, rest }: ValidOutputs,
        downstream: &mut Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        let Some(first) = first else {
            part.note_end(QuietEnd::Filtered(None), input, batch);
            return Ok(());
        };
        for (index, mut output) in std::iter::once(first).chain(rest).enumerate() {
            output.follow(part, input, index, batch)?;
            mark_if_rekeyed(part, input, &output, batch);
            output.emit(part, &self.output_subpart, downstream, batch)?;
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
                 or used a route; write `tombstones: deliver` or `drop`",
            ));
        }
        Ok(())
    }
}

/// Whether the part's state is from when `7` and `7.0` were two keys.
fn is_keyed_by_text(part: &PartContext, batch: &BatchContext) -> bool {
    part.node.changelog.is_some_and(|changelog| batch.info.topic_info[changelog.0].keyed_by_text)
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
