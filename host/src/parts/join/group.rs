//! The stored messages of a join that have one `on` value.
//!
//! A group's key is `G` and the hash of that value. Most groups are small, and lie whole in that entry, so that an
//! arrival costs one lookup. In a large group each member has an entry of its own, in order of side and record time, so
//! that an arrival reads only its window. docs/formats.md has the bytes.

use std::ops::{ControlFlow, RangeInclusive};

use bytes::{Buf, BufMut, Bytes};

use super::damaged;
use super::label::{Hash, Label, Scope, take_hash, take_one_of};
use crate::state::{Expiry, Result, StateStore};

const SMALL: u8 = 0;
const LARGE: u8 = 1;
/// A small group is written whole at each arrival.
const SMALL_BYTES: usize = 2048;
/// The most that a member has besides its text.
const MEMBER_BYTES: usize = Label::BYTES + 37;
/// The most that a member with an entry of its own has in the changelog besides its text.
pub const OVERHEAD: usize = StateStore::OVERHEAD + 1 + Label::BYTES + MEMBER_BYTES;

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub label: Label,
    /// The hash of its record's key, if the index of keys has it.
    pub key: Option<Hash>,
    pub expiry: Expiry,
    pub text: Bytes,
}

/// Changes are whole only after [`save`](Self::save).
pub struct Group {
    hash: Hash,
    shape: Shape,
    is_changed: bool,
}

enum Shape {
    Small(Vec<Member>),
    Large {
        /// Members that have expired are still counted. The group then goes by its own expiry.
        count: u64,
        /// It is not before any member's.
        expiry: Expiry,
    },
}

impl Group {
    pub fn read(store: &StateStore, hash: Hash) -> Result<Self> {
        let shape = match store.get_with_expiry(&group_key(&hash))? {
            Some((stored, expiry)) => Shape::read(store, stored, expiry).ok_or_else(damaged)?,
            None => Shape::Small(Vec::new()),
        };
        Ok(Self { hash, shape, is_changed: false })
    }

    /// Visits one side's members that have a record time in `times`, while `visit` says to go on.
    pub fn visit(
        &self,
        store: &StateStore,
        side: usize,
        times: RangeInclusive<i64>,
        mut visit: impl FnMut(&Member) -> bool,
    ) -> Result<()> {
        if let Shape::Small(members) = &self.shape {
            let is_wanted = |member: &&Member| member.label.name.side == side && times.contains(&member.label.time);
            members.iter().filter(is_wanted).all(visit);
            return Ok(());
        }
        let [first, last] = [times.start(), times.end()].map(|&time| time_prefix(&self.hash, side, time));
        let mut outcome = Ok(());
        store.scan_between(&first, &last, |mut entry| match Member::take(&mut entry.value) {
            Some(member) if visit(&member) => ControlFlow::Continue(()),
            Some(_) => ControlFlow::Break(()),
            None => {
                outcome = Err(damaged());
                ControlFlow::Break(())
            }
        })?;
        outcome
    }

    /// The member that has a label's name, in whichever version.
    pub fn find(&self, store: &StateStore, label: &Label) -> Result<Option<Member>> {
        let time = match &self.shape {
            Shape::Small(members) => return Ok(members.iter().find(|own| own.label.name == label.name).cloned()),
            Shape::Large { .. } if label.scope == Scope::Nowhere => label.time,
            Shape::Large { .. } => match store.get(&name_key(label))? {
                Some(mut time) => time.try_get_i64().map_err(|_| damaged())?,
                None => return Ok(None),
            },
        };
        let stored = store.get(&member_key(&Label { time, ..*label }))?;
        stored.map(|mut stored| Member::take(&mut stored).ok_or_else(damaged)).transpose()
    }

    /// The label must be a member's.
    pub fn remove(&mut self, store: &mut StateStore, label: &Label) {
        self.is_changed = true;
        match &mut self.shape {
            Shape::Small(members) => members.retain(|member| member.label.name != label.name),
            Shape::Large { count, .. } => {
                *count = count.saturating_sub(1);
                store.delete(member_key(label).into());
                if label.scope != Scope::Nowhere {
                    store.delete(name_key(label).into());
                }
            }
        }
    }

    /// No member may have its name.
    pub fn add(&mut self, store: &mut StateStore, member: Member) {
        self.is_changed = true;
        match &mut self.shape {
            Shape::Small(members) => members.push(member),
            Shape::Large { count, expiry } => {
                (*count, *expiry) = (*count + 1, expiry.max(member.expiry));
                member.put_alone(store);
            }
        }
    }

    /// `largest` is the most bytes that a record of the changelog may have.
    pub fn save(self, store: &mut StateStore, largest: usize) {
        if !self.is_changed {
            return;
        }
        let key = group_key(&self.hash).into();
        let large = |count: u64| [&[LARGE][..], &count.to_be_bytes()].concat();
        let members = match self.shape {
            Shape::Large { count: 0, .. } => return store.delete(key),
            Shape::Large { count, expiry } => return store.put(key, &large(count), expiry),
            Shape::Small(members) => members,
        };
        let Some(expiry) = members.iter().map(|member| member.expiry).reduce(Expiry::max) else {
            return store.delete(key);
        };
        let size = members.iter().map(|member| MEMBER_BYTES + member.text.len()).sum::<usize>();
        if size > SMALL_BYTES || OVERHEAD + size > largest {
            members.iter().for_each(|member| member.put_alone(store));
            return store.put(key, &large(members.len() as u64), expiry);
        }
        let mut value = Vec::with_capacity(1 + size);
        value.put_u8(SMALL);
        members.iter().for_each(|member| member.put(&mut value));
        store.put(key, &value, expiry);
    }
}

