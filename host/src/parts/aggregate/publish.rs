//! Makes the next state, the events and the reply that a reducer's result leads to. It changes nothing.

use bytes::Bytes;

use super::admission::LoadedCommand;
use super::command::{Command, sequence_number};
use super::difference::{self, Difference};
use super::outcome::{Change, Outcome, Refusal};
use super::reducers::Reduction;
use super::storage::{STATE_OVERHEAD, is_deleted};
use crate::limit::Limit;
use crate::manifest::AggregateTopic;
use crate::message::object::{self, Object};
use crate::message::{Outgoing, Record};
use crate::parts::batch::BatchInfo;
use crate::parts::context::PartContext;
use crate::parts::failure::{Failure, FailureKind};

/// An abridged record of this size is sent even if the broker has just found a larger one too large.
const SMALL_RECORD_BYTES: usize = 4096;
/// The fields of a command that a brief reply repeats.
const IDENTIFYING_FIELDS: [&str; 6] = ["_id", "_type", "_corr", "_command", "_jwt", "_languages"];
/// The fields that an abridged full event loses, in this order, each with the value of `_omitted` once it is gone.
const OMISSIONS: [(&str, &[u8]); 3] = [
    ("_before", br#"["_before"]"#),
    ("_after", br#"["_before","_after"]"#),
    ("_ops", br#"["_before","_after","_ops"]"#),
];

/// A field's name, and the JSON text of its value.
type Field<'a> = (&'a str, &'a [u8]);

/// How much of a change or a reply is published.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Whole,
    /// As much as each topic takes.
    Abridged,
}

/// Makes the records for one command.
pub struct Publisher<'a> {
    part: &'a PartContext,
    command: &'a Command<'a>,
    /// The instance as the command met it.
    state: &'a [u8],
    info: &'a BatchInfo<'a>,
}

impl<'a> Publisher<'a> {
    pub fn new(part: &'a PartContext, loaded: &'a LoadedCommand<'a>, info: &'a BatchInfo<'a>) -> Self {
        Self { part, command: &loaded.command, state: &loaded.state, info }
    }

    /// A publisher for a command that only gets a reply, for which no state is needed.
    pub fn without_state(part: &'a PartContext, command: &'a Command<'a>, info: &'a BatchInfo<'a>) -> Self {
        Self { part, command, state: b"{}", info }
    }

    pub fn outcome(&self, reduction: Reduction) -> Result<Outcome, Failure> {
        match reduction {
            Reduction::State(reduced) => self.change(&Object::parse(&reduced)),
            Reduction::Unchanged => Ok(Outcome::Unchanged),
            Reduction::Rejected { errors: None } => self.refuse(Refusal::Rejected(None), &[]),
            Reduction::Rejected { errors: Some(errors) } => {
                self.refuse(Refusal::Rejected(Some(errors.clone())), &[("errors", &errors)])
            }
            Reduction::Forbidden => {
                self.refuse(Refusal::Forbidden, &[("_statusCode", b"403"), ("message", b"\"Forbidden\"")])
            }
            Reduction::Exception(reason) => {
                self.refuse(Refusal::Failed(reason.clone()), &[("exception", &object::quote(&reason))])
            }
        }
    }

    /// The reply repeats the command, or only what identifies it if it is too large for that.
    fn refuse(&self, refusal: Refusal, details: &[Field]) -> Result<Outcome, Failure> {
        let command = &self.command.fields;
        if let Ok(reply) = self.error_reply(command.clone(), details, Form::Whole) {
            return Ok(Outcome::Refused { reply: Box::new(reply), refusal });
        }

        let mut brief = Object::default();
        for name in IDENTIFYING_FIELDS {
            brief.copy(command, name);
        }
        let reply = self.error_reply(brief, details, Form::Abridged)?;
        Ok(Outcome::Refused { reply: Box::new(reply), refusal })
    }

    fn error_reply<'o>(&self, mut reply: Object<'o>, details: &[Field<'o>], form: Form) -> Result<Outgoing, Failure> {
        reply.set("_error", b"true");
        for (name, value) in details {
            reply.set(name, value);
        }
        self.record(AggregateTopic::Reply, &reply.write(), form)
    }

    /// A change that cannot be published whole fails, unless it deletes or shrinks the instance. Otherwise an instance
    /// that has outgrown its topics could never get out of that.
    fn change(&self, reduced: &Object) -> Result<Outcome, Failure> {
        let before = Object::parse(self.state);
        let Some(difference) = compare(&before, reduced)? else { return Ok(Outcome::Unchanged) };
        let failure = match self.publish(&before, reduced, &difference, Form::Whole) {
            Ok(change) => return Ok(Outcome::Changed(change)),
            Err(failure) => failure,
        };

        if is_deleted(reduced) {
            let bare = Object::parse(br#"{"_deleted":true}"#);
            let Some(difference) = compare(&before, &bare)? else { return Err(failure) };
            return self.publish(&before, &bare, &difference, Form::Abridged).map(Outcome::Changed);
        }
        if difference.shrinks {
            return self.publish(&before, reduced, &difference, Form::Abridged).map(Outcome::Changed);
        }
        Err(failure)
    }

    fn publish(
        &self,
        before: &Object,
        reduced: &Object,
        difference: &Difference,
        form: Form,
    ) -> Result<Change, Failure> {
        let command = &self.command.fields;
        let sequence = next_sequence_number(before).to_string();
        let now = self.info.now.to_string();
        let mut after = reduced.clone();
        let mut event = Object::default();
        for object in [&mut after, &mut event] {
            object.copy(command, "_id").copy(command, "_type").copy(command, "_corr");
            object.set("_seq", sequence.as_bytes()).set("_timestamp", now.as_bytes());
        }

        let state = after.remove("_jwt").write();
        let is_deletion = is_deleted(reduced);
        self.check_message_size(&state)?;
        if !is_deletion && let Some(changelog) = self.part.node.changelog {
            self.part.check_writable(changelog, STATE_OVERHEAD + state.len(), self.info.topic_info)?;
        }

        event.copy(command, "_command").set("_ops", &difference.operations);
        event.copy(command, "_jwt").copy(command, "_languages");
        let replace_all;
        let event_record = match self.record(AggregateTopic::Event, &event.write(), form) {
            // The operations can be longer than the state that they lead to.
            Err(_) if form == Form::Abridged => {
                replace_all = difference::replace_all(&after);
                event.set("_ops", &replace_all);
                self.record(AggregateTopic::Event, &event.write(), form)?
            }
            record => record?,
        };

        event.set("_before", self.state).set("_after", &state);
        let full_event_record = self.full_event_record(event, form)?;

        let published_state = after.copy(command, "_jwt").write();
        let records = vec![
            event_record,
            full_event_record,
            self.record(AggregateTopic::Aggregate, &published_state, form)?,
            self.record(AggregateTopic::Reply, &published_state, form)?,
        ];
        Ok(Change {
            state: if is_deletion { None } else { Some(state) },
            published_state,
            records,
            frees_space: difference.shrinks || is_deletion,
            is_abridged: form == Form::Abridged,
        })
    }

    /// A state must be no larger than a message, since a guest must be able to take it.
    fn check_message_size(&self, state: &[u8]) -> Result<(), Failure> {
        if state.len() <= self.part.limits.message_size {
            return Ok(());
        }
        let failure = Failure::exceeded(Limit::MessageSize, format_args!("the state would have {} bytes", state.len()));
        Err(Failure { kind: FailureKind::Unwritable, ..failure })
    }

    /// An abridged full event loses fields until it fits, and names them in `_omitted`.
    fn full_event_record(&self, mut event: Object, form: Form) -> Result<Outgoing, Failure> {
        let mut record = self.record(AggregateTopic::EventFull, &event.write(), form);
        if form == Form::Whole {
            return record;
        }
        for (name, omitted) in OMISSIONS {
            if record.is_ok() {
                break;
            }
            event.remove(name).set("_omitted", omitted);
            record = self.record(AggregateTopic::EventFull, &event.write(), form);
        }
        record
    }

    /// JSON text as a record for one of the aggregate's topics, if that will take it.
    fn record(&self, purpose: AggregateTopic, json: &Bytes, form: Form) -> Result<Outgoing, Failure> {
        let topic = self.part.node.aggregate_topic(purpose);
        let command_record = &self.command.message.record;
        let record = Record {
            key: Some(self.command.id.clone()),
            value: Some(json.clone()),
            headers: command_record.headers.clone(),
            timestamp: command_record.timestamp,
        };
        let record = self.part.encode(topic, record, false)?;

        let size = record.size() + self.command.original.traceparent_bytes();

        // With compression, or a limit that weir may not read, a refusal is all that tells of the limit.
        let topic_info = &self.info.topic_info[topic.0];
        let was_too_large = topic_info.refusal.as_ref().is_some_and(|refusal| refusal.is_for_size);
        let is_worth_trying =
            form == Form::Abridged && was_too_large && size <= SMALL_RECORD_BYTES.min(topic_info.max_record_bytes);
        if !is_worth_trying {
            self.part.check_writable(topic, size, self.info.topic_info)?;
        }
        Ok(Outgoing { topic, partition: None, record })
    }
}

fn compare(before: &Object, after: &Object) -> Result<Option<Difference>, Failure> {
    difference::between(before, after).map_err(|error| Failure::new(format!("the state cannot be compared: {error}")))
}

fn next_sequence_number(state: &Object) -> i64 {
    match sequence_number(state) {
        Some(number) => number.saturating_add(1),
        None => 0,
    }
}
