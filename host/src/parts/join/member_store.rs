//! Stores and removes a partition's messages, so that their groups and the index of their keys agree.
//!
//! The index lets a tombstone find the members that came with its key.
//!
//! Two workers' versions of a message can reach a group in one order and the directory in the other. So a group does
//! not drop the version that it replaces, but sets it aside until the directory has said which of them goes.

use std::ops::ControlFlow;

use bytes::Bytes;

use super::encoding::{Hash, damaged};
use super::group::Group;
use super::member::Member;
use super::version::{Age, MessageVersion};
use crate::parts::side::Side;
use crate::state::{Entry, Result, StateStore};

/// Starts the key of a member that has been set aside.
const SET_ASIDE_PREFIX: &[u8] = b"W";
/// Starts a key of the index.
const INDEX_PREFIX: u8 = b'K';

/// The members in one partition's store.
pub struct MemberStore<'a> {
    pub store: &'a mut StateStore,
    /// The most bytes that a record of the changelog may have.
    pub max_record_bytes: usize,
}

/// What a group has of a message, once one version of it has been removed.
#[derive(PartialEq)]
enum Remaining {
    Nothing,
    AnotherVersion,
}

impl MemberStore<'_> {
    /// Replaces a group's version of a message with `version`. `member` is none if the new version has failed, which
    /// removes the old one all the same.
    pub fn replace(&mut self, mut group: Group, version: &MessageVersion, member: Option<Member>) -> Result<()> {
        if let Some(existing) = group.find(self.store, version)? {
            let is_older = version.compare_on_arrival(&existing.version).is_lt();
            if is_older {
                // The group keeps what it has, but the directory may yet decide for the version that has just come.
                if let Some(member) = member
                    && version.is_in_directory()
                {
                    self.add_to_index(&member);
                    self.set_aside(&member);
                }
                return Ok(());
            }

            group.remove(self.store, &existing.version);
            if directory_may_disagree(version, &existing.version) {
                self.set_aside(&existing);
            } else {
                self.remove_from_index(&existing);
            }
        }

        if let Some(member) = member {
            self.add_to_index(&member);
            group.add(self.store, member);
        }
        group.save(self.store, self.max_record_bytes);
        Ok(())
    }

    /// Removes one version, if it is still there.
    pub fn remove(&mut self, version: &MessageVersion) -> Result<()> {
        let mut group = Group::read(self.store, version.group)?;
        self.remove_version(&mut group, version)?;
        group.save(self.store, self.max_record_bytes);
        Ok(())
    }

    /// Removes a version that the directory has decided against. One that was set aside for it goes back in the group.
    pub fn remove_outdated(&mut self, version: &MessageVersion) -> Result<()> {
        let mut group = Group::read(self.store, version.group)?;
        let remaining = self.remove_version(&mut group, version)?;
        if remaining == Remaining::Nothing
            && let Some(Entry { key, mut value, .. }) = self.first_set_aside(version)?
        {
            self.store.delete(key);
            let member = Member::take(&mut value).ok_or_else(damaged)?;
            group.add(self.store, member);
        }
        group.save(self.store, self.max_record_bytes);
        Ok(())
    }

    /// At most `limit` of the versions that the index has for a side and the hash of a record's key.
    pub fn versions_with_key(&self, side: Side, key_hash: &Hash, limit: usize) -> Result<Vec<MessageVersion>> {
        let prefix = index_key_prefix(side, key_hash);
        let mut versions = Vec::new();
        self.store.scan(&prefix, |entry| {
            versions.push(MessageVersion::take(&mut &entry.key[prefix.len()..]));
            if versions.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        versions.into_iter().collect::<Option<_>>().ok_or_else(damaged)
    }

    /// Removes a version from its group, or from among those that are set aside.
    fn remove_version(&mut self, group: &mut Group, version: &MessageVersion) -> Result<Remaining> {
        let remaining = match group.find(self.store, version)? {
            Some(member) if member.version == *version => {
                group.remove(self.store, version);
                self.remove_from_index(&member);
                return Ok(Remaining::Nothing);
            }
            Some(_) => Remaining::AnotherVersion,
            None => Remaining::Nothing,
        };

        let key = set_aside_key(version);
        if let Some(mut stored) = self.store.get(&key)? {
            self.store.delete(key);
            let member = Member::take(&mut stored).ok_or_else(damaged)?;
            self.remove_from_index(&member);
        }
        Ok(remaining)
    }

    fn set_aside(&mut self, member: &Member) {
        self.store.put(set_aside_key(&member.version), &member.to_bytes(), member.expiry);
    }

    /// The entry of any version of the same message that has been set aside in the same group.
    fn first_set_aside(&self, version: &MessageVersion) -> Result<Option<Entry>> {
        let prefix = [SET_ASIDE_PREFIX, &version.group_and_id()].concat();
        let mut first = None;
        self.store.scan(&prefix, |entry| {
            first = Some(entry);
            ControlFlow::Break(())
        })?;
        Ok(first)
    }

    pub fn add_to_index(&mut self, member: &Member) {
        if let Some(key) = index_key(member) {
            self.store.put(key, b"", member.expiry);
        }
    }

    pub fn remove_from_index(&mut self, member: &Member) {
        if let Some(key) = index_key(member) {
            self.store.delete(key);
        }
    }
}

/// Whether the directory may hear of two versions in the other order than their group did.
fn directory_may_disagree(new: &MessageVersion, replaced: &MessageVersion) -> bool {
    // One worker's records have one order in every partition.
    let is_from_same_worker = new.serial.age == Age::Current && new.serial.sender == replaced.serial.sender;
    new.is_in_directory() && !is_from_same_worker && new != replaced
}

fn set_aside_key(version: &MessageVersion) -> Bytes {
    let mut key = SET_ASIDE_PREFIX.to_vec();
    version.put(&mut key);
    key.into()
}

fn index_key_prefix(side: Side, key_hash: &Hash) -> Vec<u8> {
    [&[INDEX_PREFIX, side.to_byte()][..], key_hash].concat()
}

/// Gives none for a member that is not in the index.
fn index_key(member: &Member) -> Option<Bytes> {
    let mut key = index_key_prefix(member.version.id.side, member.key_hash.as_ref()?);
    member.version.put(&mut key);
    Some(key.into())
}
