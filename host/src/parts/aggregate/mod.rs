//! Event-sourced aggregates.
//!
//! This file has the two stages. The first sends each command to its instance's partition, and the second takes it
//! through these steps:
//!
//! 1. `command` checks that a message is a command, of a kind that is among the `declarations`.
//! 2. `admission` loads the instance's state from `storage`, and checks for a duplicate, `_seq` and access.
//! 3. Its validator, if it has one, looks for errors. Then one of the `reducers` gives the new state. Any guest is
//!    called `in_guest`.
//! 4. `publish` makes the events and the reply, with the `difference` between the states, for which `alignment` pairs
//!    the items of arrays. Nothing has been changed yet, so the command can still fail.
//! 5. `settle` stores the state and stages the records of that `outcome`.
//!
//! `bootstrap` loads the states that were published before weir kept any.
//!
//! `view` shows its state to people.

mod admission;
mod alignment;
pub mod bootstrap;
mod command;
mod declarations;
mod difference;
mod in_guest;
mod outcome;
mod patch;
mod publish;
mod reducers;
mod settle;
mod storage;
#[cfg(test)]
mod tests;
mod view;

use bytes::Bytes;
use foldhash::{HashMap, HashMapExt};

use self::admission::{Admission, LoadedCommand};
use self::command::{Command, ReceivedMessage};
use self::declarations::Declarations;
use self::in_guest::{reduce_in_guest, validate};
use self::outcome::Refusal;
use self::publish::Publisher;
use self::reducers::{Reducer, Reduction};
use self::settle::settle;
pub use self::view::AggregateView;
use super::batch::BatchContext;
use super::context::{PartContext, QuietEnd};
use super::effects::Halt;
use super::failure::{Failure, FailureSite};
use super::repartition;
use crate::manifest;
use crate::message::object::Object;
use crate::message::{Message, TopicId};
use crate::sandbox::Guest;

/// An aggregate, as one worker runs it.
pub struct Aggregate {
    /// The part's component, if it has one, then the commands' own reducers, and last that of the validators.
    guests: Vec<Guest>,
    declarations: Declarations,
}

impl Aggregate {
    pub fn new(part: &PartContext, spec: &manifest::Aggregate, guests: Vec<Guest>) -> Self {
        Self { guests, declarations: Declarations::new(&part.telemetry, spec) }
    }

    pub fn guests(&mut self) -> &mut [Guest] {
        &mut self.guests
    }

    /// The first stage, which sends each command to its instance's partition.
    pub fn repartition(
        &self,
        part: &PartContext,
        topic: TopicId,
        messages: Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        for message in messages {
            let received = ReceivedMessage::new(message);
            let Some(command) = read_command(part, &self.declarations, &received, batch)? else { continue };
            let key = Some(command.id.clone());
            if let Err(failure) = repartition::send_by_key(part, topic, key, command.original, batch) {
                reject_command(part, &self.declarations, &command, failure, batch)?;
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
        let received = ReceivedMessage::new(message.clone());
        let Some(command) = read_command(part, &self.declarations, &received, batch)? else { return Ok(()) };
        reject_command(part, &self.declarations, &command, failure, batch)
    }

    /// The second stage. It works in waves, each of which takes one call of each guest.
    pub fn process(
        &mut self,
        part: &PartContext,
        messages: Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        let received: Vec<_> = messages.into_iter().map(ReceivedMessage::new).collect();
        let is_only_record = received.len() == 1;

        for wave in read_in_waves(part, &self.declarations, &received, batch)? {
            let mut admitted = Vec::with_capacity(wave.len());
            for command in wave {
                admitted.extend(self.admit(part, command, is_only_record, batch)?);
            }
            if let Some(validators) = self.guests.last_mut() {
                admitted = validate(part, validators, admitted, batch)?;
            }

            let mut by_guest: Vec<Vec<LoadedCommand>> = self.guests.iter().map(|_| Vec::new()).collect();
            for loaded in admitted {
                match loaded.command.declaration.reducer {
                    Reducer::Guest { index } => by_guest[index].push(loaded),
                    Reducer::BuiltIn(reducer) => {
                        let outcome = match reducer.reduce(loaded.command.text(), &loaded.state) {
                            Ok(state) => Publisher::new(part, &loaded, batch.info).outcome(Reduction::State(state)),
                            Err(failure) => Err(failure),
                        };
                        settle(part, &loaded, outcome, FailureSite::Host, batch)?;
                    }
                }
            }
            for (guest, commands) in self.guests.iter_mut().zip(by_guest) {
                if !commands.is_empty() {
                    reduce_in_guest(part, guest, &commands, batch)?;
                }
            }
        }
        Ok(())
    }

    /// Counts a command as the part's input, and gives it if it may go to its reducer. Any other is dealt with here.
    fn admit<'m>(
        &self,
        part: &PartContext,
        command: Command<'m>,
        is_only_record: bool,
        batch: &mut BatchContext,
    ) -> Result<Option<LoadedCommand<'m>>, Halt> {
        let message = command.original;
        self.declarations.note_input(part, &command.declaration.subparts, message, batch);
        let Some(loaded) = LoadedCommand::load_unless_duplicate(command, is_only_record, batch)? else {
            part.note_end(QuietEnd::Duplicate, message, batch);
            return Ok(None);
        };
        match loaded.admission() {
            Admission::Accepted => return Ok(Some(loaded)),
            Admission::OutOfSequence => {
                settle::report_refusal(part, &loaded.command, &Refusal::OutOfSequence, batch);
            }
            Admission::Forbidden => {
                let outcome = Publisher::new(part, &loaded, batch.info).outcome(Reduction::Forbidden);
                settle(part, &loaded, outcome, FailureSite::Host, batch)?;
            }
        }
        Ok(None)
    }
}

