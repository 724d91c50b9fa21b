//! States that were published before weir kept any.

use bytes::Bytes;

use super::{is_deleted, state_key};
use crate::message::object::Object;
use crate::message::{Body, Record};
use crate::message::{Bounds, Codec};
use crate::state::{Expiry, Result, StateStore};

/// One record of an aggregate topic.
pub struct PublishedState {
    pub id: String,
    /// A tombstone has none.
    state: Option<Bytes>,
}

impl PublishedState {
    /// Says why, if the record is no state.
    pub fn read(record: &Record, bounds: Bounds) -> std::result::Result<Self, String> {
        let key = || record.key.as_deref().map(String::from_utf8_lossy);
        match Codec::json(bounds).decode(record.value.as_ref()) {
            Body::Undecodable(cause) => Err(format!("its value is {cause}")),
            Body::Tombstone => {
                Ok(Self { id: key().ok_or("it has neither key nor value")?.to_lowercase(), state: None })
            }
            Body::Object(json) => {
                let mut state = Object::parse(json.bytes());
                let id = state.string("_id").or_else(key).ok_or("it has neither `_id` nor a key")?.to_lowercase();
                if is_deleted(&state) {
                    // Its time is kept, so that an older state from another partition does not bring it back.
                    state = Object::default().copy(&state, "_deleted").copy(&state, "_timestamp").clone();
                }
                Ok(Self { id, state: Some(state.remove("_jwt").write()) })
            }
        }
    }

    /// An instance's records can lie in several partitions, so its `_timestamp` decides between them.
    pub fn load(self, store: &mut StateStore) -> Result<()> {
        let time = |state: &[u8]| str::from_utf8(Object::parse(state).get("_timestamp")?).ok()?.parse::<i64>().ok();
        let key = state_key(self.id.as_bytes());
        match self.state {
            None => store.delete(key),
            Some(state)
                if store
                    .get(&key)?
                    .and_then(|stored| time(&stored))
                    .zip(time(&state))
                    .is_some_and(|(old, new)| old > new) => {}
            Some(state) => store.put(key, &state, Expiry::NEVER),
        }
        Ok(())
    }
}
