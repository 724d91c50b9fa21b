//! The new state, the events and the reply that a reducer's result leads to.

use bytes::Bytes;

use super::command::{Command, sequence};
use super::difference::{self, Difference};
use super::is_deleted;
use crate::limit::Limit;
use crate::manifest::AggregateTopic;
use crate::message::object::{self, Object};
use crate::message::{Codec, Outgoing, Record};
use crate::parts::BatchInfo;
use crate::parts::effects::BatchContext;
use crate::parts::seat::{Failure, PartContext};
use crate::state::StateStore;

/// A record of this size is sent even if the broker has just found a larger one too large.
const SMALL_RECORD: usize = 4096;
/// What a state's entry in the changelog has besides the state.
const ENTRY_OVERHEAD: usize = StateStore::OVERHEAD + 17;

pub enum Reduction {
    /// A valid JSON object.
    State(Bytes),
    Unchanged,
    /// With its `errors`.
    Rejected(Option<Bytes>),
    Forbidden,
    Exception(String),
}

pub enum Outcome {
    Unchanged,
    /// With the reply.
    Refused(Box<Outgoing>),
    Changed(Change),
}

pub struct Change {
    /// A deleted instance has none.
    pub state: Option<Bytes>,
    pub records: Vec<Outgoing>,
    /// The instance shrinks or goes, which no limit may prevent.
    pub makes_room: bool,
    /// Its records were too large, and leave something out.
    pub is_abridged: bool,
}

impl Outcome {
    /// The memory that it takes until it is committed.
    pub fn size(&self) -> usize {
        let size = |outgoing: &Outgoing| BatchContext::RECORD_BYTES + outgoing.record.size();
        match self {
            Self::Unchanged => 0,
            Self::Refused(reply) => size(reply),
            Self::Changed(Change { state, records, .. }) => {
                state.as_ref().map_or(0, Bytes::len) + records.iter().map(size).sum::<usize>()
            }
        }
    }
}

/// How a change is published.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Whole,
    /// With as much as each topic takes.
    Abridged,
}

pub struct Writer<'a> {
    pub seat: &'a PartContext,
    pub command: &'a Command<'a>,
    /// The instance as the command met it.
    pub state: &'a [u8],
    pub conditions: &'a BatchInfo<'a>,
}

