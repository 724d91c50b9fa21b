//! Writes one batch's records for a join's repartition topic.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::envelope::{self, Content, Notice};
use super::label::{Label, Name};
use crate::message::{Body, Message, Origin, Record, TopicId};
use crate::parts::effects::{BatchContext, Halt};
use crate::parts::seat::{Failure, PartContext};
use crate::parts::{TopicInfo, keyed};

/// Notices that come to this much wait no longer for a message.
const MAX_NOTICE_BYTES: usize = 4096;

pub struct Outbox<'a> {
    seat: &'a PartContext,
    topic: TopicId,
    /// The changelog's, since state stays where it is if the repartition topic is given more.
    pub partitions: i32,
    most_notice_bytes: usize,
    waiting: BTreeMap<i32, Vec<u8>>,
    /// The place in the batch of the record in hand.
    pub ordinal: usize,
}

impl<'a> Outbox<'a> {
    pub fn new(seat: &'a PartContext, topic: TopicId, topic_info: &[TopicInfo]) -> Self {
        let partitions = topic_info[seat.wiring.changelog.unwrap_or(topic).0].partitions;
        let most_notice_bytes = MAX_NOTICE_BYTES.min(topic_info[topic.0].largest / 4);
        Self { seat, topic, partitions, most_notice_bytes, waiting: BTreeMap::new(), ordinal: 0 }
    }

    /// The partition that has a message's entry in the directory.
    pub fn directory_of(&self, name: Name) -> i32 {
        (u128::from_be_bytes(name.identity) as u32 % self.partitions as u32) as i32
    }

    pub fn destination(&self, notice: &Notice) -> i32 {
        match notice {
            Notice::Sent(Label { name, .. }) | Notice::Removed(Label { name, .. }) | Notice::Unjoined(name) => {
                self.directory_of(*name)
            }
            Notice::Outdated(label) => label.partition,
        }
    }

    /// Has a notice go with the next record for its partition.
    pub fn post(&mut self, notice: Notice, turn: &mut BatchContext) -> Result<(), Halt> {
        let partition = self.destination(&notice);
        let waiting = self.waiting.entry(partition).or_default();
        notice.put(waiting);
        if waiting.len() >= self.most_notice_bytes { self.flush(partition, turn) } else { Ok(()) }
    }

    /// Sends a message to its group, and tells the directory.
    pub fn send_message(
        &mut self,
        label: Label,
        on: Bytes,
        message: &mut Message,
        turn: &mut BatchContext,
    ) -> Result<Result<(), Failure>, Halt> {
        let sent = self.send(label.partition, Content::Message(label), (Some(on), label.name.side), message, turn)?;
        // A directory in the group's own partition is told on arrival.
        if sent.is_ok() && label.is_in_directory() && self.directory_of(label.name) != label.partition {
            self.post(Notice::Sent(label), turn)?;
        }
        Ok(sent)
    }

    /// Sends a tombstone to every partition, so that it follows its key's messages wherever those went.
    pub fn send_tombstone(
        &mut self,
        side: usize,
        tombstone: &mut Message,
        turn: &mut BatchContext,
    ) -> Result<Result<(), Failure>, Halt> {
        for partition in 0..self.partitions {
            if let Err(failure) = self.send(partition, Content::Tombstone, (None, side), tombstone, turn)? {
                return Ok(Err(failure));
            }
        }
        Ok(Ok(()))
    }

    /// Sends the notices that wait for a partition by themselves. They belong to no one record, so none can fail for them.
    pub fn flush(&mut self, partition: i32, turn: &mut BatchContext) -> Result<(), Halt> {
        let origin = Origin { topic: "".into(), partition, offset: -1 };
        let mut empty = Message { record: Record::default(), body: Body::Tombstone, origin, ordinal: self.ordinal };
        let Err(failure) = self.write(partition, Content::Nothing, (None, 0), &mut empty, turn) else { return Ok(()) };
        turn.hold(self.ordinal, 0)?;
        let reason = format!("part `{}` cannot replace a message: {}", self.seat.voice.part, failure.reason);
        Err(Halt::Stop { ordinal: self.ordinal, reason })
    }

    pub fn finish(mut self, turn: &mut BatchContext) -> Result<(), Halt> {
        while let Some((&partition, _)) = self.waiting.first_key_value() {
            self.flush(partition, turn)?;
        }
        Ok(())
    }

    fn send(
        &mut self,
        partition: i32,
        content: Content,
        key_and_side: (Option<Bytes>, usize),
        message: &mut Message,
        turn: &mut BatchContext,
    ) -> Result<Result<(), Failure>, Halt> {
        let sent = self.write(partition, content, key_and_side.clone(), message, turn);
        if sent.is_ok() || !self.waiting.contains_key(&partition) {
            return Ok(sent);
        }
        // It may fit without the notices.
        self.flush(partition, turn)?;
        Ok(self.write(partition, content, key_and_side, message, turn))
    }

    /// Leaves the message as it was.
    fn write(
        &mut self,
        partition: i32,
        content: Content,
        (key, side): (Option<Bytes>, usize),
        message: &mut Message,
        turn: &mut BatchContext,
    ) -> Result<(), Failure> {
        let notices = self.waiting.get(&partition).map_or(&[][..], Vec::as_slice);
        let sealed = envelope::seal(&message.record.headers, partition, content, notices);
        let own = std::mem::replace(&mut message.record.headers, sealed);
        let sent = keyed::send(self.seat, self.topic, key, side, message, turn);
        message.record.headers = own;
        sent?;
        // Without a key it would stay with its source's partition.
        if let Some((_, outgoing)) = turn.records.last_mut() {
            outgoing.partition = Some(partition);
        }
        self.waiting.remove(&partition);
        Ok(())
    }
}
