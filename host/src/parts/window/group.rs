//! The group of a message: its `by` value, or else its record's key. Each group has windows of its own.

use std::borrow::Cow;

use bytes::Bytes;

use crate::message::object::{self, short_hash};
use crate::message::{FieldPath, Message, json};
use crate::parts::failure::Failure;
use crate::state::MAX_ID_BYTES;

/// What one message says about its group.
pub struct Group {
    /// The results' key. It is text, so `7` and `"7"` are one group.
    pub key: Bytes,
    /// Whether the results' `_id` is that text as a string. Otherwise the text is JSON, and is the `_id` itself.
    pub is_string: bool,
    /// As in a [`Message`].
    pub has_string_key: bool,
}

impl Group {
    pub fn by_field(path: &FieldPath, message: &Message) -> Result<Self, Failure> {
        let missing = || Failure::new(format!("it has no {path} to be grouped by"));
        let object = message.json().ok_or_else(missing)?.bytes();
        let value = path.find(object).ok_or_else(missing)?;

        let text = object::as_key(value);
        let is_string = value.starts_with(b"\"");
        let has_string_key = is_string && json::is_value(&text);
        let key = match text {
            Cow::Borrowed(text) => object.slice_ref(text.as_bytes()),
            Cow::Owned(text) => text.into(),
        };
        Ok(Self { key, is_string, has_string_key })
    }

    pub fn by_key(message: &Message) -> Result<Self, Failure> {
        let Some(key) = message.record.key.clone() else {
            return Err(Failure::new("it has no key to be grouped by; give it one, or give the window a `by`"));
        };
        if str::from_utf8(&key).is_err() {
            return Err(Failure::new("its key is not text; give its topic a `keyFormat`, or the window a `by`"));
        }
        Ok(Self { key, is_string: true, has_string_key: message.has_string_key })
    }

    /// Tells the group's entries in the schedule from those of others. Only a long key costs a hash.
    pub fn id(&self) -> Bytes {
        if self.key.len() < MAX_ID_BYTES {
            return self.key.clone();
        }
        // No key that is its own id is so long.
        let mut id = short_hash(&self.key).to_vec();
        id.resize(MAX_ID_BYTES, 0);
        id.into()
    }
}
