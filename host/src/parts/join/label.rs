//! What a join knows of one version of a message, apart from its text.

use std::cmp::Ordering;

use bytes::{Buf, BufMut};

pub type Hash = [u8; 16];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Label {
    /// The hash of its `on` value.
    pub group: Hash,
    pub name: Name,
    pub scope: Scope,
    /// Where its group is.
    pub partition: i32,
    pub stamp: Stamp,
    /// Its record time.
    pub time: i64,
}

/// A message replaces the one with the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Name {
    pub identity: Hash,
    pub side: usize,
}

/// Where another version of a message may be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    /// It has no `_id`.
    Nowhere,
    /// It is joined on its `_id`.
    Group,
    /// The directory knows where.
    Anywhere,
    /// As `Anywhere`, and its key is its `_id`, so that the directory finds it for a tombstone too.
    AnywhereByKey,
}

/// Tells the versions of a message apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    pub age: Age,
    /// The worker that sent it on. For a `Queued` message, its source partition.
    pub sender: u64,
    /// Counts up with each message of its sender.
    pub number: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Age {
    /// It was in a changelog of format 1, and has made its pairs.
    Stored,
    /// It was in a repartition topic of format 1.
    Queued,
    Current,
}

impl Label {
    pub const BYTES: usize = 63;

    pub fn is_in_directory(&self) -> bool {
        matches!(self.scope, Scope::Anywhere | Scope::AnywhereByKey)
    }

    /// Compares a version that arrives with one that is there. `Greater` is the newer, and `Equal` is not known.
    pub fn compare_on_arrival(&self, there: &Self) -> Ordering {
        // Versions from format 1 reach the directory in no particular order.
        self.stamp.age.cmp(&there.stamp.age).then_with(|| match self.stamp.age {
            Age::Current => Ordering::Greater,
            Age::Queued if self.stamp.sender == there.stamp.sender => self.stamp.number.cmp(&there.stamp.number),
            Age::Queued | Age::Stored => self.time.cmp(&there.time),
        })
    }

    /// What the bytes of all versions in its group start with.
    pub fn name_in_group(&self) -> Vec<u8> {
        [&self.group[..], &self.name.identity, &[self.name.side as u8]].concat()
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        out.put_slice(&self.group);
        self.name.put(out);
        out.put_slice(&[self.scope as u8, self.stamp.age as u8]);
        out.put_u64(self.stamp.sender);
        out.put_u64(self.stamp.number);
        out.put_i32(self.partition);
        out.put_i64(self.time);
    }

    pub fn take(bytes: &mut impl Buf) -> Option<Self> {
        let (group, name) = (take_hash(bytes)?, Name::take(bytes)?);
        let scope = take_one_of(bytes, [Scope::Nowhere, Scope::Group, Scope::Anywhere, Scope::AnywhereByKey])?;
        let age = take_one_of(bytes, [Age::Stored, Age::Queued, Age::Current])?;
        let stamp = Stamp { age, sender: bytes.try_get_u64().ok()?, number: bytes.try_get_u64().ok()? };
        Some(Self { group, name, scope, stamp, partition: bytes.try_get_i32().ok()?, time: bytes.try_get_i64().ok()? })
    }
}

impl Name {
    pub fn put(&self, out: &mut Vec<u8>) {
        out.put_slice(&self.identity);
        out.put_u8(self.side as u8);
    }

    pub fn take(bytes: &mut impl Buf) -> Option<Self> {
        Some(Self { identity: take_hash(bytes)?, side: take_one_of(bytes, [0, 1])? })
    }
}

pub fn take_hash(bytes: &mut impl Buf) -> Option<Hash> {
    bytes.try_get_u128().ok().map(u128::to_be_bytes)
}

/// Reads a byte that is a place in `values`.
pub fn take_one_of<T: Copy, const N: usize>(bytes: &mut impl Buf, values: [T; N]) -> Option<T> {
    values.get(usize::from(bytes.try_get_u8().ok()?)).copied()
}
