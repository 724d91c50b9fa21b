//! Shows the messages that a join has stored on each side.

use super::encoding::Hash;
use super::group::{self, is_entry_of_group};
use super::member::Member;
use crate::layout;
use crate::message::object::Object;
use crate::message::{FieldPath, object};
use crate::parts::side::BySide;
use crate::parts::state_item::StateItem;
use crate::state::{Entry, Result, StateStore};

/// All messages, or those with one `on` value.
pub struct JoinView {
    /// Only a field gives a message's `on` value again. One that was computed is not stored.
    on: BySide<Option<FieldPath>>,
    group: Option<Hash>,
}

impl JoinView {
    pub fn new(part: &layout::Part, on_value: Option<&str>) -> Option<Self> {
        let [left, right] = &part.keying[..] else { return None };
        let on = BySide { left: FieldPath::parse(left).ok(), right: FieldPath::parse(right).ok() };
        Some(Self { on, group: on_value.map(|value| object::short_hash(value.as_bytes())) })
    }

    pub fn needs(&self, key: &[u8]) -> bool {
        is_entry_of_group(key, self.group.as_ref())
    }

    pub fn items(&self, entry: Entry, store: &StateStore) -> Result<Vec<StateItem>> {
        Ok(group::members_in(entry, store)?.iter().map(|member| self.item(member)).collect())
    }

    fn item(&self, Member { version, timing, expiry, text, .. }: &Member) -> StateItem {
        let side = version.id.side;
        let on_value = self.on[side]
            .as_ref()
            .and_then(|on| on.evaluate_in(&Object::parse(text)))
            .map(object::as_key)
            .unwrap_or_default();
        let item = StateItem::new(side.name(), on_value.as_bytes(), text).with_time("time", version.time);
        match timing {
            Some(timing) if timing.is_replaced() => item.with_time("replaced", timing.replaced_at),
            _ => item.with_expiry(*expiry),
        }
    }
}
