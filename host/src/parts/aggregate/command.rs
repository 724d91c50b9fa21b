//! What a command must be, and who may give it.

use std::cell::OnceCell;

use bytes::Bytes;

use crate::message::object::{self, Object};
use crate::message::{Json, Message, json};

pub struct Command<'m> {
    pub original: &'m Message,
    /// With `_id` and `_corr` in lower case.
    pub message: &'m Message,
    /// Those of `message`.
    pub fields: Object<'m>,
    pub id: Bytes,
    /// Its place among the aggregate's commands.
    pub place: usize,
}

/// A message, with room for the same in lower case.
pub type Arrival = (Message, OnceCell<Box<Message>>);

impl<'m> Command<'m> {
    /// Says why, if the message is no command for this aggregate.
    pub fn read(
        (original, lowered): &'m Arrival,
        mut fields: Object<'m>,
        aggregate_type: &str,
        place: Option<usize>,
        depth: usize,
    ) -> Result<Self, String> {
        let string = |name| fields.string(name).ok_or_else(|| format!("it has no string `{name}`"));
        let (given_id, given_corr) = (string("_id")?, string("_corr")?);
        if string("_type")? != aggregate_type {
            return Err(format!("its `_type` is not {aggregate_type}"));
        }
        let place = string("_command").and(place.ok_or_else(|| "its `_command` is not declared".into()))?;
        let (id, corr, mut message) = (given_id.to_lowercase(), given_corr.to_lowercase(), original);
        if id != given_id || corr != given_corr {
            let text = fields.clone().set("_id", &object::quote(&id)).set("_corr", &object::quote(&corr)).write();
            let json = Json::parse(text, depth).map_err(|error| error.to_string())?;
            message = lowered.get_or_init(|| original.with_value(json).into());
            fields = Object::parse(text_of(message));
        }
        Ok(Self { original, message, fields, id: id.into(), place })
    }

    pub fn text(&self) -> &[u8] {
        text_of(self.message)
    }

    pub fn time(&self, now: i64) -> i64 {
        self.message.record.timestamp.unwrap_or(now)
    }
}

fn text_of(message: &Message) -> &[u8] {
    message.json().map_or(b"{}", |json| json.bytes())
}

pub fn sequence(object: &Object) -> Option<i64> {
    let text = str::from_utf8(object.get("_seq")?).ok()?;
    text.parse()
        .ok()
        .or_else(|| text.parse().ok().filter(|number: &f64| number.fract() == 0.0).map(|number| number as i64))
}

pub fn is_in_sequence(command: &Object, state: &Object) -> bool {
    command.get("_seq").is_none()
        || sequence(command).is_some_and(|given| given == -1 || Some(given) == sequence(state))
}

pub fn is_allowed(command: &Object, state: &Object) -> bool {
    let jwt = Object::parse(command.get("_jwt").unwrap_or_default());
    let Some(user) = jwt.string("sub") else { return false };
    let acl = Object::parse(state.get("_acl").unwrap_or_default());
    let Some(list) = command.string("_command").and_then(|name| acl.get(&name)).or_else(|| acl.get("write")) else {
        return true;
    };
    let roles: Vec<_> = json::elements(jwt.get("roles").unwrap_or_default()).filter_map(json::string).collect();
    user == "system"
        || json::elements(list).filter_map(json::string).any(|entry| entry == user || roles.contains(&entry))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn access_follows_the_command_s_list_or_else_the_write_list() {
        let state = r#"{"_acl": {"write": ["ann", "admins"], "close": ["bob"], "broken": "ann"}}"#;
        for (command, jwt, state, expected) in [
            ("put", "null", "{}", false),
            ("put", r#"{"sub": 7}"#, "{}", false),
            ("put", r#"{"sub": "eve"}"#, "{}", true),
            ("put", r#"{"sub": "eve"}"#, state, false),
            ("put", r#"{"sub": "ann"}"#, state, true),
            ("put", r#"{"sub": "eve", "roles": ["admins"]}"#, state, true),
            ("close", r#"{"sub": "ann"}"#, state, false),
            ("close", r#"{"sub": "bob"}"#, state, true),
            ("close", r#"{"sub": "system"}"#, state, true),
            ("broken", r#"{"sub": "ann"}"#, state, false),
        ] {
            let command = format!(r#"{{"_command": "{command}", "_jwt": {jwt}}}"#);
            assert_eq!(
                is_allowed(&Object::parse(command.as_bytes()), &Object::parse(state.as_bytes())),
                expected,
                "{command}"
            );
        }
    }
}
