//! What arrives in Prometheus, Jaeger and the Collector.

use std::collections::BTreeMap;

use weir_tests::services::{OTLP, collected_logs, jaeger, prometheus};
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
    let (mut labels, version) = (series[0].0.as_object().unwrap().clone(), env!("CARGO_PKG_VERSION"));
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
    let (corr, before) = (uuid(), std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64);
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
    let ((rig, _host), corr) = (two_applications(""), uuid());
    rig.send("in", [json!({"_corr": corr, "_jwt": {"sub": "ann"}, "n": 1, "do": [["log", "hello"]]})]);
    let (spans, id) = (until(|| jaeger(&corr), |spans| spans.len() >= 5), corr.replace('-', ""));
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
