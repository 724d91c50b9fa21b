//! What a process has used.

use std::fs;

use weir_tests::Host;

/// CPU time, and the part of it that a JVM has spent on compiling.
#[derive(Clone, Copy)]
pub struct CpuTime {
    pub seconds: f64,
    jit_seconds: f64,
}

impl CpuTime {
    pub fn of(host: &Host) -> Self {
        Self { seconds: cpu_seconds(host), jit_seconds: jit_seconds(host) }
    }

    pub fn since(self, earlier: Self) -> Self {
        Self { seconds: self.seconds - earlier.seconds, jit_seconds: self.jit_seconds - earlier.jit_seconds }
    }

    pub fn jit_percentage(self) -> f64 {
        if self.jit_seconds > 0.0 { 100.0 * self.jit_seconds / self.seconds } else { 0.0 }
    }
}

/// The user and system time of all the process's threads.
pub fn cpu_seconds(host: &Host) -> f64 {
    seconds_in(&fs::read_to_string(format!("/proc/{}/stat", host.id())).unwrap())
}

fn jit_seconds(host: &Host) -> f64 {
    let threads = fs::read_dir(format!("/proc/{}/task", host.id())).unwrap();
    // A thread may end meanwhile.
    let stats = threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("stat")).ok());
    // Linux cuts a name such as `C2 CompilerThread0` short.
    stats.filter(|stat| stat.contains(" CompilerThre")).fold(0.0, |sum, stat| sum + seconds_in(&stat))
}

fn seconds_in(stat: &str) -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    // These count from the first field after the program's name. See proc_pid_stat(5).
    const USER_TIME_FIELD: usize = 11;
    const SYSTEM_TIME_FIELD: usize = 12;

    let (_, after_name) = stat.rsplit_once(") ").unwrap();
    let fields: Vec<_> = after_name.split(' ').collect();
    let user_ticks: f64 = fields[USER_TIME_FIELD].parse().unwrap();
    let system_ticks: f64 = fields[SYSTEM_TIME_FIELD].parse().unwrap();
    (user_ticks + system_ticks) / TICKS_PER_SECOND
}

/// The most that was ever resident.
pub fn peak_megabytes(host: &Host) -> f64 {
    host.peak_memory() as f64 / 1e6
}
