//! The second stage: adds a message to the open windows of its group.

use bytes::Bytes;

use super::buffer::{Buffer, Buffered, Position};
use super::encoding::{Place, damaged};
use super::fixed::FixedWindows;
use super::folds::Folds;
use super::group::Group;
use super::result::cancel_update;
use super::sessions::{Reach, Sessions};
use super::settings::WindowSettings;
use super::state::{LastMessage, Value, WindowState};
use crate::manifest::{Emit, WindowShape};
use crate::message::{Body, Message, Record};
use crate::parts::batch::BatchContext;
use crate::parts::context::PartContext;
use crate::parts::effects::Halt;
use crate::parts::failure::{Failure, FailureSite};
use crate::parts::repartition;
use crate::state::{Expiry, Queue, Result, StateStore};

/// The windows that are still open for a message.
enum Target {
    Fixed { windows: FixedWindows, size: i64 },
    Session { reach: Reach, gap: i64 },
}

/// A message that is in time, and fit for its windows.
struct Arrival<'a> {
    settings: &'a WindowSettings,
    group_id: Bytes,
    text: &'a Bytes,
    /// The window of this message alone.
    own: WindowState,
    /// The bytes of the entries that it has written, and of the largest.
    written_bytes: usize,
    largest_bytes: usize,
}

/// Takes a message that has been counted. Windows whose results' timestamps are at most `closed_until` have closed.
pub fn receive(
    part: &PartContext,
    settings: &WindowSettings,
    message: &Message,
    closed_until: i64,
    batch: &mut BatchContext,
) -> Result<(), Halt> {
    let time = message.record.timestamp.unwrap_or(batch.info.now);
    let mut arrival = match Arrival::new(part, settings, message, time) {
        Ok(arrival) => arrival,
        Err(failure) => return part.fail(message, failure, FailureSite::Host, batch),
    };
    let Some(target) = Target::find(settings.shape, time, closed_until) else {
        return part.handle_late(message, FailureSite::Host, batch);
    };

    let store = batch.store()?;
    let savepoint = store.savepoint();
    let serial = match &target {
        Target::Fixed { windows, size } => arrival.add_to_fixed(windows, *size, store)?,
        Target::Session { reach, gap } => arrival.add_to_session(*reach, *gap, store)?,
    };
    if settings.computation.is_none() {
        arrival.buffer(message, serial, closed_until, store);
    }

    if let Err(failure) = part.check_storable(arrival.largest_bytes, batch.info.topic_info) {
        batch.store()?.roll_back(savepoint);
        return part.fail(message, failure, FailureSite::Host, batch);
    }
    if let (Target::Fixed { windows, .. }, Some(subpart)) = (&target, &settings.partly_late_subpart)
        && windows.is_partial
    {
        part.count_and_trace(subpart, message, &[], batch);
    }
    batch.charge_memory(message.ordinal, arrival.written_bytes)
}

impl Target {
    /// Gives none for a message that is late.
    fn find(shape: WindowShape, time: i64, closed_until: i64) -> Option<Self> {
        Some(match shape {
            WindowShape::Fixed { size, every } => {
                Self::Fixed { windows: FixedWindows::still_open(size, every, time, closed_until)?, size }
            }
            WindowShape::Session { gap } => Self::Session { reach: Reach::of_message(time, gap, closed_until)?, gap },
        })
    }
}

impl<'a> Arrival<'a> {
    fn new(part: &PartContext, settings: &'a WindowSettings, message: &'a Message, time: i64) -> Result<Self, Failure> {
        let Some(object) = message.json() else {
            return Err(Failure::if_undecodable(message).unwrap_or_else(|| Failure::new("it is a tombstone")));
        };
        let text = object.bytes();
        let group = settings.group_of(message)?;
        let place = Place::of(message, time);
        let value = match &settings.computation {
            Some(computation) => Value::Computed(computation.start(text, place)?),
            None => Value::Reduced(Folds::of_message(place)),
        };

        let group_id = group.id();
        let packed = pack_for_result(message, &group);
        let corr = object.corr();
        let last = LastMessage { place, has_string_id: group.is_string, corr, packed };

        let spans = part.telemetry.tracer.iter().filter_map(|tracer| tracer.link_to(message)).collect();
        let own = WindowState { first_time: time, message_count: 1, last, spans, value };
        Ok(Self { settings, group_id, text, own, written_bytes: 0, largest_bytes: 0 })
    }

    /// Gives the number of messages in the last window, which has every message with this time.
    fn add_to_fixed(&mut self, windows: &FixedWindows, size: i64, store: &mut StateStore) -> Result<u64> {
        let mut message_count = 0;
        for start in windows.starts() {
            let timestamp = start + size - 1;
            let stored = store.scheduled(Queue::RecordTime, timestamp, &self.group_id)?;
            message_count = self.merge_and_write(stored, timestamp, store)?;
        }
        Ok(message_count)
    }

    /// Gives the number of messages in the session.
    fn add_to_session(&mut self, reach: Reach, gap: i64, store: &mut StateStore) -> Result<u64> {
        let mut timestamp = reach.last;
        let mut stored = Vec::new();
        for last in Sessions::of(&self.group_id, gap).add(reach, store)? {
            timestamp = timestamp.max(last);
            stored.push(store.scheduled(Queue::RecordTime, last, &self.group_id)?.ok_or_else(damaged)?);
            store.unschedule(Queue::RecordTime, last, &self.group_id);
            cancel_update(last, &self.group_id, store)?;
        }
        self.merge_and_write(stored, timestamp, store)
    }

    /// Makes one window of some stored ones and the message. Gives its number of messages.
    fn merge_and_write(
        &mut self,
        stored: impl IntoIterator<Item = Bytes>,
        timestamp: i64,
        store: &mut StateStore,
    ) -> Result<u64> {
        let computation = self.settings.computation.as_ref();
        let mut states = stored.into_iter().map(|stored| WindowState::decode(stored, computation));
        let mut merged = states.next().transpose()?;
        if let Some(merged) = &mut merged {
            for state in states {
                merged.merge(&state?, computation);
            }
            merged.merge(&self.own, computation);
        }

        let state = merged.as_ref().unwrap_or(&self.own);
        let (encoded, message_count) = (state.encode(), state.message_count);
        store.schedule(Queue::RecordTime, timestamp, &self.group_id, &encoded);
        if self.settings.emit == Emit::Updates {
            store.schedule(Queue::Updates, timestamp, &self.group_id, &[]);
        }
        self.note_write(encoded.len());
        Ok(message_count)
    }

    fn buffer(&mut self, message: &Message, serial: u64, closed_until: i64, store: &mut StateStore) {
        let position = Position { place: self.own.last.place, serial };
        let encoded = Buffered::new(message, self.text.clone(), position, closed_until).encode();
        store.put(Buffer::of(&self.group_id).key(position), &encoded, Expiry::NEVER);
        self.note_write(encoded.len());
    }

    fn note_write(&mut self, bytes: usize) {
        self.written_bytes += StateStore::MEMORY_OVERHEAD + bytes;
        self.largest_bytes = self.largest_bytes.max(bytes);
    }
}

/// All that a result takes from its last message. It has no source timestamp, as the wait is no part of an age.
fn pack_for_result(message: &Message, group: &Group) -> Bytes {
    let record = Record { key: Some(group.key.clone()), headers: message.record.headers.clone(), ..Record::default() };
    let bare = Message::new(record, Body::Tombstone, message.origin.clone(), message.ordinal);
    repartition::pack(&Message { trace: message.trace.clone(), has_string_key: group.has_string_key, ..bare })
}
