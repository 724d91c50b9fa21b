//! The map of an aggregate's `uniqueExpression`. Each value has an entry `{"_id": …}`, with the id of its instance.

use bytes::Bytes;

use crate::message::object::{self, Object};
use crate::message::{Message, json};
use crate::parts::batch::BatchContext;
use crate::parts::context::PartContext;
use crate::parts::failure::Failure;
use crate::sandbox::GUEST_KEY_PREFIX;
use crate::state::{self, Expiry};

/// A longer value is replaced by its hash.
const MAX_KEY_BYTES: usize = 1024;
/// No text starts with this.
const HASH_MARK: &[u8] = &[0xff];

/// The key of a value's entry. A string stands bare, unless it reads as JSON.
pub fn entry_key(value: &[u8]) -> Bytes {
    let text = object::as_key(value);
    let name =
        if value.starts_with(b"\"") && json::is_value(&text) { object::quote(&text) } else { text.as_bytes().into() };
    if name.len() > MAX_KEY_BYTES {
        return [GUEST_KEY_PREFIX, HASH_MARK, &object::short_hash(&name)].concat().into();
    }
    [GUEST_KEY_PREFIX, &name].concat().into()
}

/// A command with the `_id` of the first one that had its value. The inner error is the command's alone.
pub fn with_first_id(
    part: &PartContext,
    command: &Message,
    batch: &mut BatchContext,
) -> state::Result<Result<Message, Failure>> {
    let unchanged = || Message { computed_key: None, ..command.clone() };
    let (Some(value), Some(json)) = (&command.computed_key, command.json()) else { return Ok(Ok(unchanged())) };
    let mut fields = Object::parse(json.bytes());
    // The aggregate refuses a command without an id, and says why.
    if fields.string("_id").is_none() {
        return Ok(Ok(unchanged()));
    }

    let key = entry_key(value);
    let Some(entry) = batch.store()?.get(&key)? else {
        let entry = Object::default().copy(&fields, "_id").write();
        if let Err(failure) = part.check_storable(key.len() + entry.len(), batch.info.topic_info) {
            return Ok(Err(failure));
        }
        batch.store()?.put(key, &entry, Expiry::NEVER);
        return Ok(Ok(unchanged()));
    };

    let changed = part.limits.message().parse(fields.copy(&Object::parse(&entry), "_id").write());
    let changed = changed.map_err(|cause| Failure::malformed("the command with its instance's `_id`", &cause));
    Ok(changed.map(|json| Message { trace: command.trace.clone(), ..command.with_value(json) }))
}
