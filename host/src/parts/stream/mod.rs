//! Streams, and merges, which are streams with several inputs and no guest.
//!
//! This file decides which messages go to the guest and which pass it by. `output` checks what comes out, and
//! `timers` keeps what the guest has set. A timer that is due is a message too, with `is_due`.
//!
//! `keying` says what it is partitioned by, and `subparts` how it counts. `unique` is the section of a
//! `uniqueExpression`, whose state the host keeps itself.
//!
//! `view` shows its state to people.

mod keying;
mod output;
mod subparts;
#[cfg(test)]
mod tests;
mod timers;
pub mod unique;
mod view;

use std::sync::Arc;

use self::keying::{Keying, is_keyed_by_text};
use self::output::{OutputChecker, ValidOutput, ValidOutputs};
use self::subparts::Subparts;
use self::timers::ValidChanges;
pub use self::view::StreamView;
use super::batch::{BatchContext, StagedRecord};
use super::context::{PartContext, QuietEnd};
use super::effects::Halt;
use super::failure::{Failure, FailureKind, FailureSite};
use super::guest_call::GuestCall;
use super::time::{Due, Fired};
use super::{keys, repartition};
use crate::manifest::{self, KeySource, SectionKind, Tombstones};
use crate::message::{Body, Message, Outgoing, TopicId};
use crate::sandbox::{Guest, Output, Timer, TimerChange};

/// What a call gives as its earliest change to the schedule, if it has made none.
const NO_CHANGE: i64 = i64::MAX;

/// A stream or a merge, as one worker runs it.
pub struct Stream {
    guest: Option<Guest>,
    /// It computes the key, unless that is a field or the record's.
    key_guest: Option<Guest>,
    subparts: Subparts,
    route_names: Vec<String>,
    keying: Keying,
    tombstones: Tombstones,
    /// It is the part that turns event traces into spans.
    is_converter: bool,
    section_kind: Option<SectionKind>,
    /// A tombstone that it wrote to its topic would come back to it.
    closes_loop: bool,
}

impl Stream {
    pub fn new(part: &PartContext, spec: &manifest::Stream, mut guests: Vec<Guest>, closes_loop: bool) -> Self {
        let key_guest = spec.key_by.as_ref().and_then(KeySource::guest).and_then(|_| guests.pop());
        let guest = guests.pop();
        Self {
            subparts: Subparts::of_stream(part, spec, guest.as_ref().is_some_and(Guest::has_timers)),
            guest,
            key_guest,
            route_names: spec.routes.iter().map(|(name, _)| name.clone()).collect(),
            keying: Keying::new(spec),
            tombstones: spec.tombstones,
            is_converter: spec.privileged,
            section_kind: spec.section.as_ref().map(|section| section.kind.clone()),
            closes_loop,
        }
    }

    pub fn merge(part: &PartContext, closes_loop: bool) -> Self {
        Self {
            guest: None,
            key_guest: None,
            subparts: Subparts::of_merge(part),
            route_names: Vec::new(),
            keying: Keying::default(),
            tombstones: Tombstones::Pass,
            is_converter: false,
            section_kind: None,
            closes_loop,
        }
    }

    pub fn guests(&mut self) -> [&mut [Guest]; 2] {
        [self.guest.as_mut_slice(), self.key_guest.as_mut_slice()]
    }

    pub fn key_guest(&mut self) -> Option<&mut Guest> {
        self.key_guest.as_mut()
    }

    /// The first stage of a stream that has state or `keyBy`.
    pub fn repartition(
        &mut self,
        part: &PartContext,
        topic: TopicId,
        messages: Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        let is_keyed_by_text = is_keyed_by_text(part, batch);
        for (message, failure) in keys::with_computed(self.key_guest(), part, messages, |it| !it.is_due, batch)? {
            if let Some(end) = self.end_before_repartition(&message).filter(|_| failure.is_none()) {
                self.count_inputs(part, std::slice::from_ref(&message), batch)?;
                part.note_end(end, &message, batch);
                continue;
            }
            let key = failure.map_or_else(|| self.keying.partition_key(&message, is_keyed_by_text), Err);
            let sent = key.and_then(|key| repartition::send_by_key(part, topic, key, &message, batch));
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
            } else if self.is_unique_map() {
                match unique::with_first_id(part, &message, batch)? {
                    Ok(command) => self.pass_through(part, command, &mut downstream, batch)?,
                    Err(failure) => part.fail(&message, failure, FailureSite::Host, batch)?,
                }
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
            Body::Tombstone => self.tombstones == Tombstones::Deliver && self.keying.by.is_none(),
            Body::Undecodable(_) => false,
        }
    }

    #[inline]
    fn drops(&self, message: &Message) -> bool {
        self.tombstones == Tombstones::Drop && matches!(message.body, Body::Tombstone)
    }

    #[inline]
    fn end_before_repartition(&self, message: &Message) -> Option<QuietEnd> {
        if self.drops(message) {
            return Some(QuietEnd::Tombstone);
        }
        let has_null_value = self.is_unique_map() && message.json().is_some() && message.computed_key.is_none();
        has_null_value.then_some(QuietEnd::Filtered(Some("its `uniqueExpression` is null")))
    }

    fn is_unique_map(&self) -> bool {
        self.section_kind == Some(SectionKind::Unique)
    }

    /// A guest without a handler would neither fire the timers that an earlier one has set, nor cancel them.
    fn check_timers_can_fire(&self, part: &PartContext, next: &Message, batch: &mut BatchContext) -> Result<(), Halt> {
        if self.subparts.timer.is_some() || part.node.changelog.is_none() || !timers::is_any_set(batch.store()?)? {
            return Ok(());
        }
        let problem = if self.section_kind.is_some() {
            "commands still wait in a `$delay` or a `$per` that is gone; keep that stage until they have left"
        } else {
            "the part has timers set, and its guest has no handler for them; keep a handler until all have fired, \
             or give the part a new `stateVersion`"
        };
        part.fail(next, Failure { kind: FailureKind::Manifest, ..Failure::new(problem) }, FailureSite::Host, batch)
    }

    fn count_inputs(&self, part: &PartContext, messages: &[Message], batch: &mut BatchContext) -> Result<(), Halt> {
        for message in messages {
            self.subparts.note_input(part, message, batch);
            batch.check_memory(message.ordinal)?;
        }
        Ok(())
    }

    /// As [`call_guest`](Self::call_guest), for a timer that is due or is replayed.
    fn call_handler(
        &mut self,
        part: &PartContext,
        timer: Message,
        downstream: &mut Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<i64, Halt> {
        if self.subparts.timer.is_some() && Timer::of(&timer).is_some() {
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
            let key = self.keying.timer_key(input, is_keyed_by_text)?;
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
        self.subparts.output.count(new_spans as u64, &mut batch.effects.counts);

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
            output.emit(part, &self.subparts, downstream, batch)?;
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
            &self.subparts,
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
        self.keying.check_tombstone()?;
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

/// Remembers that the part has changed a key or used a route, after which it lets no tombstone pass.
#[inline]
fn mark_if_rekeyed(part: &PartContext, input: &Message, output: &ValidOutput, batch: &mut BatchContext) {
    let is_rekeyed = output.is_routed || output.message.record.key != input.record.key;
    if is_rekeyed && !batch.effects.rekeying.contains(&part.index) {
        batch.effects.rekeying.push(part.index);
    }
}
