//! What `traceDetail = full` says about a message, and about what became of it.

use weir_tests::trace_context::{OutsideSpan, event_name, with_header};
use weir_tests::*;

fn with_full_detail(entries: &str) -> Rig {
    let rig = Rig::embedded();
    rig.trace().configure("traceDetail = full").configure(entries);
    rig
}

/// The name of each event of a trace, with its reason if it has one.
fn story(events: &[Value], trace_id: &str) -> Vec<String> {
    let tell = |event: &Value| match event["attributes"]["weir.reason"].as_str() {
        Some(reason) => format!("{}: {reason}", event_name(event)),
        None => event_name(event),
    };
    let mut own: Vec<_> = events.iter().filter(|event| event["traceId"] == trace_id).collect();
    own.sort_by_key(|event| event["timestampNanos"].as_u64());
    own.into_iter().map(tell).collect()
}

#[test]
fn an_output_without_its_corr_stays_in_the_trace_and_each_event_names_the_source() {
    for detail in ["basic", "full"] {
        let rig = Rig::embedded();
        rig.trace().topics(&["in", "out"], 1).application(
            "app",
            &format!(
                "traceDetail: {detail}
                 parts:
                   - {{ type: stream, name: fresh, fromTopic: in@, jq: '{{_id: \"other\", n}}' }}
                   - {{ type: stream, name: large, fromStream: fresh, keyBy: $n, jq: 'select(.n > 1)', toTopic: out@ }}"
            ),
        );
        let [small, large] = [uuid(), uuid()];
        rig.send("in", [json!({"_id": "o1", "_corr": small, "n": 1}), json!({"_id": "o2", "_corr": large, "n": 2})]);
        let host = rig.run();
        host.counted("app", &[("fresh.in", 2), ("fresh.out", 2), ("large.in", 2), ("large.out", 1)]);
        assert_eq!(rig.values("out", 1), [json!({"_id": "other", "n": 2})]);

        if detail == "basic" {
            assert_eq!(story(&rig.values("traces", 2), &small), ["fresh.in"]);
            continue;
        }
        let events = rig.values("traces", 8);
        assert_eq!(story(&events, &small), ["fresh.in", "fresh.out", "large.in", "large.filtered"]);
        for event in events.iter().filter(|event| event["traceId"] == large) {
            let attribute = |name: &str| &event["attributes"][format!("messaging.{name}")];
            let source =
                ["system", "destination.name", "destination.partition.id", "kafka.offset", "kafka.message.key"];
            assert_eq!(json!(source.map(attribute)), json!(["kafka", rig.name("in"), "0", 1, "o2"]));
            assert!(event["attributes"]["weir.component"].as_str().unwrap().starts_with("sha256:"));
        }
    }
}

#[test]
fn a_command_s_quiet_end_is_an_event_and_an_invalid_one_says_why() {
    let rig = with_full_detail("traceContext = [w3c]");
    rig.aggregate_topics("t", 1).application(
        "app",
        "parts: [{ type: aggregate, name: a, aggregateType: t, component: adder.wasm, commands: { add: {} } }]",
    );
    let command = |fields: Value| {
        let mut command =
            json!({"_id": "x", "_type": "t", "_command": "add", "_corr": "c", "_jwt": {"sub": "u"}, "amount": 1});
        command.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        Record::from(command)
    };
    let cases = [
        (command(json!({})), "a.event.add"),
        (command(json!({})), "a.duplicate"),
        (command(json!({"amount": 0})), "a.filtered: it leaves the state as it is"),
        (command(json!({"_seq": 9})), "a.invalid-command.add: its `_seq` is not the state's"),
        (command(json!({"_jwt": null})), "a.invalid-command.add: its user may not give it"),
        (command(json!({"then": "fail"})), "a.invalid-command.add: told to fail"),
        (
            command(json!({"then": "reject"})),
            r#"a.invalid-command.add: its reducer has rejected it: {"errors":[{"code":"TOLD"}]}"#,
        ),
    ];
    let spans: Vec<_> = cases.iter().map(|_| OutsideSpan::random()).collect();
    let deleter = OutsideSpan::random();
    rig.send("t-command", cases.iter().zip(&spans).map(|((record, _), span)| span.sends(record.clone())));
    let _host = rig.send("t-command", [deleter.sends(Record { value: None, ..Record::of("") })]).run();

    let events = rig.values("traces", 2 * cases.len() + 1);
    for ((_, end), span) in cases.iter().zip(&spans) {
        assert_eq!(story(&events, &span.trace_id), ["a.command.add", end]);
    }
    assert_eq!(story(&events, &deleter.trace_id), ["a.tombstone"]);
}

#[test]
fn a_failure_is_traced_though_it_is_not_sampled_but_only_within_the_log_rate() {
    const COUNT: usize = 300;
    let rig = with_full_detail("traceContext = [w3c]\nlimits.logRate = 5");
    let outside = OutsideSpan::random();
    let unsampled = |steps: Value| with_header(json!({"do": steps}), "traceparent", &outside.traceparent("00"));
    rig.stream("component: puppet.wasm").send("in", [unsampled(json!([])), unsampled(json!([["drop"]]))]);
    let host = rig.send("in", vec![unsampled(json!([["fail", "no"]])); COUNT]).run();
    host.counted("app", &[("p.in", COUNT + 2), ("p.out", 1)]);

    let dropped = host.metric("weir_telemetry_dropped_total", &[r#"signal="traces""#, r#"reason="rate""#]) as usize;
    let events = rig.values("traces", COUNT - dropped);
    assert!((5..COUNT).contains(&events.len()), "{}", events.len());
    assert!(events.iter().all(|event| event["name"] == "dead-letter" && event["parentSpanId"] == outside.span_id));
}

#[test]
fn a_key_and_a_correlation_value_can_be_redacted_and_a_guest_cannot_claim_a_tombstone() {
    let rig = with_full_detail(r#"traceRedact = ["$key", "$customer"]"#);
    rig.topics(&["in"], 1).application(
        "app",
        "correlation: $customer.email\nparts: [{ type: stream, name: p, fromTopic: in@, component: puppet.wasm }]",
    );
    let steps = json!([["trace", "tombstone"], ["trace", "p.tombstone"]]);
    let _host = rig.send("in", [json!({"_id": "private", "customer": {"email": "private"}, "do": steps})]).run();

    let events = rig.values("traces", 2);
    assert_eq!(field(&events, "name"), json!(["in", "out"]));
    assert!(!json!(events).to_string().contains("private"), "{events:?}");
}
