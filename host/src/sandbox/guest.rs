//! How a part calls its guest on one worker.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::effects::{BatchTelemetry, CallEffects};
use super::host_state::{CallInputs, HostState, LentState};
use super::instance::GuestInstance;
use super::program::Program;
use super::trap::Trap;
use super::wit::Batch;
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

    /// Gives the guest `messages[range]`, which must be objects. A reducer also gets `states[range]`.
    ///
    /// `max_record_bytes` is the most that a record of the state's changelog may have. Writes to `state` are
    /// left in place, whatever becomes of the call.
    pub fn call(
        &mut self,
        messages: &Arc<Vec<Message>>,
        states: &[Bytes],
        range: Range<usize>,
        (state, max_record_bytes): (&mut Option<StateStore>, usize),
    ) -> Result<CallEffects, CallError> {
        // The guest instance is put back only if the call succeeds.
        let mut instance = match self.instance.take() {
            Some(instance) => instance,
            None => GuestInstance::start(&self.program).map_err(CallError::Start)?,
        };

        let values = messages[range.clone()].iter().filter_map(Message::json).map(|json| &json.bytes()[..]);
        let batch = Batch::of(values);
        let states = if self.program.world == World::Reducer { &states[range.clone()] } else { &[] };
        let host = instance.host_mut();
        host.inputs = CallInputs { messages: messages.clone(), range };
        host.state = state.take().map(|store| LentState { store, max_record_bytes });

        let results = instance.call(batch, states);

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
