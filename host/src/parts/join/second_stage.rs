//! The steps that joins of every kind take with a batch of their repartition topic.

use super::encoding::Hash;
use super::group;
use super::member::Member;
use super::member_store::MemberStore;
use super::outbox::Outbox;
use super::pairing::Pair;
use super::router::Router;
use super::settings::JoinSettings;
use super::timing::Timing;
use super::version::{MessageVersion, Scope};
use crate::message::{Message, object};
use crate::parts::batch::BatchContext;
use crate::parts::context::PartContext;
use crate::parts::effects::Halt;
use crate::parts::failure::Failure;
use crate::parts::side::Side;
use crate::state::{Expiry, StateError};
use crate::telemetry::Subpart;

/// Roughly the memory that the removal of a message takes.
pub const REMOVAL_BYTES: usize = 500;

/// The second stage's work on one batch.
pub struct SecondStage<'a> {
    pub settings: &'a JoinSettings,
    pub router: &'a Router,
    pub part: &'a PartContext,
    pub outbox: Outbox<'a>,
    /// The partition that the record in hand was read from.
    pub partition: i32,
    /// The pairs for the parts that read the join's stream.
    downstream: Vec<Message>,
}

impl<'a> SecondStage<'a> {
    pub fn new(
        settings: &'a JoinSettings,
        router: &'a Router,
        part: &'a PartContext,
        batch: &BatchContext,
    ) -> Result<Self, Halt> {
        let topic = part.node.repartition.ok_or_else(|| StateError("a join has no repartition topic".into()))?;
        let outbox = Outbox::new(part, topic, batch.info.topic_info);
        Ok(Self { settings, router, part, outbox, partition: 0, downstream: Vec::new() })
    }

    /// Sends the notices that still wait, and gives the pairs for the parts that read the join's stream.
    pub fn finish(self, batch: &mut BatchContext) -> Result<Vec<Message>, Halt> {
        self.outbox.finish(batch)?;
        Ok(self.downstream)
    }

    pub fn reject_unknown_format(&self, side: Side, message: &Message, batch: &mut BatchContext) -> Result<(), Halt> {
        let failure = Failure::new("it is in a format that this release of weir does not know");
        self.settings.reject(self.part, side, message, failure, batch)
    }

    pub fn emit(&mut self, subpart: &Subpart, pair: Pair, batch: &mut BatchContext) -> Result<(), Halt> {
        let Pair { message, record, link } = pair;
        self.part.note_output(subpart, &message, link.as_slice(), batch);
        match record {
            Some(record) => {
                batch.charge_memory(message.ordinal, self.part.encoding_bytes(&record))?;
                self.part.stage_output(&message, record, batch)?;
            }
            None => batch.check_memory(message.ordinal)?,
        }
        if self.part.node.is_read {
            self.downstream.push(message);
        }
        Ok(())
    }

    /// A message as it is to be stored, if the changelog will take it.
    pub fn to_member(
        &self,
        version: MessageVersion,
        message: &Message,
        expiry: Expiry,
        timing: Option<Timing>,
        batch: &BatchContext,
    ) -> Result<Member, Failure> {
        let Some(json) = message.json() else { return Err(Failure::new("it has no value")) };
        let text = json.bytes().clone();
        let key_hash = match version.scope {
            // A tombstone finds it through the directory, so it needs no entry in the index of keys. In a left or outer
            // join its window could close before the directory's notice has come.
            Scope::AnywhereByKey if timing.is_none() => None,
            _ => message.record.key.as_deref().map(object::short_hash),
        };
        let span = self.part.telemetry.tracer.as_ref().and_then(|tracer| tracer.link_to(message));
        let member = Member { version, key_hash, span, timing: timing.map(Box::new), expiry, text };

        if let Some(changelog) = self.part.node.changelog {
            self.part.check_writable(
                changelog,
                group::MAX_RECORD_OVERHEAD + member.own_size(),
                batch.info.topic_info,
            )?;
        }
        Ok(member)
    }

    /// The versions that the index has for a tombstone's key. The batch is charged for their removal.
    pub fn versions_to_delete(
        &self,
        side: Side,
        key_hash: &Hash,
        ordinal: usize,
        batch: &mut BatchContext,
    ) -> Result<Vec<MessageVersion>, Halt> {
        // One more than the budget allows is enough to find that there are too many.
        let limit = self.part.limits.batch_output / REMOVAL_BYTES + 1;
        let indexed = self.members(batch)?.versions_with_key(side, key_hash, limit)?;
        batch.charge_and_check_time(ordinal, indexed.len() * REMOVAL_BYTES)?;
        Ok(indexed)
    }

    pub fn members<'b>(&self, batch: &'b mut BatchContext) -> Result<MemberStore<'b>, StateError> {
        let max_record_bytes = self.part.max_changelog_record(batch.info.topic_info);
        Ok(MemberStore { store: batch.store()?, max_record_bytes })
    }
}
