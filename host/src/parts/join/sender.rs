//! Decides where one worker's messages go, and stamps them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;

use super::identity::{self, Identity};
use super::label::{Age, Label, Name, Scope, Stamp};
use crate::message::object::{self, Object};
use crate::message::{FieldPath, Message};
use crate::parts::keyed;

pub struct Sender {
    on: [FieldPath; 2],
    is_on_id: [bool; 2],
    /// Random, so that no other worker has it, now or after a restart.
    id: u64,
    count: AtomicU64,
}

pub enum Route {
    /// With the text of its `on` value.
    ToGroup { label: Label, on: Bytes },
    /// It has no `on` value. With its name, if the directory may have an earlier version.
    Unjoined(Option<Name>),
}

impl Sender {
    pub fn new(on: &[FieldPath; 2]) -> Self {
        let is_on_id = on.each_ref().map(|path| FieldPath::parse("_id").as_ref() == Ok(path));
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        Self { on: on.clone(), is_on_id, id: high ^ low, count: AtomicU64::new(0) }
    }

    /// Whether a side's messages can be in the directory under their key.
    pub fn lists_keys(&self, side: usize) -> bool {
        !self.is_on_id[side]
    }

    pub fn stamp(&self, age: Age) -> Stamp {
        Stamp { age, sender: self.id, number: self.count.fetch_add(1, Relaxed) }
    }

    pub fn route(&self, side: usize, message: &Message, stamp: Stamp, time: i64, partitions: i32) -> Route {
        let object = message.json().map(|json| Object::parse(json.bytes())).unwrap_or_default();
        let (name, scope) = self.name(side, &object, message.record.key.as_deref());
        let Some(on) = self.on[side].find_in(&object).map(object::as_key) else {
            return Route::Unjoined(matches!(scope, Scope::Anywhere | Scope::AnywhereByKey).then_some(name));
        };
        let (group, partition) = (object::short_hash(on.as_bytes()), keyed::partition_of(on.as_bytes(), partitions));
        Route::ToGroup { label: Label { group, name, scope, partition, stamp, time }, on: on.into_owned().into() }
    }

    pub fn name(&self, side: usize, message: &Object, key: Option<&[u8]>) -> (Name, Scope) {
        let is_keyed_by_id = || message.string("_id").is_some_and(|id| Some(id.as_bytes()) == key);
        let (identity, scope) = match identity::of(message) {
            Some(Identity::Own(identity)) if self.is_on_id[side] => (identity, Scope::Group),
            Some(Identity::Own(identity)) if is_keyed_by_id() => (identity, Scope::AnywhereByKey),
            Some(Identity::Own(identity) | Identity::Pair(identity)) => (identity, Scope::Anywhere),
            None => {
                let Stamp { sender, number, .. } = self.stamp(Age::Current);
                ((u128::from(sender) << 64 | u128::from(number)).to_be_bytes(), Scope::Nowhere)
            }
        };
        (Name { identity, side }, scope)
    }
}
