//! Judges a message's time, and sends a late message to its part's `lateTopic` or to the dead letters.

use super::{LateMessages, PartContext};
use crate::config::Level;
use crate::limit::Limit;
use crate::message::Message;
use crate::parts::batch::{BatchContext, StagedRecord};
use crate::parts::effects::Halt;
use crate::parts::failure::{Failure, FailureSite};
use crate::parts::time::{Closed, StoredTime};
use crate::state::StateError;

impl PartContext {
    /// A message's time. One without a timestamp has the clock's.
    #[inline]
    pub fn time_of(&self, message: &Message, now: i64) -> Result<i64, Failure> {
        let time = message.record.timestamp.filter(|&time| time >= 0).unwrap_or(now);
        let millis_ahead = time.saturating_sub(now);
        if millis_ahead > self.limits.time_ahead.as_millis() as i64 {
            let problem = format_args!("its time, {time}, is {} s past the clock", millis_ahead / 1000);
            return Err(Failure::exceeded(Limit::TimeAhead, problem));
        }
        Ok(time)
    }

    /// What has closed in the part. It stays the same for a whole batch of the second stage.
    pub fn closed(&self, batch: &mut BatchContext) -> Result<Closed, Halt> {
        let delay = self.late_messages()?.delay;
        Ok(StoredTime::read(batch.store()?)?.closed(delay))
    }

    /// Counts and traces a late message, and writes it out. It has not failed, so `onError` has no say.
    pub fn handle_late(&self, message: &Message, site: FailureSite, batch: &mut BatchContext) -> Result<(), Halt> {
        let late = self.late_messages()?;
        self.count_and_trace(&late.subpart, message, &[], batch);

        let to_record = |topic| self.to_record(topic, message, message.traceparent_bytes(), batch.info.topic_info);
        let reason = match self.node.late_topic.map(to_record) {
            Some(Ok(record)) => {
                batch.charge_memory(message.ordinal, StagedRecord::BYTES + self.encoding_bytes(&record))?;
                return self.stage_output(message, record, batch);
            }
            Some(Err(failure)) => format!("it is late, and {}", failure.reason),
            None => "it is late: its window has closed; raise `grace`, or give the part a `lateTopic`".into(),
        };

        let topic = self.topology.dead_letters.ok_or_else(|| StateError("it has no dead letters".into()))?;
        let text = format_args!("the record at {} goes to the dead letters: {reason}", message.origin);
        self.telemetry.log_about(message, Level::Warning, text);
        batch.effects.counts.add(&late.dead_lettered, 1);
        batch.note_failure(&self.telemetry.part, message, &reason);
        self.write_dead_letter(topic, message, &Failure::new(reason), site, batch)
    }

    fn late_messages(&self) -> Result<&LateMessages, StateError> {
        self.late.as_ref().ok_or_else(|| StateError("a part without windows was asked what is late".into()))
    }
}
