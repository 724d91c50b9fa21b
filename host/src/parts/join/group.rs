//! The stored messages of a join that have one `on` value.
//!
//! A group's key is `G` and the hash of that value. Most groups are small, and lie whole in that entry, so that an
//! arrival costs one lookup. In a large group each member has an entry of its own, in order of side and record time, so
//! that an arrival reads only its window. docs/formats.md has the bytes.

use std::ops::{ControlFlow, RangeInclusive};

use bytes::{Buf, BufMut, Bytes};

use super::encoding::{Hash, damaged};
use super::member::Member;
use super::version::{MessageVersion, Scope};
use crate::parts::side::Side;
use crate::state::{Entry, Expiry, Result, StateStore};

/// What the key of a group starts with, and that of a large group's member.
const GROUP_PREFIX: &[u8] = b"G";
const MEMBER_PREFIX: &[u8] = b"T";
/// The first byte of a small group's entry.
const SMALL: u8 = 0;
/// The first byte of a large group's entry.
const LARGE: u8 = 1;
/// A group with more bytes becomes a large one, since a small one is written whole at each arrival.
const MAX_SMALL_BYTES: usize = 2048;
/// No key under which a member is stored is longer: it has a letter, and at most the member's version.
const MAX_KEY_BYTES: usize = 1 + MessageVersion::BYTES;
/// The most bytes that the changelog record of one member has besides its own size.
pub const MAX_RECORD_OVERHEAD: usize = StateStore::OVERHEAD + MAX_KEY_BYTES + Member::MAX_OVERHEAD;

/// One group, as it was read from the store. Changes to it are whole only after [`save`](Self::save).
pub struct Group {
    hash: Hash,
    layout: GroupLayout,
    is_changed: bool,
}

/// How a group's members are stored.
enum GroupLayout {
    /// They are all in the group's entry.
    Small(Vec<Member>),
    /// Each has an entry of its own.
    Large {
        /// Members that have expired are still counted. The group then goes by its own expiry.
        count: u64,
        /// It is not before any member's.
        expiry: Expiry,
    },
}

impl Group {
    /// A group that is not stored is an empty one.
    pub fn read(store: &StateStore, hash: Hash) -> Result<Self> {
        let layout = match store.get_with_expiry(&group_key(&hash))? {
            Some((stored, expiry)) => GroupLayout::read(store, stored, expiry).ok_or_else(damaged)?,
            None => GroupLayout::Small(Vec::new()),
        };
        Ok(Self { hash, layout, is_changed: false })
    }

    /// Visits one side's members that have a record time in `times`, until `visit` breaks off.
    pub fn visit(
        &self,
        store: &StateStore,
        side: Side,
        times: RangeInclusive<i64>,
        mut visit: impl FnMut(&Member) -> ControlFlow<()>,
    ) -> Result<()> {
        if let GroupLayout::Small(members) = &self.layout {
            for member in members {
                let is_wanted = member.version.id.side == side && times.contains(&member.version.time);
                if is_wanted && visit(member).is_break() {
                    break;
                }
            }
            return Ok(());
        }

        let first = member_key_prefix(&self.hash, side, *times.start());
        let last = member_key_prefix(&self.hash, side, *times.end());
        let mut is_damaged = false;
        store.scan_between(&first, &last, |mut entry| {
            let Some(member) = Member::take(&mut entry.value) else {
                is_damaged = true;
                return ControlFlow::Break(());
            };
            visit(&member)
        })?;
        if is_damaged { Err(damaged()) } else { Ok(()) }
    }

    /// The member that has the same id as `version`, in whichever version.
    pub fn find(&self, store: &StateStore, version: &MessageVersion) -> Result<Option<Member>> {
        if let GroupLayout::Small(members) = &self.layout {
            return Ok(members.iter().find(|member| member.version.id == version.id).cloned());
        }

        let time = if version.scope == Scope::Nowhere {
            // The message has no other version, so its time is not stored.
            version.time
        } else {
            let Some(mut stored_time) = store.get(&time_key(version))? else { return Ok(None) };
            stored_time.try_get_i64().map_err(|_| damaged())?
        };
        let Some(mut stored) = store.get(&member_key(&MessageVersion { time, ..*version }))? else { return Ok(None) };
        let member = Member::take(&mut stored).ok_or_else(damaged)?;
        Ok(Some(member))
    }

