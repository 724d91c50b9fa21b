//! Gets a result for each of a batch's messages from a guest, so that only a message that is at fault fails.
//!
//! The guest is first given all the messages in one call. If that traps, it is given each of them alone.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::batch::{BatchContext, BatchInfo, OptionalSavepoint};
use super::context::PartContext;
use super::effects::{Attempts, Halt};
use super::failure::Failure;
use crate::message::{Bounds, Message};
use crate::sandbox::{CallEffects, CallError, CallInputs, FailureReason, Guest, Output, TimerChange, Trap};

/// Some messages, and the guest that is to process them.
pub struct GuestCall<'a, Convert> {
    pub guest: &'a mut Guest,
    pub part: &'a PartContext,
    /// They are JSON objects or tombstones, or else there is one that stands for a timer.
    pub messages: &'a Arc<Vec<Message>>,
    /// For a reducer, the state that goes with each message.
    pub states: &'a [Bytes],
    /// Turns the outputs for the message at an index into what the part makes of them. It may fail the message.
    pub convert: Convert,
}

/// How one call of the guest ended.
enum Attempt<T> {
    /// It has a result for each message of the call.
    Finished(Vec<Result<T, Failure>>),
    Trapped(Trap),
    /// A message that failed had written state, which later ones may have read. So none of the results count.
    RolledBack,
}

impl<T, Convert: Fn(usize, &[Output]) -> Result<T, Failure>> GuestCall<'_, Convert> {
    /// Gives a result for each message. The counts, event traces, spans and state writes of those that succeed go
    /// into `batch`.
    pub fn run(self, batch: &mut BatchContext) -> Result<Vec<Result<T, Failure>>, Halt> {
        let Self { guest, part, messages, states, convert } = self;
        let convert = |index: usize, outputs: &[Output], _: &[TimerChange]| convert(index, outputs);
        GuestCall { guest, part, messages, states, convert }.run_with_timers(batch)
    }
}

