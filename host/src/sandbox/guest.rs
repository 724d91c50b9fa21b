//! How a part calls its guest on one worker.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use parking_lot::Mutex;

use super::effects::{BatchTelemetry, CallEffects};
use super::host_state::{CallInputs, HostState, LentState};
use super::instance::{Arguments, GuestInstance, StartFailure, does_not_start};
use super::program::Program;
use super::timer::Timer;
use super::trap::Trap;
use super::wit::{Batch, TOMBSTONE_TEXT};
use super::world::World;
use crate::budgets::InstanceSlot;
use crate::document::Invalid;
use crate::limit::Limit;
use crate::message::Message;
use crate::state::{StateError, StateStore};
use crate::telemetry::{GuestSubparts, Series, instruments};

/// Why a call of a guest gave no effects. In each case the guest instance is gone.
pub enum CallError {
    /// The call ended early.
    Trap(Trap),
    /// No guest instance could be made, which is no record's fault.
    Start(Invalid),
    /// The state store failed, which is not the guest's fault.
    State(StateError),
}

/// One worker's guest of a program. Whenever its guest instance is gone, the next call makes a new one.
pub struct Guest {
    program: Arc<Program>,
    slot: Arc<Slot>,
    /// Those that the latest call has counted. They are here between calls, since the instance may be dropped.
    subparts: GuestSubparts,
    /// The latest call trapped to make room in memory, so the next has priority.
    gave_way: bool,
    cpu_time: Series,
    traps: Series,
}

/// Has the guest instance between two calls. Any thread that needs its memory may drop it from here.
#[derive(Default)]
struct Slot(Mutex<Option<GuestInstance>>);

impl Slot {
    fn take(&self) -> Option<GuestInstance> {
        self.0.lock().take()
    }
}

impl InstanceSlot for Slot {
    fn drop_instance(&self) -> bool {
        self.take().is_some()
    }
}

impl Guest {
    pub fn start(program: Arc<Program>) -> Result<Self, Invalid> {
        let guest = Self {
            slot: Arc::default(),
            subparts: GuestSubparts::default(),
            gave_way: false,
            cpu_time: program.telemetry.series(&instruments::CPU_TIME),
            traps: program.telemetry.series(&instruments::TRAPS),
            program,
        };

        let started = match guest.start_instance(false) {
            Err(StartFailure::OutOfMemory(trap)) if trap.gave_way => {
                let priority = guest.priority_lock();
                let _held = priority.lock();
                guest.start_instance(true)
            }
            started => started,
        };
        match started {
            Ok(instance) => guest.keep(instance),
            Err(StartFailure::Invalid(invalid)) => return Err(invalid),
            Err(StartFailure::OutOfMemory(trap)) => {
                let mut invalid = does_not_start(&guest.program, &trap.reason);
                invalid.limit = trap.limit;
                return Err(invalid);
            }
        }
        Ok(guest)
    }

    fn start_instance(&self, has_priority: bool) -> Result<GuestInstance, StartFailure> {
        let slot = Arc::downgrade(&self.slot);
        let share = self.program.memory.for_instance(self.program.telemetry.team.as_deref(), slot);
        share.begin_call(has_priority);
        GuestInstance::start(&self.program, share)
    }

    fn priority_lock(&self) -> Arc<Mutex<()>> {
        self.program.memory.priority_lock(self.program.telemetry.team.as_deref())
    }

    /// Keeps an instance for the next call, unless its memory is needed.
    fn keep(&self, mut instance: GuestInstance) {
        if instance.host_mut().limiter.end_call() {
            *self.slot.0.lock() = Some(instance);
        }
    }

    /// The component's SHA-256.
    pub fn digest(&self) -> &str {
        &self.program.digest
    }

    /// Whether the guest has a handler for timers.
    pub fn has_timers(&self) -> bool {
        self.program.has_timers()
    }

    /// Whether the next call goes to a guest instance that has seen no message.
    pub fn is_fresh(&self) -> bool {
        self.slot.0.lock().as_ref().is_none_or(|instance| !instance.is_used())
    }

    /// Drops the guest instance, and with it all that the guest has in its memory.
    pub fn discard_instance(&mut self) {
        self.slot.drop_instance();
    }

