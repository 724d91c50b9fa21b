//! Holds a guest instance to its limits of memory, time and output.

use std::time::Duration;

use wasmtime::{ResourceLimiter, Result};

use crate::budgets::MemoryShare;
use crate::config::Limits;
use crate::limit::Limit;
use crate::telemetry::{GaugeShare, thread_cpu_time};

const MAX_CORE_INSTANCES: usize = 256;
const MAX_TABLES: usize = 64;
/// Each memory reserves 4 GiB of addresses, of which all guests together have only so many.
const MAX_MEMORIES: usize = 8;
const TABLE_ELEMENT_BYTES: usize = size_of::<usize>();
/// Roughly what the host has for each memory: its part of the store, and its page tables.
const MEMORY_OVERHEAD_BYTES: usize = 128 << 10;
/// A call's output counts towards `limits.totalMemory` each time that it has grown by this much.
const OUTPUT_STEP_BYTES: usize = 2 << 20;

/// The error that ends a call when the guest exceeds a limit.
#[derive(Debug, thiserror::Error)]
#[error("{what} ({limit})")]
pub struct LimitExceeded {
    pub limit: Limit,
    /// What the guest did.
    what: String,
}

/// What a guest instance has used of its limits. Memory counts for its whole life; time and output for each call.
pub struct Limiter {
    limits: Limits,
    /// The size of all its memories and tables together.
    memory_bytes: usize,
    memory_gauge: GaugeShare,
    /// What it has of `limits.totalMemory`, and how much of that is for the current call's output.
    share: MemoryShare,
    output_in_share: usize,
    /// The thread's CPU time when the call began. By the wall clock, a busy machine would count against the guest.
    cpu_time_at_start: Duration,
    slept: Duration,
    output_bytes: usize,
}

impl Limiter {
    pub fn new(limits: Limits, memory_gauge: GaugeShare, share: MemoryShare) -> Self {
        Self {
            limits,
            memory_bytes: 0,
            memory_gauge,
            share,
            output_in_share: 0,
            cpu_time_at_start: thread_cpu_time(),
            slept: Duration::ZERO,
            output_bytes: 0,
        }
    }

    pub fn begin_call(&mut self, has_priority: bool) {
        self.share.begin_call(has_priority);
        self.cpu_time_at_start = thread_cpu_time();
        self.slept = Duration::ZERO;
        self.output_bytes = 0;
    }

    /// Says whether the instance may be kept, which it may not if another call waits for its memory.
    pub fn end_call(&mut self) -> bool {
        self.share.set(self.share.bytes() - std::mem::take(&mut self.output_in_share));
        self.share.end_call()
    }

    /// The CPU time of the current call so far.
    pub fn cpu_time(&self) -> Duration {
        thread_cpu_time().saturating_sub(self.cpu_time_at_start)
    }

    /// Counts a sleep before it begins, since nothing can interrupt one later.
    pub fn charge_sleep(&mut self, sleep: Duration) -> Result<()> {
        self.slept = self.slept.saturating_add(sleep);
        self.check_time()
    }

    /// Also fails if the call must make room in memory for another.
    pub fn check_time(&self) -> Result<()> {
        self.share.check()?;
        if self.cpu_time().saturating_add(self.slept) <= self.limits.cpu_time {
            return Ok(());
        }
        let did = if self.slept.is_zero() { "ran" } else { "would run and sleep" };
        let what = format!("the guest {did} for more than {:?}", self.limits.cpu_time);
        Err(LimitExceeded { limit: Limit::CpuTime, what }.into())
    }

    /// The bytes of the current call's outputs, state writes and telemetry so far.
    pub fn output_bytes(&self) -> usize {
        self.output_bytes
    }

    /// Counts output, and checks the limit.
    #[inline]
    pub fn charge_output(&mut self, bytes: usize) -> Result<()> {
        self.add_output(bytes);
        self.check_output()
    }

    /// Counts output, and leaves the limit to the next check.
    #[inline]
    pub fn add_output(&mut self, bytes: usize) {
        self.output_bytes = self.output_bytes.saturating_add(bytes);
    }

    #[inline]
    pub fn check_output(&mut self) -> Result<()> {
        if self.output_bytes > self.limits.batch_output {
            return Err(self.too_much_output().into());
        }
        if self.output_bytes > self.output_in_share + OUTPUT_STEP_BYTES {
            self.share.grow(self.output_bytes - self.output_in_share, 0)?;
            self.output_in_share = self.output_bytes;
        }
        Ok(())
    }

    pub fn too_much_output(&self) -> LimitExceeded {
        let what = format!(
            "the guest's outputs, state writes and telemetry came to more than {} bytes",
            self.limits.batch_output
        );
        LimitExceeded { limit: Limit::BatchOutput, what }
    }

    /// Growth past the limit is a trap, not a failed allocation, so that the error can name the limit.
    fn charge_memory(&mut self, bytes: usize, new_memories: usize) -> Result<()> {
        self.memory_bytes = self.memory_bytes.saturating_add(bytes);
        if self.memory_bytes > self.limits.memory {
            let what = format!("the guest asked for more than {} bytes of memory", self.limits.memory);
            return Err(LimitExceeded { limit: Limit::Memory, what }.into());
        }
        self.share.grow(bytes + new_memories * MEMORY_OVERHEAD_BYTES, new_memories)?;
        self.memory_gauge.set(self.memory_bytes as u64);
        Ok(())
    }
}

/// Growth past the maximum that the guest itself declared fails in any case, so it is refused and not counted.
impl ResourceLimiter for Limiter {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let exceeds_declared_maximum = maximum.is_some_and(|maximum| desired > maximum);
        if exceeds_declared_maximum && desired <= self.limits.memory {
            return Ok(false);
        }
        self.charge_memory(desired.saturating_sub(current), usize::from(current == 0))?;
        Ok(true)
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let exceeds_declared_maximum = maximum.is_some_and(|maximum| desired > maximum);
        if exceeds_declared_maximum {
            return Ok(false);
        }
        let new_elements = desired.saturating_sub(current);
        self.charge_memory(new_elements.saturating_mul(TABLE_ELEMENT_BYTES), 0)?;
        Ok(true)
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES
    }

    fn tables(&self) -> usize {
        MAX_TABLES
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES
    }
}
