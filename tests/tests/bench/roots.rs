//! The converter's memory with ten million trace ids, and its cost for each new one.

use std::time::Instant;

use weir_tests::collector::{Behaviour, Collector};
use weir_tests::*;

use crate::process::peak_megabytes;

const IDS: usize = 10_000_000;
/// One id in this many gets a second event.
const IDS_PER_REPEAT: usize = 1000;
const REPEATS: usize = IDS / IDS_PER_REPEAT;

fn trace_id(n: usize) -> String {
    uuid::Uuid::from_u128(fastrand::Rng::with_seed(n as u64).u128(..)).to_string()
}

/// An event of the trace with this number.
pub fn event_trace(n: usize) -> Record {
    let id = trace_id(n);
    let value = format!(
        r#"{{"attributes":{{"application":"orders","instance":"93024f6a-2124-4819-953a-997cf941256f","part":"p","profile.frame.type":"json-streams","profile.frame.version":"1"}},"serviceNamespace":"n","serviceName":"orders","serviceVersion":"1","name":"in","timestampNanos":1700000000000000000,"traceId":"{id}"}}"#
    );
    Record { key: Some(id.into()), ..Record::of(value) }
}

pub fn converted(host: &Host) -> usize {
    host.metric("json_streams_messages_total", &["part=\"spans.out\""]) as usize
}

pub fn run() {
    let rig = Rig::real();
    let collector = Collector::start();
    collector.received().behaviour = Behaviour::Discarding;
    rig.trace().configure(&format!("dataDirectory = data\notlp.http = \"{}\"", collector.url));
    rig.topics(&["traces"], 4);
    let producer = rig.kafka.producer(&[("compression.type", "lz4")]);
    producer.send(&rig.name("traces"), (0..IDS).map(event_trace));
    drop(producer);
    rig.weir(&["check", repository().join("templates/jq-stream").to_str().unwrap()]).succeeded();

    let host = rig.run();
    let began = Instant::now();
    until_equal(|| converted(&host), IDS);
    let cpu = host.cpu_seconds();
    let wall = began.elapsed().as_secs_f64();

    // The converter must find the root of each repeated id, and so make its span a child.
    collector.received().behaviour = Behaviour::Accepting;
    rig.send("traces", (0..IDS).step_by(IDS_PER_REPEAT).map(event_trace));
    until_equal(|| converted(&host), IDS + REPEATS);
    let children = collector.received().spans.iter().filter(|span| span["parentSpanId"] != "").count();
    assert_eq!(children, REPEATS);

    println!(
        "{IDS} ids: {:.0} MB at most; {:.0} spans a CPU-second, {:.0} a second",
        peak_megabytes(&host),
        IDS as f64 / cpu,
        IDS as f64 / wall
    );
    drop(host);
    for topic in ["traces", "weir.traces.spans.repartition", "weir.traces.spans.changelog"] {
        rig.kafka.delete(&rig.name(topic));
    }
}
