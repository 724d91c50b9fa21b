//! Makes a command's outcome part of its batch: stores the state, stages the records, and counts and logs it all.

use super::admission::LoadedCommand;
use super::command::{Command, text_of};
use super::declarations::CommandSubparts;
use super::outcome::{Change, Outcome, staged_size};
use super::publish::Publisher;
use super::reducers::Reduction;
use super::storage::DUPLICATE_WINDOW_MILLIS;
use crate::config::Level;
use crate::message::Message;
use crate::parts::batch::BatchContext;
use crate::parts::context::PartContext;
use crate::parts::effects::Halt;
use crate::parts::failure::{Failure, FailureKind, FailureSite};
use crate::state::Expiry;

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
        Outcome::Unchanged => batch.effects.counts.add(&part.filtered, 1),
        Outcome::Refused { reply } => {
            batch.stage(ordinal, *reply);
            report_refusal(part, command, "see its reply", batch);
        }
        Outcome::Changed(change) => {
            apply(part, loaded, change, batch)?;
            part.count_and_trace(&command.declaration.subparts.event, [command.original], batch);
        }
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
    count_invalid(part, &command.declaration.subparts, message, batch);
    part.fail(message, failure, site, batch)?;
    if let Ok(Outcome::Refused { reply }) = outcome {
        batch.charge_and_check_time(message.ordinal, staged_size(&reply))?;
        batch.stage(message.ordinal, *reply);
    }
    Ok(())
}

/// Logs, counts and traces a command that is refused.
pub fn report_refusal(part: &PartContext, command: &Command, reason: &str, batch: &mut BatchContext) {
    let message = command.original;
    let text = format_args!("the command at {} is invalid: {reason}", message.origin);
    part.telemetry.logger.log(Level::Fine, message.corr(), text, Vec::new());
    count_invalid(part, &command.declaration.subparts, message, batch);
}

/// Counts an invalid command, and makes an event trace that has it as its payload.
pub fn count_invalid(part: &PartContext, subparts: &CommandSubparts, message: &Message, batch: &mut BatchContext) {
    let payload = text_of(message);
    part.telemetry.count_and_trace_with(
        &subparts.invalid,
        message,
        payload,
        &mut batch.effects.counts,
        &mut batch.traces,
    );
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

    for record in change.records {
        batch.stage(message.ordinal, record);
    }
    if change.is_abridged {
        let text =
            format_args!("the command at {} is applied, but its events are too large to be whole", message.origin);
        part.telemetry.logger.log(Level::Warning, message.corr(), text, Vec::new());
    }
    Ok(())
}

/// A failure as its command's reply tells of it, with any secrets masked.
fn exception(part: &PartContext, failure: &Failure) -> Reduction {
    Reduction::Exception(part.telemetry.logger.mask(&failure.reason).into())
}

fn log_reducer_failure(part: &PartContext, command: &Message, failure: &Failure) {
    let Failure { reason, backtrace, limit, .. } = failure;
    let logger = &part.telemetry.logger;
    if let Some(limit) = limit {
        logger.limit_exceeded(*limit);
    }
    let text = format_args!("the reducer failed on the command at {}: {reason}{backtrace}", command.origin);
    logger.log(Level::Warning, command.corr(), text, Vec::new());
}
