//! How weir's cost changes with the format, the guest's language, the sizes and the workers.

use std::sync::LazyLock;

use weir_tests::*;

use crate::contender::Contender;
use crate::settings;
use crate::throughput::compare;
use crate::trial::{Program, Telemetry};
use crate::workloads::{ADDER, ENRICH, ENRICH_PART, adding, enriching, numbered_order};

const MANY: usize = 600_000;
const FEW: usize = 100_000;
const PACKED: usize = 200_000;

/// Puts the source of the guest `enrich` in another language into the application's folder.
fn copy_source(rig: &Rig, language: &str, file: &str) {
    let source = std::fs::read(repository().join("tests/tests/bench/enrich").join(file)).unwrap();
    rig.write(&format!("apps/app/{language}/{file}"), source);
}

/// Makes `<language>.wasm` of that source.
fn build_guest(rig: &Rig, language: &str, file: &str) {
    copy_source(rig, language, file);
    let part = format!("type: stream, name: p, fromTopic: in@, toTopic: out@, component: {language}.wasm");
    rig.application("app", &format!("parts: [{{ {part} }}]"));
    rig.weir(&["build", "apps"]).succeeded();
}

fn large_order(n: usize) -> Record {
    const LINE: &str = r#"{"sku":"A-1234-567","name":"Blue ballpoint pen","count":2,"price":1.25}"#;
    numbered_order(n, &format!(r#""lines":[{}],"#, [LINE; 50].join(",")))
}

/// One round's orders in CBOR and gzip, as weir's own command writes them.
fn packed_orders() -> Vec<Record> {
    let rig = Rig::real();
    rig.topics(&["packed"], 1);
    let values: Vec<_> = (0..settings::inputs(PACKED)).map(|n| numbered_order(n, "").value.unwrap()).collect();
    let mut produce = rig.command(&["produce", &rig.name("packed"), "--format", "cbor-gzip"]);
    Finished::of(&mut produce, &values.join(&b'\n')).succeeded();

    let records = rig.read("packed");
    rig.kafka.delete(&rig.name("packed"));
    records.into_iter().map(|record| Record { partition: None, timestamp: None, ..record }).collect()
}

/// The same steps in jq, and as a `$match` and an `$addFields`.
pub fn pipeline() {
    let contender = |name, part, file: &'static str| {
        let contender = Contender::new(name, Program::weir(part), Telemetry::TENTH_TRACED, enriching(FEW));
        contender.prepared_by(move |rig| copy_source(rig, "logic", file))
    };
    compare(vec![
        contender("jq", "type: stream, fromTopic: in@, toTopic: out@, jq: logic/enrich.jq", "enrich.jq"),
        contender(
            "pipeline",
            "type: stream, fromTopic: in@, toTopic: out@, pipeline: logic/enrich.yaml",
            "enrich.yaml",
        ),
    ]);
}

pub fn run() {
    static PACKED_ORDERS: LazyLock<Vec<Record>> = LazyLock::new(packed_orders);
    // With quick heartbeats the second worker has its partitions before the warm-up ends.
    let two_workers =
        Program::configured_weir(ENRICH_PART, "kafka { num.stream.threads = 2, heartbeat.interval.ms = 100 }");
    let packed = Program::configured_weir(ENRICH_PART, "serialisation = cbor-gzip");
    let jq = Program::weir("type: stream, fromTopic: in@, toTopic: out@, jq: jq/enrich.jq");
    let javascript = Program::weir("type: stream, fromTopic: in@, toTopic: out@, component: js.wasm");
    let python = Program::weir("type: stream, fromTopic: in@, toTopic: out@, component: python.wasm");

    let contender = |name, program, workload| Contender::new(name, program, Telemetry::TENTH_TRACED, workload);
    compare(vec![
        contender("Rust, JSON, 400 bytes, one worker", ENRICH, enriching(MANY)),
        contender("two workers", two_workers, enriching(MANY)),
        contender("4,000 bytes", ENRICH, enriching(FEW).repeating(large_order)),
        contender("CBOR in gzip", packed, enriching(PACKED).repeating(|n| PACKED_ORDERS[n].clone())),
        contender("jq", jq, enriching(FEW)).prepared_by(|rig| copy_source(rig, "jq", "enrich.jq")),
        contender("JavaScript", javascript, enriching(FEW)).prepared_by(|rig| build_guest(rig, "js", "index.js")),
        contender("Python", python, enriching(FEW)).prepared_by(|rig| build_guest(rig, "python", "main.py")),
        contender("aggregate, 10,000 instances", ADDER, adding(FEW, 10_000)),
        contender("aggregate, 100,000 instances", ADDER, adding(FEW, 100_000)),
    ]);
}
