//! Gets a verdict on each of a batch's messages from a guest, so that only one at fault fails.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::effects::{Attempts, BatchContext, Halt};
use super::seat::{Failure, PartContext};
use crate::message::Message;
use crate::sandbox::{CallError, FailureReason, Guest, Output, Trap};
use crate::state::StateStore;

pub struct Run<'a, Judge> {
    pub guest: &'a mut Guest,
    pub seat: &'a PartContext,
    /// All are objects.
    pub messages: &'a Arc<Vec<Message>>,
    /// A reducer's, one for each message.
    pub states: &'a [Bytes],
    /// Turns the outputs for the message at an index into what the part makes of them.
    pub judge: Judge,
}

enum Attempt<T> {
    Verdicts(Vec<Result<T, Failure>>),
    Trapped(Trap),
    /// A message that failed has written state, which later ones may have read.
    Tainted,
}

impl<T, Judge: Fn(usize, &[Output]) -> Result<T, Failure>> Run<'_, Judge> {
    /// The guest's counts, event traces, spans and state writes for the good ones go into `turn`.
    pub fn verdicts(mut self, turn: &mut BatchContext) -> Result<Vec<Result<T, Failure>>, Halt> {
        let verdicts = self.together_or_alone(turn)?;
        let failed = verdicts.iter().filter(|verdict| verdict.is_err()).count();
        turn.effects.attempts.push(Attempts { part: self.seat.index, messages: verdicts.len(), failed });
        Ok(verdicts)
    }

    fn together_or_alone(&mut self, turn: &mut BatchContext) -> Result<Vec<Result<T, Failure>>, Halt> {
        let count = self.messages.len();
        // Messages can share their text, which a call would copy for each.
        let size = || self.messages.iter().filter_map(Message::json).map(|json| json.bytes().len()).sum::<usize>();
        if count > 1
            && size() <= self.seat.limits.batch_output
            && let Attempt::Verdicts(verdicts) = self.attempt(0..count, turn)?
        {
            return Ok(verdicts);
        }
        // A call costs about a microsecond, and halving would pay a time limit at every level.
        let mut verdicts = Vec::with_capacity(count);
        for index in 0..count {
            let verdict = self.alone(index, turn)?;
            turn.hold(self.messages[index].ordinal, verdict.as_ref().err().map_or(0, Failure::size))?;
            verdicts.push(verdict);
        }
        Ok(verdicts)
    }

    fn alone(&mut self, index: usize, turn: &mut BatchContext) -> Result<Result<T, Failure>, Halt> {
        let message = &self.messages[index];
        loop {
            turn.spend(message.ordinal, 0)?;
            let was_fresh = self.guest.is_fresh();
            match self.attempt(index..index + 1, turn)? {
                Attempt::Verdicts(mut verdicts) => return Ok(verdicts.swap_remove(0)),
                Attempt::Trapped(Trap { reason, backtrace, limit }) if was_fresh => {
                    limit.inspect(|limit| _ = self.seat.voice.logger.limit_exceeded(*limit));
                    if turn.conditions.on_probation {
                        let reason = format!(
                            "part `{}` trapped at {}: {reason}{backtrace}",
                            self.seat.voice.part, message.origin
                        );
                        return Err(Halt::Trapped { ordinal: message.ordinal, reason });
                    }
                    return Ok(Err(Failure { backtrace, ..Failure::new(reason) }));
                }
                // What earlier messages left in the instance may be the cause.
                Attempt::Trapped(_) | Attempt::Tainted => {}
            }
        }
    }

    fn attempt(&mut self, range: Range<usize>, turn: &mut BatchContext) -> Result<Attempt<T>, Halt> {
        let savepoint = turn.store.as_ref().map(StateStore::savepoint);
        let roll_back =
            |turn: &mut BatchContext| turn.store.iter_mut().zip(savepoint).for_each(|(store, to)| store.roll_back(to));
        let ordinal = self.messages[range.start].ordinal;
        let state = (&mut *turn.store, self.seat.largest_change(turn.conditions.topic_info));
        let mut reply = match self.guest.call(self.messages, self.states, range.clone(), state) {
            Ok(reply) => reply,
            Err(CallError::Trap(trap)) => {
                self.seat.voice.logger.fine(format_args!(
                    "a call with {} messages trapped: {}",
                    range.len(),
                    trap.reason
                ));
                roll_back(turn);
                return Ok(Attempt::Trapped(trap));
            }
            Err(CallError::State(error)) => return Err(error.into()),
            Err(CallError::Start(error)) if turn.conditions.on_probation => {
                return Err(Halt::Trapped { ordinal, reason: error.to_string() });
            }
            Err(CallError::Start(error)) => return Err(Halt::Stop { ordinal, reason: error.to_string() }),
        };

        // Before the outputs are judged, which takes more memory than they do.
        let size = reply.size;
        turn.hold(self.messages[range.end - 1].ordinal, size)?;
        let mut outputs = &reply.outputs[..];
        let mut verdicts = Vec::with_capacity(range.len());
        for input in 0..range.len() {
            let own;
            (own, outputs) = outputs.split_at(outputs.iter().take_while(|output| output.input == input).count());
            let verdict = match reply.failures.get(&input) {
                Some(FailureReason { shown, whole }) => Err(Failure { whole: whole.clone(), ..Failure::new(shown) }),
                None => (self.judge)(range.start + input, own),
            };
            if verdict.is_err() {
                reply.failures.entry(input).or_default();
            }
            verdicts.push(verdict);
        }
        if reply.writers.iter().any(|input| reply.failures.contains_key(input)) {
            roll_back(turn);
            if range.len() > 1 {
                turn.release(size);
                return Ok(Attempt::Tainted);
            }
        }
        let traced_before = turn.traces.size();
        self.guest.stage(reply, &mut turn.effects.counts, &mut turn.traces, &mut turn.effects.spans);
        // Nothing is kept of a call whose messages all failed, and traces must not count twice.
        let freed = if verdicts.iter().all(Result::is_err) { size } else { turn.traces.size() - traced_before };
        turn.release(freed);
        Ok(Attempt::Verdicts(verdicts))
    }
}
