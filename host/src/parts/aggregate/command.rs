//! What a message must be to count as a command.

use std::cell::OnceCell;

use bytes::Bytes;

use super::declarations::Declaration;
use crate::message::object::{self, Object};
use crate::message::{Json, Message};

/// A message that has reached an aggregate. It owns all that a [`Command`] borrows.
pub struct ReceivedMessage {
    pub original: Message,
    /// The same with `_id` and `_corr` in lower case. It is made only if they are not so already.
    lower_cased: OnceCell<Box<Message>>,
}

impl ReceivedMessage {
    pub fn new(original: Message) -> Self {
        Self { original, lower_cased: OnceCell::new() }
    }
}

/// A command that is well formed.
pub struct Command<'m> {
    /// The message as it came, for telemetry and dead letters.
    pub original: &'m Message,
    /// The message with `_id` and `_corr` in lower case, for its reducer and its outputs.
    pub message: &'m Message,
    /// The fields of `message`.
    pub fields: Object<'m>,
    /// The id of its instance, in lower case.
    pub id: Bytes,
    pub declaration: &'m Declaration,
}

impl<'m> Command<'m> {
    /// Says why, if the message is no command for this aggregate.
    ///
    /// `fields` are those of the message, and `declaration` is that of its `_command`, if there is one.
    pub fn read(
        received: &'m ReceivedMessage,
        mut fields: Object<'m>,
        aggregate_type: &str,
        declaration: Option<&'m Declaration>,
        max_depth: usize,
    ) -> Result<Self, String> {
        let required_string = |name| fields.string(name).ok_or_else(|| format!("it has no string `{name}`"));
        let given_id = required_string("_id")?;
        let given_corr = required_string("_corr")?;
        if required_string("_type")? != aggregate_type {
            return Err(format!("its `_type` is not {aggregate_type}"));
        }
        required_string("_command")?;
        let Some(declaration) = declaration else { return Err("its `_command` is not declared".into()) };

        let original = &received.original;
        let id = given_id.to_lowercase();
        let corr = given_corr.to_lowercase();
        let mut message = original;
        if id != given_id || corr != given_corr {
            let text = fields.clone().set("_id", &object::quote(&id)).set("_corr", &object::quote(&corr)).write();
            let json = Json::parse(text, max_depth).map_err(|error| error.to_string())?;
            message = received.lower_cased.get_or_init(|| Box::new(original.with_value(json)));
            fields = Object::parse(text_of(message));
        }
        Ok(Self { original, message, fields, id: id.into(), declaration })
    }

    pub fn text(&self) -> &[u8] {
        text_of(self.message)
    }

    /// Its record's timestamp, or `now` if that has none.
    pub fn time(&self, now: i64) -> i64 {
        self.message.record.timestamp.unwrap_or(now)
    }
}

/// A message's JSON text, or an empty object if it has none.
pub fn text_of(message: &Message) -> &[u8] {
    match message.json() {
        Some(json) => json.bytes(),
        None => b"{}",
    }
}

/// The `_seq` of a command or a state, if it is a whole number. `7.0` is one too.
pub fn sequence_number(object: &Object) -> Option<i64> {
    let text = str::from_utf8(object.get("_seq")?).ok()?;
    if let Ok(integer) = text.parse() {
        return Some(integer);
    }
    let number: f64 = text.parse().ok()?;
    if number.fract() == 0.0 { Some(number as i64) } else { None }
}
