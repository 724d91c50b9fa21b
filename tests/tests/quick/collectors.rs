//! OTLP in each protocol, the converter, and collectors in trouble.

use std::time::Duration;

use weir_tests::collector::{Collector, Mood};
use weir_tests::*;

fn traced(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|_| json!({"_corr": uuid(), "do": [["log", "hello"]]}))
}

/// Exports through the standard variables alone.
fn run(rig: &Rig, collector: &Collector, protocol: &str) -> Host {
    Host::start(rig.trace().stream("component: puppet.wasm").command(&["run", "apps"]).envs([
        ("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.as_str()),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=a%20b"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "1500"),
        ("OTEL_METRIC_EXPORT_INTERVAL", "300"),
        ("OTEL_RESOURCE_ATTRIBUTES", "zone=z,service.instance.id=clash"),
        ("INSTANCE", "one"),
    ]))
}

#[test]
fn every_protocol_carries_counts_logs_and_spans() {
    for protocol in ["grpc", "http/protobuf", "http/json"] {
        let (rig, collector) = (Rig::embedded(), Collector::start());
        let host = run(&rig, &collector, protocol);
        rig.send("in", traced(3));
        host.counted("traces", &[("spans.in", 6), ("spans.out", 6)]);
        host.stop();
        assert_eq!(
            collector.metric("json_streams.messages", "part"),
            json!({"p.in": 3, "p.out": 3, "spans.in": 6, "spans.out": 6})
        );
        assert_eq!(collector.metric("json_streams.stops", "application"), json!({"app": 1, "traces": 1}));

        let (received, version) = (collector.received(), env!("CARGO_PKG_VERSION"));
        let point = received.points.iter().find(|point| point["attributes"]["part"] == "p.in").unwrap();
        let attributes = json!({"application": "app", "instance": "one", "part": "p.in", "profile.frame.type": "json-streams", "profile.frame.version": version});
        let resource = json!({"service.name": "json-streams", "service.namespace": rig.id, "service.version": version, "zone": "z"});
        assert_eq!((&point["attributes"], &point["metric"]["resource"]), (&attributes, &resource));
        assert_eq!(
            (&point["metric"]["sum"]["isMonotonic"], &point["metric"]["sum"]["aggregationTemporality"]),
            (&json!(true), &json!(2))
        );
        assert_eq!(
            (received.spans.len(), received.logs.iter().filter(|log| log["scope"]["name"] == "app").count()),
            (6, 3)
        );
        assert!(received.requests.iter().all(|(_, _, headers)| headers["x-team"] == "a b"));
    }
}

#[test]
fn other_programs_event_traces_convert_and_bad_ones_are_skipped() {
    let (rig, collector) = (Rig::embedded(), Collector::start());
    rig.trace().configure(&format!("otlp.http = \"{}\"", collector.url)).topics(&["traces"], 1).stream("");
    let id = uuid();
    let event = |fields: Value| {
        let mut event = json!({"traceId": id.to_uppercase(), "timestampNanos": 5000});
        event.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap());
        event
    };
    let bad = [
        event(json!({"name": "x", "traceId": "nope"})),
        event(json!({})),
        event(json!({"name": "x", "timestampNanos": "soon"})),
        json!([]),
    ];
    rig.send("traces", bad.iter().map(|bad| Record::of(bad.to_string())));
    let packed = event(
        json!({"name": "p.in", "attributes": {"part": "p", "n": 1}, "username": "", "moduleName": "m", "moduleVersion": "2"}),
    );
    Finished::of(
        &mut rig.command(&["produce", "--format", "cbor-gzip", &rig.name("traces")]),
        packed.to_string().as_bytes(),
    )
    .succeeded();
    rig.send(
        "traces",
        [event(json!({"name": "invalid-command.x", "payload": {"a": 1}, "username": "ann", "serviceName": "s"}))],
    );
    let host = rig.run();
    host.counted("traces", &[("spans.in", 6), ("spans.out", 2)]);
    assert_eq!(host.metric("weir_records_skipped_total", &["application=\"traces\""]), 4);

    let (mut spans, hex) = (collector.received().spans.clone(), id.replace('-', ""));
    spans.sort_by_key(|span| span["parentSpanId"] != "");
    assert_eq!(
        (field(&spans, "name"), field(&spans, "traceId")),
        (json!(["p.in", "invalid-command.x"]), json!([hex, hex]))
    );
    assert_eq!((&spans[0]["spanId"], &spans[1]["parentSpanId"]), (&json!(hex[..16]), &json!(hex[..16])));
    assert_eq!(
        field(&spans, "attributes"),
        json!([{"part": "p", "n": "1"}, {"payload": "{\"a\":1}", "user.id": "ann"}])
    );
    assert_eq!(
        spans[1]["resource"],
        json!({"service.name": "s", "service.namespace": "unknown", "service.version": "unknown"})
    );
    assert_eq!(
        [&spans[0]["scope"]["name"], &spans[0]["kind"], &spans[0]["endTimeUnixNano"], &spans[1]["status"]["code"]],
        [&json!("m"), &json!(2), &json!("6000"), &json!(2)]
    );
}

