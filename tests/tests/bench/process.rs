//! What a process has used.

use std::fs;

use weir_tests::{Host, cpu_seconds_in};

/// CPU time, and the part of it that a JVM has spent on compiling.
#[derive(Clone, Copy)]
pub struct CpuTime {
    pub seconds: f64,
    jit_seconds: f64,
}

impl CpuTime {
    pub fn of(host: &Host) -> Self {
        Self { seconds: host.cpu_seconds(), jit_seconds: jit_seconds(host) }
    }

    pub fn since(self, earlier: Self) -> Self {
        Self { seconds: self.seconds - earlier.seconds, jit_seconds: self.jit_seconds - earlier.jit_seconds }
    }

    pub fn jit_percentage(self) -> f64 {
        if self.jit_seconds > 0.0 { 100.0 * self.jit_seconds / self.seconds } else { 0.0 }
    }
}

fn jit_seconds(host: &Host) -> f64 {
    let threads = fs::read_dir(format!("/proc/{}/task", host.id())).unwrap();
    // A thread may end meanwhile.
    let stats = threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("stat")).ok());
    // Linux cuts a name such as `C2 CompilerThread0` short.
    stats.filter(|stat| stat.contains(" CompilerThre")).fold(0.0, |sum, stat| sum + cpu_seconds_in(&stat))
}

/// The most that was ever resident.
pub fn peak_megabytes(host: &Host) -> f64 {
    host.peak_memory() as f64 / 1e6
}
