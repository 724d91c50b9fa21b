//! `weir diff`: its report, its choice of records, and what it leaves alone.

use rdkafka::producer::Producer;
use weir_tests::*;

use super::{HOUR, at, keep_as_old, past_hour, rig, start_host, topics_of, verdicts, weir};

const OLD: &str = r#"jq: 'if .n % 10 < 2 then error("old") else {n, total: 1, noise: 1, _timestamp: 1} end'"#;
const NEW: &str = r#"jq: 'if .n % 10 | . == 1 or . == 2 then error("new") else {n, total: (if .n % 10 > 6 then 2 else 1 end), noise: 2, _timestamp: 2} end'"#;

#[test]
fn it_says_what_changes_against_the_deployed_version_and_writes_nothing() {
    let rig = rig();
    rig.topics(&["in", "out", "traces"], 3).trace().stream(OLD);
    weir(&rig, "deploy apps/app").succeeded();
    rig.send("in", (0..100).map(|n| json!({"_id": n.to_string(), "_corr": uuid(), "n": n})));
    let written =
        || (topics_of(&rig), ["out", "traces", "weir.control"].map(|topic| rig.kafka.end_offsets(&rig.name(topic))));
    let before = written();

    assert_eq!(verdicts(&weir(&rig, "diff apps/app --exit-code --json").json()), [100, 0, 0, 0]);
    rig.stream(NEW);
    let report = weir(&rig, "diff apps/app --json").json();
    assert_eq!(verdicts(&report), [10, 70, 10, 10]);
    let out = rig.name("out");
    assert_eq!(
        report["fields"],
        json!([{"topic": out, "field": "$noise", "inputs": 70}, {"topic": out, "field": "$total", "inputs": 30}])
    );
    assert!(
        report["old"]["guestCpuSeconds"].as_f64().unwrap() > 0.0
            && report["new"]["guestCpuSeconds"].as_f64().unwrap() > 0.0
    );
    assert_eq!((&report["deploy"], &report["failingInBoth"]), (&json!("swap"), &json!(10)));

    let text = weir(&rig, "diff apps/app --ignore $noise --exit-code --save apps/app/test/seen")
        .failed(1, &["differ for 50 inputs"])
        .out;
    assert_has(
        &text,
        &["$total: 1 -> 2", "error `p`: jq: new", "empty state", "The plan for a deploy: swap", "weir test --update"],
    );
    assert_eq!(written(), before);
    assert!(rig.kafka.groups().iter().all(|group| !group.contains(&rig.id)));

    weir(&rig, "test apps/app").failed(1, &["1 of 1 cases failed"]);
    weir(&rig, "diff apps/app --save apps/app/test/seen").failed(1, &["not an empty folder"]);
    rig.stream(OLD);
    weir(&rig, "test apps/app").succeeded();
}

#[test]
fn it_says_what_a_deploy_would_do_and_names_a_parameter_that_it_lacks() {
    let rig = rig();
    rig.write("deployer.conf", std::fs::read(rig.path("conf/application.conf")).unwrap());
    rig.configure("shared.key = the-secret-key").topics(&["in", "out", "more"], 1);
    let write = |fields: &str, parameters: &str| {
        let part = format!("type: stream, name: p, fromTopic: in@, toTopic: out@, stateful: true, {fields}");
        rig.application("app", &format!("{parameters}\nparts: [{{ {part}, component: keeper.wasm }}]"));
    };
    write("settings: { key: '${API_KEY}' }", "parameters: { API_KEY: 'config:key' }");
    let host = start_host(&rig);
    weir(&rig, "deploy apps/app").succeeded();
    host.reaches("app", "running");

    write("routes: { other: more@ }", "");
    assert_eq!(weir(&rig, "diff apps/app --json").json()["deploy"], "restart");
    write("keyBy: $user", "");
    let report = weir(&rig, "diff apps/app --json").json();
    assert!(report["deploy"] == "refused" && report["plan"].as_str().unwrap().contains("stateVersion"), "{report}");
    weir(&rig, "diff apps/app -C deployer.conf").failed(2, &["the deployed version", "`API_KEY` has no value"]);
}

#[test]
fn it_takes_the_latest_committed_records_of_each_topic() {
    let rig = rig();
    rig.topics(&["in", "out"], 3).stream("jq: .");
    keep_as_old(&rig);
    rig.stream("jq: 'if .recent then .seen = true else . end'");

    // One partition is quiet, and the others have as many transaction markers as records.
    let start = past_hour();
    rig.send("in", (0..200).map(|n| Record { partition: Some(n % 3), ..at(start + i64::from(n), json!({})) }));
    let producer = rig.kafka.producer(&[("transactional.id", &rig.id)]);
    producer.0.init_transactions(None).unwrap();
    for n in 0..30 {
        producer.0.begin_transaction().unwrap();
        producer.send(
            &rig.name("in"),
            [Record { partition: Some(n % 2), ..at(start + HOUR + i64::from(n), json!({"recent": true})) }],
        );
        producer.0.commit_transaction(None).unwrap();
    }

    let diff = |flags: &str| verdicts(&weir(&rig, &format!("diff apps/app --against old --json {flags}")).json());
    assert_eq!(diff("--last 20"), [0, 20, 0, 0]);
    assert_eq!(diff("--last 35"), [5, 30, 0, 0]);
    assert_eq!(diff(&format!("--since {}", start + 190)), [10, 30, 0, 0]);
    assert_eq!(diff("--since 1m"), [0; 4]);
    assert_eq!(diff("--last 9999999"), [200, 30, 0, 0]);
}

#[test]
fn its_memory_does_not_grow_with_the_records() {
    let rig = rig();
    rig.topics(&["in", "out"], 4).stream("component: puppet.wasm, settings: { mark: 1 }");
    keep_as_old(&rig);
    rig.stream("component: puppet.wasm, settings: { mark: 2 }");
    let padding = "x".repeat(2000);
    rig.send("in", (0..60_000).map(|n| json!({"_id": n.to_string(), "padding": padding})));

    let peak = |last: &str| {
        let (out, peak) =
            peak_memory_of(rig.command(&["diff", "apps/app", "--against", "old", "--json", "--last", last]));
        assert_eq!(serde_json::from_str::<Value>(&out).unwrap()["changed"].to_string(), last);
        peak
    };
    // The first run may compile.
    peak("1");
    let (few, many) = (peak("10000"), peak("60000"));
    // The further inputs have 100 MB, and each version's outputs as much again.
    assert!(many < few + (16 << 20), "{few} and {many}");
}
