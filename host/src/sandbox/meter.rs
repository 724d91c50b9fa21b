//! Holds a guest instance to its limits of memory, time and output.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use wasmtime::{ResourceLimiter, Result};

use crate::config::Limits;
use crate::limit::Limit;
use crate::telemetry::GaugeShare;

/// Ends a call. `limit` is the entry's name under `limits`.
#[derive(Debug, thiserror::Error)]
#[error("{what} ({limit})")]
pub struct LimitExceeded {
    pub limit: Limit,
    what: String,
}

pub struct Meter {
    limits: Limits,
    memory: usize,
    gauge: GaugeShare,
    /// The thread's CPU time when the call began, so that a busy machine is held against no guest.
    began: Duration,
    slept: Duration,
    output: usize,
}

impl Meter {
    pub fn new(limits: Limits, gauge: GaugeShare) -> Self {
        Self { limits, memory: 0, gauge, began: thread_cpu_time(), slept: Duration::ZERO, output: 0 }
    }

    pub fn begin_call(&mut self) {
        (self.began, self.slept, self.output) = (thread_cpu_time(), Duration::ZERO, 0);
    }

    pub fn cpu_time(&self) -> Duration {
        thread_cpu_time().saturating_sub(self.began)
    }

    pub fn output(&self) -> usize {
        self.output
    }

    /// Checks the time, with a sleep that is about to begin. Nothing can interrupt one later.
    pub fn spend_time(&mut self, sleep: Duration) -> Result<()> {
        self.slept = self.slept.saturating_add(sleep);
        if self.cpu_time().saturating_add(self.slept) <= self.limits.cpu_time {
            return Ok(());
        }
        let did = if self.slept.is_zero() { "ran" } else { "would run and sleep" };
        Err(LimitExceeded {
            limit: Limit::CpuTime,
            what: format!("the guest {did} for more than {:?}", self.limits.cpu_time),
        }
        .into())
    }

    /// Counts bytes without a check. The next [`spend_output`](Self::spend_output) makes it.
    #[inline]
    pub fn note_output(&mut self, bytes: usize) {
        self.output = self.output.saturating_add(bytes);
    }

    #[inline]
    pub fn spend_output(&mut self, bytes: usize) -> Result<()> {
        self.note_output(bytes);
        if self.output > self.limits.batch_output { Err(self.too_much_output().into()) } else { Ok(()) }
    }

    pub fn too_much_output(&self) -> LimitExceeded {
        let what = format!(
            "the guest's outputs, state writes and telemetry came to more than {} bytes",
            self.limits.batch_output
        );
        LimitExceeded { limit: Limit::BatchOutput, what }
    }

    /// A refusal is a trap, not a failed allocation, so that it can be named.
    fn grow(&mut self, bytes: usize) -> Result<bool> {
        self.memory = self.memory.saturating_add(bytes);
        if self.memory > self.limits.memory {
            let what = format!("the guest asked for more than {} bytes of memory", self.limits.memory);
            return Err(LimitExceeded { limit: Limit::Memory, what }.into());
        }
        self.gauge.set(self.memory as u64);
        Ok(true)
    }
}

impl ResourceLimiter for Meter {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        if maximum.is_some_and(|most| desired > most) && desired <= self.limits.memory {
            return Ok(false);
        }
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        if maximum.is_some_and(|most| desired > most) {
            return Ok(false);
        }
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }

    fn instances(&self) -> usize {
        256
    }

    fn tables(&self) -> usize {
        64
    }

    /// Each reserves 4 GiB of addresses, of which all guests together have only so many.
    fn memories(&self) -> usize {
        8
    }
}

fn thread_cpu_time() -> Duration {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