impl Writer<'_> {
    pub fn outcome(&self, reduction: Reduction) -> Result<Outcome, Failure> {
        match reduction {
            Reduction::Unchanged => Ok(Outcome::Unchanged),
            Reduction::Rejected(None) => self.refusal(&[]),
            Reduction::Rejected(Some(errors)) => self.refusal(&[("errors", &errors)]),
            Reduction::Forbidden => self.refusal(&[("_statusCode", b"403"), ("message", b"\"Forbidden\"")]),
            Reduction::Exception(reason) => self.refusal(&[("exception", &object::quote(&reason))]),
            Reduction::State(reduced) => self.change(Object::parse(&reduced)),
        }
    }

    /// The reply repeats the command, or only what identifies it if it is too large for that.
    fn refusal(&self, more: &[(&str, &[u8])]) -> Result<Outcome, Failure> {
        let command = &self.command.fields;
        let reply = |fields: &Object, form| {
            let mut reply = fields.clone();
            more.iter().fold(reply.set("_error", b"true"), |reply, (name, value)| reply.set(name, value));
            self.record(AggregateTopic::Reply, reply.write(), form)
        };
        let brief = |_| {
            let mut brief = Object::default();
            for name in ["_id", "_type", "_corr", "_command", "_jwt", "_languages"] {
                brief.copy(command, name);
            }
            reply(&brief, Form::Abridged)
        };
        Ok(Outcome::Refused(reply(command, Form::Whole).or_else(brief)?.into()))
    }

    fn change(&self, reduced: Object) -> Result<Outcome, Failure> {
        let before = Object::parse(self.state);
        let compare = |after: &Object| {
            difference::between(&before, after)
                .map_err(|error| Failure::new(format!("the state cannot be compared: {error}")))
        };
        let publish = |after: &Object, difference: &Difference, form| self.publish(&before, after, difference, form);
        let Some(difference) = compare(&reduced)? else { return Ok(Outcome::Unchanged) };
        let change = match publish(&reduced, &difference, Form::Whole) {
            Err(failure) if is_deleted(&reduced) => {
                let bare = Object::parse(br#"{"_deleted":true}"#);
                publish(&bare, &compare(&bare)?.ok_or(failure)?, Form::Abridged)
            }
            Err(_) if difference.shrinks => publish(&reduced, &difference, Form::Abridged),
            whole => whole,
        };
        change.map(Outcome::Changed)
    }

    fn publish(
        &self,
        before: &Object,
        reduced: &Object,
        difference: &Difference,
        form: Form,
    ) -> Result<Change, Failure> {
        let command = &self.command.fields;
        let seq = sequence(before).map_or(0, |seq| seq.saturating_add(1)).to_string();
        let now = self.conditions.now.to_string();
        let (mut after, mut event) = (reduced.clone(), Object::default());
        for object in [&mut after, &mut event] {
            object.copy(command, "_id").copy(command, "_type").copy(command, "_corr");
            object.set("_seq", seq.as_bytes()).set("_timestamp", now.as_bytes());
        }
        let (state, is_kept) = (after.remove("_jwt").write(), !is_deleted(reduced));
        self.check_size(&state, is_kept)?;

        event.copy(command, "_command").set("_ops", &difference.operations);
        event.copy(command, "_jwt").copy(command, "_languages");
        let replacing;
        let event_record = match self.record(AggregateTopic::Event, event.write(), form) {
            Err(_) if form == Form::Abridged => {
                replacing = difference::replacing(&after);
                self.record(AggregateTopic::Event, event.set("_ops", &replacing).write(), form)
            }
            record => record,
        }?;
        let full_record = self.full_event(event.set("_before", self.state).set("_after", &state), form)?;
        let published = after.copy(command, "_jwt").write();
        let records = vec![
            event_record,
            full_record,
            self.record(AggregateTopic::Aggregate, published.clone(), form)?,
            self.record(AggregateTopic::Reply, published, form)?,
        ];
        Ok(Change {
            state: is_kept.then_some(state),
            records,
            makes_room: difference.shrinks || !is_kept,
            is_abridged: form == Form::Abridged,
        })
    }

    fn check_size(&self, state: &[u8], is_kept: bool) -> Result<(), Failure> {
        // A guest must be able to take it.
        if state.len() > self.seat.limits.message_size {
            let failure =
                Failure::exceeded(Limit::MessageSize, format_args!("the state would have {} bytes", state.len()));
            return Err(Failure { is_unwritable: true, ..failure });
        }
        match self.seat.wiring.changelog.filter(|_| is_kept) {
            Some(changelog) => {
                self.seat.admit(changelog, ENTRY_OVERHEAD + state.len(), true, self.conditions.topic_info)
            }
            None => Ok(()),
        }
    }

    /// An abridged one loses fields until it fits, and names them in `_omitted`.
    fn full_event(&self, event: &Object, form: Form) -> Result<Outgoing, Failure> {
        const OMISSIONS: [(&str, &[u8]); 3] = [
            ("_before", br#"["_before"]"#),
            ("_after", br#"["_before","_after"]"#),
            ("_ops", br#"["_before","_after","_ops"]"#),
        ];
        let mut record = self.record(AggregateTopic::EventFull, event.write(), form);
        if form == Form::Abridged {
            let mut event = event.clone();
            for (name, omitted) in OMISSIONS {
                let shorter = event.remove(name).set("_omitted", omitted);
                record = record.or_else(|_| self.record(AggregateTopic::EventFull, shorter.write(), form));
            }
        }
        record
    }

    fn record(&self, purpose: AggregateTopic, text: Bytes, form: Form) -> Result<Outgoing, Failure> {
        let topic = self.seat.wiring.others[purpose as usize - 1];
        let value = Codec::new(self.seat.format, self.seat.limits.message())
            .encode(&text)
            .map_err(|error| Failure::unwritable(format!("an output is {error}")))?;
        let Record { headers, timestamp, .. } = &self.command.message.record;
        let key = Some(self.command.id.clone());
        let record = Record { key, value: Some(value), headers: headers.clone(), timestamp: *timestamp };
        // With compression, or a limit that weir may not read, a refusal is all that tells of the limit.
        let topic_info = &self.conditions.topic_info[topic.0];
        let was_too_large = topic_info.refusal.as_ref().is_some_and(|refusal| refusal.is_for_size);
        if !(form == Form::Abridged && was_too_large && record.size() <= SMALL_RECORD.min(topic_info.largest)) {
            self.seat.admit(topic, record.size(), true, self.conditions.topic_info)?;
        }
        Ok(Outgoing { topic, partition: None, record })
    }
}
