//! Stores the messages of a left or outer join until their windows close, each with an entry in the schedule.
//!
//! Nothing is removed sooner. In a backlog one side can be far ahead of the other, so a version that has been replaced
//! may still have matches to come from before that. It stays in its group, under an identity of its own.

use super::encoding::damaged;
use super::group::Group;
use super::member::Member;
use super::member_store::MemberStore;
use super::timing::{Timing, span_start};
use super::version::{MessageId, MessageVersion, Scope};
use crate::state::{Queue, Result, Scheduled};

/// The members of a left or outer join in one partition's store.
pub struct OpenMembers<'a> {
    pub members: MemberStore<'a>,
    /// In milliseconds.
    pub window: i64,
}

impl OpenMembers<'_> {
    /// Stores a version, and saves its group. If the group has another version, the later one replaces the earlier.
    ///
    /// `member` is none if the version has failed, and then it only replaces.
    pub fn add(
        &mut self,
        mut group: Group,
        version: &MessageVersion,
        closed_until: i64,
        member: Option<Member>,
    ) -> Result<()> {
        let mut replaced_at = None;
        if let Some(existing) = group.find(self.members.store, version)? {
            if version.is_later_than(&existing.version) {
                let at = span_start(version.time, closed_until, self.window);
                self.replace_member(&mut group, existing, at)?;
            } else {
                replaced_at = Some(*existing.timing()?.span(existing.version.time, self.window).start());
            }
        }

        match (member, replaced_at) {
            (Some(member), Some(at)) => self.insert(&mut group, replaced(member, at)?),
            (Some(member), None) => self.insert(&mut group, member),
            (None, _) => {}
        }
        self.save(group);
        Ok(())
    }

    /// Notes that a member of the group has been paired. The group must be saved afterwards.
    pub fn note_paired(&mut self, group: &mut Group, mut member: Member) -> Result<()> {
        member.timing_mut()?.unmatched = None;
        group.remove(self.members.store, &member.version);
        group.add(self.members.store, member);
        Ok(())
    }

    /// Replaces a version, if it is still stored. `at` gives the time from which that holds.
    ///
    /// The directory's notice can come after a still later version has replaced it here. The earlier time then counts.
    pub fn replace(&mut self, version: &MessageVersion, at: impl FnOnce(&Timing) -> i64) -> Result<()> {
        let mut group = Group::read(self.members.store, version.group)?;
        for version in [*version, as_replaced(version)] {
            if let Some(member) = group.find(self.members.store, &version)?.filter(|member| member.version == version) {
                let timing = member.timing()?;
                let at = at(timing).min(timing.replaced_at);
                self.replace_member(&mut group, member, at)?;
                break;
            }
        }
        self.save(group);
        Ok(())
    }

    /// Removes an entry of the schedule, and its member.
    pub fn take(&mut self, entry: &Scheduled) -> Result<Member> {
        let version = MessageVersion::take(&mut &entry.value[..]).ok_or_else(damaged)?;
        let mut group = Group::read(self.members.store, version.group)?;
        let member = group.find(self.members.store, &version)?.ok_or_else(damaged)?;
        group.remove(self.members.store, &version);
        self.save(group);
        self.members.remove_from_index(&member);
        self.members.store.unschedule(Queue::RecordTime, entry.time, &entry.id);
        Ok(member)
    }

    fn replace_member(&mut self, group: &mut Group, member: Member, at: i64) -> Result<()> {
        group.remove(self.members.store, &member.version);
        self.members.remove_from_index(&member);
        self.insert(group, replaced(member, at)?);
        Ok(())
    }

    fn insert(&mut self, group: &mut Group, member: Member) {
        let version = member.version;
        let mut label = Vec::with_capacity(MessageVersion::BYTES);
        version.put(&mut label);
        // Messages of one time then close in the order of their source records.
        self.members.store.schedule(Queue::RecordTime, version.time, &version.serial.to_bytes(), &label);
        self.members.add_to_index(&member);
        group.add(self.members.store, member);
    }

    fn save(&mut self, group: Group) {
        group.save(self.members.store, self.members.max_record_bytes);
    }
}

/// A member as it is stored once it has been replaced, where no later version or tombstone finds it.
fn replaced(mut member: Member, at: i64) -> Result<Member> {
    member.timing_mut()?.replaced_at = at;
    Ok(Member { version: as_replaced(&member.version), key_hash: None, ..member })
}

fn as_replaced(version: &MessageVersion) -> MessageVersion {
    let id = MessageId { identity: version.serial.to_bytes(), ..version.id };
    MessageVersion { id, scope: Scope::Nowhere, ..*version }
}
