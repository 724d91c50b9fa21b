//! Shows an aggregate's instances.

use bytes::Bytes;

use super::storage::{STATE_PREFIX, is_deleted, state_key};
use crate::message::object::Object;
use crate::parts::state_item::StateItem;
use crate::state::Entry;

/// All instances, or the one with an id.
pub struct AggregateView {
    prefix: Bytes,
}

impl AggregateView {
    pub fn new(id: Option<&str>) -> Self {
        Self { prefix: id.map_or(STATE_PREFIX.into(), |id| state_key(id.as_bytes())) }
    }

    pub fn needs(&self, key: &[u8]) -> bool {
        key.starts_with(&self.prefix)
    }

    pub fn item(&self, entry: &Entry) -> Option<StateItem> {
        let state = Object::parse(&entry.value);
        let id = state.string("_id").unwrap_or_default();
        (!is_deleted(&state)).then(|| StateItem::new("instance", id.as_bytes(), &entry.value))
    }
}
