//! How many cores the applications can get, beside whatever else runs on the machine.

use std::time::{Duration, Instant};

use sysinfo::System;

/// The kernel counts in ticks of 10 ms, so a shorter measurement would be rough.
const INTERVAL: Duration = Duration::from_millis(250);
/// The teams are given this many times what they can get, so that they take up any core that comes free.
const PRESSURE: f64 = 1.05;

/// Compares the load of the machine with that of the applications.
pub(super) struct MachineLoad {
    system: System,
    measured_at: Instant,
    /// What the applications have used since then.
    cpu_time: Duration,
    available_cores: f64,
}

impl MachineLoad {
    pub fn new() -> Self {
        let mut system = System::new();
        system.refresh_cpu_usage();
        Self { system, measured_at: Instant::now(), cpu_time: Duration::ZERO, available_cores: f64::INFINITY }
    }

    /// The cores that the applications use or that are idle. `cpu_time` is what they have used since the last call.
    pub fn available_cores(&mut self, cpu_time: Duration) -> f64 {
        self.cpu_time += cpu_time;
        let elapsed = self.measured_at.elapsed();
        if elapsed >= INTERVAL {
            self.system.refresh_cpu_usage();
            let idle = self.system.cpus().len() as f64 * (1.0 - f64::from(self.system.global_cpu_usage()) / 100.0);
            self.available_cores = PRESSURE * (idle + std::mem::take(&mut self.cpu_time).div_duration_f64(elapsed));
            self.measured_at += elapsed;
        }
        self.available_cores
    }
}
