//! Event-sourced aggregates.
//!
//! An instance's state is stored under `s` and 16 bytes of the SHA-256 of its id. A command that
//! changed it leaves its timestamp, big-endian, under `c` and 16 bytes of the hash of its content.
//! A stored state with `_deleted: true`, from an earlier release or a bootstrap, counts as none.

mod alignment;
pub mod bootstrap;
mod command;
mod difference;
mod outcome;
mod reducers;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::{HashMap, HashMapExt};

use self::command::{Arrival, Command};
use self::outcome::{Change, Outcome, Reduction, Writer};
use self::reducers::Reducer;
use super::effects::{BatchContext, Halt};
use super::guest_run::Run;
use super::keyed;
use super::seat::{Failure, PartContext};
use crate::config::Level;
use crate::manifest::{self, BUILT_IN_COMMANDS};
use crate::message::object::{self, Object};
use crate::message::{Body, Message, TopicId};
use crate::sandbox::{Guest, Output};
use crate::state::Expiry;
use crate::telemetry::{Series, Subpart, instruments};

const DUPLICATE_WINDOW_MILLIS: i64 = 3_600_000;

pub struct Aggregate {
    /// The part's component, if it has one, and then the commands' own reducers.
    guests: Vec<Guest>,
    rules: Rules,
}

struct Rules {
    aggregate_type: String,
    commands: Vec<(String, Reducer, Subparts)>,
    unknown: Subparts,
    duplicates: Series,
}

struct Subparts {
    command: Subpart,
    event: Subpart,
    invalid: Subpart,
}

/// A command that has passed every check before its reducer.
struct Admitted<'m> {
    command: Command<'m>,
    state: Bytes,
    state_key: Bytes,
    content_key: Bytes,
    /// Its batch has no other record, so an overrun would fail it.
    is_alone: bool,
}

fn state_key(id: &[u8]) -> Bytes {
    [&b"s"[..], &object::short_hash(id)].concat().into()
}

fn is_deleted(state: &Object) -> bool {
    state.get("_deleted").is_some_and(|value| value == b"true")
}

impl Aggregate {
    pub fn new(seat: &PartContext, spec: &manifest::Aggregate, guests: Vec<Guest>) -> Self {
        let subparts = |name: &str| {
            let [command, event, invalid] =
                ["command", "event", "invalid-command"].map(|kind| seat.voice.subpart(&format!("{kind}.{name}")));
            Subparts { command, event, invalid }
        };
        let mut own_reducers = usize::from(spec.component.is_some())..;
        let declared = spec.commands.iter().map(|(name, own)| match (own, &spec.component) {
            (Some(_), _) => (name.as_str(), own_reducers.next().map(Reducer::Guest)),
            (None, component) => (name.as_str(), component.as_ref().map(|_| Reducer::Guest(0))),
        });
        // The first of a name is the one that is found.
        let commands = (declared.chain(BUILT_IN_COMMANDS.map(|name| (name, None))))
            .filter_map(|(name, reducer)| {
                Some((name.to_owned(), reducer.or_else(|| Reducer::built_in(name))?, subparts(name)))
            })
            .collect();
        let duplicates = seat.voice.series(&instruments::DUPLICATES);
        Self {
            guests,
            rules: Rules {
                aggregate_type: spec.aggregate_type.clone(),
                commands,
                unknown: subparts("unknown"),
                duplicates,
            },
        }
    }

    pub fn guests(&mut self) -> &mut [Guest] {
        &mut self.guests
    }

    /// The first stage, which sends each command to its instance's partition.
    pub fn repartition(
        &self,
        seat: &PartContext,
        topic: TopicId,
        messages: Vec<Message>,
        turn: &mut BatchContext,
    ) -> Result<(), Halt> {
        for message in messages {
            let arrival = (message, Default::default());
            let Some(command) = self.rules.read(seat, &arrival, turn)? else { continue };
            if let Err(failure) = keyed::send(seat, topic, Some(command.id.clone()), 0, command.original, turn) {
                seat.note(&self.rules.subparts(&command).command, [command.original], turn);
                self.rules.fail(seat, &command, failure, None, turn)?;
            }
        }
        Ok(())
    }

