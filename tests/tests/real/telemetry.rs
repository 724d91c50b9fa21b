//! What arrives in Prometheus, Jaeger and the Collector.

use std::collections::BTreeMap;
use std::process::Command;

use weir_tests::services::{self, OTLP, collected_logs, jaeger, prometheus};
use weir_tests::*;

/// `first` writes to the topic that `second` reads.
fn two_applications(entries: &str) -> (Rig, Host) {
    let rig = Rig::real();
    rig.trace().configure(OTLP).configure(entries).topics(&["in", "between", "out"], 3);
    rig.application("first", "version: \"1.5\"\nparts: [{ type: stream, name: p, fromTopic: in@, toTopic: between@, component: puppet.wasm }]");
    rig.application(
        "second",
        "
        parts:
          - { type: merge, name: m, fromTopics: [between@] }
          - { type: stream, name: q, fromStream: m, toTopic: out@, jq: 'select(.n % 4 != 0)' }",
    );
    let host = Host::start(rig.command(&["run", "apps"]).env("INSTANCE", &rig.id));
    (rig, host)
}

#[test]
fn prometheus_has_exact_totals_and_labels_with_a_final_count_after_sigterm() {
    let (rig, host) = two_applications("traceSamplePercentage = 1\notlp.metricsInterval = 1h");
    rig.send(
        "in",
        (0..100_000).map(|n| json!({"_id": n.to_string(), "_corr": uuid(), "n": n, "do": [["count", "own", 2]]})),
    );
    until(|| host.counts("second"), |counts| counts.get("q.in") == Some(&100_000));
    host.stop();

    let series = until(
        || prometheus(&format!("json_streams_messages_total{{service_namespace='{}',application!='traces'}}", rig.id)),
        |series| !series.is_empty(),
    );
    let named = |(labels, value): &(Value, f64)| {
        (format!("{} {}", labels["application"].as_str().unwrap(), labels["part"].as_str().unwrap()), *value as u64)
    };
    let expected = [
        ("first p.in", 100_000),
        ("first p.own", 200_000),
        ("first p.out", 100_000),
        ("second m.merged", 100_000),
        ("second q.in", 100_000),
        ("second q.out", 75_000),
    ];
    assert_eq!(
        series.iter().map(named).collect::<BTreeMap<_, _>>(),
        expected.map(|(name, count)| (name.to_owned(), count)).into()
    );
    let mut labels = series[0].0.as_object().unwrap().clone();
    let version = env!("CARGO_PKG_VERSION");
    labels.retain(|name, _| {
        !name.starts_with("otel_scope") && !["__name__", "application", "part"].contains(&name.as_str())
    });
    assert_eq!(
        Value::from(labels),
        json!({"instance": rig.id, "job": format!("{}/json-streams", rig.id), "profile_frame_type": "json-streams",
        "profile_frame_version": version, "service_name": "json-streams", "service_namespace": rig.id, "service_version": version})
    );
    rig.records("out", 75_000);
}

#[test]
fn event_traces_have_every_field_and_need_a_uuid() {
    let (rig, host) = two_applications("converter.enabled = false");
    let corr = uuid();
    let before = std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    let untraced = [json!(null), json!(7), json!("not-a-uuid"), json!([uuid()]), json!(uuid::Uuid::nil().to_string())];
    rig.send("in", untraced.map(|corr| json!({"_corr": corr, "n": 1})).into_iter().chain([json!({"n": 1})]));
    rig.send(
        "in",
        [json!({"_corr": corr.to_uppercase(), "_jwt": {"sub": "ann"}, "n": 1, "do": [["trace", "own", {"a": 1}]]})],
    );
    host.counted("second", &[("m.merged", 7), ("q.in", 7), ("q.out", 7)]);

    let records = rig.records("traces", 6);
    assert!(records.iter().all(|record| record.key == Some(corr.clone().into())));
    let traces: Vec<_> = records.iter().map(Record::json).collect();
    assert_eq!(field(&traces, "name"), json!(["in", "own", "out", "merged", "in", "out"]));
    assert!(
        [before].into_iter().chain(traces.iter().map(|trace| trace["timestampNanos"].as_u64().unwrap())).is_sorted()
    );
    assert_eq!(
        traces[1],
        json!({
            "attributes": {"application": "first", "instance": rig.id, "part": "p", "profile.frame.type": "json-streams", "profile.frame.version": env!("CARGO_PKG_VERSION")},
            "name": "own", "payload": {"a": 1}, "serviceNamespace": rig.id, "serviceName": "first", "serviceVersion": "1.5",
            "timestampNanos": traces[1]["timestampNanos"], "traceId": corr, "username": "ann",
        })
    );
    assert_eq!(rig.weir(&["trace", "--json", &corr]).succeeded().lines(), traces);
}

