//! Makes the result or the update of a window that is due, and emits it.

use std::ops::RangeInclusive;

use bytes::Bytes;

use super::encoding::damaged;
use super::sessions::Sessions;
use super::settings::WindowSettings;
use super::state::{MAX_LINKS, Value, WindowState};
use crate::manifest::{Emit, WindowShape};
use crate::message::object::{Object, quote};
use crate::message::{Body, Json, Message, SpanRef};
use crate::parts::batch::{BatchContext, StagedRecord};
use crate::parts::context::PartContext;
use crate::parts::effects::Halt;
use crate::parts::failure::{Failure, FailureSite};
use crate::parts::repartition;
use crate::state::{Queue, Result, Scheduled, StateStore};

/// A window that has closed, or whose update is due.
pub struct OpenWindow {
    pub group_id: Bytes,
    /// From its start to its last millisecond, or to a session's last time.
    pub times: RangeInclusive<i64>,
    pub state: WindowState,
    pub has_closed: bool,
}

impl OpenWindow {
    /// The window for an entry of one of the queues.
    pub fn of(queue: Queue, entry: Scheduled, settings: &WindowSettings, store: &StateStore) -> Result<Self> {
        let has_closed = queue == Queue::RecordTime;
        let stored = match has_closed {
            true => entry.value,
            false => store.scheduled(Queue::RecordTime, entry.time, &entry.id)?.ok_or_else(damaged)?,
        };
        let state = WindowState::decode(stored, settings.computation.as_ref())?;
        let start = match settings.shape {
            WindowShape::Fixed { size, .. } => entry.time - size + 1,
            WindowShape::Session { .. } => state.first_time,
        };
        Ok(Self { group_id: entry.id, times: start..=entry.time, state, has_closed })
    }

    /// Writes back a state that has changed.
    pub fn save(&self, store: &mut StateStore) {
        store.schedule(Queue::RecordTime, *self.times.end(), &self.group_id, &self.state.encode());
    }

    /// Emits the result or the update, which is then no longer due.
    pub fn finish(
        &self,
        part: &PartContext,
        settings: &WindowSettings,
        ordinal: usize,
        downstream: &mut Vec<Message>,
        batch: &mut BatchContext,
    ) -> Result<(), Halt> {
        self.unschedule(settings, batch.store()?)?;
        let value = match (&self.state.value, &settings.computation) {
            (Value::Computed(partials), Some(computation)) => Some(computation.finish(partials).into()),
            (Value::Reduced(folds), _) => folds.state().cloned(),
            (Value::Computed(_), None) => None,
        };
        // A window whose messages have all failed is as empty as one that had none.
        let Some(value) = value else { return Ok(()) };

        let mut message = self.last_message(part, ordinal, batch.info.now)?;
        batch.note_due(&message);
        let text = self.write(&message, &value, settings);
        batch.charge_memory(ordinal, StagedRecord::BYTES + text.len())?;
        message.record.value = Some(text.clone());
        message.body = part.limits.message().parse(text).map_or_else(Body::Undecodable, Body::Object);

        let own_span = part.telemetry.tracer.as_ref().and_then(|tracer| tracer.link_to(&message));
        let others = self.state.spans.iter().copied().filter(|&span| Some(span) != own_span);
        let links: Vec<_> = others.take(MAX_LINKS).collect();
        emit(part, settings, message, &links, downstream, batch)
    }

    fn unschedule(&self, settings: &WindowSettings, store: &mut StateStore) -> Result<()> {
        let timestamp = *self.times.end();
        cancel_update(timestamp, &self.group_id, store)?;
        if !self.has_closed {
            return Ok(());
        }

        store.unschedule(Queue::RecordTime, timestamp, &self.group_id);
        match settings.shape {
            WindowShape::Session { gap } => Sessions::of(&self.group_id, gap).remove(timestamp, store),
            WindowShape::Fixed { .. } => Ok(()),
        }
    }

    /// The last message, with all that the result has but its value.
    fn last_message(&self, part: &PartContext, ordinal: usize, now: i64) -> Result<Message> {
        let empty = Json::trusted(Bytes::from_static(b"{}"), Default::default());
        let mut message =
            repartition::unpack(part, self.state.last.packed.clone(), empty, ordinal).ok_or_else(damaged)?;

        // Brokers refuse a timestamp that is far ahead, as the end of an open window can be.
        let timestamp = *self.times.end();
        message.record.timestamp = Some(if self.has_closed { timestamp } else { timestamp.min(now) });

        // One message can be the last of several windows and updates.
        let update = if self.has_closed { 0 } else { self.state.message_count };
        message.trace = message.trace.map(|trace| trace.branch(timestamp as usize).branch(update as usize));
        Ok(message)
    }

    fn write(&self, last_message: &Message, value: &[u8], settings: &WindowSettings) -> Bytes {
        let key = last_message.record.key.as_deref().unwrap_or_default();
        let id = if self.state.last.has_string_id { quote(&String::from_utf8_lossy(key)) } else { key.into() };
        let end = match settings.shape {
            WindowShape::Fixed { .. } => self.times.end() + 1,
            WindowShape::Session { .. } => *self.times.end(),
        };
        let (start, end) = (self.times.start().to_string(), end.to_string());
        let corr = self.state.last.corr.map(|corr| [b"\"", &corr.as_received()[..], b"\""].concat());

        let mut result = Object::default();
        result.set("_id", &id).set("start", start.as_bytes()).set("end", end.as_bytes()).set("value", value);
        if settings.emit == Emit::Updates {
            result.set("final", if self.has_closed { b"true" } else { b"false" });
        }
        if let Some(corr) = &corr {
            result.set("_corr", corr);
        }
        result.write()
    }
}

/// Takes a window out of the queue of updates, if it is there.
pub fn cancel_update(timestamp: i64, group_id: &[u8], store: &mut StateStore) -> Result<()> {
    // The store knows without a lookup that a queue is empty, as this one mostly is.
    let has_updates = !store.due(Queue::Updates, timestamp, 1)?.is_empty();
    if has_updates && store.scheduled(Queue::Updates, timestamp, group_id)?.is_some() {
        store.unschedule(Queue::Updates, timestamp, group_id);
    }
    Ok(())
}

/// Counts a result, stages its record, and passes it on. One that cannot be written fails, and can be replayed.
pub fn emit(
    part: &PartContext,
    settings: &WindowSettings,
    message: Message,
    links: &[SpanRef],
    downstream: &mut Vec<Message>,
    batch: &mut BatchContext,
) -> Result<(), Halt> {
    let to_record = |topic| part.to_record(topic, &message, message.traceparent_bytes(), batch.info.topic_info);
    let checked = match &message.body {
        Body::Undecodable(cause) => Err(Failure::malformed("its window's result", cause)),
        _ => part.node.to_topic.map(to_record).transpose(),
    };
    let record = match checked {
        Ok(record) => record,
        Err(failure) => return part.fail(&Message { is_due: true, ..message }, failure, FailureSite::Host, batch),
    };

    part.note_output(&settings.output_subpart, &message, links, batch);
    if let Some(record) = record {
        batch.charge_memory(message.ordinal, part.encoding_bytes(&record))?;
        part.stage_output(&message, record, batch)?;
    }
    if part.node.is_read {
        downstream.push(message);
    }
    Ok(())
}
