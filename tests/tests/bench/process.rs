//! What a process has used.

use weir_tests::Host;

/// The user and system time of all the process's threads.
pub fn cpu_seconds(host: &Host) -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    // These count from the first field after the program's name. See proc_pid_stat(5).
    const USER_TIME_FIELD: usize = 11;
    const SYSTEM_TIME_FIELD: usize = 12;

    let stat = std::fs::read_to_string(format!("/proc/{}/stat", host.id())).unwrap();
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