    /// Counts a message as the part's input, and fails it.
    pub fn reject(
        &self,
        seat: &PartContext,
        message: &Message,
        failure: Failure,
        turn: &mut BatchContext,
    ) -> Result<(), Halt> {
        let arrival = (message.clone(), Default::default());
        let Some(command) = self.rules.read(seat, &arrival, turn)? else { return Ok(()) };
        seat.note(&self.rules.subparts(&command).command, [message], turn);
        self.rules.fail(seat, &command, failure, None, turn)
    }

    /// Works in waves that have at most one command for an instance, so that a wave is one call.
    pub fn process(&mut self, seat: &PartContext, messages: Vec<Message>, turn: &mut BatchContext) -> Result<(), Halt> {
        let arrivals: Vec<Arrival> = messages.into_iter().map(|message| (message, Default::default())).collect();
        let (mut waves, mut seen) =
            (Vec::<Vec<Command>>::new(), HashMap::<Bytes, usize>::with_capacity(arrivals.len()));
        for arrival in &arrivals {
            let Some(command) = self.rules.read(seat, arrival, turn)? else { continue };
            let wave = *seen.entry(command.id.clone()).and_modify(|wave| *wave += 1).or_insert(0);
            waves.resize_with(waves.len().max(wave + 1), Vec::new);
            waves[wave].push(command);
        }
        for wave in waves {
            let mut by_guest: Vec<Vec<Admitted>> = self.guests.iter().map(|_| Vec::new()).collect();
            for command in wave {
                let Some(admitted) = self.rules.admit(seat, command, arrivals.len() == 1, turn)? else { continue };
                match self.rules.commands[admitted.command.place].1 {
                    Reducer::Guest(guest) => by_guest[guest].push(admitted),
                    Reducer::BuiltIn(reduce) => {
                        let reduced = reduce(admitted.command.text(), &admitted.state).map(Reduction::State);
                        let outcome =
                            reduced.and_then(|reduced| self.rules.writer(seat, &admitted, turn).outcome(reduced));
                        self.rules.settle(seat, &admitted, outcome, None, turn)?;
                    }
                }
            }
            for (guest, admitted) in self.guests.iter_mut().zip(by_guest).filter(|(_, admitted)| !admitted.is_empty()) {
                self.rules.reduce(seat, guest, &admitted, turn)?;
            }
        }
        Ok(())
    }
}

impl Rules {
    fn subparts(&self, command: &Command) -> &Subparts {
        &self.commands[command.place].2
    }

