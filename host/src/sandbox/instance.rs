//! A guest instance: a Wasmtime store with one instantiated and started component.

use bytes::Bytes;
use wasmtime::{Store, UpdateDeadline};

use super::host_state::HostState;
use super::program::{ExportIndices, Program};
use super::trap::Trap;
use super::wit::{Batch, Results, processor, reducer};
use crate::document::Invalid;
use crate::telemetry::cut;

/// A running guest is checked against its time limit at every epoch.
const EPOCHS_BETWEEN_CHECKS: u64 = 1;
const MAX_PROBLEM_BYTES: usize = 2048;

/// A guest that has started. After a trap it cannot be called again, and must be dropped.
pub struct GuestInstance {
    store: Store<HostState>,
    exports: Exports,
    /// Whether it has been given messages, which may have left something in its memory.
    is_used: bool,
}

/// The interface that a guest instance exports.
enum Exports {
    Processor(processor::Guest),
    Reducer(reducer::Guest),
}

/// Why a guest did not start.
enum StartError {
    /// Its `start` returned this error.
    Refused(String),
    Trapped(wasmtime::Error),
}

impl GuestInstance {
    /// Instantiates the program, and calls its `start` with the part's settings.
    pub fn start(program: &Program) -> Result<Self, Invalid> {
        let mut store = new_store(program);
        let started = instantiate_and_start(program, &mut store);
        store.data().wasi.flush();

        let problem = match started {
            Ok(exports) => return Ok(Self { store, exports, is_used: false }),
            Err(StartError::Refused(refusal)) => refusal,
            Err(StartError::Trapped(error)) => Trap::describe(&error, store.data()).reason,
        };
        let problem = program.telemetry.logger.mask(&problem);
        let problem = cut(&problem, MAX_PROBLEM_BYTES);
        Err(program.location.invalid(format_args!("{} does not start: {problem}", program.name)))
    }

    pub fn is_used(&self) -> bool {
        self.is_used
    }

    pub fn host(&self) -> &HostState {
        self.store.data()
    }

    pub fn host_mut(&mut self) -> &mut HostState {
        self.store.data_mut()
    }

    /// Calls `process` or `reduce`, with fresh limits. Only a reducer gets `states`.
    pub fn call(&mut self, messages: Batch, states: &[Bytes]) -> wasmtime::Result<Results> {
        self.is_used = true;
        self.store.data_mut().limiter.begin_call();
        self.store.set_epoch_deadline(EPOCHS_BETWEEN_CHECKS);
        match &self.exports {
            Exports::Processor(processor) => processor.call_process(&mut self.store, &messages),
            Exports::Reducer(reducer) => {
                let states = Batch::of(states.iter().map(|state| &state[..]));
                reducer.call_reduce(&mut self.store, &messages, &states)
            }
        }
    }
}

fn new_store(program: &Program) -> Store<HostState> {
    let host = HostState::new(program.telemetry.clone(), program.limits, program.world, program.kind);
    let mut store = Store::new(program.instance_pre.engine(), host);
    store.limiter(|host| &mut host.limiter);
    // This bounds what Wasmtime copies out of the guest at once, before the limiter gets to count it.
    store.set_hostcall_fuel(program.limits.batch_output);
    store.set_epoch_deadline(EPOCHS_BETWEEN_CHECKS);
    store.epoch_deadline_callback(|store| {
        store.data().limiter.check_time()?;
        Ok(UpdateDeadline::Continue(EPOCHS_BETWEEN_CHECKS))
    });
    store
}

fn instantiate_and_start(program: &Program, store: &mut Store<HostState>) -> Result<Exports, StartError> {
    let exports = instantiate(program, store).map_err(StartError::Trapped)?;
    let returned = match &exports {
        Exports::Processor(processor) => processor.call_start(store, &program.settings),
        Exports::Reducer(reducer) => reducer.call_start(store, &program.settings),
    };
    match returned {
        Ok(Ok(())) => Ok(exports),
        Ok(Err(refusal)) => Err(StartError::Refused(refusal)),
        Err(error) => Err(StartError::Trapped(error)),
    }
}

fn instantiate(program: &Program, store: &mut Store<HostState>) -> wasmtime::Result<Exports> {
    let instance = program.instance_pre.instantiate(&mut *store)?;
    match &program.exports {
        ExportIndices::Processor(indices) => indices.load(store, &instance).map(Exports::Processor),
        ExportIndices::Reducer(indices) => indices.load(store, &instance).map(Exports::Reducer),
    }
}
