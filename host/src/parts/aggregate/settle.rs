//! Makes a command's outcome part of its batch: stores the state, stages the records, and counts and logs it all.

use super::admission::LoadedCommand;
use super::command::{Command, text_of};
use super::declarations::CommandSubparts;
use super::outcome::{Change, Outcome, Refusal, staged_size};
use super::publish::Publisher;
use super::reducers::Reduction;
use super::storage::DUPLICATE_WINDOW_MILLIS;
use crate::config::Level;
use crate::manifest::Direction;
use crate::message::Message;
use crate::message::object::Object;
use crate::parts::batch::BatchContext;
use crate::parts::context::{PartContext, QuietEnd};
use crate::parts::effects::Halt;
use crate::parts::failure::{Failure, FailureKind, FailureSite};
use crate::state::Expiry;
use crate::telemetry::{Event, Tracer};

/// Carries out an outcome. A reducer's failure gets only a reply, and a result that cannot be written follows
/// `onError`. `site` is where the command was reduced.
pub fn settle(
    part: &PartContext,
    loaded: &LoadedCommand,
    outcome: Result<Outcome, Failure>,
    site: FailureSite,
    batch: &mut BatchContext,
) -> Result<(), Halt> {
    let command = &loaded.command;
    let ordinal = command.original.ordinal;
    let outcome = match outcome {
        Err(failure) if failure.kind != FailureKind::Unwritable => {
            log_reducer_failure(part, command.original, &failure);
            // Only a guest's failure is a sign of ill health. A patch that does not apply is its sender's doing.
            if matches!(site, FailureSite::Guest { .. }) {
                batch.effects.failed.push(ordinal);
            }
            Publisher::new(part, loaded, batch.info).outcome(exception(part, &failure))
        }
        other => other,
    };
    let outcome = match outcome {
        Ok(outcome) => outcome,
        Err(failure) => return fail(part, command, failure, site, batch),
    };

    let is_exempt_from_budget = loaded.is_only_record && outcome.frees_space();
    if !is_exempt_from_budget {
        batch.charge_and_check_time(ordinal, outcome.size())?;
    }

    match outcome {
        Outcome::Unchanged => {
            part.note_end(QuietEnd::Filtered(Some("it leaves the state as it is")), command.original, batch);
        }
        Outcome::Refused { reply, refusal } => {
            report_refusal(part, command, &refusal, batch);
            part.stage_outputs(command.original, [*reply], batch);
        }
        Outcome::Changed(change) => apply(part, loaded, change, batch)?,
    }
    Ok(())
}

/// Fails a command by `onError`, and tells its sender, unless the reply cannot be written either.
pub fn fail(
    part: &PartContext,
    command: &Command,
    failure: Failure,
    site: FailureSite,
    batch: &mut BatchContext,
) -> Result<(), Halt> {
    let message = command.original;
    let outcome = Publisher::without_state(part, command, batch.info).outcome(exception(part, &failure));
    count_invalid(part, &command.declaration.subparts, message, &Refusal::Failed(failure.reason.clone()), batch);
    part.fail(message, failure, site, batch)?;
    if let Ok(Outcome::Refused { reply, .. }) = outcome {
        batch.charge_and_check_time(message.ordinal, staged_size(&reply))?;
        part.stage_outputs(message, [*reply], batch);
    }
    Ok(())
}

/// Logs, counts and traces a command that is refused.
pub fn report_refusal(part: &PartContext, command: &Command, refusal: &Refusal, batch: &mut BatchContext) {
    let message = command.original;
    count_invalid(part, &command.declaration.subparts, message, refusal, batch);

    let text = format_args!("the command at {} is invalid: {}", message.origin, refusal.summary());
    part.telemetry.log_about(message, Level::Fine, text);
}

/// Counts an invalid command, and makes an event trace that has it as its payload.
pub fn count_invalid(
    part: &PartContext,
    subparts: &CommandSubparts,
    message: &Message,
    refusal: &Refusal,
    batch: &mut BatchContext,
) {
    subparts.invalid.count(1, &mut batch.effects.counts);

    let Some((tracer, trace)) = part.telemetry.failure_tracer(message) else { return };
    let payload = tracer.redact(text_of(message));
    let reason = explain(refusal, tracer);
    let event = Event { payload: Some(&payload), reason: Some(&reason), ..subparts.invalid.event() };
    tracer.write(&mut batch.traces, message, trace, &event);
}

/// Says why a command is invalid. A reducer's `errors` are redacted as a payload is.
fn explain(refusal: &Refusal, tracer: &Tracer) -> String {
    let Refusal::Rejected(Some(errors)) = refusal else { return refusal.summary().into() };
    let redacted = tracer.redact(&Object::default().set("errors", errors).write());
    format!("{}: {}", refusal.summary(), String::from_utf8_lossy(&redacted))
}

fn apply(part: &PartContext, loaded: &LoadedCommand, change: Change, batch: &mut BatchContext) -> Result<(), Halt> {
    let message = loaded.command.original;
    let now = batch.info.now;
    let time = loaded.command.time(now);

    let store = batch.store()?;
    store.advance_record_time(time);
    match &change.state {
        Some(state) => store.put(loaded.state_key.clone(), state, Expiry::NEVER),
        None => store.delete(loaded.state_key.clone()),
    }
    store.put(loaded.command_key.clone(), &time.to_be_bytes(), Expiry::after(DUPLICATE_WINDOW_MILLIS, now, time));

    part.count_and_trace(&loaded.command.declaration.subparts.event, message, &[], batch);
    part.measure(Direction::Out, message, Some(&change.published_state), batch);
    part.stage_outputs(message, change.records, batch);
    if change.is_abridged {
        let text =
            format_args!("the command at {} is applied, but its events are too large to be whole", message.origin);
        part.telemetry.log_about(message, Level::Warning, text);
    }
    Ok(())
}

/// A failure as its command's reply tells of it, with any secrets masked.
fn exception(part: &PartContext, failure: &Failure) -> Reduction {
    Reduction::Exception(part.telemetry.logger.mask(&failure.reason).into())
}

fn log_reducer_failure(part: &PartContext, command: &Message, failure: &Failure) {
    let Failure { reason, backtrace, limit, .. } = failure;
    if let Some(limit) = limit {
        part.telemetry.logger.limit_exceeded(*limit);
    }
    let text = format_args!("the reducer failed on the command at {}: {reason}{backtrace}", command.origin);
    part.telemetry.log_about(command, Level::Warning, text);
}
