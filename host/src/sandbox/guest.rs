//! How a part calls its guest on one worker.

use std::sync::Arc;

use bytes::Bytes;

use super::effects::{BatchTelemetry, CallEffects};
use super::host_state::{CallInputs, HostState, LentState};
use super::instance::{Arguments, GuestInstance};
use super::program::Program;
use super::timer::Timer;
use super::trap::Trap;
use super::wit::{Batch, TOMBSTONE_TEXT};
use super::world::World;
use crate::document::Invalid;
use crate::message::Message;
use crate::state::{StateError, StateStore};
use crate::telemetry::{Series, instruments};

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
    instance: Option<GuestInstance>,
    cpu_time: Series,
    traps: Series,
}

impl Guest {
    pub fn start(program: Arc<Program>) -> Result<Self, Invalid> {
        let cpu_time = program.telemetry.series(&instruments::CPU_TIME);
        let traps = program.telemetry.series(&instruments::TRAPS);
        let instance = GuestInstance::start(&program)?;
        Ok(Self { program, instance: Some(instance), cpu_time, traps })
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
        match &self.instance {
            Some(instance) => !instance.is_used(),
            None => true,
        }
    }

    /// Drops the guest instance, and with it all that the guest has in its memory.
    pub fn discard_instance(&mut self) {
        self.instance = None;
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
        // The guest instance is put back only if the call succeeds.
        let mut instance = match self.instance.take() {
            Some(instance) => instance,
            None => GuestInstance::start(&self.program).map_err(CallError::Start)?,
        };

        let arguments = self.arguments_for(&inputs, states);
        let host = instance.host_mut();
        host.inputs = inputs;
        host.state = state.take().map(|store| LentState { store, max_record_bytes });

        let results = instance.call(&arguments);

        let host = instance.host_mut();
        self.cpu_time.record(host.limiter.cpu_time());
        host.wasi.flush();
        *state = host.state.take().map(|lent| lent.store);

        match results.and_then(|results| host.finish_call(results)) {
            Ok(effects) => {
                host.inputs = CallInputs::default();
                self.instance = Some(instance);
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
            None => Arguments::Process(values()),
        }
    }

    /// Counts the error if it is the guest's fault, and describes it.
    fn record_error(&self, error: wasmtime::Error, host: &HostState) -> CallError {
        match error.downcast::<StateError>() {
            Ok(error) => CallError::State(error),
            Err(error) => {
                self.traps.add(1);
                CallError::Trap(Trap::describe(&error, host))
            }
        }
    }

    /// Moves the telemetry of the latest call to that of the batch, except for the inputs in its `failures`.
    pub fn move_telemetry(&self, effects: CallEffects, inputs: &[Message], batch: BatchTelemetry) {
        if let Some(instance) = &self.instance {
            effects.move_telemetry(inputs, &self.program.telemetry, &instance.host().subparts, batch);
        }
    }
}

#[inline]
fn text_for_guest(message: &Message) -> &[u8] {
    message.json().map_or(TOMBSTONE_TEXT, |json| json.bytes())
}
