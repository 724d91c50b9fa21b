//! Counters and event traces.

use weir_tests::*;

#[test]
fn a_guest_cannot_use_the_host_s_subparts_or_another_s_name() {
    let reserved = [
        "in",
        "out",
        "merged",
        "left.in",
        "command.x",
        "event.x",
        "invalid-command.x",
        "dead-letter",
        "other",
        "weir.x",
        "topic.x",
        "p.in",
        "",
        "a\nb",
    ];
    let steps = reserved.iter().chain(&["q.in"]).flat_map(|name| [json!(["count", name, 5]), json!(["trace", name])]);
    let rig = Rig::embedded();
    rig.trace().stream("component: puppet.wasm").send("in", [json!({"_corr": uuid(), "do": steps.collect::<Value>()})]);
    let host = rig.run();
    host.counted("app", &[("p.in", 1), ("p.out", 1), ("p.q.in", 5)]);
    let traces = rig.values("traces", 3);
    assert_eq!(field(&traces, "name"), json!(["in", "q.in", "out"]));
    assert!(traces.iter().all(|trace| trace["attributes"]["part"] == "p" && trace["serviceName"] == "app"));
    host.says(&["WARNING app [p]", "count(\"out\") is ignored"]);
    assert_eq!(host.metric("weir_guest_refused_calls_total", &[]), 2 * reserved.len() as u64);
}

#[test]
fn subparts_past_a_hundred_add_up_under_other_for_that_part_alone() {
    let rig = Rig::embedded();
    rig.stream("component: puppet.wasm").topics(&["quiet"], 1);
    rig.application("other", "parts: [{ type: stream, name: p, fromTopic: quiet@, component: puppet.wasm }]");
    // The trap makes a new guest instance, which must not get a new hundred.
    rig.send(
        "in",
        [
            json!({"do": [["flood", "names", 150]]}),
            json!({"do": [["panic", "x"]]}),
            json!({"do": [["count", "late", 7], ["count", "name-3", 1]]}),
        ],
    );
    let host = rig.run();
    let counts = until(|| host.counts("app"), |counts| counts.get("p.in") == Some(&3));
    assert_eq!((counts.len(), counts["p.other"], counts["p.name-3"]), (103, 57, 2));
    rig.send("quiet", [json!({"do": [["count", "late", 1]]})]);
    host.counted("other", &[("p.in", 1), ("p.late", 1), ("p.out", 1)]);
}

#[test]
fn a_new_version_gets_a_hundred_subparts_of_its_own_and_a_count_goes_on() {
    let rig = Rig::embedded();
    let host = rig.stream("component: puppet.wasm").send("in", [json!({"do": [["flood", "names", 100]]})]).run();
    until(|| host.counts("app"), |counts| counts.contains_key("p.out"));
    rig.stream("component: puppet.wasm, settings: { mark: new }");
    host.says(&["app swaps"]);
    let mut sent = 1;
    let is_new = || {
        sent += 1;
        rig.send("in", [json!({})]).values("out", sent)[sent - 1]["mark"] == "new"
    };
    until_equal(is_new, true);
    rig.send("in", [json!({"do": [["count", "late", 7], ["count", "name-3", 1]]})]);
    let counts = until(|| host.counts("app"), |counts| counts["p.out"] > sent as u64);
    assert_eq!([counts.get("p.late"), counts.get("p.other"), counts.get("p.name-3")], [Some(&7), None, Some(&2)]);
}

