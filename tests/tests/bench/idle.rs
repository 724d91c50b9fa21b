//! The threads, the memory and the CPU time of many applications that have nothing to do, against the last release.

use std::path::Path;
use std::time::Duration;

use weir_tests::collector::Collector;
use weir_tests::*;

use crate::process::peak_megabytes;
use crate::rounds::{measure_in_rounds, spread};
use crate::settings;

const APPLICATIONS: usize = 200;
/// weir takes an application for idle once it has had nothing to do for a minute.
const SETTLING_TIME: Duration = Duration::from_secs(90);
const ROUND_TIME: Duration = Duration::from_secs(20);

pub fn run() {
    println!("| {APPLICATIONS} idle applications | Threads | Descriptors | MB | Peak MB | % of a core |");
    println!("|---|---|---|---|---|---|");
    // A host that was suspended would lose its groups, so the two run one after the other.
    for (name, binary) in [("weir", binary()), ("the last release", release_binary())] {
        if !settings::is_chosen(name) {
            continue;
        }
        let rig = Rig::real();
        let collector = Collector::start();
        rig.configure(&format!("otlp {{ grpc = {0:?}, http = {0:?} }}", collector.url));
        let mut hosts = [start(&rig, &binary)];
        let percentages = measure_in_rounds(&mut hosts, |host| percentage_of_core(host)).remove(0);

        let Footprint { resident_bytes, threads, descriptors } = hosts[0].footprint();
        let megabytes = resident_bytes as f64 / 1e6;
        let peak = peak_megabytes(&hosts[0]);
        let cpu = spread(percentages.into_iter(), 1);
        println!("| {name} | {threads} | {descriptors} | {megabytes:.0} | {peak:.0} | {cpu} |");
    }
}

/// Starts the applications and the converter, and returns when all have worked and are at rest again.
fn start(rig: &Rig, binary: &Path) -> Host {
    rig.trace().topics(&["in", "out"], 2).send("in", [json!({"_corr": uuid()})]);
    // Both binaries run the guest as the release compiled it.
    let guest = fixture("puppet.wasm");
    for number in 0..APPLICATIONS {
        rig.write(&format!("apps/app{number}/puppet.wasm"), distinct(guest.clone(), number));
        rig.application(
            &format!("app{number}"),
            "parts: [{ type: stream, name: p, fromTopic: in@, toTopic: out@, component: puppet.wasm }]",
        );
    }
    // The check compiles the guests into the cache, so that the run does not.
    Finished::of(&mut rig.command_of(binary, &["check", "apps"]), b"").succeeded();

    // Each application traces the one message twice. Once those are spans, nothing is left to do.
    let host = Host::start(&mut rig.command_of(binary, &["run", "apps"]));
    until_equal(|| host.metric("json_streams_messages_total", &["part=\"spans.out\""]), 2 * APPLICATIONS as u64);
    std::thread::sleep(SETTLING_TIME);
    host
}

fn percentage_of_core(host: &Host) -> f64 {
    let before = host.cpu_seconds();
    std::thread::sleep(ROUND_TIME);
    100.0 * (host.cpu_seconds() - before) / ROUND_TIME.as_secs_f64()
}
