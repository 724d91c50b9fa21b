//! How fast one team's application is alone, and beside another team's 25 busy ones.

use weir_tests::*;

use crate::rounds::spread;
use crate::running::Running;
use crate::settings;
use crate::trial::{Program, Telemetry, Trial};
use crate::workloads::{self, ENRICH_PART, Workload};

const NEIGHBOURS: usize = 25;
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
        name: "guests that compute",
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

pub fn run() {
    println!("| The other team's {NEIGHBOURS} applications | Alone, thousands a second | Beside them | Kept, % |");
    println!("|---|---|---|---|");
    for noise in NOISES.iter().filter(|noise| settings::is_chosen(noise.name)) {
        let [alone, beside] = measure(noise);
        let kept = spread(beside.iter().zip(&alone).map(|(beside, alone)| 100.0 * beside / alone), 0);
        println!("| {} | {} | {} | {kept} |", noise.name, spread(alone.into_iter(), 0), spread(beside.into_iter(), 0));
    }
}

/// The speeds of each round while the other team has no applications, and then while it is busy.
fn measure(noise: &Noise) -> [Vec<f64>; 2] {
    let topics = ["in", "out", "noise", "noise-out"];
    let running = Running::start(Trial::prepare(Rig::real(), HOST, Telemetry::COUNTERS_ONLY, &topics));
    let (rig, host) = (running.rig(), &running.host);
    until_equal(|| get(&host.url("/readyz")).0, 200);
    running.trial.deploy("quiet", "quiet", ENRICH_PART);

    let workload = workloads::enriching(300_000);
    let rounds = || (0..settings::rounds()).map(|_| thousands_a_second(&running, &workload)).collect();
    // The first round warms the broker up.
    thousands_a_second(&running, &workload);
    let alone = rounds();

    let part = format!("type: stream, fromTopic: noise@, toTopic: noise-out@, component: {}", noise.component);
    for number in 0..NEIGHBOURS {
        running.trial.deploy("loud", &format!("loud-{number}"), &part);
    }
    rig.send("noise", (0..noise.input_count).map(noise.record));
    let handled_by_each = || host.series("json_streams_messages_total", &["team=\"loud\"", "part=\"p.in\""]);
    until(handled_by_each, |counts| counts.iter().filter(|(_, count)| *count > 0.0).count() == NEIGHBOURS);

    let beside = rounds();
    let is_busy = |(_, count): &(String, f64)| *count < noise.input_count as f64;
    assert!(handled_by_each().iter().all(is_busy), "the other team has not been busy to the end");
    [alone, beside]
}

fn thousands_a_second(running: &Running, workload: &Workload) -> f64 {
    let expected = running.written("out") + workload.outputs_per_topic;
    running.hold([("in", (0..workload.input_count).map(|n| (workload.record)(0, n)))]);
    let seconds = running.release_and_time(|| running.written("out") >= expected);
    assert_eq!(running.written("out"), expected);
    running.delete_records("out");
    workload.input_count as f64 / seconds / 1000.0
}