/// Gives a command that is well formed. Any other message is dealt with here.
fn read_command<'m>(
    part: &PartContext,
    declarations: &'m Declarations,
    received: &'m ReceivedMessage,
    batch: &mut BatchContext,
) -> Result<Option<Command<'m>>, Halt> {
    let message = &received.original;
    if let Some(failure) = Failure::if_undecodable(message) {
        declarations.note_input(part, &declarations.unknown, message, batch);
        part.fail(message, failure, FailureSite::Host, batch)?;
        return Ok(None);
    }
    let Some(json) = message.json() else {
        part.note_end(QuietEnd::Tombstone, message, batch);
        return Ok(None);
    };

    let fields = Object::parse(json.bytes());
    let declaration = fields.string("_command").and_then(|name| declarations.find(&name));
    match Command::read(received, fields, &declarations.aggregate_type, declaration, part.limits.message_depth) {
        Ok(command) => Ok(Some(command)),
        Err(reason) => {
            let subparts = match declaration {
                Some(declaration) => &declaration.subparts,
                None => &declarations.unknown,
            };
            declarations.note_input(part, subparts, message, batch);
            settle::count_invalid(part, subparts, message, &Refusal::Failed(reason.clone()), batch);
            let failure = Failure::new(format!("it is no valid command: {reason}"));
            part.fail(message, failure, FailureSite::Host, batch)?;
            Ok(None)
        }
    }
}

/// Reads a batch's commands into waves. A wave has at most one for an instance, since each needs the state that the
/// one before has left.
fn read_in_waves<'m>(
    part: &PartContext,
    declarations: &'m Declarations,
    received: &'m [ReceivedMessage],
    batch: &mut BatchContext,
) -> Result<Vec<Vec<Command<'m>>>, Halt> {
    let mut waves: Vec<Vec<Command>> = Vec::new();
    let mut next_wave_by_id = HashMap::<Bytes, usize>::with_capacity(received.len());
    for message in received {
        let Some(command) = read_command(part, declarations, message, batch)? else { continue };
        let next_wave = next_wave_by_id.entry(command.id.clone()).or_insert(0);
        if *next_wave == waves.len() {
            waves.push(Vec::new());
        }
        waves[*next_wave].push(command);
        *next_wave += 1;
    }
    Ok(waves)
}

/// Counts a command as the part's input, and fails it.
fn reject_command(
    part: &PartContext,
    declarations: &Declarations,
    command: &Command,
    failure: Failure,
    batch: &mut BatchContext,
) -> Result<(), Halt> {
    declarations.note_input(part, &command.declaration.subparts, command.original, batch);
    settle::fail(part, command, failure, FailureSite::Host, batch)
}
