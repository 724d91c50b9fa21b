//! Loads the states that an aggregate published before weir kept any.

use bytes::Bytes;

use super::storage::{is_deleted, state_key};
use crate::message::object::{Object, as_key, quote};
use crate::message::{Body, Bounds, Codec, Json, Message, Origin, Record};
use crate::parts::stream::unique;
use crate::state::{Expiry, StateError, StateStore};

/// One record of an aggregate topic.
pub struct PublishedState {
    /// What decides its partition. That is the id of its instance, in lower case.
    pub id: String,
    key: Bytes,
    /// A tombstone has none.
    state: Option<Bytes>,
}

impl PublishedState {
    /// Says why, if the record is no state.
    pub fn read(record: &Record, bounds: Bounds) -> Result<Self, String> {
        let key = || record.key.as_deref().map(String::from_utf8_lossy);
        let json = match Codec::json(bounds).decode(record.value.as_ref()) {
            Body::Object(json) => json,
            Body::Tombstone => {
                let id = key().ok_or("it has neither key nor value")?;
                return Ok(Self::of_instance(&id, None));
            }
            Body::Undecodable(cause) => return Err(format!("its value is {cause}")),
        };

        let mut published = Object::parse(json.bytes());
        let id = published.string("_id").or_else(key).ok_or("it has neither `_id` nor a key")?;
        let state = if is_deleted(&published) {
            // Its time is kept, so that an older state from another partition does not bring it back.
            Object::default().copy(&published, "_deleted").copy(&published, "_timestamp").write()
        } else {
            published.remove("_jwt").write()
        };
        Ok(Self::of_instance(&id, Some(state)))
    }

    fn of_instance(id: &str, state: Option<Bytes>) -> Self {
        let id = id.to_lowercase();
        Self { key: state_key(id.as_bytes()), id, state }
    }

    /// The state as a message from `origin`, unless its instance is deleted.
    pub(in crate::parts) fn to_message(&self, origin: Origin) -> Option<Message> {
        let state = self.state.clone().filter(|state| !is_deleted(&Object::parse(state)))?;
        let record = Record { value: Some(state.clone()), ..Record::default() };
        Some(Message::new(record, Body::Object(Json::parse(state, usize::MAX).ok()?), origin, 0))
    }

    /// What the map of `uniqueExpression` is to have of it. `value` is the JSON of what that gives for the state.
    pub(in crate::parts) fn into_unique_entry(self, value: &[u8]) -> Self {
        let state = Object::parse(self.state.as_deref().unwrap_or_default());
        let entry = Object::default().set("_id", &quote(&self.id)).copy(&state, "_timestamp").write();
        Self { id: as_key(value).into(), key: unique::entry_key(value), state: Some(entry) }
    }

    /// Stores the state. An instance's records can be in several partitions, so `_timestamp` decides between them.
    pub fn load(self, store: &mut StateStore) -> Result<(), StateError> {
        let key = self.key;
        let Some(state) = self.state else {
            store.delete(key);
            return Ok(());
        };

        if let Some(stored) = store.get(&key)?
            && let Some(stored_time) = timestamp(&stored)
            && let Some(time) = timestamp(&state)
            && stored_time > time
        {
            return Ok(());
        }
        store.put(key, &state, Expiry::NEVER);
        Ok(())
    }
}

fn timestamp(state: &[u8]) -> Option<i64> {
    let text = Object::parse(state).get("_timestamp")?;
    str::from_utf8(text).ok()?.parse().ok()
}
