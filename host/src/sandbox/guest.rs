//! One worker's instance of a program. It is made again whenever it is gone.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use wasmtime::{UpdateDeadline, WasmBacktrace};

use super::meter::LimitExceeded;
use super::program::ExportIndices;
use super::staging::Host;
use super::wit::{Batch, processor, reducer};
use super::{Program, Reply};
use crate::document::Invalid;
use crate::limit::Limit;
use crate::message::Message;
use crate::state::{StateError, StateStore};
use crate::telemetry::otlp::Span;
use crate::telemetry::{EventTraces, PendingCounts, Series, cut, instruments};

pub enum CallError {
    /// The call ended early, and the instance is gone.
    Trap(Trap),
    /// No instance could be made, which is no record's fault.
    Start(Invalid),
    State(StateError),
}

pub struct Trap {
    pub reason: String,
    pub backtrace: String,
    /// The limit that was exceeded, if that is the cause.
    pub limit: Option<Limit>,
}

enum Handler {
    Process(processor::Guest),
    Reduce(reducer::Guest),
}

struct Instance {
    store: wasmtime::Store<Host>,
    handler: Handler,
    is_used: bool,
}

pub struct Guest {
    program: Arc<Program>,
    instance: Option<Instance>,
    cpu_time: Series,
    traps: Series,
}

impl Guest {
    pub fn start(program: Arc<Program>) -> Result<Self, Invalid> {
        let (cpu_time, traps) =
            (program.voice.series(&instruments::CPU_TIME), program.voice.series(&instruments::TRAPS));
        Ok(Self { instance: Some(instantiate(&program)?), program, cpu_time, traps })
    }

    pub fn digest(&self) -> &str {
        &self.program.digest
    }

    /// Whether the next call meets an instance that has seen no message.
    pub fn is_fresh(&self) -> bool {
        self.instance.as_ref().is_none_or(|instance| !instance.is_used)
    }

    pub fn forget(&mut self) {
        self.instance = None;
    }

    /// Hands over `messages[range]`, which are objects, and for a reducer `states[range]`.
    ///
    /// `state` comes with the most bytes that a record of its changelog may have. Writes to it are
    /// left in place, whatever becomes of the call.
    pub fn call(
        &mut self,
        messages: &Arc<Vec<Message>>,
        states: &[Bytes],
        range: Range<usize>,
        (state, largest): (&mut Option<StateStore>, usize),
    ) -> Result<Reply, CallError> {
        let mut instance =
            self.instance.take().map_or_else(|| instantiate(&self.program), Ok).map_err(CallError::Start)?;
        let store = &mut instance.store;
        let batch = Batch::of(messages[range.clone()].iter().filter_map(Message::json).map(|json| &json.bytes()[..]));
        let host = store.data_mut();
        host.inputs = (messages.clone(), range.clone());
        host.state = state.take().map(|state| (state, largest));
        host.meter.begin_call();
        store.set_epoch_deadline(1);
        let results = match &instance.handler {
            Handler::Process(process) => process.call_process(&mut *store, &batch),
            Handler::Reduce(reduce) => {
                reduce.call_reduce(&mut *store, &batch, &Batch::of(states[range].iter().map(|state| &state[..])))
            }
        };
        drop(batch);
        let host = store.data_mut();
        self.cpu_time.record(host.meter.cpu_time());
        host.wasi.flush();
        *state = host.state.take().map(|(state, _)| state);
        match results.and_then(|results| host.finish(results)) {
            Ok(reply) => {
                host.inputs = Default::default();
                self.instance = Some(Instance { is_used: true, ..instance });
                Ok(reply)
            }
            Err(error) => Err(error.downcast::<StateError>().map_or_else(
                |error| {
                    self.traps.add(1);
                    CallError::Trap(describe(&error, host))
                },
                CallError::State,
            )),
        }
    }

    /// Hands over the telemetry of the latest call, less that of the inputs in its `failures`.
    pub fn stage(&self, reply: Reply, counts: &mut PendingCounts, traces: &mut EventTraces, spans: &mut Vec<Span>) {
        if let Some(instance) = &self.instance {
            instance.store.data().stage(reply, counts, traces, spans);
        }
    }
}

fn instantiate(program: &Program) -> Result<Instance, Invalid> {
    let host = Host::new(program.voice.clone(), program.limits, program.world, program.is_jq);
    let mut store = wasmtime::Store::new(program.linked.engine(), host);
    store.limiter(|host| &mut host.meter);
    store.set_hostcall_fuel(program.limits.batch_output);
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|mut cx| {
        cx.data_mut().meter.spend_time(Default::default()).map(|()| UpdateDeadline::Continue(1))
    });

    let mut start = || -> wasmtime::Result<Result<Handler, String>> {
        let instance = program.linked.instantiate(&mut store)?;
        let handler = match &program.exports {
            ExportIndices::Processor(indices) => Handler::Process(indices.load(&mut store, &instance)?),
            ExportIndices::Reducer(indices) => Handler::Reduce(indices.load(&mut store, &instance)?),
        };
        let started = match &handler {
            Handler::Process(processor) => processor.call_start(&mut store, &program.settings)?,
            Handler::Reduce(reducer) => reducer.call_start(&mut store, &program.settings)?,
        };
        Ok(started.map(|()| handler))
    };
    let started = start();
    store.data().wasi.flush();
    let problem = match started {
        Ok(Ok(handler)) => return Ok(Instance { store, handler, is_used: false }),
        // The stock jq guest gets its filter among its settings, at a place that means nothing to the author.
        Ok(Err(refusal)) if program.is_jq => {
            refusal.trim_start_matches("settings: ").split(" at line 1 column ").next().unwrap_or_default().into()
        }
        Ok(Err(refusal)) => refusal,
        Err(error) => describe(&error, store.data()).reason,
    };
    let (name, at) = &program.named;
    Err(at.invalid(format_args!("{name} does not start: {}", cut(&program.voice.logger.mask(&problem), 2048))))
}

fn describe(error: &wasmtime::Error, host: &Host) -> Trap {
    let cause = error.root_cause().to_string();
    // Wasmtime has no public type for this one.
    let flooded = cause.contains("fuel allocated for hostcalls").then(|| host.meter.too_much_output());
    let passed = error.downcast_ref::<LimitExceeded>().or(flooded.as_ref());
    let reason = match (passed, error.downcast_ref::<wasmtime_wasi::I32Exit>(), error.downcast_ref::<wasmtime::Trap>())
    {
        (Some(passed), ..) => passed.to_string(),
        (_, Some(_), _) => "the guest exited".into(),
        (.., Some(wasmtime::Trap::StackOverflow)) => {
            "the guest's calls nested too deep for its stack of 512 KiB".into()
        }
        // An SDK says why just before it traps.
        _ => host.reply.failures.last_key_value().map_or(cause, |(_, said)| said.shown.clone()),
    };
    let frames = error.downcast_ref::<WasmBacktrace>().map(WasmBacktrace::frames).unwrap_or_default();
    let frame = |frame: &wasmtime::FrameInfo| match frame.func_name() {
        Some(name) => format!("\nat {}", cut(&format!("{:#}", rustc_demangle::demangle(name)), 200)),
        None => format!("\nat function {}", frame.func_index()),
    };
    Trap { reason, backtrace: frames.iter().map(frame).collect(), limit: passed.map(|passed| passed.limit) }
}