#[test]
fn streams_go_on_and_nothing_is_lost_while_the_collector_is_in_trouble() {
    for (protocol, mood) in [
        ("grpc", Mood::Throttling),
        ("http/protobuf", Mood::Throttling),
        ("grpc", Mood::Hanging),
        ("http/protobuf", Mood::Unavailable),
    ] {
        let (rig, collector) = (Rig::embedded(), Collector::start());
        collector.received().mood = mood;
        let host = run(&rig, &collector, protocol);
        rig.send("in", traced(20));
        host.reaches("traces", "waiting");
        rig.send("in", traced(20));
        host.counted("app", &[("p.in", 40), ("p.out", 40)]);
        let attempts = || {
            collector
                .received()
                .requests
                .iter()
                .filter(|(signal, ..)| *signal == "traces")
                .map(|(_, at, _)| *at)
                .collect::<Vec<_>>()
        };
        let attempts = until(attempts, |attempts| attempts.len() >= 2);
        assert!(
            mood != Mood::Throttling || attempts[1] - attempts[0] >= Duration::from_secs(1),
            "the hint is followed"
        );
        assert!(host.counts("traces").is_empty());

        collector.received().mood = Mood::Accepting;
        host.counted("traces", &[("spans.in", 80), ("spans.out", 80)]);
        until(|| collector.metric("json_streams.messages", "part"), |counts| counts["p.in"] == 40);
        until_equal(|| collector.received().logs.iter().filter(|log| log["scope"]["name"] == "app").count(), 40);
        assert_eq!(collector.received().spans.len(), 80);
    }
}

#[test]
fn spans_that_are_refused_for_good_are_counted_and_large_requests_are_split() {
    for (protocol, mood) in [
        ("grpc", Mood::Refusing),
        ("http/protobuf", Mood::Picky),
        ("http/json", Mood::Picky),
        ("grpc", Mood::Small),
        ("http/protobuf", Mood::Small),
    ] {
        let (rig, collector) = (Rig::embedded(), Collector::start());
        collector.received().mood = mood;
        let host = run(&rig, &collector, protocol);
        rig.send("in", traced(20));
        host.counted("traces", &[("spans.in", 40), ("spans.out", 40)]);
        let refused = host.metric("weir_telemetry_dropped_total", &["signal=\"spans\""]) as usize;
        assert_eq!(
            (collector.received().spans.len() + refused, refused == 0),
            (40, mood == Mood::Small),
            "{protocol} {mood:?}"
        );
    }
}

#[test]
fn logs_that_find_no_room_are_counted_and_sigterm_does_not_wait_for_the_collector() {
    let (rig, collector) = (Rig::embedded(), Collector::start());
    collector.received().mood = Mood::Hanging;
    let host = run(rig.configure("limits.logRate = 1000000"), &collector, "grpc");
    rig.send("in", vec![json!({"do": [["flood", "logs", 1000]]}); 50]);
    until(|| host.metric("weir_telemetry_dropped_total", &["reason=\"queue-full\""]), |&dropped| dropped > 0);
    assert_has(&host.stop(), &["has not taken the last counts and logs"]);
}
