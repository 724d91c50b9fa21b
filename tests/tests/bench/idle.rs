//! Fifty applications with nothing to do.

use std::time::Duration;

use weir_tests::*;

use crate::process::{cpu_seconds, peak_megabytes};

const APPLICATIONS: usize = 50;
const WATCHED: Duration = Duration::from_secs(30);

pub fn run() {
    let rig = Rig::real();
    rig.trace().configure(services::OTLP).topics(&["in", "out"], 2).send("in", [json!({"_corr": uuid()})]);
    for place in 0..APPLICATIONS {
        rig.write(&format!("apps/app{place}/puppet.wasm"), distinct_guest("puppet", place));
        rig.application(
            &format!("app{place}"),
            "parts: [{ type: stream, name: p, fromTopic: in@, toTopic: out@, component: puppet.wasm }]",
        );
    }
    rig.weir(&["check", "apps"]).succeeded();
    let host = rig.run();
    until_equal(|| host.metric("json_streams_messages_total", &["part=\"spans.out\""]), 2 * APPLICATIONS as u64);
    let before = cpu_seconds(&host);
    std::thread::sleep(WATCHED);
    let share = 100.0 * (cpu_seconds(&host) - before) / WATCHED.as_secs_f64();
    println!(
        "{APPLICATIONS} idle applications and the converter: {:.0} MB at most, {share:.1}% of a core",
        peak_megabytes(&host)
    );
}