impl Shape {
    fn read(store: &StateStore, mut stored: Bytes, expiry: Expiry) -> Option<Self> {
        if take_one_of(&mut stored, [SMALL, LARGE])? == LARGE {
            return Some(Self::Large { count: stored.try_get_u64().ok()?, expiry });
        }
        let mut members = Vec::new();
        while !stored.is_empty() {
            let member = Member::take(&mut stored)?;
            members.extend((!store.has_passed(member.expiry)).then_some(member));
        }
        Some(Self::Small(members))
    }
}

fn group_key(hash: &Hash) -> Vec<u8> {
    [&b"G"[..], hash].concat()
}

fn time_prefix(group: &Hash, side: usize, time: i64) -> Vec<u8> {
    // With the sign flipped, the bytes are in the order of the times.
    [&b"T"[..], group, &[side as u8], &(time ^ i64::MIN).to_be_bytes()].concat()
}

fn member_key(label: &Label) -> Vec<u8> {
    [&time_prefix(&label.group, label.name.side, label.time)[..], &label.name.identity].concat()
}

/// Holds a member's record time, by which it is found.
fn name_key(label: &Label) -> Vec<u8> {
    [&b"N"[..], &label.name_in_group()].concat()
}

impl Member {
    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(MEMBER_BYTES + self.text.len());
        self.put(&mut bytes);
        bytes
    }

    pub fn take(stored: &mut Bytes) -> Option<Self> {
        let label = Label::take(stored)?;
        let key = if take_one_of(stored, [false, true])? { Some(take_hash(stored)?) } else { None };
        let expiry = Expiry { clock: stored.try_get_i64().ok()?, record_time: stored.try_get_i64().ok()? };
        let length = stored.try_get_u32().ok()? as usize;
        (length <= stored.len()).then(|| Self { label, key, expiry, text: stored.split_to(length) })
    }

    fn put(&self, out: &mut Vec<u8>) {
        self.label.put(out);
        out.put_u8(self.key.is_some().into());
        self.key.iter().for_each(|key| out.put_slice(key));
        out.put_i64(self.expiry.clock);
        out.put_i64(self.expiry.record_time);
        out.put_u32(self.text.len() as u32);
        out.put_slice(&self.text);
    }

    fn put_alone(&self, store: &mut StateStore) {
        store.put(member_key(&self.label).into(), &self.bytes(), self.expiry);
        if self.label.scope != Scope::Nowhere {
            store.put(name_key(&self.label).into(), &self.label.time.to_be_bytes(), self.expiry);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::parts::join::label::{Age, Name, Stamp};
    use crate::state::{Memory, Tables};

    #[test]
    fn a_group_of_any_size_has_each_member_until_that_is_removed_or_expires() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut store = StateStore::new(Memory::default().open("log", 0).unwrap().unwrap()).unwrap();
            let (mut model, mut now, longest) = (BTreeMap::<_, Member>::new(), 0, random.usize(10..1500));
            for number in 0..200 {
                now += random.i64(0..8);
                store.set_clock(now);
                store.advance_record_time(now);
                model.retain(|_, member| !store.has_passed(member.expiry));
                let (hash, side, time) = ([random.u8(..2); 16], random.usize(..2), random.i64(-5..5));
                let (mut group, mut seen) = (Group::read(&store, hash).unwrap(), Vec::new());
                let times = time - 3..=time + 3;
                group.visit(&store, side, times.clone(), |member| (seen.push(member.clone()), true).1).unwrap();
                seen.sort_by_key(|member| member.label.name.identity);
                let own = model.iter().filter(|((own, own_side, _), _)| (*own, *own_side) == (hash, side));
                let expected = own.map(|(_, member)| member.clone()).filter(|own| times.contains(&own.label.time));
                assert_eq!(seen, expected.collect::<Vec<_>>(), "seed {seed}");

                let name = Name { identity: [random.u8(..4); 16], side };
                let stamp = Stamp { age: Age::Current, sender: 0, number };
                let label = Label { group: hash, name, scope: Scope::Group, partition: 0, stamp, time };
                let found = group.find(&store, &label).unwrap();
                assert_eq!(found, model.remove(&(hash, side, name.identity)), "seed {seed}");
                found.iter().for_each(|member| group.remove(&mut store, &member.label));
                if random.u8(..4) > 0 {
                    let text = vec![b'x'; random.usize(1..longest)].into();
                    let expiry = Expiry::after(random.i64(1..30), now, now + random.i64(-20..20));
                    let member = Member { label, key: random.bool().then_some([7; 16]), expiry, text };
                    model.insert((hash, side, name.identity), member.clone());
                    group.add(&mut store, member);
                }
                group.save(&mut store, 1 << 20);
            }
        }
    }
}
