//! How weir's cost changes with the format, the guest's language, the sizes and the workers.

use weir_tests::*;

use crate::throughput::{Contender, compare};
use crate::trial::{PARTITIONS, Program, Telemetry};
use crate::workloads::{ADDER, adding, enriching, orders};

const INPUT_TOPICS: [&str; 4] = ["many", "few", "large", "packed"];
const MANY: usize = 600_000;
const FEW: usize = 100_000;

/// The fields of a stream part that reads a topic and runs a guest.
macro_rules! stream {
    ($topic:literal, $guest:literal) => {
        concat!("type: stream, fromTopic: ", $topic, "@, toTopic: out@, ", $guest)
    };
}

/// Puts the JavaScript, Python and jq versions of the guest `enrich` into the application's folder, ready to run.
fn build_guests(rig: &Rig) {
    for (language, file) in [("js", "index.js"), ("python", "main.py"), ("jq", "enrich.jq")] {
        let source = std::fs::read(repository().join("tests/tests/bench/enrich").join(file)).unwrap();
        rig.write(&format!("apps/app/{language}/{file}"), source);
    }
    let javascript = stream!("few", "name: a, component: js.wasm");
    let python = stream!("few", "name: b, component: python.wasm");
    rig.application("app", &format!("parts: [{{ {javascript} }}, {{ {python} }}]"));
    rig.weir(&["build", "apps"]).succeeded();
}

fn send_inputs(rig: &Rig) {
    rig.topics(&INPUT_TOPICS, PARTITIONS);
    rig.send("many", orders(MANY, ""));
    rig.send("few", orders(FEW, ""));

    let order_line = r#"{"sku":"A-1234-567","name":"Blue ballpoint pen","count":2,"price":1.25}"#;
    let fifty_lines = format!(r#""lines":[{}],"#, [order_line; 50].join(","));
    rig.send("large", orders(FEW, &fifty_lines));

    let values: Vec<_> = orders(2 * FEW, "").map(|record| record.value.unwrap()).collect();
    let mut produce = rig.command(&["produce", &rig.name("packed"), "--format", "cbor-gzip"]);
    Finished::of(&mut produce, &values.join(&b'\n')).succeeded();
}

pub fn run() {
    let rig = Rig::real();
    build_guests(&rig);
    send_inputs(&rig);

    let rust = stream!("many", "component: enrich.wasm");
    // With quick heartbeats the second worker has its partitions before the warm-up ends.
    let two_workers = Program::configured_weir(rust, "kafka { num.stream.threads = 2, heartbeat.interval.ms = 100 }");
    let packed = Program::configured_weir(stream!("packed", "component: enrich.wasm"), "serialisation = cbor-gzip");
    let contender = |name, program, workload| Contender::new(name, program, Telemetry::TENTH_TRACED, workload);
    let contenders = [
        contender("Rust, JSON, 400 bytes, one worker", Program::weir(rust), enriching(MANY)),
        contender("two workers", two_workers, enriching(MANY)),
        contender("4,000 bytes", Program::weir(stream!("large", "component: enrich.wasm")), enriching(FEW)),
        contender("CBOR in gzip", packed, enriching(2 * FEW)),
        contender("jq", Program::weir(stream!("few", "jq: jq/enrich.jq")), enriching(FEW)),
        contender("JavaScript", Program::weir(stream!("few", "component: js.wasm")), enriching(FEW)),
        contender("Python", Program::weir(stream!("few", "component: python.wasm")), enriching(FEW)),
        contender("aggregate, 10,000 instances", ADDER, adding::<10_000>(2 * FEW)),
        contender("aggregate, 100,000 instances", ADDER, adding::<100_000>(2 * FEW)),
    ];
    compare(&rig, &contenders);

    for topic in INPUT_TOPICS {
        rig.kafka.delete(&rig.name(topic));
    }
}