    /// The version must be a member's.
    pub fn remove(&mut self, store: &mut StateStore, version: &MessageVersion) {
        self.is_changed = true;
        match &mut self.layout {
            GroupLayout::Small(members) => members.retain(|member| member.version.id != version.id),
            GroupLayout::Large { count, .. } => {
                *count = count.saturating_sub(1);
                delete_own_entries(store, version);
            }
        }
    }

    /// No member may have the same id.
    pub fn add(&mut self, store: &mut StateStore, member: Member) {
        self.is_changed = true;
        match &mut self.layout {
            GroupLayout::Small(members) => members.push(member),
            GroupLayout::Large { count, expiry } => {
                *count += 1;
                *expiry = expiry.max(member.expiry);
                put_own_entries(store, &member);
            }
        }
    }

    /// `max_record_bytes` is the most that a record of the changelog may have.
    pub fn save(self, store: &mut StateStore, max_record_bytes: usize) {
        if !self.is_changed {
            return;
        }
        let key = group_key(&self.hash).into();
        match self.layout {
            GroupLayout::Small(members) => save_small(store, key, &members, max_record_bytes),
            GroupLayout::Large { count: 0, .. } => store.delete(key),
            GroupLayout::Large { count, expiry } => save_large(store, key, count, expiry),
        }
    }
}

impl GroupLayout {
    /// Gives none if the bytes are damaged.
    fn read(store: &StateStore, mut stored: Bytes, expiry: Expiry) -> Option<Self> {
        match stored.try_get_u8().ok()? {
            SMALL => {
                let mut members = Vec::new();
                while !stored.is_empty() {
                    let member = Member::take(&mut stored)?;
                    if !store.has_passed(member.expiry) {
                        members.push(member);
                    }
                }
                Some(Self::Small(members))
            }
            LARGE => Some(Self::Large { count: stored.try_get_u64().ok()?, expiry }),
            _ => None,
        }
    }
}

/// Whether an entry with this key can hold members of a group, or with none of any.
pub fn is_entry_of_group(key: &[u8], group: Option<&Hash>) -> bool {
    let rest = key.strip_prefix(GROUP_PREFIX).or(key.strip_prefix(MEMBER_PREFIX));
    rest.is_some_and(|rest| group.is_none_or(|group| rest.starts_with(group)))
}

/// The members that such an entry holds.
pub fn members_in(Entry { key, mut value, expiry }: Entry, store: &StateStore) -> Result<Vec<Member>> {
    if key.starts_with(MEMBER_PREFIX) {
        return Ok(vec![Member::take(&mut value).ok_or_else(damaged)?]);
    }
    match GroupLayout::read(store, value, expiry).ok_or_else(damaged)? {
        GroupLayout::Small(members) => Ok(members),
        GroupLayout::Large { .. } => Ok(Vec::new()),
    }
}

/// Saves a group that was small when it was read. It becomes a large one if it has outgrown one entry.
fn save_small(store: &mut StateStore, key: Bytes, members: &[Member], max_record_bytes: usize) {
    let Some(expiry) = members.iter().map(|member| member.expiry).reduce(Expiry::max) else {
        store.delete(key);
        return;
    };

    let size: usize = members.iter().map(Member::max_size).sum();
    if size > MAX_SMALL_BYTES || MAX_RECORD_OVERHEAD + size > max_record_bytes {
        for member in members {
            put_own_entries(store, member);
        }
        save_large(store, key, members.len() as u64, expiry);
        return;
    }

    let mut value = Vec::with_capacity(1 + size);
    value.put_u8(SMALL);
    for member in members {
        member.put(&mut value);
    }
    store.put(key, &value, expiry);
}

fn save_large(store: &mut StateStore, key: Bytes, count: u64, expiry: Expiry) {
    let value = [&[LARGE][..], &count.to_be_bytes()].concat();
    store.put(key, &value, expiry);
}

