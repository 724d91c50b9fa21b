//! Opens the envelope of each record of a join's repartition topic, and hands on what is in it.

use super::envelope::{self, Content, Envelope, Notice, UnknownFormat};
use super::second_stage::SecondStage;
use super::version::MessageVersion;
use crate::message::Message;
use crate::parts::batch::BatchContext;
use crate::parts::effects::Halt;
use crate::parts::failure::Failure;
use crate::parts::side::Side;

/// The second stage of one kind of join. A `failure` is given if a record is known to fail.
pub trait Receiver<'a> {
    fn stage(&mut self) -> &mut SecondStage<'a>;

    fn receive_message(
        &mut self,
        version: MessageVersion,
        message: &Message,
        failure: Option<Failure>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt>;

    fn receive_without_envelope(
        &mut self,
        side: Side,
        message: Message,
        failure: Option<Failure>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt>;

    fn delete(&mut self, side: Side, tombstone: &Message, batch: &mut BatchContext) -> Result<(), Halt>;

    /// Acts on a notice that is for this partition.
    fn apply_notice(&mut self, notice: Notice, batch: &mut BatchContext) -> Result<(), Halt>;

    /// Handles one record. Its notices take effect even if it fails.
    fn receive(
        &mut self,
        side: Side,
        mut message: Message,
        failure: Option<Failure>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        self.stage().outbox.ordinal = message.ordinal;
        let failure = failure.or_else(|| Failure::if_undecodable(&message));
        let Envelope { partition, content, notices } = match envelope::detach(&mut message.record.headers) {
            Ok(Some(envelope)) => envelope,
            Ok(None) => return self.receive_without_envelope(side, message, failure, batch),
            Err(UnknownFormat) => return self.stage().reject_unknown_format(side, &message, batch),
        };
        self.stage().partition = partition;

        for notice in notices {
            self.apply_notice(notice, batch)?;
        }

        match (content, failure) {
            (Content::Nothing, _) => Ok(()),
            (Content::Tombstone, None) => self.delete(side, &message, batch),
            (Content::Tombstone, Some(failure)) => {
                let stage = self.stage();
                stage.settings.reject(stage.part, side, &message, failure, batch)
            }
            (Content::Message(version), failure) => self.receive_message(version, &message, failure, batch),
        }
    }

    /// Sends a notice to its partition. One for this partition takes effect at once.
    fn notify(&mut self, notice: Notice, batch: &mut BatchContext) -> Result<(), Halt> {
        let stage = self.stage();
        if stage.outbox.partition_for(&notice) == stage.partition {
            self.apply_notice(notice, batch)
        } else {
            stage.outbox.queue(notice, batch)
        }
    }

    /// The first stage sends no notice to a directory in the group's own partition, so this stands in for that.
    fn tell_own_directory(&mut self, version: MessageVersion, batch: &mut BatchContext) -> Result<(), Halt> {
        let stage = self.stage();
        if version.is_in_directory() && stage.outbox.directory_partition(version.id) == stage.partition {
            self.apply_notice(Notice::Sent(version), batch)?;
        }
        Ok(())
    }
}
