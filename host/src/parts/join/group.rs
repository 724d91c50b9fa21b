//! The stored messages of a join that have one `on` value.
//!
//! A group's key is `j` and the hash of that value. Most groups are small, and lie whole in that
//! entry, so that an arrival costs one lookup. A large group's entry is empty, and each member has
//! its own, which takes a scan to find. docs/formats.md has the bytes.

use bytes::{Buf, BufMut, Bytes};

use crate::message::object;
use crate::state::{Expiry, Result, StateError, Store};

const SIDES: [&[u8]; 2] = [b"l", b"r"];
/// A small group is written whole at each arrival.
const SMALL_BYTES: usize = 2048;
/// What a member of a small group has besides its text.
const MEMBER_BYTES: usize = 45;
/// What a member of a large group has in the changelog besides its text.
pub const OVERHEAD: usize = Store::OVERHEAD + 41;

pub struct Member {
    pub side: usize,
    /// A member replaces one of its side with the same.
    pub identity: [u8; 16],
    pub expiry: Expiry,
    pub time: i64,
    pub text: Bytes,
}

pub struct Group {
    hash: [u8; 16],
    shape: Shape,
}

enum Shape {
    Small(Vec<Member>),
    /// With the expiry of the group's entry, which is not before any member's.
    Large(Expiry),
}

impl Group {
    pub fn read(store: &Store, on: &str) -> Result<Self> {
        let hash = object::short_hash(on.as_bytes());
        let mut stored = match store.get_with_expiry(&key(&hash))? {
            Some((stored, expiry)) if stored.is_empty() => return Ok(Self { hash, shape: Shape::Large(expiry) }),
            other => other.map(|(stored, _)| stored).unwrap_or_default(),
        };
        let mut members = Vec::new();
        while !stored.is_empty() {
            let member = Member::take(&mut stored).ok_or_else(|| StateError("a join's state is damaged".into()))?;
            members.extend((!store.has_passed(member.expiry)).then_some(member));
        }
        Ok(Self { hash, shape: Shape::Small(members) })
    }

    /// Visits the time and the text of one side's members, while `visit` says to go on.
    pub fn visit(&self, store: &Store, side: usize, mut visit: impl FnMut(i64, Bytes) -> bool) -> Result<()> {
        let Shape::Small(members) = &self.shape else {
            let visit_stored = |mut stored: Bytes| stored.try_get_i64().is_ok_and(|time| visit(time, stored));
            return store.scan(&[SIDES[side], &self.hash].concat(), visit_stored);
        };
        members.iter().filter(|member| member.side == side).all(|member| visit(member.time, member.text.clone()));
        Ok(())
    }

    /// `largest` is the most bytes that a record of the changelog may have.
    pub fn add(self, store: &mut Store, member: Member, largest: usize) {
        let (members, before) = match self.shape {
            Shape::Large(expiry) => (vec![member], Some(expiry)),
            Shape::Small(mut members) => {
                members.retain(|other| (other.side, other.identity) != (member.side, member.identity));
                members.push(member);
                (members, None)
            }
        };
        let expiry = members.iter().map(|member| member.expiry).chain(before).reduce(Expiry::or);
        let size = members.iter().map(|member| MEMBER_BYTES + member.text.len()).sum::<usize>();
        let mut value = Vec::new();
        if before.is_none() && size <= SMALL_BYTES && OVERHEAD + size <= largest {
            value.reserve(size);
            members.iter().for_each(|member| member.put(&mut value));
        } else {
            for Member { side, identity, expiry, time, text } in members {
                let key = [SIDES[side], &self.hash, &identity].concat();
                store.put(key.into(), &[&time.to_be_bytes()[..], &text].concat(), expiry);
            }
        }
        if let Some(expiry) = expiry.filter(|_| expiry != before) {
            store.put(key(&self.hash).into(), &value, expiry);
        }
    }
}

fn key(hash: &[u8; 16]) -> Vec<u8> {
    [&b"j"[..], hash].concat()
}

impl Member {
    fn put(&self, out: &mut Vec<u8>) {
        out.put_u8(self.side as u8);
        out.put_slice(&self.identity);
        [self.expiry.clock, self.expiry.record_time, self.time].into_iter().for_each(|time| out.put_i64(time));
        out.put_u32(self.text.len() as u32);
        out.put_slice(&self.text);
    }

    fn take(stored: &mut Bytes) -> Option<Self> {
        let side = stored.try_get_u8().ok().filter(|&side| side < 2)?.into();
        let identity = stored.try_get_u128().ok()?.to_be_bytes();
        let expiry = Expiry { clock: stored.try_get_i64().ok()?, record_time: stored.try_get_i64().ok()? };
        let (time, length) = (stored.try_get_i64().ok()?, stored.try_get_u32().ok()? as usize);
        (length <= stored.len()).then(|| Self { side, identity, expiry, time, text: stored.split_to(length) })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::state::{Memory, Tables};

    #[test]
    fn a_group_of_any_size_has_the_latest_of_each_member_until_that_expires() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut store = Store::new(Memory::default().open("log", 0).unwrap().unwrap()).unwrap();
            let (mut model, mut now, longest) = (BTreeMap::new(), 0, random.usize(10..1500));
            for time in 0..200 {
                now += random.i64(0..8);
                store.set_clock(now);
                store.saw_record_time(now);
                model.retain(|_, (expiry, _)| !store.has_passed(*expiry));
                let (on, side) = (["a", "b"][random.usize(..2)], random.usize(..2));
                let (group, mut seen) = (Group::read(&store, on).unwrap(), Vec::new());
                group.visit(&store, side, |time, text| (seen.push((time, text)), true).1).unwrap();
                let own = model.iter().filter(|((own, own_side, _), _)| (*own, *own_side) == (on, side));
                let mut expected: Vec<(i64, Bytes)> = own.map(|(_, (_, member))| Clone::clone(member)).collect();
                [&mut seen, &mut expected].into_iter().for_each(|members| members.sort());
                assert_eq!(seen, expected, "seed {seed}");

                let (identity, text) = ([random.u8(..4); 16], Bytes::from(vec![b'x'; random.usize(1..longest)]));
                let expiry = Expiry::after(random.i64(1..30), now, now + random.i64(-20..20));
                model.insert((on, side, identity), (expiry, (time, text.clone())));
                group.add(&mut store, Member { side, identity, expiry, time, text }, 1 << 20);
            }
        }
    }
}