    fn writer<'a, 't: 'a>(&self, seat: &'a PartContext, admitted: &'a Admitted, turn: &BatchContext<'t>) -> Writer<'a> {
        Writer { seat, command: &admitted.command, state: &admitted.state, conditions: turn.conditions }
    }

    /// Gives a command that is well formed. Any other message is dealt with here.
    fn read<'m>(
        &self,
        seat: &PartContext,
        arrival: &'m Arrival,
        turn: &mut BatchContext,
    ) -> Result<Option<Command<'m>>, Halt> {
        let (message, _) = arrival;
        if let Some(failure) = seat.undecodable(message) {
            seat.note(&self.unknown.command, [message], turn);
            return seat.fail(message, failure, (None, None), turn).map(|()| None);
        }
        let Body::Object(json) = &message.body else {
            turn.effects.counts.add(&seat.tombstones, 1);
            return Ok(None);
        };
        let fields = Object::parse(json.bytes());
        let name = fields.string("_command");
        let place = self.commands.iter().position(|(own, ..)| Some(own.as_str()) == name.as_deref());
        let command = Command::read(arrival, fields, &self.aggregate_type, place, seat.limits.message_depth);
        command.map(Some).or_else(|reason| {
            let subparts = place.map_or(&self.unknown, |place| &self.commands[place].2);
            seat.note(&subparts.command, [message], turn);
            note_invalid(seat, subparts, message, turn);
            seat.fail(message, Failure::new(format!("it is no valid command: {reason}")), (None, None), turn)?;
            Ok(None)
        })
    }

    /// Checks for a duplicate, a wrong `_seq` and access, in that order.
    fn admit<'m>(
        &self,
        seat: &PartContext,
        command: Command<'m>,
        is_alone: bool,
        turn: &mut BatchContext,
    ) -> Result<Option<Admitted<'m>>, Halt> {
        let subparts = self.subparts(&command);
        seat.note(&subparts.command, [command.original], turn);
        let time = command.time(turn.conditions.now);
        let content_key: Bytes = [&b"c"[..], &command.fields.content_hash()].concat().into();
        let store = turn.store()?;
        let applied = store.get(&content_key)?.and_then(|stored| stored.first_chunk().copied().map(i64::from_be_bytes));
        if applied.is_some_and(|applied| applied.abs_diff(time) <= DUPLICATE_WINDOW_MILLIS as u64) {
            turn.effects.counts.add(&self.duplicates, 1);
            return Ok(None);
        }
        let new = || Object::default().copy(&command.fields, "_id").copy(&command.fields, "_type").write();
        let state_key = state_key(&command.id);
        let state = store.get(&state_key)?.filter(|stored| !is_deleted(&Object::parse(stored))).unwrap_or_else(new);
        if !is_alone {
            turn.spend(command.original.ordinal, state.len())?;
        }
        let admitted = Admitted { command, state, state_key, content_key, is_alone };
        let (fields, state) = (&admitted.command.fields, Object::parse(&admitted.state));
        if !command::is_in_sequence(fields, &state) {
            refuse(seat, subparts, admitted.command.original, "its `_seq` is not the state's", turn);
        } else if !command::is_allowed(fields, &state) {
            let outcome = self.writer(seat, &admitted, turn).outcome(Reduction::Forbidden);
            self.settle(seat, &admitted, outcome, None, turn)?;
        } else {
            return Ok(Some(admitted));
        }
        Ok(None)
    }

    fn reduce(
        &self,
        seat: &PartContext,
        guest: &mut Guest,
        admitted: &[Admitted],
        turn: &mut BatchContext,
    ) -> Result<(), Halt> {
        let messages = Arc::new(admitted.iter().map(|admitted| admitted.command.message.clone()).collect());
        let states: Vec<_> = admitted.iter().map(|admitted| admitted.state.clone()).collect();
        let writers: Vec<_> = admitted.iter().map(|admitted| self.writer(seat, admitted, turn)).collect();
        // A call's outcomes are all made before the first is spent, so they are held to the budget here too.
        let room = seat.limits.batch_output.saturating_sub(turn.spent());
        let (made, overrun) = (Cell::new(0), Cell::new(None));
        let judge = |index: usize, outputs: &[Output]| {
            if made.get() > room {
                overrun.set(overrun.get().or(Some(admitted[index].command.original.ordinal)));
                return Ok(Outcome::Unchanged);
            }
            let outcome = writers[index].outcome(reducers::interpret(outputs, seat.limits.message())?)?;
            made.set(made.get() + outcome.size());
            Ok(outcome)
        };
        let outcomes = Run { guest, seat, messages: &messages, states: &states, judge }.verdicts(turn)?;
        if let Some(ordinal) = overrun.get() {
            return Err(Halt::Overrun { ordinal });
        }
        admitted
            .iter()
            .zip(outcomes)
            .try_for_each(|(admitted, outcome)| self.settle(seat, admitted, outcome, Some(guest.digest()), turn))
    }

    fn settle(
        &self,
        seat: &PartContext,
        admitted: &Admitted,
        outcome: Result<Outcome, Failure>,
        digest: Option<&str>,
        turn: &mut BatchContext,
    ) -> Result<(), Halt> {
        let (message, subparts) = (admitted.command.original, self.subparts(&admitted.command));
        let outcome = match outcome {
            Err(failure) if !failure.is_unwritable => {
                report(seat, message, &failure);
                // A patch that does not apply is its sender's doing, and no sign of ill health.
                turn.effects.failed.extend(digest.map(|_| message.ordinal));
                self.writer(seat, admitted, turn).outcome(exception(seat, &failure))
            }
            other => other,
        };
        let outcome = match outcome {
            Ok(outcome) => outcome,
            Err(failure) => return self.fail(seat, &admitted.command, failure, digest, turn),
        };
        if !(admitted.is_alone && matches!(outcome, Outcome::Changed(Change { makes_room: true, .. }))) {
            turn.spend(message.ordinal, outcome.size())?;
        }
        match outcome {
            Outcome::Unchanged => turn.effects.counts.add(&seat.filtered, 1),
            Outcome::Refused(reply) => {
                turn.records.push((message.ordinal, *reply));
                refuse(seat, subparts, message, "see its reply", turn);
            }
            Outcome::Changed(change) => {
                apply(seat, admitted, change, turn)?;
                seat.note(&subparts.event, [message], turn);
            }
        }
        Ok(())
    }

    /// Fails a command by `onError`, and tells its sender, unless the reply cannot be written either.
    fn fail(
        &self,
        seat: &PartContext,
        command: &Command,
        failure: Failure,
        digest: Option<&str>,
        turn: &mut BatchContext,
    ) -> Result<(), Halt> {
        let (message, conditions) = (command.original, turn.conditions);
        let reply = Writer { seat, command, state: b"{}", conditions }.outcome(exception(seat, &failure));
        note_invalid(seat, self.subparts(command), message, turn);
        seat.fail(message, failure, (None, digest), turn)?;
        if let Ok(Outcome::Refused(reply)) = reply {
            turn.spend(message.ordinal, BatchContext::RECORD_BYTES + reply.record.size())?;
            turn.records.push((message.ordinal, *reply));
        }
        Ok(())
    }
}

