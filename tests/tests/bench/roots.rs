//! The converter's memory with ten million trace ids, and its cost for each new one.

use std::time::Instant;

use weir_tests::collector::Collector;
use weir_tests::*;

use crate::process::{cpu_seconds, peak_megabytes};

const IDS: usize = 10_000_000;

fn id(n: usize) -> String {
    uuid::Uuid::from_u128(fastrand::Rng::with_seed(n as u64).u128(..)).to_string()
}

fn event(n: usize) -> Record {
    let id = id(n);
    let value = format!(
        r#"{{"attributes":{{"application":"orders","instance":"93024f6a-2124-4819-953a-997cf941256f","part":"p","profile.frame.type":"json-streams","profile.frame.version":"1"}},"serviceNamespace":"n","serviceName":"orders","serviceVersion":"1","name":"in","timestampNanos":1700000000000000000,"traceId":"{id}"}}"#
    );
    Record { key: Some(id.into()), ..Record::of(value) }
}

pub fn run() {
    let (rig, collector) = (Rig::real(), Collector::start());
    collector.received().mood = collector::Mood::Forgetful;
    rig.trace().configure(&format!("dataDirectory = data\notlp.http = \"{}\"", collector.url)).topics(&["traces"], 4);
    rig.kafka.producer(&[("compression.type", "lz4")]).send(&rig.name("traces"), (0..IDS).map(event));
    rig.weir(&["check", repository().join("templates/jq-stream").to_str().unwrap()]).succeeded();

    let (host, began) = (rig.run(), Instant::now());
    let converted = |host: &Host| host.metric("json_streams_messages_total", &["part=\"spans.out\""]) as usize;
    until_equal(|| converted(&host), IDS);
    let (cpu, wall) = (cpu_seconds(&host), began.elapsed().as_secs_f64());

    // Each of these must be found, and so become a child.
    collector.received().mood = collector::Mood::Accepting;
    rig.send("traces", (0..IDS).step_by(1000).map(event));
    until_equal(|| converted(&host), IDS + IDS / 1000);
    assert_eq!(collector.received().spans.iter().filter(|span| span["parentSpanId"] != "").count(), IDS / 1000);
    println!(
        "{IDS} ids: {:.0} MB at most; {:.0} spans a CPU-second, {:.0} a second",
        peak_megabytes(&host),
        IDS as f64 / cpu,
        IDS as f64 / wall
    );
    drop(host);
    ["traces", "weir.traces.spans.repartition", "weir.traces.spans.changelog"]
        .into_iter()
        .for_each(|topic| rig.kafka.delete(&rig.name(topic)));
}
