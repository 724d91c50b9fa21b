//! The new state, the events and the reply that a reducer's result leads to.

use bytes::Bytes;
use serde_json::{Map, Value};

use super::command::{Command, sequence};
use crate::manifest::Purpose;
use crate::message::object::{self, Object};
use crate::message::{Outgoing, Record, wire};
use crate::parts::Conditions;
use crate::parts::seat::{Failure, Seat};
use crate::state::Store;

/// Top-level fields whose changes are no change of state.
const TECHNICAL: [&str; 10] =
    ["_id", "_type", "_corr", "_command", "_seq", "_timestamp", "_ops", "_jwt", "_languages", "_test"];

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
    Changed {
        state: Bytes,
        records: Vec<Outgoing>,
    },
}

pub struct Writer<'a> {
    pub seat: &'a Seat,
    pub command: &'a Command<'a>,
    pub state: &'a [u8],
    pub conditions: &'a Conditions<'a>,
}

impl Writer<'_> {
    pub fn outcome(&self, reduction: Reduction) -> Result<Outcome, Failure> {
        let command = &self.command.fields;
        let refusal = |more: &[(&str, &[u8])]| {
            let mut reply = command.clone();
            more.iter().fold(reply.set("_error", b"true"), |reply, (name, value)| reply.set(name, value));
            Ok(Outcome::Refused(self.record(Purpose::Reply, reply.write())?.into()))
        };
        match reduction {
            Reduction::Unchanged => Ok(Outcome::Unchanged),
            Reduction::Rejected(None) => refusal(&[]),
            Reduction::Rejected(Some(errors)) => refusal(&[("errors", &errors)]),
            Reduction::Forbidden => refusal(&[("_statusCode", b"403"), ("message", b"\"Forbidden\"")]),
            Reduction::Exception(reason) => refusal(&[("exception", &object::quote(&reason))]),
            Reduction::State(reduced) => self.change(command, Object::parse(&reduced)),
        }
    }

    fn change<'t>(&self, command: &Object<'t>, reduced: Object<'t>) -> Result<Outcome, Failure> {
        let before = Object::parse(self.state);
        let operations = difference(&before, &reduced)
            .map_err(|error| Failure::new(format!("the state cannot be compared: {error}")))?;
        let Some(operations) = operations else { return Ok(Outcome::Unchanged) };
        let seq = sequence(&before).map_or(0, |seq| seq.saturating_add(1)).to_string();
        let now = self.conditions.now.to_string();
        let (mut after, mut event) = (reduced, Object::default());
        for object in [&mut after, &mut event] {
            object.copy(command, "_id").copy(command, "_type").copy(command, "_corr");
            object.set("_seq", seq.as_bytes()).set("_timestamp", now.as_bytes());
        }
        let state = after.remove("_jwt").write();
        // The next command must be able to hand it to a guest.
        if state.len() > self.seat.limits.message_size {
            return Err(Failure::unwritable(format!(
                "the state would have {} bytes (limits.messageSize)",
                state.len()
            )));
        }
        if let Some(changelog) = self.seat.wiring.changelog {
            self.seat.admit(changelog, Store::OVERHEAD + 17 + state.len(), true, self.conditions.facts)?;
        }
        event.copy(command, "_command").set("_ops", &operations).copy(command, "_jwt").copy(command, "_languages");
        let event_record = self.record(Purpose::Event, event.write())?;
        let full_record =
            self.record(Purpose::EventFull, event.set("_before", self.state).set("_after", &state).write())?;
        let published = after.copy(command, "_jwt").write();
        let records = vec![
            event_record,
            full_record,
            self.record(Purpose::Aggregate, published.clone())?,
            self.record(Purpose::Reply, published)?,
        ];
        Ok(Outcome::Changed { state, records })
    }

    fn record(&self, purpose: Purpose, text: Bytes) -> Result<Outgoing, Failure> {
        let topic = self.seat.wiring.others[purpose as usize - 1];
        let value = wire::encode(&text, self.seat.format)
            .map_err(|error| Failure::unwritable(format!("an output is {error}")))?;
        let Record { headers, timestamp, .. } = &self.command.message.record;
        let key = Some(self.command.id.clone());
        let record = Record { key, value: Some(value), headers: headers.clone(), timestamp: *timestamp };
        self.seat.admit(topic, record.size(), true, self.conditions.facts)?;
        Ok(Outgoing { topic, partition: None, record })
    }
}

/// RFC 6902 operations as JSON text, if there are any. Only fields whose text differs are parsed.
fn difference(before: &Object, after: &Object) -> serde_json::Result<Option<Vec<u8>>> {
    let changed = |own: &Object, other: &Object| -> serde_json::Result<Value> {
        let fields = own.differing_from(other).filter(|(name, _)| !TECHNICAL.map(str::as_bytes).contains(name));
        let fields = fields
            .map(|(name, value)| Ok((String::from_utf8_lossy(name).into_owned(), serde_json::from_slice(value)?)));
        fields.collect::<serde_json::Result<Map<_, _>>>().map(Value::Object)
    };
    let operations = json_patch::diff(&changed(before, after)?, &changed(after, before)?);
    (!operations.0.is_empty()).then(|| serde_json::to_vec(&operations)).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_difference_turns_the_old_state_into_the_new() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut state = || {
            let values = [
                "1",
                "null",
                "[1,2]",
                "[1,[3],4]",
                r#"{"a/b":1}"#,
                r#"{"a/b":2,"~":[]}"#,
                "123456789012345678901234567890",
            ];
            let fields = ["a", "b", "c/~"]
                .map(|name| random.bool().then(|| format!("\"{name}\":{}", random.choice(values).unwrap())));
            format!("{{{}}}", fields.into_iter().flatten().collect::<Vec<_>>().join(","))
        };
        for _ in 0..500 {
            let (before, after) = (state(), state());
            let operations = difference(&Object::parse(before.as_bytes()), &Object::parse(after.as_bytes())).unwrap();
            assert_eq!(operations.is_none(), before == after);
            let operations = super::super::reducers::read_operations(&operations.unwrap_or("[]".into())).unwrap();
            let mut patched: Value = serde_json::from_str(&before).unwrap();
            json_patch::patch(&mut patched, &operations).unwrap();
            assert_eq!(patched, serde_json::from_str::<Value>(&after).unwrap());
        }
    }

    #[test]
    fn technical_fields_and_white_space_are_no_change() {
        let (before, after) =
            (br#"{"_seq":1,"a":{"x":1,"y":2}}"#, br#"{"a": {"y": 2, "x": 1}, "_test": true, "_jwt": {}}"#);
        assert_eq!(difference(&Object::parse(before), &Object::parse(after)).unwrap(), None);
    }
}
