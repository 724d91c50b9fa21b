//! How weir's cost changes with the format, the guest's language, the sizes and the workers.

use weir_tests::*;

use crate::heat::PARTITIONS;
use crate::heat::Program::Weir;
use crate::heat::Telemetry::On;
use crate::race::{Contender, race};
use crate::works::{ADDER, adding, enriching, orders};

const MANY: usize = 600_000;
const FEW: usize = 100_000;

/// The fields of a stream part that reads a topic and runs a guest.
macro_rules! stream {
    ($topic:literal, $guest:literal) => {
        concat!("type: stream, fromTopic: ", $topic, "@, toTopic: out@, ", $guest)
    };
}

fn build_guests(rig: &Rig) {
    for (language, file) in [("js", "index.js"), ("python", "main.py"), ("jq", "enrich.jq")] {
        let source = std::fs::read(repository().join("tests/tests/bench/enrich").join(file)).unwrap();
        rig.write(&format!("apps/app/{language}/{file}"), source);
    }
    let parts = [stream!("few", "name: a, component: js.wasm"), stream!("few", "name: b, component: python.wasm")];
    rig.application("app", &format!("parts: [{{ {} }}]", parts.join(" }, { "))).weir(&["build", "apps"]).succeeded();
}

pub fn run() {
    let (rig, topics) = (Rig::real(), ["many", "few", "large", "packed"]);
    build_guests(&rig);
    let line = r#"{"sku":"A-1234-567","name":"Blue ballpoint pen","count":2,"price":1.25}"#;
    let lines = format!(r#""lines":[{}],"#, [line; 50].join(","));
    rig.topics(&topics, PARTITIONS).send("many", orders(MANY, "")).send("few", orders(FEW, ""));
    rig.send("large", orders(FEW, &lines));
    let text = orders(2 * FEW, "").map(|record| record.value.unwrap()).collect::<Vec<_>>().join(&b'\n');
    Finished::of(&mut rig.command(&["produce", &rig.name("packed"), "--format", "cbor-gzip"]), &text).succeeded();

    let rust = stream!("many", "component: enrich.wasm");
    // With quick heartbeats the second worker has its partitions before the warm-up ends.
    let two = "kafka { num.stream.threads = 2, heartbeat.interval.ms = 100 }";
    let packed = Weir(stream!("packed", "component: enrich.wasm"), "serialisation = cbor-gzip");
    let contenders = [
        ("Rust, JSON, 400 bytes, one worker", Weir(rust, ""), enriching(MANY)),
        ("two workers", Weir(rust, two), enriching(MANY)),
        ("4,000 bytes", Weir(stream!("large", "component: enrich.wasm"), ""), enriching(FEW)),
        ("CBOR in gzip", packed, enriching(2 * FEW)),
        ("jq", Weir(stream!("few", "jq: jq/enrich.jq"), ""), enriching(FEW)),
        ("JavaScript", Weir(stream!("few", "component: js.wasm"), ""), enriching(FEW)),
        ("Python", Weir(stream!("few", "component: python.wasm"), ""), enriching(FEW)),
        ("aggregate, 10,000 instances", ADDER, adding::<10_000>(2 * FEW)),
        ("aggregate, 100,000 instances", ADDER, adding::<100_000>(2 * FEW)),
    ];
    race(&rig, &contenders.map(|(name, program, work)| Contender { name, program, telemetry: On(10), work }));
    topics.iter().for_each(|topic| rig.kafka.delete(&rig.name(topic)));
}