fn apply(seat: &PartContext, admitted: &Admitted, change: Change, turn: &mut BatchContext) -> Result<(), Halt> {
    let Admitted { command, state_key, content_key, .. } = admitted;
    let (message, now) = (command.original, turn.conditions.now);
    let time = command.time(now);
    let store = turn.store()?;
    store.advance_record_time(time);
    match &change.state {
        Some(state) => store.put(state_key.clone(), state, Expiry::NEVER),
        None => store.delete(state_key.clone()),
    }
    store.put(content_key.clone(), &time.to_be_bytes(), Expiry::after(DUPLICATE_WINDOW_MILLIS, now, time));
    turn.records.extend(change.records.into_iter().map(|record| (message.ordinal, record)));
    if change.is_abridged {
        let text =
            format_args!("the command at {} is applied, but its events are too large to be whole", message.origin);
        seat.voice.logger.log(Level::Warning, message.corr(), text, Vec::new());
    }
    Ok(())
}

fn exception(seat: &PartContext, failure: &Failure) -> Reduction {
    Reduction::Exception(seat.voice.logger.mask(&failure.reason).into())
}

/// Logs and counts a reducer's failure.
fn report(seat: &PartContext, command: &Message, Failure { reason, backtrace, limit, .. }: &Failure) {
    if let Some(limit) = limit {
        seat.voice.logger.limit_exceeded(*limit);
    }
    let text = format_args!("the reducer failed on the command at {}: {reason}{backtrace}", command.origin);
    seat.voice.logger.log(Level::Warning, command.corr(), text, Vec::new());
}

fn refuse(seat: &PartContext, subparts: &Subparts, command: &Message, reason: &str, turn: &mut BatchContext) {
    let text = format_args!("the command at {} is invalid: {reason}", command.origin);
    seat.voice.logger.log(Level::Fine, command.corr(), text, Vec::new());
    note_invalid(seat, subparts, command, turn);
}

fn note_invalid(seat: &PartContext, subparts: &Subparts, command: &Message, turn: &mut BatchContext) {
    let original = command.json().map_or(&b"{}"[..], |json| json.bytes());
    seat.voice.note_with(&subparts.invalid, command, original, &mut turn.effects.counts, &mut turn.traces);
}
