//! Shows a guest's values and timers.

use super::timers;
use crate::parts::state_item::StateItem;
use crate::sandbox::{GUEST_KEY_PREFIX, TimeBase};
use crate::state::{Entry, Result};

/// All values and timers, or those of one key.
pub struct StreamView {
    key: Option<Vec<u8>>,
}

impl StreamView {
    pub fn new(key: Option<&str>) -> Self {
        Self { key: key.map(Vec::from) }
    }

    /// A timer's key is in its value.
    pub fn needs(&self, key: &[u8]) -> bool {
        timers::is_scheduled(key) || key.strip_prefix(GUEST_KEY_PREFIX).is_some_and(|key| self.is_wanted(key))
    }

    pub fn item(&self, Entry { key, value, expiry }: Entry) -> Result<Option<StateItem>> {
        if let Some(key) = key.strip_prefix(GUEST_KEY_PREFIX) {
            return Ok(Some(StateItem::new("value", key, &value).with_expiry(expiry)));
        }

        let (key, timer) = timers::read_scheduled(&value)?;
        let payload = if timer.payload.is_empty() { b"null" } else { &timer.payload[..] };
        let base = if timer.base == TimeBase::Clock { "clock" } else { "record-time" };
        let item = StateItem::new("timer", &key, payload).with("name", timer.name.as_str());
        Ok(self.is_wanted(&key).then(|| item.with_time("time", timer.time).with("base", base)))
    }

    fn is_wanted(&self, key: &[u8]) -> bool {
        self.key.as_ref().is_none_or(|wanted| wanted == key)
    }
}
