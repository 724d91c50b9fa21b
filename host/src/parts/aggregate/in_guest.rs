//! Has guests validate and reduce the commands of one wave.

use std::cell::Cell;
use std::sync::Arc;

use super::admission::LoadedCommand;
use super::command::Command;
use super::outcome::Outcome;
use super::publish::Publisher;
use super::reducers::Reduction;
use super::settle::settle;
use crate::message::Message;
use crate::parts::batch::BatchContext;
use crate::parts::context::PartContext;
use crate::parts::effects::Halt;
use crate::parts::failure::{Failure, FailureSite};
use crate::parts::guest_call::GuestCall;
use crate::sandbox::{Guest, Output};

/// Settles the commands in which their validators find errors, and gives the others.
///
/// The guest of the validators is a reducer that either rejects a command or changes nothing.
pub fn validate<'m>(
    part: &PartContext,
    validators: &mut Guest,
    commands: Vec<LoadedCommand<'m>>,
    batch: &mut BatchContext,
) -> Result<Vec<LoadedCommand<'m>>, Halt> {
    let has_validator = |loaded: &LoadedCommand| loaded.command.declaration.has_validator;
    let to_validate = Vec::from_iter(commands.iter().filter(|loaded| has_validator(loaded)));
    if to_validate.is_empty() {
        return Ok(commands);
    }

    let mut outcomes = outcomes_of(part, validators, &to_validate, batch)?.into_iter();
    let mut valid = Vec::with_capacity(commands.len());
    for loaded in commands {
        match if has_validator(&loaded) { outcomes.next() } else { None } {
            None | Some(Ok(Outcome::Unchanged)) => valid.push(loaded),
            Some(outcome) => settle(part, &loaded, outcome, FailureSite::Guest { digest: validators.digest() }, batch)?,
        }
    }
    Ok(valid)
}

/// Has a guest reduce the commands, and settles them.
pub fn reduce_in_guest(
    part: &PartContext,
    guest: &mut Guest,
    commands: &[LoadedCommand],
    batch: &mut BatchContext,
) -> Result<(), Halt> {
    let outcomes = outcomes_of(part, guest, &Vec::from_iter(commands), batch)?;
    for (loaded, outcome) in commands.iter().zip(outcomes) {
        settle(part, loaded, outcome, FailureSite::Guest { digest: guest.digest() }, batch)?;
    }
    Ok(())
}

/// Gives what the guest makes of each command, with its state.
fn outcomes_of(
    part: &PartContext,
    guest: &mut Guest,
    commands: &[&LoadedCommand],
    batch: &mut BatchContext,
) -> Result<Vec<Result<Outcome, Failure>>, Halt> {
    let for_guest =
        |Command { message, original, .. }: &Command| Message { trace: original.trace.clone(), ..(*message).clone() };
    let messages: Arc<Vec<_>> = Arc::new(commands.iter().map(|loaded| for_guest(&loaded.command)).collect());
    let states: Vec<_> = commands.iter().map(|loaded| loaded.state.clone()).collect();
    let info = batch.info;

    // A call's outcomes are all made before the first is charged for, so they are held to the budget here too.
    let bytes_left = part.limits.batch_output.saturating_sub(batch.memory_used());
    let outcome_bytes = Cell::new(0);
    let overrun_at = Cell::new(None);
    let convert = |index: usize, outputs: &[Output]| {
        let loaded = commands[index];
        if outcome_bytes.get() > bytes_left {
            if overrun_at.get().is_none() {
                overrun_at.set(Some(loaded.command.original.ordinal));
            }
            // This outcome is never used, since the batch ends once the call does.
            return Ok(Outcome::Unchanged);
        }
        let reduction = Reduction::from_outputs(outputs, part.limits.message())?;
        let outcome = Publisher::new(part, loaded, info).outcome(reduction)?;
        outcome_bytes.set(outcome_bytes.get() + outcome.size());
        Ok(outcome)
    };
    let outcomes = GuestCall { guest, part, messages: &messages, states: &states, convert }.run(batch)?;
    if let Some(ordinal) = overrun_at.get() {
        return Err(Halt::Overrun { ordinal });
    }

    for (loaded, given) in commands.iter().zip(messages.iter()) {
        // The command's next event comes after the guest's own.
        if let Some((trace, of_guest)) = loaded.command.original.trace.as_ref().zip(given.trace.as_ref()) {
            trace.catch_up_with(of_guest);
        }
    }
    Ok(outcomes)
}
