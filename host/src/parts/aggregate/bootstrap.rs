//! Loads the states that an aggregate published before weir kept any.

use bytes::Bytes;

use super::storage::{is_deleted, state_key};
use crate::message::object::Object;
use crate::message::{Body, Bounds, Codec, Record};
use crate::state::{Expiry, StateError, StateStore};

/// One record of an aggregate topic.
pub struct PublishedState {
    /// The id of its instance, in lower case.
    pub id: String,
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
                return Ok(Self { id: id.to_lowercase(), state: None });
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
        Ok(Self { id: id.to_lowercase(), state: Some(state) })
    }

    /// Stores the state. An instance's records can be in several partitions, so `_timestamp` decides between them.
    pub fn load(self, store: &mut StateStore) -> Result<(), StateError> {
        let key = state_key(self.id.as_bytes());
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
