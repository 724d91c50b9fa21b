//! What a join knows of one version of a message, apart from its text. docs/formats.md calls its bytes a label.

use std::cmp::Ordering;

use bytes::{Buf, BufMut};

use super::encoding::{Hash, take_hash, take_side};
use crate::message::object::short_hash;
use crate::parts::side::Side;

/// One version of a message: what it is a version of, where it is stored, and how it ranks among the others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MessageVersion {
    /// The hash of its `on` value.
    pub group: Hash,
    pub id: MessageId,
    pub scope: Scope,
    /// The partition that has its group.
    pub partition: i32,
    pub serial: Serial,
    /// Its record time.
    pub time: i64,
}

/// What all versions of a message have in common. A version replaces an earlier one with the same id.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MessageId {
    pub identity: Hash,
    pub side: Side,
}

/// Where another version of a message may be. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    /// It has no `_id`, and so no other version.
    Nowhere = 0,
    /// It is joined on its `_id`, so all its versions are in one group.
    Group = 1,
    /// The directory knows where.
    Anywhere = 2,
    /// As `Anywhere`, and its key is its `_id`, so that the directory finds it for a tombstone too.
    AnywhereByKey = 3,
}

/// A serial number, which tells the versions of a message apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Serial {
    pub age: Age,
    /// The worker that sent the version on. For one that was queued in format 1, a hash of its source partition.
    /// In a left or outer join, its source partition in 16 bits and its offset there in 48.
    pub sender: u64,
    /// It counts up with each message of the sender.
    pub number: u64,
}

/// Which format a version started in. A later age is always the newer version. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Age {
    /// It was in a changelog of format 1, and has made its pairs.
    StoredInFormat1 = 0,
    /// It was in a repartition topic of format 1.
    QueuedInFormat1 = 1,
    Current = 2,
}

impl MessageVersion {
    /// How many bytes [`put`](Self::put) writes.
    pub const BYTES: usize = 63;

    pub fn is_in_directory(&self) -> bool {
        self.scope.needs_directory()
    }

    /// Compares a version that arrives with one that is there. `Greater` is the newer, and `Equal` is not known.
    pub fn compare_on_arrival(&self, existing: &Self) -> Ordering {
        if self.serial.age != existing.serial.age {
            return self.serial.age.cmp(&existing.serial.age);
        }
        match self.serial.age {
            Age::Current => Ordering::Greater,
            // Versions from format 1 reach the directory in no particular order.
            Age::QueuedInFormat1 if self.serial.sender == existing.serial.sender => {
                self.serial.number.cmp(&existing.serial.number)
            }
            Age::QueuedInFormat1 | Age::StoredInFormat1 => self.time.cmp(&existing.time),
        }
    }

    /// How the versions in a left or outer join rank, in whatever order they arrive.
    pub fn is_later_than(&self, other: &Self) -> bool {
        let rank = |version: &Self| (version.time, version.serial.sender, version.serial.number);
        rank(self) > rank(other)
    }

    /// The first bytes of [`put`](Self::put), which all versions of the message in this group share.
    pub fn group_and_id(&self) -> Vec<u8> {
        [&self.group[..], &self.id.identity, &[self.id.side.to_byte()]].concat()
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        out.put_slice(&self.group);
        self.id.put(out);
        out.put_slice(&[self.scope as u8, self.serial.age as u8]);
        out.put_u64(self.serial.sender);
        out.put_u64(self.serial.number);
        out.put_i32(self.partition);
        out.put_i64(self.time);
    }

    pub fn take(bytes: &mut impl Buf) -> Option<Self> {
        let group = take_hash(bytes)?;
        let id = MessageId::take(bytes)?;
        let scope = Scope::from_byte(bytes.try_get_u8().ok()?)?;
        let age = Age::from_byte(bytes.try_get_u8().ok()?)?;
        let sender = bytes.try_get_u64().ok()?;
        let number = bytes.try_get_u64().ok()?;
        let partition = bytes.try_get_i32().ok()?;
        let time = bytes.try_get_i64().ok()?;
        Some(Self { group, id, scope, partition, serial: Serial { age, sender, number }, time })
    }
}

impl Serial {
    /// No other version has these.
    pub fn to_bytes(self) -> Hash {
        ((u128::from(self.sender) << u64::BITS) | u128::from(self.number)).to_be_bytes()
    }
}

impl MessageId {
    /// A group that no other message is in. No `on` value has its hash, since no text has the byte 0xff.
    pub fn own_group(&self) -> Hash {
        short_hash(&[&[0xff, self.side.to_byte()][..], &self.identity].concat())
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        out.put_slice(&self.identity);
        out.put_u8(self.side.to_byte());
    }

    pub fn take(bytes: &mut impl Buf) -> Option<Self> {
        let identity = take_hash(bytes)?;
        let side = take_side(bytes)?;
        Some(Self { identity, side })
    }
}

impl Scope {
    pub fn needs_directory(self) -> bool {
        matches!(self, Self::Anywhere | Self::AnywhereByKey)
    }

    fn from_byte(byte: u8) -> Option<Self> {
        [Self::Nowhere, Self::Group, Self::Anywhere, Self::AnywhereByKey].into_iter().find(|&scope| scope as u8 == byte)
    }
}

impl Age {
    fn from_byte(byte: u8) -> Option<Self> {
        [Self::StoredInFormat1, Self::QueuedInFormat1, Self::Current].into_iter().find(|&age| age as u8 == byte)
    }
}
