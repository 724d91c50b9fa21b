//! Writes one batch's records for a join's repartition topic.
//!
//! A notice waits for the next record that goes to its partition. Any that are left at the end of the batch are sent
//! by themselves.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::envelope::{self, Content, Notice};
use super::version::{MessageId, MessageVersion};
use crate::message::{Body, Message, Origin, Record, TopicId};
use crate::parts::batch::BatchContext;
use crate::parts::context::PartContext;
use crate::parts::effects::Halt;
use crate::parts::failure::Failure;
use crate::parts::repartition::{self, Destination};
use crate::parts::side::Side;
use crate::parts::topic_info::TopicInfo;

/// Notices that come to this much wait no longer for a message.
const MAX_NOTICE_BYTES: usize = 4096;
/// Neither do notices that come to the topic's largest record divided by this.
const NOTICE_SHARE_DIVISOR: usize = 4;

/// Whether one message could be sent. A failure is the message's alone, while a [`Halt`] around it ends the batch.
pub type SendResult = Result<(), Failure>;

/// Sends messages and notices to the partitions of a join.
pub struct Outbox<'a> {
    part: &'a PartContext,
    topic: TopicId,
    /// How many partitions the join's state has.
    pub partitions: i32,
    max_notice_bytes: usize,
    /// The encoded notices that wait for each partition.
    queued_notices: BTreeMap<i32, Vec<u8>>,
    /// The ordinal of the record in hand. Notices that are sent by themselves are put down to it.
    pub ordinal: usize,
}

/// What a record has besides its message.
#[derive(Clone)]
struct Wrapping {
    partition: i32,
    key: Option<Bytes>,
    side: Side,
    content: Content,
}

impl<'a> Outbox<'a> {
    pub fn new(part: &'a PartContext, topic: TopicId, topic_info: &[TopicInfo]) -> Self {
        Self {
            part,
            topic,
            partitions: part.partition_count(topic, topic_info),
            max_notice_bytes: MAX_NOTICE_BYTES.min(topic_info[topic.0].max_record_bytes / NOTICE_SHARE_DIVISOR),
            queued_notices: BTreeMap::new(),
            ordinal: 0,
        }
    }

    /// The partition that has a message's entry in the directory.
    pub fn directory_partition(&self, id: MessageId) -> i32 {
        let last_32_bits = u128::from_be_bytes(id.identity) as u32;
        (last_32_bits % self.partitions as u32) as i32
    }

    /// The partition that a notice is for.
    pub fn partition_for(&self, notice: &Notice) -> i32 {
        match notice {
            Notice::Sent(version) | Notice::Removed(version) => self.directory_partition(version.id),
            Notice::Unjoined(id) => self.directory_partition(*id),
            Notice::Outdated(version) | Notice::Replaced { version, .. } => version.partition,
        }
    }

    /// Has a notice go with the next record for its partition.
    pub fn queue(&mut self, notice: Notice, batch: &mut BatchContext) -> Result<(), Halt> {
        let partition = self.partition_for(&notice);
        let queued = self.queued_notices.entry(partition).or_default();
        notice.put(queued);
        if queued.len() >= self.max_notice_bytes {
            self.flush(partition, batch)?;
        }
        Ok(())
    }

    /// Sends a message to its group, and tells the directory.
    pub fn send_message(
        &mut self,
        version: MessageVersion,
        on_value: Option<Bytes>,
        message: &mut Message,
        batch: &mut BatchContext,
    ) -> Result<SendResult, Halt> {
        let wrapping = Wrapping {
            partition: version.partition,
            key: on_value,
            side: version.id.side,
            content: Content::Message(version),
        };
        let sent = self.send(wrapping, message, batch)?;
        // A directory in the group's own partition needs no notice, since it sees the message arrive.
        if sent.is_ok() && version.is_in_directory() && self.directory_partition(version.id) != version.partition {
            self.queue(Notice::Sent(version), batch)?;
        }
        Ok(sent)
    }

    /// Sends a tombstone to every partition, so that it follows its key's messages wherever those went.
    pub fn send_tombstone(
        &mut self,
        side: Side,
        tombstone: &mut Message,
        batch: &mut BatchContext,
    ) -> Result<SendResult, Halt> {
        for partition in 0..self.partitions {
            let wrapping = Wrapping { partition, key: None, side, content: Content::Tombstone };
            let sent = self.send(wrapping, tombstone, batch)?;
            if sent.is_err() {
                return Ok(sent);
            }
        }
        Ok(Ok(()))
    }

    /// Sends the notices that wait for a partition by themselves.
    ///
    /// They belong to no one record, so none can fail for them. If they cannot be sent, the application stops.
    pub fn flush(&mut self, partition: i32, batch: &mut BatchContext) -> Result<(), Halt> {
        let ordinal = self.ordinal;
        let origin = Origin { topic: "".into(), partition, offset: -1 };
        let mut empty = Message::new(Record::default(), Body::Tombstone, origin, ordinal);
        let wrapping = Wrapping { partition, key: None, side: Side::Left, content: Content::Nothing };
        let Err(failure) = self.write(wrapping, &mut empty, batch) else { return Ok(()) };

        // If the batch is over its budget, that is the cause, and a smaller batch will do.
        batch.check_memory(ordinal)?;
        let reason = format!("part `{}` cannot replace a message: {}", self.part.telemetry.part, failure.reason);
        Err(Halt::Stop { ordinal, reason })
    }

    /// Sends all the notices that still wait.
    pub fn finish(mut self, batch: &mut BatchContext) -> Result<(), Halt> {
        while let Some((&partition, _)) = self.queued_notices.first_key_value() {
            self.flush(partition, batch)?;
        }
        Ok(())
    }

    fn send(
        &mut self,
        wrapping: Wrapping,
        message: &mut Message,
        batch: &mut BatchContext,
    ) -> Result<SendResult, Halt> {
        let sent = self.write(wrapping.clone(), message, batch);
        if sent.is_ok() || !self.queued_notices.contains_key(&wrapping.partition) {
            return Ok(sent);
        }
        // The message may fit without the notices.
        self.flush(wrapping.partition, batch)?;
        Ok(self.write(wrapping, message, batch))
    }

    /// Stages a message's record, with the notices that wait for its partition.
    ///
    /// The message gets the envelope only for as long as that takes, which saves copying it.
    fn write(&mut self, wrapping: Wrapping, message: &mut Message, batch: &mut BatchContext) -> SendResult {
        let Wrapping { partition, key, side, content } = wrapping;
        let notices = self.queued_notices.get(&partition).map(Vec::as_slice).unwrap_or_default();
        let with_envelope = envelope::attach(&message.record.headers, partition, content, notices);

        let original_headers = std::mem::replace(&mut message.record.headers, with_envelope);
        let sent =
            repartition::send(self.part, Destination { topic: self.topic, partition, key, side }, message, batch);
        message.record.headers = original_headers;

        if sent.is_ok() {
            self.queued_notices.remove(&partition);
        }
        sent
    }
}