/// Stores a member of a large group.
fn put_own_entries(store: &mut StateStore, member: &Member) {
    let version = &member.version;
    store.put(member_key(version).into(), &member.to_bytes(), member.expiry);
    if version.scope != Scope::Nowhere {
        store.put(time_key(version).into(), &version.time.to_be_bytes(), member.expiry);
    }
}

fn delete_own_entries(store: &mut StateStore, version: &MessageVersion) {
    store.delete(member_key(version).into());
    if version.scope != Scope::Nowhere {
        store.delete(time_key(version).into());
    }
}

fn group_key(hash: &Hash) -> Vec<u8> {
    [GROUP_PREFIX, hash].concat()
}

/// What the keys of a large group's members start with, if they have this side and record time.
fn member_key_prefix(group: &Hash, side: Side, time: i64) -> Vec<u8> {
    // With the sign flipped, the bytes are in the order of the times.
    let sortable_time = (time ^ i64::MIN).to_be_bytes();
    [MEMBER_PREFIX, group, &[side.to_byte()], &sortable_time].concat()
}

fn member_key(version: &MessageVersion) -> Vec<u8> {
    let prefix = member_key_prefix(&version.group, version.id.side, version.time);
    [&prefix[..], &version.id.identity].concat()
}

/// The key that holds the record time of a large group's member, so that the member can be found by its id.
fn time_key(version: &MessageVersion) -> Vec<u8> {
    [&b"N"[..], &version.group_and_id()].concat()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::message::{SpanId, SpanRef, TraceId};
    use crate::parts::join::version::{Age, MessageId, Serial};
    use crate::parts::testing::empty_store;

    /// The members that a visit finds, in the order of their identities.
    fn visited(group: &Group, store: &StateStore, side: Side, times: RangeInclusive<i64>) -> Vec<Member> {
        let mut members = Vec::new();
        let collect = |member: &Member| {
            members.push(member.clone());
            ControlFlow::Continue(())
        };
        group.visit(store, side, times, collect).unwrap();
        members.sort_by_key(|member| member.version.id.identity);
        members
    }

    #[test]
    fn a_group_of_any_size_has_each_member_until_that_is_removed_or_expires() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut store = empty_store();
            let mut model = BTreeMap::<(Hash, Side, Hash), Member>::new();
            let mut now = 0;
            let longest_text = random.usize(10..1500);
            for number in 0..200 {
                now += random.i64(0..8);
                store.set_clock(now);
                store.advance_record_time(now);
                model.retain(|_, member| !store.has_passed(member.expiry));

                let hash = [random.u8(..2); 16];
                let side = Side::BOTH[random.usize(..2)];
                let time = random.i64(-5..5);
                let mut group = Group::read(&store, hash).unwrap();
                let times = time - 3..=time + 3;
                let is_expected =
                    |MessageVersion { group, id, time, .. }| group == hash && id.side == side && times.contains(&time);
                let expected: Vec<_> = model.values().filter(|member| is_expected(member.version)).cloned().collect();
                assert_eq!(visited(&group, &store, side, times), expected, "seed {seed}");

                let id = MessageId { identity: [random.u8(..4); 16], side };
                let serial = Serial { age: Age::Current, sender: 0, number };
                let version = MessageVersion { group: hash, id, scope: Scope::Group, partition: 0, serial, time };
                let found = group.find(&store, &version).unwrap();
                assert_eq!(found, model.remove(&(hash, side, id.identity)), "seed {seed}");
                if let Some(member) = found {
                    group.remove(&mut store, &member.version);
                }

                if random.u8(..4) > 0 {
                    let text = vec![b'x'; random.usize(1..longest_text)].into();
                    let expiry = Expiry::after(random.i64(1..30), now, now + random.i64(-20..20));
                    let key_hash = if random.bool() { Some([7; 16]) } else { None };
                    let trace_id = TraceId::new(random.u128(..2));
                    let span = trace_id
                        .zip(SpanId::new(random.u64(..)))
                        .map(|(trace_id, span_id)| SpanRef { trace_id, span_id });
                    let member = Member { version, key_hash, span, timing: None, expiry, text };
                    model.insert((hash, side, id.identity), member.clone());
                    group.add(&mut store, member);
                }
                group.save(&mut store, 1 << 20);
            }
        }
    }
}