    /// Gives the guest the messages in the range of `inputs`. A reducer also gets that range of `states`.
    ///
    /// They are objects or tombstones. One that stands for a timer must be alone, and goes to the guest's handler.
    ///
    /// `max_record_bytes` is the most that a record of the state's changelog may have. Writes to `state` are
    /// left in place, whatever becomes of the call.
    pub fn call(
        &mut self,
        inputs: CallInputs,
        states: &[Bytes],
        (state, max_record_bytes): (&mut Option<StateStore>, usize),
    ) -> Result<CallEffects, CallError> {
        let priority = std::mem::take(&mut self.gave_way).then(|| self.priority_lock());
        let held_priority = priority.as_ref().map(|priority| priority.lock());

        // The guest instance is put back only if the call succeeds.
        let mut instance = match self.slot.take() {
            Some(instance) => instance,
            None => {
                self.subparts = GuestSubparts::default();
                self.start_instance(held_priority.is_some()).map_err(|failure| match failure {
                    StartFailure::OutOfMemory(trap) => self.note_trap(trap),
                    StartFailure::Invalid(invalid) => CallError::Start(invalid),
                })?
            }
        };

        let arguments = self.arguments_for(&inputs, states);
        let host = instance.host_mut();
        if let Some(repeatable) = &host.wasi.repeatable
            && let Ok(first) = inputs.get(0)
        {
            repeatable.begin_call(&first.origin, inputs.now);
        }
        host.inputs = inputs;
        host.subparts = std::mem::take(&mut self.subparts);
        host.state = state.take().map(|store| LentState { store, max_record_bytes });

        let results = instance.call(&arguments, held_priority.is_some());

        let host = instance.host_mut();
        self.cpu_time.record(host.limiter.cpu_time());
        host.wasi.flush();
        *state = host.state.take().map(|lent| lent.store);

        match results.and_then(|results| host.finish_call(results)) {
            Ok(effects) => {
                host.inputs = CallInputs::default();
                self.subparts = std::mem::take(&mut host.subparts);
                self.keep(instance);
                Ok(effects)
            }
            Err(error) => Err(self.record_error(error, host)),
        }
    }

    fn arguments_for(&self, inputs: &CallInputs, states: &[Bytes]) -> Arguments {
        let messages = &inputs.messages[inputs.range.clone()];
        let values = || Batch::of(messages.iter().map(text_for_guest));
        if self.program.world == World::Reducer {
            let states = states[inputs.range.clone()].iter().map(|state| &state[..]);
            return Arguments::Reduce { commands: values(), states: Batch::of(states) };
        }
        match messages.first().and_then(Timer::of) {
            Some(timer) => Arguments::Fire(timer),
            None if messages.iter().any(|message| message.computed_key.is_some()) => {
                let texts = Vec::from_iter(messages.iter().map(with_computed_key));
                Arguments::Process(Batch::of(texts.iter().map(Vec::as_slice)))
            }
            None => Arguments::Process(values()),
        }
    }

    /// Counts the error if it is the guest's fault, and describes it.
    fn record_error(&mut self, error: wasmtime::Error, host: &HostState) -> CallError {
        match error.downcast::<StateError>() {
            Ok(error) => CallError::State(error),
            Err(error) => self.note_trap(Trap::describe(&error, host)),
        }
    }

    fn note_trap(&mut self, trap: Trap) -> CallError {
        self.traps.add(1);
        self.gave_way = trap.gave_way;
        if trap.limit == Some(Limit::TotalMemory) {
            *self.program.memory_shortage.lock() = Some((Instant::now(), trap.reason.clone()));
        }
        CallError::Trap(trap)
    }

    /// Moves the telemetry of the latest call to that of the batch, except for the inputs in its `failures`.
    pub fn move_telemetry(&self, effects: CallEffects, inputs: &[Message], batch: BatchTelemetry) {
        effects.move_telemetry(inputs, &self.program.telemetry, &self.subparts, batch);
    }
}

#[inline]
fn text_for_guest(message: &Message) -> &[u8] {
    message.json().map_or(TOMBSTONE_TEXT, |json| json.bytes())
}

/// Only the guest of pipelines gets messages with such a key. It reads them as `[key, message]`.
fn with_computed_key(message: &Message) -> Vec<u8> {
    match &message.computed_key {
        Some(key) => [b"[", &key[..], b",", text_for_guest(message), b"]"].concat(),
        None => text_for_guest(message).into(),
    }
}