#[test]
fn a_payload_keeps_only_the_subject_of_each_jwt() {
    let rig = Rig::embedded();
    let corr = uuid();
    rig.trace().aggregate_topics("t", 1).application(
        "app",
        "parts: [{ type: aggregate, name: a, aggregateType: t, component: adder.wasm, commands: { add: {} } }]",
    );
    let cases = [
        (r#""_jwt":{"sub":"ann","email":"ann@example.com","sid":"s-1"}"#, json!({"_jwt": {"sub": "ann"}})),
        (r#""_jwt":"eyJhbGciOi.raw.token""#, json!({})),
        (r#""\u005fjwt":{"sub":{"email":"ann@example.com"}}"#, json!({"_jwt": {}})),
        (
            r#""pairs":[{"left":{"_jwt":{"sid":"s-1","sub":"bob"}}}]"#,
            json!({"pairs": [{"left": {"_jwt": {"sub": "bob"}}}]}),
        ),
    ];
    let head = format!(r#""_id":"x","_type":"t","_command":"add","_corr":"{corr}","then":"reject""#);
    let _host = rig.send("t-command", cases.iter().map(|(fields, _)| Record::of(format!("{{{head},{fields}}}")))).run();
    let traces = rig.values("traces", 2 * cases.len());
    let expected = cases.map(|(_, mut kept)| {
        kept.as_object_mut().unwrap().extend(Record::of(format!("{{{head}}}")).json().as_object().cloned().unwrap());
        kept
    });
    assert_eq!(Vec::from_iter(traces.iter().filter_map(|trace| trace.get("payload").cloned())), expected);
}

#[test]
fn payloads_are_redacted_masked_and_bounded() {
    let rig = Rig::embedded();
    rig.trace()
        .configure("traceRedact = [\"card.number\"]\nlimits.tracePayload = 300\nshared.key = \"s3cret-value\"")
        .topics(&["in"], 1);
    rig.application(
        "app",
        "parameters: { KEY: 'config:key' }\nparts: [{ type: stream, name: p, fromTopic: in@, component: puppet.wasm }]",
    );
    let steps = json!([["trace", "a", {"card": {"number": 1, "kind": "x"}, "k": "the s3cret-value"}], ["trace", "b", {"long": "x".repeat(1000)}], ["trace", "c", [1]]]);
    let host = rig.send("in", [json!({"_corr": uuid(), "do": steps})]).run();
    let expected = json!([null, {"card": {"kind": "x"}, "k": "the ***"}, {"truncated": true, "bytes": 1011}, null]);
    assert_eq!(field(&rig.values("traces", 4), "payload"), expected);
    host.says(&["trace(\"c\") is ignored", "not a JSON object"]);
}

/// The sampler's rule, written out again: the last two digits of Java's `hashCode` of the id, reversed.
fn sampling_bucket(id: &str) -> i64 {
    let hash_code = id.bytes().fold(0_i32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    let hash = i64::from(hash_code).abs();
    hash % 10 * 10 + hash / 10 % 10
}

#[test]
fn sampling_keeps_whole_traces_counts_everything_and_follows_sighup() {
    let rig = Rig::embedded();
    rig.trace().configure("traceSamplePercentage = 20").stream("");
    rig.application("silent", "trace: false\nparts: [{ type: stream, name: p, fromTopic: in@ }]");
    let mut random = fastrand::Rng::with_seed(1);
    let ids: Vec<_> = (0..200).map(|_| uuid::Uuid::from_u128(random.u128(..)).to_string()).collect();
    let mut kept: Vec<_> = ids.iter().filter(|id| sampling_bucket(id) < 20).flat_map(|id| [id.as_str(); 2]).collect();
    let host = rig.send("in", ids.iter().map(|id| json!({"_corr": id.to_uppercase()}))).run();
    for name in ["app", "silent"] {
        host.counted(name, &[("p.in", 200), ("p.out", 200)]);
    }
    let traces = rig.values("traces", kept.len());
    let mut traced: Vec<_> = traces.iter().map(|trace| trace["traceId"].as_str().unwrap()).collect();
    traced.sort();
    kept.sort();
    assert_eq!(traced, kept);
    assert!((40..120).contains(&kept.len()));

    rig.configure("traceSamplePercentage = 100");
    host.signal(libc::SIGHUP);
    host.says(&["has reread"]);
    rig.send("in", ids.iter().map(|id| json!({"_corr": id}))).records("traces", kept.len() + 400);
}

#[test]
fn lag_is_measured_again_after_a_coordinator_says_that_it_is_none() {
    use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr::*};
    let rig = Rig::embedded();
    rig.configure("backgroundInterval = 100ms\nlog.\"net.pincette.json.streams.leader\" = FINEST");
    let host = rig.stream("").send("in", [json!({})]).run();
    let measurements = || host.log().matches("with a lag of 0").count();
    until(measurements, |&count| count > 0);
    host.counted("app", &[("p.in", 1), ("p.out", 1)]);
    let errors = [RD_KAFKA_RESP_ERR_NOT_COORDINATOR, RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE];
    rig.fail_requests(RDKafkaApiKey::OffsetFetch, &errors);
    host.says(&["cannot measure the lag of app", "not available"]);
    let before = measurements();
    until(measurements, |&count| count > before);
    host.stop();
}