#[test]
fn jaeger_has_one_root_across_applications_and_a_log_record_has_its_trace_id() {
    let (rig, _host) = two_applications("");
    let corr = uuid();
    rig.send("in", [json!({"_corr": corr, "_jwt": {"sub": "ann"}, "n": 1, "do": [["log", "hello"]]})]);
    let spans = until(|| jaeger(&corr), |spans| spans.len() >= 5);
    let id = corr.replace('-', "");
    assert_eq!(field(&spans, "operationName"), json!(["p.in", "p.out", "m.merged", "q.in", "q.out"]));
    assert_eq!(
        spans.iter().map(|span| span["service"]["serviceName"].clone()).collect::<Vec<_>>(),
        ["first", "first", "second", "second", "second"]
    );
    assert_eq!((&spans[0]["spanID"], &spans[0]["references"]), (&json!(id[..16]), &json!([])));
    assert!(
        spans[1..]
            .iter()
            .all(|span| span["references"] == json!([{"refType": "CHILD_OF", "traceID": id, "spanID": id[..16]}]))
    );
    assert_eq!(field(&spans, "duration"), json!([1, 1, 1, 1, 1]));
    assert_has(
        &spans[0]["tags"].to_string(),
        &[r#""user.id","type":"string","value":"ann""#, r#""span.kind","type":"string","value":"server""#],
    );

    let log = until(
        || collected_logs(&rig.id).into_iter().find(|log| log["body"]["stringValue"] == "hello"),
        Option::is_some,
    )
    .unwrap();
    assert_eq!(
        [&log["traceId"], &log["spanId"], &log["scope"]["name"], &log["severityNumber"]],
        [&json!(id), &json!(id[..16]), &json!("first"), &json!(9)]
    );
    // The guest claimed all four.
    assert_eq!(log["attributes"], json!({"application": "first", "part": "p", "instance": rig.id, "own": "claimed"}));
    assert_eq!([&log["resource"]["service.name"], &log["resource"]["service.version"]], ["first", "1.5"]);
}

#[test]
fn the_collector_takes_every_signal_as_json_and_numbers_that_are_not_finite() {
    let rig = Rig::real();
    let corr = uuid();
    rig.trace().configure("otlp.http = \"http://127.0.0.1:4318\"").stream("component: puppet.wasm");
    let host = Host::start(rig.command(&["run", "apps"]).env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"));
    let names = ["NaN", "Infinity", "-Infinity"];
    rig.send("in", [json!({"_corr": corr, "do": names.map(|name| ["log-real", name])})]);
    host.counted("traces", &[("spans.in", 2), ("spans.out", 2)]);
    let log = host.stop();
    assert!(!log.contains("refused"), "{log}");
    let reals =
        || collected_logs(&rig.id).iter().filter_map(|log| log["attributes"].get("real").cloned()).collect::<Value>();
    until_equal(reals, json!(names));
    until_equal(|| field(&jaeger(&corr), "operationName"), json!(["p.in", "p.out"]));
    for metric in ["json_streams_messages_total", "weir_batch_duration_seconds_count"] {
        let query = format!("max({metric}{{service_namespace='{}',application='app'}})", rig.id);
        until_equal(|| prometheus(&query), [(json!({}), 1.0)]);
    }
}

#[test]
fn a_collector_with_a_small_limit_on_requests_gets_every_span() {
    let rig = Rig::real();
    let address = format!("127.0.0.1:{}", free_port());
    let pipeline = json!({
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": address, "max_request_body_size": 20_000}}}},
        "exporters": {"file": {"path": rig.path("spans.jsonl"), "flush_interval": "100ms"}},
        "service": {"telemetry": {"metrics": {"level": "none"}}, "pipelines": {"traces": {"receivers": ["otlp"], "exporters": ["file"]}}},
    });
    rig.write("collector.json", pipeline.to_string());
    let collector =
        Host::start(Command::new(services::folder().join("collector")).arg("--config").arg(rig.path("collector.json")));
    collector.says(&["Everything is ready"]);

    rig.trace().configure(&format!("otlp.http = \"http://{address}\"")).topics(&["traces"], 1).stream("");
    rig.send("traces", (0..1000).map(|_| json!({"traceId": uuid(), "name": "x", "timestampNanos": 1})));
    let host = rig.run();
    host.counted("traces", &[("spans.in", 1000), ("spans.out", 1000)]);
    assert_eq!(host.metric("weir_telemetry_dropped_total", &["signal=\"spans\""]), 0);
    until_equal(|| std::fs::read_to_string(rig.path("spans.jsonl")).unwrap().matches("\"spanId\"").count(), 1000);
}

fn event(corr: &str, nanos: usize, payload: &str) -> Record {
    let event = json!({"traceId": corr, "name": "x", "timestampNanos": nanos, "payload": {"text": payload}});
    Record { key: Some(corr.into()), ..event.into() }
}

#[test]
fn weir_trace_finds_the_events_from_before_the_topic_grew() {
    let rig = Rig::real();
    let ids = [(); 8].map(|()| uuid());
    rig.trace().topics(&["traces"], 1).send("traces", ids.iter().map(|id| event(id, 1, "")));
    rig.kafka.grow(&rig.name("traces"), 6);
    rig.send("traces", ids.iter().map(|id| event(id, 2, "")));
    for id in &ids {
        assert_eq!(field(&rig.weir(&["trace", "--json", id]).succeeded().lines(), "timestampNanos"), json!([1, 2]));
    }
}

#[test]
fn weir_trace_gives_all_of_a_long_trace_and_the_console_its_start_and_its_true_count() {
    let rig = Rig::real();
    let corr = uuid();
    let count = 3000;
    rig.trace().topics(&["traces"], 1).stream("");
    rig.send("traces", (0..count).rev().map(|millis| event(&corr, millis * 1_000_000, &"x".repeat(4000))));
    assert_eq!(rig.weir(&["trace", "--json", &corr]).succeeded().out.lines().count(), count);

    let host = rig.run();
    let shown: Value = serde_json::from_str(&get(&host.url(&format!("/api/traces/{corr}"))).1).unwrap();
    assert_eq!([&shown["count"], &shown["began"], &shown["lasts"]], [&json!(count), &json!(0), &json!(2999.0)]);
    assert_eq!(field(shown["moments"].as_array().unwrap(), "after"), (0..1000).map(f64::from).collect::<Value>());
}
