//! OTLP in each protocol, the converter, and collectors that fail.

mod failing;
mod given_ids;

use std::time::{Duration, Instant};

use weir_tests::collector::{Behaviour, Collector, Signal};
use weir_tests::*;

use self::failing::FailingCollector;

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
        let rig = Rig::embedded();
        let collector = Collector::start();
        let host = run(&rig, &collector, protocol);
        rig.send("in", traced(3));
        host.counted("traces", &[("spans.in", 6), ("spans.out", 6)]);
        host.stop();
        assert_eq!(
            collector.metric("json_streams.messages", "part"),
            json!({"p.in": 3, "p.out": 3, "spans.in": 6, "spans.out": 6})
        );
        assert_eq!(collector.metric("json_streams.stops", "application"), json!({"app": 1, "traces": 1}));

        let received = collector.received();
        let version = env!("CARGO_PKG_VERSION");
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
        assert!(received.requests.iter().all(|request| request.headers["x-team"] == "a b"));
    }
}

#[test]
fn other_programs_event_traces_convert_and_bad_ones_are_skipped() {
    let rig = Rig::embedded();
    let collector = Collector::start();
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

    let mut spans = collector.received().spans.clone();
    let hex = id.replace('-', "");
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

fn times_of_span_requests(collector: &Collector) -> Vec<Instant> {
    let received = collector.received();
    received.requests.iter().filter(|request| request.signal == Signal::Traces).map(|request| request.time).collect()
}

#[test]
fn streams_go_on_and_nothing_is_lost_while_the_collector_is_in_trouble() {
    for (protocol, behaviour) in [
        ("grpc", Behaviour::Throttling),
        ("http/protobuf", Behaviour::Throttling),
        ("grpc", Behaviour::Hanging),
        ("http/protobuf", Behaviour::Unavailable),
    ] {
        let rig = Rig::embedded();
        let collector = Collector::start();
        collector.received().behaviour = behaviour;
        let host = run(&rig, &collector, protocol);
        rig.send("in", traced(20));
        host.reaches("traces", "waiting");
        rig.send("in", traced(20));
        host.counted("app", &[("p.in", 40), ("p.out", 40)]);
        let attempts = until(|| times_of_span_requests(&collector), |attempts| attempts.len() >= 2);
        if behaviour == Behaviour::Throttling {
            assert!(attempts[1] - attempts[0] >= Duration::from_secs(1), "the hint is followed");
        }
        assert!(host.counts("traces").is_empty());

        collector.received().behaviour = Behaviour::Accepting;
        host.counted("traces", &[("spans.in", 80), ("spans.out", 80)]);
        until(|| collector.metric("json_streams.messages", "part"), |counts| counts["p.in"] == 40);
        until_equal(|| collector.received().logs.iter().filter(|log| log["scope"]["name"] == "app").count(), 40);
        assert_eq!(collector.received().spans.len(), 80);
    }
}

#[test]
fn spans_that_are_refused_for_good_are_counted_and_large_requests_are_split() {
    for (protocol, behaviour) in [
        ("grpc", Behaviour::Refusing),
        ("http/protobuf", Behaviour::RejectingFirstItem),
        ("http/json", Behaviour::RejectingFirstItem),
        ("grpc", Behaviour::RefusingLargeRequests),
        ("http/protobuf", Behaviour::RefusingLargeRequests),
    ] {
        let rig = Rig::embedded();
        let collector = Collector::start();
        collector.received().behaviour = behaviour;
        let host = run(&rig, &collector, protocol);
        rig.send("in", traced(20));
        host.counted("traces", &[("spans.in", 40), ("spans.out", 40)]);
        let refused = host.metric("weir_telemetry_dropped_total", &["signal=\"spans\""]) as usize;
        assert_eq!(
            (collector.received().spans.len() + refused, refused == 0),
            (40, behaviour == Behaviour::RefusingLargeRequests),
            "{protocol} {behaviour:?}"
        );
    }
}

#[test]
fn logs_that_find_no_room_are_counted_and_sigterm_does_not_wait_for_the_collector() {
    let rig = Rig::embedded();
    let collector = Collector::start();
    collector.received().behaviour = Behaviour::Hanging;
    let host = run(rig.configure("limits.logRate = 1000000"), &collector, "grpc");
    rig.send("in", vec![json!({"do": [["flood", "logs", 1000]]}); 50]);
    until(|| host.metric("weir_telemetry_dropped_total", &["reason=\"queue-full\""]), |&dropped| dropped > 0);
    assert_has(&host.stop(), &["has not taken the last counts and logs"]);
}

/// A host that has 40 event traces to convert, and exports only spans.
fn convert(rig: &Rig, protocol: &str, url: &str) -> Host {
    let event = |_| json!({"traceId": uuid(), "name": "x", "timestampNanos": 1});
    rig.trace().topics(&["traces"], 1).stream("").send("traces", (0..40).map(event));
    Host::start(rig.command(&["run", "apps"]).envs([
        ("OTEL_EXPORTER_OTLP_ENDPOINT", url),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
        ("OTEL_METRICS_EXPORTER", "none"),
        ("OTEL_LOGS_EXPORTER", "none"),
    ]))
}

fn dropped_spans(host: &Host) -> f64 {
    host.series("weir_telemetry_dropped_total", &["signal=\"spans\""])[0].1
}

#[test]
fn spans_wait_in_kafka_for_a_collector_that_objects_to_something_else() {
    for (protocol, code, message) in [
        ("http/protobuf", 401, "the token has expired"),
        ("http/protobuf", 404, "no such tenant"),
        ("grpc", tonic::Code::PermissionDenied as u16, "the token has expired"),
        ("grpc", tonic::Code::ResourceExhausted as u16, "RATE_LIMITED: ingestion rate limit exceeded"),
    ] {
        let rig = Rig::embedded();
        let collector = FailingCollector::start(code, message);
        let host = convert(&rig, protocol, &format!("http://{}", collector.address));
        assert_has(&host.says(&["WARNING", " spans "]), &["keeps trying", message]);
        host.reaches("traces", "waiting");
        let sizes = until(|| collector.state().refused_sizes.clone(), |sizes| sizes.len() >= 2);
        assert_eq!(sizes[0], sizes[1], "it does not split");
        assert!(host.counts("traces").is_empty());

        collector.state().error = None;
        host.counted("traces", &[("spans.in", 40), ("spans.out", 40)]);
        assert_eq!((collector.state().accepted.len(), dropped_spans(&host)), (40, 0.0));
    }
}

#[test]
fn a_request_is_split_if_only_the_words_say_that_it_is_too_large() {
    for (protocol, code, message) in [
        ("http/protobuf", 400, "http: request body too large"),
        ("grpc", tonic::Code::ResourceExhausted as u16, "grpc: received message larger than max (2 vs. 1)"),
        ("grpc", tonic::Code::OutOfRange as u16, "Error, decoded message length too large"),
    ] {
        let rig = Rig::embedded();
        let collector = FailingCollector::start(code, message);
        collector.state().max_accepted_items = 5;
        let host = convert(&rig, protocol, &format!("http://{}", collector.address));
        host.counted("traces", &[("spans.in", 40), ("spans.out", 40)]);
        assert_eq!((collector.state().accepted.len(), dropped_spans(&host)), (40, 0.0), "{message}");
    }
}

#[test]
fn no_token_in_the_collector_s_address_or_headers_is_logged_even_if_it_quotes_them() {
    let message = "no: c2VjcmV0MQ== c2VjcmV0MQ%3D%3D c3ZjOmMyVmpjbVYwTVE9PQ== /otlp/in-path in-query in-header";
    for (protocol, code) in [("http/protobuf", 503), ("http/protobuf", 400), ("grpc", tonic::Code::Internal as u16)] {
        let rig = Rig::embedded();
        let collector = FailingCollector::start(code, message);
        let url = format!("http://svc:c2VjcmV0MQ==@{}/otlp/in-path?api_key=in-query", collector.address);
        rig.configure(
            "log.\"net.pincette.json.streams.config\" = FINEST\notlp.headers.authorization = \"Bearer in-header\"",
        );
        if protocol != "grpc" {
            rig.configure(&format!("otlp.http = \"{url}\""));
        }
        let host = convert(&rig, protocol, &url);
        let warning = host.says(&["WARNING", " spans "]);
        let log = host.log();
        for token in ["c2VjcmV0MQ", "c3ZjOm", "in-path", "in-query", "in-header"] {
            assert!(!log.contains(token), "{log}");
        }
        assert_has(&warning, &[&format!("http://{}", collector.address), "no: ***"]);
    }
}

#[test]
fn a_request_names_weir_unless_the_config_gives_another_user_agent() {
    let default_agent = concat!("weir/", env!("CARGO_PKG_VERSION"));
    for protocol in ["http/protobuf", "grpc"] {
        for (entry, expected) in [("", default_agent), ("otlp.headers.User-Agent = mine", "mine")] {
            let rig = Rig::embedded();
            let collector = Collector::start();
            let _host = run(rig.configure(entry), &collector, protocol);
            let request = until(|| collector.received().requests.first().cloned(), Option::is_some).unwrap();
            let agent = request.headers.get("user-agent").map(|agent| agent.to_str().unwrap());
            assert_eq!(agent.and_then(|agent| agent.split(" tonic/").next()), Some(expected));
        }
    }
}

/// A host that exports only metrics.
fn export_metrics(rig: &Rig, collector: &FailingCollector, interval: &str) -> Host {
    rig.configure(&format!("otlp {{ http = \"http://{}\", metricsInterval = {interval} }}", collector.address));
    Host::start(rig.stream("").command(&["run", "apps"]).env("OTEL_LOGS_EXPORTER", "none"))
}

#[test]
fn a_removed_part_s_last_counts_wait_until_the_collector_takes_them() {
    let rig = Rig::embedded();
    let collector = FailingCollector::start(500, "not now");
    let host = export_metrics(&rig, &collector, "100ms");
    rig.send("in", [json!({})]);
    host.counted("app", &[("p.in", 1), ("p.out", 1)]);
    rig.application("app", "parts: [{ type: stream, name: q, fromTopic: in@, toTopic: out@ }]");
    until(|| host.counts("app"), |counts| !counts.contains_key("p.in"));
    rig.send("in", [json!({})]);
    until(|| host.counts("app"), |counts| counts.contains_key("q.out"));
    let before = collector.state().refused_sizes.len();
    until(|| collector.state().refused_sizes.len(), |&count| count >= before + 3);

    collector.state().error = None;
    until(|| collector.counts("json_streams.messages", "q.in"), |counts| !counts.is_empty());
    assert_eq!(collector.counts("json_streams.messages", "p.in").first(), Some(&1));
}

#[test]
fn a_new_counter_is_exported_as_zero_before_its_first_count() {
    let rig = Rig::embedded();
    let collector = FailingCollector::start(500, "");
    collector.state().error = None;
    let host = export_metrics(&rig, &collector, "1h");
    rig.send("in", [Record::of("not JSON")]);
    let letters = || collector.counts("weir.records.dead_lettered", "p");
    until_equal(letters, [0]);
    until_equal(|| host.metric("weir_records_dead_lettered_total", &[]), 1);
    host.stop();
    assert_eq!(letters(), [0, 1]);
}
