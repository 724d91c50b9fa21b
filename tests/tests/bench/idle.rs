//! The memory and CPU time that fifty applications use when they have nothing to do.

use std::time::Duration;

use weir_tests::*;

use crate::process::peak_megabytes;

const APPLICATIONS: usize = 50;
const MEASURED_TIME: Duration = Duration::from_secs(30);

pub fn run() {
    let rig = Rig::real();
    rig.trace().configure(services::OTLP);
    rig.topics(&["in", "out"], 2).send("in", [json!({"_corr": uuid()})]);
    for number in 0..APPLICATIONS {
        rig.write(&format!("apps/app{number}/puppet.wasm"), distinct_guest("puppet", number));
        rig.application(
            &format!("app{number}"),
            "parts: [{ type: stream, name: p, fromTopic: in@, toTopic: out@, component: puppet.wasm }]",
        );
    }
    rig.weir(&["check", "apps"]).succeeded();

    // Each application traces the one message twice. Once those are spans, nothing is left to do.
    let host = rig.run();
    until_equal(|| host.metric("json_streams_messages_total", &["part=\"spans.out\""]), 2 * APPLICATIONS as u64);

    let cpu_before = host.cpu_seconds();
    std::thread::sleep(MEASURED_TIME);
    let percentage = 100.0 * (host.cpu_seconds() - cpu_before) / MEASURED_TIME.as_secs_f64();
    println!(
        "{APPLICATIONS} idle applications and the converter: {:.0} MB at most, {percentage:.1}% of a core",
        peak_megabytes(&host)
    );
}
