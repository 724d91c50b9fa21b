//! Decides where one worker's messages go, and gives each its version.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;

use super::identity::{self, Identity};
use super::version::{Age, MessageId, MessageVersion, Scope, Serial};
use crate::manifest::KeySource;
use crate::message::object::{self, Object};
use crate::message::{FieldPath, Message, Origin};
use crate::parts::keys;
use crate::parts::partitioner::partition_of;
use crate::parts::side::{BySide, Side};

const OFFSET_BITS: u32 = 48;

/// Routes the messages of one join on one worker.
pub struct Router {
    on: BySide<KeySource>,
    is_joined_on_id: BySide<bool>,
    /// It is random, so that no other worker has it, now or after a restart.
    sender: u64,
    next_number: AtomicU64,
}

/// Where a message goes.
pub enum Route {
    /// It goes to the group of its `on` value, which is given as text.
    ToGroup { version: MessageVersion, on_value: Bytes },
    /// It has no `on` value. If its scope needs the directory, that may have an earlier version.
    NoOnValue { id: MessageId, scope: Scope },
}

impl Router {
    pub fn new(on: BySide<KeySource>) -> Self {
        let is_id = |on: &KeySource| on.field() == FieldPath::parse("_id").ok().as_ref();
        let is_joined_on_id = BySide { left: is_id(&on.left), right: is_id(&on.right) };
        // Each half of a UUID has some bits that are fixed, and the other half has random ones there.
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        Self { on, is_joined_on_id, sender: high ^ low, next_number: AtomicU64::new(0) }
    }

    /// Whether a side's messages can be in the directory under their key.
    pub fn directory_has_keys_of(&self, side: Side) -> bool {
        !self.is_joined_on_id[side]
    }

    pub fn next_serial(&self) -> Serial {
        Serial { age: Age::Current, sender: self.sender, number: self.next_number.fetch_add(1, Relaxed) }
    }

    /// A serial that ranks by the source record, whichever worker has read that.
    pub fn next_serial_at(&self, origin: &Origin) -> Serial {
        let place = (origin.partition as u64) << OFFSET_BITS | origin.offset as u64 & ((1 << OFFSET_BITS) - 1);
        // One record can give several messages, and a replay brings it to another worker.
        let number = self.sender / 2 + self.next_serial().number;
        Serial { age: Age::Current, sender: place, number }
    }

    /// `time` is the message's record time.
    pub fn route(&self, side: Side, message: &Message, serial: Serial, time: i64, partitions: i32) -> Route {
        let fields = match message.json() {
            Some(json) => Object::parse(json.bytes()),
            None => Object::default(),
        };
        let (id, scope) = self.identify(side, &fields, message.record.key.as_deref());
        let Some(on_json) = keys::on_value(&self.on[side], message, &fields) else {
            return Route::NoOnValue { id, scope };
        };

        let on_value = object::as_key(on_json);
        let group = object::short_hash(on_value.as_bytes());
        let partition = partition_of(on_value.as_bytes(), partitions);
        let version = MessageVersion { group, id, scope, partition, serial, time };
        Route::ToGroup { version, on_value: on_value.into_owned().into() }
    }

    /// A message's id, and where its other versions may be. `key` is that of its record.
    pub fn identify(&self, side: Side, message: &Object, key: Option<&[u8]>) -> (MessageId, Scope) {
        let is_keyed_by_id = || message.string("_id").is_some_and(|id| Some(id.as_bytes()) == key);
        let (identity, scope) = match identity::of_message(message) {
            Some(Identity::Id(hash)) if self.is_joined_on_id[side] => (hash, Scope::Group),
            Some(Identity::Id(hash)) if is_keyed_by_id() => (hash, Scope::AnywhereByKey),
            Some(Identity::Id(hash) | Identity::Pair(hash)) => (hash, Scope::Anywhere),
            None => (self.next_serial().to_bytes(), Scope::Nowhere),
        };
        (MessageId { identity, side }, scope)
    }
}
