//! Handles a failed message as its part's `onError` says: stops the application, skips it, or writes a dead letter.

use serde_json::json;

use super::PartContext;
use crate::config::Level;
use crate::manifest::OnError;
use crate::message::{Message, Outgoing, Record, TopicId};
use crate::parts::batch::{BatchContext, StagedRecord};
use crate::parts::dead_letter::{self, Cause, Encoded};
use crate::parts::effects::Halt;
use crate::parts::failure::{Failure, FailureKind, FailureSite};
use crate::telemetry::Event;

/// What became of a failed message that did not stop the application.
#[derive(Clone, Copy)]
enum Handling {
    Skipped,
    DeadLettered,
}

impl Handling {
    fn quoted_event_name(self) -> &'static [u8] {
        match self {
            Self::Skipped => br#""skipped""#,
            Self::DeadLettered => br#""dead-letter""#,
        }
    }

    fn log_phrase(self) -> &'static str {
        match self {
            Self::Skipped => "is skipped",
            Self::DeadLettered => "goes to the dead letters",
        }
    }
}

impl PartContext {
    /// Fails a message. The batch goes on unless this gives an error.
    pub fn fail(
        &self,
        message: &Message,
        failure: Failure,
        site: FailureSite,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        // If the batch is over its budget, that may be the cause, and the message is not to blame.
        let ordinal = message.ordinal;
        batch.check_memory(ordinal)?;

        if failure.kind == FailureKind::Manifest {
            let reason = self.describe_stop(message, &failure, "its manifest must change");
            if batch.info.on_probation {
                return Err(Halt::Trapped { ordinal, reason });
            }
            return Err(Halt::Stop { ordinal, reason });
        }

        let handling = match (self.on_error, self.topology.dead_letters) {
            (OnError::Stop, _) => {
                return Err(Halt::Stop { ordinal, reason: self.describe_stop(message, &failure, "onError: stop") });
            }
            (OnError::Skip, _) | (OnError::DeadLetter, None) => Handling::Skipped,
            (OnError::DeadLetter, Some(topic)) => {
                self.write_dead_letter(topic, message, &failure, site, batch)?;
                Handling::DeadLettered
            }
        };
        self.report(message, &failure, handling, batch);
        Ok(())
    }

    /// `why_stop` says why this failure stops the application.
    fn describe_stop(&self, message: &Message, failure: &Failure, why_stop: &str) -> String {
        let reason = self.telemetry.logger.mask(&failure.reason);
        let origin = &message.origin;
        format!("part `{}` failed at {origin} ({why_stop}): {reason}{}", self.telemetry.part, failure.backtrace)
    }

    pub(super) fn write_dead_letter(
        &self,
        topic: TopicId,
        message: &Message,
        failure: &Failure,
        site: FailureSite,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        let ordinal = message.ordinal;
        let cause = Cause {
            application: &self.telemetry.application,
            version: &self.version,
            part: &self.node.name,
            site,
            error: &self.telemetry.logger.mask(failure.full_reason.as_ref().unwrap_or(&failure.reason)),
        };

        match dead_letter::encode(message, &cause, &batch.info.topic_info[topic.0]) {
            Some(Encoded::Plain(record)) => {
                // Only the headers are new. The key and the value are shared with the input.
                batch.charge_memory(ordinal, StagedRecord::BYTES + record.headers.packed().len())?;
                batch.stage(ordinal, Outgoing { topic, partition: None, record });
            }
            Some(Encoded::Packed(records)) => {
                let record_bytes: usize = records.iter().map(Record::size).sum();
                batch.charge_memory(ordinal, records.len() * StagedRecord::BYTES + record_bytes)?;
                for record in records {
                    // They must all go to one partition, and every topic has this one.
                    batch.stage(ordinal, Outgoing { topic, partition: Some(0), record });
                }
            }
            None => {
                let name = &self.topology.topic(topic).name;
                let why_stop = format!("{name} cannot hold its dead letter; raise its max.message.bytes");
                return Err(Halt::Stop { ordinal, reason: self.describe_stop(message, failure, &why_stop) });
            }
        }
        Ok(())
    }

    /// Logs, traces and counts a failure.
    fn report(&self, message: &Message, failure: &Failure, handling: Handling, batch: &mut BatchContext) {
        let logger = &self.telemetry.logger;
        let origin = &message.origin;
        let reason = logger.mask(&failure.reason);

        if let Some(limit) = failure.limit {
            logger.limit_exceeded(limit);
        }
        if let Some((tracer, trace)) = self.telemetry.failure_tracer(message) {
            let payload = json!({
                "error": reason,
                "topic": *origin.topic,
                "partition": origin.partition,
                "offset": origin.offset,
            });
            let payload = tracer.redact(payload.to_string().as_bytes());
            let event =
                Event { quoted_name: handling.quoted_event_name(), payload: Some(&payload), ..Event::default() };
            tracer.write(&mut batch.traces, message, trace, &event);
        }

        let text = format_args!("the record at {origin} {}: {reason}{}", handling.log_phrase(), failure.backtrace);
        self.telemetry.log_about(message, Level::Warning, text);

        batch.effects.counts.add(&self.failures, 1);
        batch.effects.failed.push(message.ordinal);
        batch.note_failure(&self.telemetry.part, message, failure.full_reason.as_ref().unwrap_or(&failure.reason));
    }
}