impl<T, Convert: Fn(usize, &[Output], &[TimerChange]) -> Result<T, Failure>> GuestCall<'_, Convert> {
    /// As [`run`](GuestCall::run), where `convert` also gets what the guest did to the message's timers.
    pub fn run_with_timers(mut self, batch: &mut BatchContext) -> Result<Vec<Result<T, Failure>>, Halt> {
        let results = match self.run_together(batch)? {
            Some(results) => results,
            None => self.run_one_by_one(batch)?,
        };
        let failed = results.iter().filter(|result| result.is_err()).count();
        batch.effects.attempts.push(Attempts { part: self.part.index, messages: results.len(), failed });
        Ok(results)
    }

    /// Gives none if the messages must be run one by one.
    fn run_together(&mut self, batch: &mut BatchContext) -> Result<Option<Vec<Result<T, Failure>>>, Halt> {
        let count = self.messages.len();
        if count <= 1 || self.input_bytes() > self.part.limits.batch_output {
            return Ok(None);
        }
        match self.attempt(0..count, batch)? {
            Attempt::Finished(results) => Ok(Some(results)),
            Attempt::Trapped(_) | Attempt::RolledBack => Ok(None),
        }
    }

    /// What a call would copy into the guest. It can be more than the messages take, since they may share their text.
    fn input_bytes(&self) -> usize {
        self.messages.iter().filter_map(Message::json).map(|json| json.bytes().len()).sum()
    }

    /// This does not search by halves: a call costs about a microsecond, and halving would pay a time limit at every
    /// level.
    fn run_one_by_one(&mut self, batch: &mut BatchContext) -> Result<Vec<Result<T, Failure>>, Halt> {
        let mut results = Vec::with_capacity(self.messages.len());
        for (index, message) in self.messages.iter().enumerate() {
            let result = self.run_alone(index, batch)?;
            let failure_bytes = match &result {
                Ok(_) => 0,
                Err(failure) => failure.size(),
            };
            batch.charge_memory(message.ordinal, failure_bytes)?;
            results.push(result);
        }
        Ok(results)
    }

    /// A message is blamed for a trap only in a fresh guest instance, since what earlier messages left in an instance
    /// may be the cause. A trap drops the instance, so the next attempt has a fresh one. Nor is it blamed if its call
    /// only gave way to others in memory.
    fn run_alone(&mut self, index: usize, batch: &mut BatchContext) -> Result<Result<T, Failure>, Halt> {
        let message = &self.messages[index];
        loop {
            batch.charge_and_check_time(message.ordinal, 0)?;
            let was_fresh = self.guest.is_fresh();
            match self.attempt(index..index + 1, batch)? {
                Attempt::Finished(mut results) => return Ok(results.swap_remove(0)),
                Attempt::Trapped(trap) if was_fresh && !trap.gave_way => {
                    let failure = self.blame(message, trap, batch)?;
                    return Ok(Err(failure));
                }
                Attempt::Trapped(_) | Attempt::RolledBack => {}
            }
        }
    }

    /// Turns a trap into its message's failure. On probation it ends the batch instead.
    fn blame(&self, message: &Message, trap: Trap, batch: &BatchContext) -> Result<Failure, Halt> {
        let Trap { reason, backtrace, limit, .. } = trap;
        let telemetry = &self.part.telemetry;
        if let Some(limit) = limit {
            telemetry.logger.limit_exceeded(limit);
        }
        if batch.info.on_probation {
            let reason = format!("part `{}` trapped at {}: {reason}{backtrace}", telemetry.part, message.origin);
            return Err(Halt::Trapped { ordinal: message.ordinal, reason });
        }
        Ok(Failure { backtrace, ..Failure::new(reason) })
    }

    /// Calls the guest once, with the messages in `range`.
    fn attempt(&mut self, range: Range<usize>, batch: &mut BatchContext) -> Result<Attempt<T>, Halt> {
        let savepoint = OptionalSavepoint::of(batch.store);
        let max_changelog_record = self.part.max_changelog_record(batch.info.topic_info);
        let state = (&mut *batch.store, max_changelog_record);
        let BatchInfo { now, tables, .. } = *batch.info;
        let inputs = CallInputs { messages: self.messages.clone(), range: range.clone(), now, tables: tables.clone() };
        let mut effects = match self.guest.call(inputs, self.states, state) {
            Ok(effects) => effects,
            Err(CallError::Trap(trap)) => {
                let text = format_args!("a call with {} messages trapped: {}", range.len(), trap.reason);
                self.part.telemetry.logger.fine(text);
                savepoint.roll_back(batch.store);
                return Ok(Attempt::Trapped(trap));
            }
            Err(CallError::State(error)) => return Err(error.into()),
            Err(CallError::Start(error)) => {
                let ordinal = self.messages[range.start].ordinal;
                let reason = error.to_string();
                if batch.info.on_probation {
                    return Err(Halt::Trapped { ordinal, reason });
                }
                return Err(Halt::Stop { ordinal, reason });
            }
        };

        // The effects are charged for before their outputs are converted, which takes more memory than they do.
        let effects_bytes = effects.size;
        batch.charge_memory(self.messages[range.end - 1].ordinal, effects_bytes)?;
        let results = self.convert_outputs(range.clone(), &mut effects);

        let has_failed_writer = effects.writers.iter().any(|input| effects.failures.contains_key(input));
        if has_failed_writer {
            savepoint.roll_back(batch.store);
            if range.len() > 1 {
                batch.refund_memory(effects_bytes);
                return Ok(Attempt::RolledBack);
            }
        }

        let telemetry_bytes_before = batch.telemetry_bytes();
        self.guest.move_telemetry(effects, &self.messages[range], batch.telemetry());
        if results.iter().all(Result::is_err) {
            // Nothing is kept of a call whose messages all failed.
            batch.refund_memory(effects_bytes);
        } else {
            // The call's telemetry is the batch's now, and must not count twice.
            batch.refund_memory(effects_bytes.min(batch.telemetry_bytes() - telemetry_bytes_before));
        }
        Ok(Attempt::Finished(results))
    }

    /// Gives a result for each message of a call. One that fails here is marked as failed in `effects` too, so that
    /// its telemetry and its state writes are dropped.
    fn convert_outputs(&self, range: Range<usize>, effects: &mut CallEffects) -> Vec<Result<T, Failure>> {
        let mut results = Vec::with_capacity(range.len());
        let mut later_outputs = &effects.outputs[..];
        let mut later_timer_changes = &effects.timer_changes[..];
        // A call numbers its inputs from the start of the range, and gives their outputs in that order.
        for (input, index) in range.enumerate() {
            let outputs = take_leading(&mut later_outputs, |output| output.input == input);
            let timer_changes = take_leading(&mut later_timer_changes, |change| change.input == input);

            let result = match effects.failures.get(&input) {
                Some(FailureReason { shown, unredacted }) => {
                    Err(Failure { full_reason: unredacted.clone(), ..Failure::new(shown) })
                }
                None => (self.convert)(index, outputs, timer_changes),
            };
            if result.is_err() {
                effects.failures.entry(input).or_default();
            }
            results.push(result);
        }
        results
    }
}

/// What a reducer gave for one input: a valid JSON object, or none to leave the state as it is.
pub fn reduced_state(outputs: &[Output], bounds: Bounds) -> Result<Option<Bytes>, Failure> {
    let output = match outputs {
        [] => return Ok(None),
        [output] => output,
        _ => return Err(Failure::new("the reducer gave more than one state")),
    };
    let json =
        bounds.parse(output.value.clone()).map_err(|error| Failure::malformed("the reducer's result", &error))?;
    Ok(Some(json.bytes().clone()))
}

/// Takes items from the start of a slice, for as long as they match.
#[inline]
fn take_leading<'a, T>(items: &mut &'a [T], matches: impl Fn(&T) -> bool) -> &'a [T] {
    let count = items.iter().take_while(|item| matches(item)).count();
    let (leading, rest) = items.split_at(count);
    *items = rest;
    leading
}
