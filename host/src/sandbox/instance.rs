//! A guest instance: a Wasmtime store with one instantiated and started component.

use wasmtime::{Store, UpdateDeadline, bail};

use super::host_state::HostState;
use super::program::{ExportIndices, Program};
use super::repeatable::Repeatable;
use super::timer::Timer;
use super::trap::Trap;
use super::wit::{Batch, Results, processor, reducer, timer_handler};
use crate::budgets::MemoryShare;
use crate::document::Invalid;
use crate::limit::Limit;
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

/// The interfaces that a guest instance exports.
enum Exports {
    Processor(processor::Guest, Option<timer_handler::Guest>),
    Reducer(reducer::Guest),
}

/// One of a guest's functions, with what it is to get.
pub enum Arguments {
    Process(Batch),
    Fire(Timer),
    Reduce { commands: Batch, states: Batch },
}

/// Why a guest did not start.
enum StartError {
    /// Its `start` returned this error.
    Refused(String),
    Trapped(wasmtime::Error),
}

/// Why there is no guest instance.
pub enum StartFailure {
    /// There may be room for it later.
    OutOfMemory(Trap),
    Invalid(Invalid),
}

pub fn does_not_start(program: &Program, problem: &str) -> Invalid {
    program.location.invalid(format_args!("{} does not start: {}", program.name, for_author(program, problem)))
}

/// What a guest has said, without secrets and not too long.
fn for_author(program: &Program, problem: &str) -> String {
    cut(&program.telemetry.logger.mask(problem), MAX_PROBLEM_BYTES).into()
}

impl GuestInstance {
    /// Instantiates the program, and calls its `start` with the part's settings.
    pub fn start(program: &Program, share: MemoryShare) -> Result<Self, StartFailure> {
        let mut store = new_store(program, share);
        let started = instantiate_and_start(program, &mut store);
        store.data().wasi.flush();

        let problem = match started {
            Ok(exports) => return Ok(Self { store, exports, is_used: false }),
            Err(StartError::Refused(refusal)) => match program.settings.locate(&refusal) {
                Some((at, problem)) => return Err(StartFailure::Invalid(at.invalid(for_author(program, &problem)))),
                None => refusal,
            },
            Err(StartError::Trapped(error)) => match Trap::describe(&error, store.data()) {
                trap if trap.limit == Some(Limit::TotalMemory) => return Err(StartFailure::OutOfMemory(trap)),
                trap => trap.reason,
            },
        };
        Err(StartFailure::Invalid(does_not_start(program, &problem)))
    }

    pub fn is_used(&self) -> bool {
        self.is_used
    }

    pub fn host_mut(&mut self) -> &mut HostState {
        self.store.data_mut()
    }

    /// Calls the guest, with fresh limits.
    pub fn call(&mut self, arguments: &Arguments, has_priority: bool) -> wasmtime::Result<Results> {
        self.is_used = true;
        self.store.data_mut().limiter.begin_call(has_priority);
        self.store.set_epoch_deadline(EPOCHS_BETWEEN_CHECKS);
        let store = &mut self.store;
        match (&self.exports, arguments) {
            (Exports::Processor(processor, _), Arguments::Process(messages)) => processor.call_process(store, messages),
            (Exports::Processor(_, Some(handler)), Arguments::Fire(timer)) => {
                handler.call_fire(store, std::slice::from_ref(timer))
            }
            (Exports::Reducer(reducer), Arguments::Reduce { commands, states }) => {
                reducer.call_reduce(store, commands, states)
            }
            _ => bail!("the guest has no function for this input"),
        }
    }
}

fn new_store(program: &Program, share: MemoryShare) -> Store<HostState> {
    let tables = program.listed_tables.clone();
    let repeatable = program.repeatable_from.map(|now| Repeatable::new(&program.telemetry.part, now));
    let host = HostState::new(
        program.telemetry.clone(),
        program.limits,
        program.world,
        program.kind,
        tables,
        share,
        repeatable,
    );
    let mut store = Store::new(program.instance_pre.engine(), host);
    store.limiter(|host| &mut host.limiter);
    // This bounds what Wasmtime copies out of the guest at once, before the limiter gets to count it.
    store.set_hostcall_fuel(program.limits.batch_output);
    store.set_epoch_deadline(EPOCHS_BETWEEN_CHECKS);
    let (profiles, target) = (program.profiles.clone(), program.profile_target.clone());
    store.epoch_deadline_callback(move |store| {
        if profiles.is_on() {
            profiles.sample(&store, &target);
        }
        store.data().limiter.check_time()?;
        Ok(UpdateDeadline::Continue(EPOCHS_BETWEEN_CHECKS))
    });
    store
}

fn instantiate_and_start(program: &Program, store: &mut Store<HostState>) -> Result<Exports, StartError> {
    let exports = instantiate(program, store).map_err(StartError::Trapped)?;
    let settings = program.settings.for_next_instance();
    let returned = match &exports {
        Exports::Processor(processor, _) => processor.call_start(store, &settings),
        Exports::Reducer(reducer) => reducer.call_start(store, &settings),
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
        ExportIndices::Processor(processor, handler) => {
            let handler = handler.as_ref().map(|handler| handler.load(&mut *store, &instance)).transpose()?;
            Ok(Exports::Processor(processor.load(store, &instance)?, handler))
        }
        ExportIndices::Reducer(indices) => indices.load(store, &instance).map(Exports::Reducer),
    }
}
