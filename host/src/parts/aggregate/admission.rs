//! The checks that a command meets before its reducer: for a duplicate, a wrong `_seq` and access, in that order.

use bytes::Bytes;

use super::command::{Command, sequence_number};
use super::storage::{self, DUPLICATE_WINDOW_MILLIS, is_deleted};
use crate::message::json;
use crate::message::object::Object;
use crate::parts::batch::BatchContext;
use crate::parts::effects::Halt;

/// A command with this `_seq` applies to any state.
const ANY_SEQUENCE_NUMBER: i64 = -1;
/// The user who is on every access list.
const SYSTEM_USER: &str = "system";

/// A command that is no duplicate, with the state of its instance.
pub struct LoadedCommand<'m> {
    pub command: Command<'m>,
    /// A new instance has only the command's `_id` and `_type`.
    pub state: Bytes,
    pub state_key: Bytes,
    /// The key under which the command is remembered, once it has been applied.
    pub command_key: Bytes,
    /// Its batch has no other record, so an overrun would fail it.
    pub is_only_record: bool,
}

/// Whether a command may go to its reducer.
pub enum Admission {
    Accepted,
    /// Its `_seq` is not the state's.
    OutOfSequence,
    /// Its user may not give it.
    Forbidden,
}

impl<'m> LoadedCommand<'m> {
    pub fn load_unless_duplicate(
        command: Command<'m>,
        is_only_record: bool,
        batch: &mut BatchContext,
    ) -> Result<Option<Self>, Halt> {
        let time = command.time(batch.info.now);
        let command_key = storage::command_key(&command.fields);
        let store = batch.store()?;
        if let Some(applied_at) = store.get_i64(&command_key)?
            && applied_at.abs_diff(time) <= DUPLICATE_WINDOW_MILLIS as u64
        {
            return Ok(None);
        }

        let state_key = storage::state_key(&command.id);
        let state = match store.get(&state_key)? {
            Some(stored) if !is_deleted(&Object::parse(&stored)) => stored,
            _ => Object::default().copy(&command.fields, "_id").copy(&command.fields, "_type").write(),
        };
        // A command that is alone must be able to shrink or delete its instance, however large that is.
        if !is_only_record {
            batch.charge_and_check_time(command.original.ordinal, state.len())?;
        }
        Ok(Some(Self { command, state, state_key, command_key, is_only_record }))
    }

    pub fn admission(&self) -> Admission {
        let state = Object::parse(&self.state);
        if !is_in_sequence(&self.command.fields, &state) {
            return Admission::OutOfSequence;
        }
        if !is_allowed(&self.command.fields, &state) {
            return Admission::Forbidden;
        }
        Admission::Accepted
    }
}

fn is_in_sequence(command: &Object, state: &Object) -> bool {
    if command.get("_seq").is_none() {
        return true;
    }
    let Some(expected) = sequence_number(command) else { return false };
    expected == ANY_SEQUENCE_NUMBER || sequence_number(state) == Some(expected)
}

/// A command needs a user. If the state's `_acl` has a list for the command, or else one for `write`, the user or one
/// of the user's roles must be on it.
fn is_allowed(command: &Object, state: &Object) -> bool {
    let jwt = Object::parse(command.get("_jwt").unwrap_or_default());
    let Some(user) = jwt.string("sub") else { return false };

    let acl = Object::parse(state.get("_acl").unwrap_or_default());
    let command_list = command.string("_command").and_then(|name| acl.get(&name));
    let Some(list) = command_list.or_else(|| acl.get("write")) else { return true };
    if user == SYSTEM_USER {
        return true;
    }

    let roles: Vec<_> = json::elements(jwt.get("roles").unwrap_or_default()).filter_map(json::string).collect();
    json::elements(list).filter_map(json::string).any(|entry| entry == user || roles.contains(&entry))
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
