//! Keeps a stream's timers in its store.
//!
//! A timer's id is the hash of its key and its name, or in a pipeline its name. It has two entries, which never expire:
//! - In the schedule is the message that stands for it: packed, as a field, and then its JSON.
//! - Under `t` and the id is its slot in the schedule, by which it is replaced or cancelled.

use bytes::{BufMut, Bytes};

use crate::limit::Limit;
use crate::message::headers::{put_field, take_field};
use crate::message::object::short_hash;
use crate::message::{Json, Message, NO_TIME, Record, scramble};
use crate::parts::batch::BatchContext;
use crate::parts::context::PartContext;
use crate::parts::effects::Halt;
use crate::parts::failure::Failure;
use crate::parts::repartition;
use crate::parts::time::StoredTime;
use crate::sandbox::{TimeBase, Timer, TimerAction, TimerChange};
use crate::state::{Expiry, Queue, Result, Scheduled, StateError, StateStore};

const SLOT_KEY_PREFIX: &[u8] = b"t";
const MAX_KEY_BYTES: usize = 4096;
/// At least the bytes of a timer's entry besides its key, headers and JSON. Its origin and its trace are among them.
const ENTRY_BYTES: usize = StateStore::OVERHEAD + 1024;
/// How long a timer waits if a handler sets it for a time that has come, and that is no later than the handler's own.
const REPEAT_DELAY_MILLIS: i64 = 100;
const QUEUES: [Queue; 2] = [Queue::RecordTime, Queue::Clock];

type TimerId = [u8; 16];

/// The key under which an input has its timers.
pub struct TimerKey {
    pub bytes: Bytes,
    /// It is as `has_string_key` in a `Message`.
    pub is_string: bool,
    /// The names are a pipeline's. They rise, and are never repeated in a partition.
    pub has_numbered_timers: bool,
}

/// What one input does to the timers under its key. All of it is known to be writable.
pub struct ValidChanges {
    key: TimerKey,
    /// A timer that is cancelled has no setting.
    changes: Vec<(TimerId, Option<Setting>)>,
}

/// What a timer is set to.
struct Setting {
    slot: Slot,
    json: Json,
}

/// Where a timer is in the schedule.
#[derive(Clone, Copy)]
struct Slot {
    queue: Queue,
    time: i64,
}

impl ValidChanges {
    /// `max_record_bytes` is the most that a record of the changelog may have.
    pub fn check(
        part: &PartContext,
        input: &Message,
        key: TimerKey,
        staged: &[TimerChange],
        max_record_bytes: usize,
    ) -> std::result::Result<Self, Failure> {
        let key_bytes = key.bytes.len();
        if key_bytes > MAX_KEY_BYTES {
            return Err(Failure::new(format!("a timer's key has {key_bytes} bytes, and may have {MAX_KEY_BYTES}")));
        }

        let mut changes = Vec::with_capacity(staged.len());
        let mut total_bytes = 0;
        for TimerChange { action, .. } in staged {
            let setting = Setting::of(action, part.limits.message_depth);
            let stored_bytes = |setting: &Setting| input.record.headers.packed().len() + setting.json.bytes().len();
            let bytes = ENTRY_BYTES + key_bytes + setting.as_ref().map_or(0, stored_bytes);
            if bytes > max_record_bytes {
                return Err(Failure::new(format!(
                    "a timer of {bytes} bytes with its headers is too large for the changelog, which takes \
                     {max_record_bytes}"
                )));
            }

            total_bytes += bytes;
            if total_bytes > part.limits.batch_output {
                let problem = format_args!("its timers come to more than {} bytes", part.limits.batch_output);
                return Err(Failure::exceeded(Limit::BatchOutput, problem));
            }
            changes.push((id_of(&key, action.name()), setting));
        }
        Ok(Self { key, changes })
    }

    /// Writes the changes to the store. Gives the earliest time at which the schedule has changed.
    pub fn apply(self, input: &Message, batch: &mut BatchContext) -> std::result::Result<i64, Halt> {
        let mut earliest_change = i64::MAX;
        for (id, setting) in self.changes {
            let store = batch.store()?;
            let old_slot = Slot::read(store, &id)?;
            if let Some(Slot { queue, time }) = old_slot {
                store.unschedule(queue, time, &id);
                earliest_change = earliest_change.min(time);
            }

            let Some(setting) = setting else {
                if old_slot.is_some() {
                    store.delete(slot_key(&id));
                }
                continue;
            };
            let is_repeat = input.is_due && Some(setting.slot.time) <= input.record.timestamp;
            let slot = if is_repeat { setting.slot.delayed_if_due(store)? } else { setting.slot };
            let entry = setting.into_entry(input, &self.key);
            store.schedule(slot.queue, slot.time, &id, &entry);
            slot.write(store, &id);
            earliest_change = earliest_change.min(slot.time);
            batch.charge_memory(input.ordinal, entry.len())?;
        }
        Ok(earliest_change)
    }
}

