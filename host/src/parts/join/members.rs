//! Stores and removes a partition's messages, so that their groups and the index of their keys agree.
//!
//! Two workers' versions of a message can reach a group in one order and the directory in the other. So a group does not
//! drop the version that it replaces, but sets it aside until the directory has said which of them goes.

use std::ops::ControlFlow;

use bytes::Bytes;

use super::damaged;
use super::group::{Group, Member};
use super::label::{Age, Hash, Label};
use crate::state::{Entry, Result, StateStore};

pub struct Members<'a> {
    pub store: &'a mut StateStore,
    /// The most bytes that a record of the changelog may have.
    pub largest: usize,
}

impl Members<'_> {
    /// Replaces a group's version of a message. `arrival` is none if the new version has failed.
    pub fn replace(&mut self, mut group: Group, label: &Label, arrival: Option<Member>) -> Result<()> {
        let there = group.find(self.store, label)?;
        if there.as_ref().is_some_and(|there| label.compare_on_arrival(&there.label).is_lt()) {
            if let Some(older) = arrival.filter(|_| label.is_in_directory()) {
                self.index(&older);
                self.set_aside(&older);
            }
            return Ok(());
        }
        if let Some(there) = there {
            group.remove(self.store, &there.label);
            // One worker's records have one order in every partition.
            let is_in_order = label.stamp.age == Age::Current && label.stamp.sender == there.label.stamp.sender;
            if label.is_in_directory() && !is_in_order && there.label != *label {
                self.set_aside(&there);
            } else {
                self.unindex(&there);
            }
        }
        if let Some(arrival) = arrival {
            self.index(&arrival);
            group.add(self.store, arrival);
        }
        group.save(self.store, self.largest);
        Ok(())
    }

    /// Removes one version, if it is still there.
    pub fn remove(&mut self, label: &Label) -> Result<()> {
        let mut group = Group::read(self.store, label.group)?;
        self.remove_from(&mut group, label)?;
        group.save(self.store, self.largest);
        Ok(())
    }

    /// Removes a version that the directory has decided against. One that was set aside for it takes its place.
    pub fn remove_outdated(&mut self, label: &Label) -> Result<()> {
        let mut group = Group::read(self.store, label.group)?;
        if !self.remove_from(&mut group, label)? {
            let mut aside = None;
            self.store.scan(&[&b"W"[..], &label.name_in_group()].concat(), |entry| {
                aside = Some(entry);
                ControlFlow::Break(())
            })?;
            if let Some(Entry { key, mut value, .. }) = aside {
                self.store.delete(key);
                group.add(self.store, Member::take(&mut value).ok_or_else(damaged)?);
            }
        }
        group.save(self.store, self.largest);
        Ok(())
    }

    /// At most `most` of the versions that the index has for a side and the hash of a record's key.
    pub fn with_key(&self, side: usize, key: &Hash, most: usize) -> Result<Vec<Label>> {
        let (prefix, mut labels) = (index_prefix(side, key), Vec::new());
        self.store.scan(&prefix, |entry| {
            labels.push(Label::take(&mut &entry.key[prefix.len()..]));
            if labels.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        labels.into_iter().collect::<Option<_>>().ok_or_else(damaged)
    }

    /// Says whether the group is left with another version.
    fn remove_from(&mut self, group: &mut Group, label: &Label) -> Result<bool> {
        let there = group.find(self.store, label)?;
        if let Some(member) = there.as_ref().filter(|there| there.label == *label) {
            group.remove(self.store, label);
            self.unindex(member);
            return Ok(false);
        }
        let key = aside_key(label);
        if let Some(mut stored) = self.store.get(&key)? {
            self.store.delete(key);
            self.unindex(&Member::take(&mut stored).ok_or_else(damaged)?);
        }
        Ok(there.is_some())
    }

    fn set_aside(&mut self, member: &Member) {
        self.store.put(aside_key(&member.label), &member.bytes(), member.expiry);
    }

    fn index(&mut self, member: &Member) {
        if let Some(key) = index_key(member) {
            self.store.put(key, b"", member.expiry);
        }
    }

    fn unindex(&mut self, member: &Member) {
        if let Some(key) = index_key(member) {
            self.store.delete(key);
        }
    }
}

fn aside_key(label: &Label) -> Bytes {
    with_label(b"W".into(), label)
}

fn index_prefix(side: usize, key: &Hash) -> Vec<u8> {
    [&[b'K', side as u8][..], key].concat()
}

fn index_key(Member { label, key, .. }: &Member) -> Option<Bytes> {
    key.map(|key| with_label(index_prefix(label.name.side, &key), label))
}

fn with_label(mut prefix: Vec<u8>, label: &Label) -> Bytes {
    label.put(&mut prefix);
    prefix.into()
}
