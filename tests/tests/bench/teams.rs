//! How fast one team's application is alone, and beside another team's 25 busy ones.

use weir_tests::*;

use crate::network::Network;
use crate::rounds::spread;
use crate::running::Running;
use crate::settings;
use crate::trial::{Program, Telemetry, Trial};
use crate::workloads::{self, ENRICH_PART, Workload};

const NEIGHBOURS: usize = 25;
const TEAMS: [&str; 2] = ["quiet", "loud"];
const HOST: Program = Program::EmptyWeir { config: "teams { quiet {}, loud {} }" };

/// What keeps the other team's applications busy. They all read one backlog.
struct Noise {
    name: &'static str,
    component: &'static str,
    /// It must outlast the rounds.
    input_count: usize,
    record: fn(usize) -> Record,
}

const NOISES: [Noise; 2] = [
    Noise {
        name: "a guest that computes",
        component: "puppet.wasm",
        input_count: 50_000,
        record: |n| json!({"_id": n.to_string(), "do": [["burn", 1_000_000]]}).into(),
    },
    Noise {
        name: "enrich",
        component: "enrich.wasm",
        input_count: 400_000,
        record: |n| workloads::numbered_order(n, ""),
    },
];

/// One backlog of the measured team.
struct Round {
    thousands_a_second: f64,
    /// What the measured team used meanwhile, and what the other did.
    cores: [f64; 2],
}

pub fn run() {
    println!("| The other team's applications | Thousands a second | Kept, % | Cores | The other team's cores |");
    println!("|---|---|---|---|---|");
    for noise in NOISES.iter().filter(|noise| settings::is_chosen(noise.name)) {
        let [alone, beside] = measure(noise);
        for (name, rounds) in [("none".into(), &alone), (format!("{NEIGHBOURS} × {}", noise.name), &beside)] {
            let speeds = || rounds.iter().map(|round| round.thousands_a_second);
            let kept = spread(speeds().zip(&alone).map(|(speed, alone)| 100.0 * speed / alone.thousands_a_second), 0);
            let [own, others] = [0, 1].map(|team| spread(rounds.iter().map(|round| round.cores[team]), 2));
            println!("| {name} | {} | {kept} | {own} | {others} |", spread(speeds(), 0));
        }
    }
}

/// Starts a host on which only the measured team has an application, and warms the broker up with one round.
fn start_quiet(workload: &Workload) -> Running {
    let topics = ["in", "out", "noise", "noise-out"];
    let running = Running::start(Trial::prepare(&Network::Plain, HOST, Telemetry::COUNTERS_ONLY, &topics, |_| {}));
    until_equal(|| get(&running.host.url("/readyz")).0, 200);
    running.trial.deploy("quiet", "quiet", ENRICH_PART);
    run_round(&running, workload);
    running
}

/// The rounds on a host where the other team has no applications, and those on one where it is busy.
fn measure(noise: &Noise) -> [Vec<Round>; 2] {
    let workload = workloads::enriching(300_000);
    let (quiet, running) = (start_quiet(&workload), start_quiet(&workload));
    let (rig, host) = (running.rig(), &running.host);

    let part = format!("type: stream, fromTopic: noise@, toTopic: noise-out@, component: {}", noise.component);
    for number in 0..NEIGHBOURS {
        running.trial.deploy("loud", &format!("loud-{number}"), &part);
    }
    rig.send("noise", (0..noise.input_count).map(noise.record));
    let handled_by_each = || host.series("json_streams_messages_total", &["team=\"loud\"", "part=\"p.in\""]);
    until(handled_by_each, |counts| counts.iter().filter(|(_, count)| *count > 0.0).count() == NEIGHBOURS);

    // The hosts take turns, so that a slow spell of the machine does not fall on one of them alone.
    let (mut alone, mut beside) = (Vec::new(), Vec::new());
    for _ in 0..settings::rounds() {
        beside.push(run_round(&running, &workload));
        host.signal(libc::SIGSTOP);
        alone.push(run_round(&quiet, &workload));
        host.signal(libc::SIGCONT);
    }
    let is_busy = |(_, count): &(String, f64)| *count < noise.input_count as f64;
    assert!(handled_by_each().iter().all(is_busy), "the other team has not been busy to the end");
    [alone, beside]
}

fn run_round(running: &Running, workload: &Workload) -> Round {
    let cpu_seconds_of = |team: &str| {
        let series = running.host.series("weir_cpu_time_seconds_total", &[&format!("team=\"{team}\"")]);
        series.iter().fold(0.0, |sum, (_, seconds)| sum + seconds)
    };
    let expected = running.written("out") + workload.outputs_per_topic;
    running.hold([("in", (0..workload.input_count).map(|n| (workload.record)(0, n)))]);

    let before = TEAMS.map(cpu_seconds_of);
    let seconds = running.release_and_time(|| running.written("out") >= expected);
    let cores = [0, 1].map(|team| (cpu_seconds_of(TEAMS[team]) - before[team]) / seconds);

    assert_eq!(running.written("out"), expected);
    running.delete_records("out");
    Round { thousands_a_second: workload.input_count as f64 / seconds / 1000.0, cores }
}
