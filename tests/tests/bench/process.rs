//! What a process has used.

use weir_tests::Host;

/// User and system time, of all its threads.
pub fn cpu_seconds(host: &Host) -> f64 {
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", host.id())).unwrap();
    stat.rsplit_once(") ")
        .unwrap()
        .1
        .split(' ')
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum::<f64>()
        / TICKS_A_SECOND
}

/// The most that was ever resident.
pub fn peak_megabytes(host: &Host) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", host.id())).unwrap();
    status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
}