impl Setting {
    fn of(action: &TimerAction, max_depth: usize) -> Option<Self> {
        let TimerAction::Set(timer) = action else { return None };
        let queue = match timer.base {
            TimeBase::RecordTime => Queue::RecordTime,
            TimeBase::Clock => Queue::Clock,
        };
        Some(Self { slot: Slot { queue, time: timer.time }, json: timer.to_json(max_depth) })
    }

    /// The timer has the headers, the origin and the trace of the input that sets it.
    fn into_entry(self, input: &Message, key: &TimerKey) -> Vec<u8> {
        let record = Record { key: Some(key.bytes.clone()), timestamp: Some(self.slot.time), ..input.record.clone() };
        let message = Message {
            record,
            // The wait for a timer is no part of the age of its outputs.
            source_timestamp: None,
            watermark: NO_TIME,
            has_string_key: key.is_string,
            is_due: true,
            computed_key: None,
            ..input.clone()
        };

        let mut entry = Vec::new();
        put_field(&mut entry, Some(&repartition::pack(&message)));
        entry.put_slice(self.json.bytes());
        entry
    }
}

impl Slot {
    fn read(store: &StateStore, id: &[u8]) -> Result<Option<Self>> {
        let Some(stored) = store.get(&slot_key(id))? else { return Ok(None) };
        let (queue, time) = stored.split_first().ok_or_else(damaged)?;
        let queue = QUEUES.into_iter().find(|&known| known as u8 == *queue).ok_or_else(damaged)?;
        Ok(Some(Self { queue, time: i64::from_be_bytes(*time.as_array().ok_or_else(damaged)?) }))
    }

    fn write(self, store: &mut StateStore, id: &[u8]) {
        store.put(slot_key(id), &[&[self.queue as u8][..], &self.time.to_be_bytes()].concat(), Expiry::NEVER);
    }

    /// Otherwise a handler that sets its own time again would fire without end, while no time passes.
    fn delayed_if_due(self, store: &StateStore) -> Result<Self> {
        let now = store.clock();
        let is_due = self.time <= StoredTime::read(store)?.due_until(self.queue, 0, now);
        Ok(if is_due { Self { queue: Queue::Clock, time: now.saturating_add(REPEAT_DELAY_MILLIS) } } else { self })
    }
}

/// Whether the store has any timer.
pub fn is_any_set(store: &mut StateStore) -> Result<bool> {
    for queue in QUEUES {
        if !store.due(queue, i64::MAX, 1)?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Removes a timer that is due, and gives the message that stands for it.
pub fn take(
    part: &PartContext,
    store: &mut StateStore,
    queue: Queue,
    due: &Scheduled,
    ordinal: usize,
) -> Result<Message> {
    let mut message = read_entry(part, &due.value, ordinal).ok_or_else(damaged)?;
    store.unschedule(queue, due.time, &due.id);
    store.delete(slot_key(&due.id));

    if let Some(trace) = &mut message.trace {
        // The timers of one message have one parent span, and their own must differ.
        let id_bits = due.id.last_chunk().copied().map_or(0, u64::from_be_bytes);
        trace.seed = scramble(id_bits) ^ due.time as u64;
    }
    Ok(message)
}

/// Whether a key is that of a timer in the schedule.
pub fn is_scheduled(key: &[u8]) -> bool {
    QUEUES.iter().any(|queue| queue.id_in(key).is_some())
}

/// The key and the timer in the value of such an entry.
pub fn read_scheduled(entry: &Bytes) -> Result<(Bytes, Timer)> {
    let (packed, json) = split_entry(entry).ok_or_else(damaged)?;
    repartition::key_of_packed(packed).zip(Timer::from_json(json.bytes())).ok_or_else(damaged)
}

fn read_entry(part: &PartContext, entry: &Bytes, ordinal: usize) -> Option<Message> {
    let (packed, json) = split_entry(entry)?;
    repartition::unpack(part, packed, json, ordinal)
}

fn split_entry(entry: &Bytes) -> Option<(Bytes, Json)> {
    let mut rest = &entry[..];
    let packed = entry.slice_ref(take_field(&mut rest).flatten()?);
    Some((packed, Json::parse(entry.slice_ref(rest), usize::MAX).ok()?))
}

fn id_of(TimerKey { bytes: key, has_numbered_timers, .. }: &TimerKey, name: &str) -> TimerId {
    // So those of one time fire in the order in which they were set, and any message can cancel them.
    if *has_numbered_timers && let Some(number) = name.as_bytes().as_array() {
        return *number;
    }
    let mut identity = Vec::with_capacity(size_of::<i32>() + key.len() + name.len());
    put_field(&mut identity, Some(key));
    identity.put_slice(name.as_bytes());
    short_hash(&identity)
}

fn slot_key(id: &[u8]) -> Bytes {
    [SLOT_KEY_PREFIX, id].concat().into()
}

fn damaged() -> StateError {
    StateError("its changelog has a timer in a format that this release of weir does not know".into())
}
