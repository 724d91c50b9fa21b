//! Where a message's trace comes from, and how it goes on through parts and into outputs.

use std::collections::BTreeSet;

use weir_tests::trace_context::{OutsideSpan, event_name, span_of, way_to, with_header};
use weir_tests::*;

/// A rig whose application `app` has the puppet as its one part, and these entries in its config.
fn puppet(entries: &str) -> Rig {
    let rig = Rig::embedded();
    rig.trace().configure(entries).stream("component: puppet.wasm");
    rig
}

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}

fn header_names(record: &Record) -> Vec<String> {
    record.headers.iter().map(|(name, _)| String::from_utf8_lossy(name).into()).collect()
}

#[test]
fn with_no_setting_a_header_makes_no_trace_and_is_the_guest_s_to_set() {
    let rig = puppet("");
    let corr = uuid();
    let outside = OutsideSpan::random();
    let forging = json!({"do": [["headers", "traceparent", "mine"], ["drop"]]});
    rig.send("in", [outside.sends(forging), outside.sends(json!({"_corr": corr}))]);
    let _host = rig.run();

    let outputs = rig.records("out", 2);
    assert_eq!([0, 1].map(|index| outputs[index].header("traceparent")), ["mine".into(), outside.traceparent("01")]);
    for event in rig.values("traces", 2) {
        let members = Vec::from_iter(event.as_object().unwrap().keys());
        let expected =
            ["attributes", "serviceNamespace", "serviceName", "serviceVersion", "name", "timestampNanos", "traceId"];
        assert_eq!(members, expected);
        assert_eq!((&event["traceId"], event["attributes"].as_object().unwrap().len()), (&json!(corr), 5));
    }
}

#[test]
fn each_event_hangs_below_the_one_before_across_parts_and_repartitioning() {
    let rig = Rig::embedded();
    rig.trace().topics(&["in", "out", "copies"], 1).application(
        "app",
        "traceContext: [w3c]
         parts:
           - { type: stream, name: split, fromTopic: in@, component: puppet.wasm }
           - { type: stream, name: keyed, fromStream: split, keyBy: $n, toTopic: out@ }
           - { type: merge, name: copy, fromStreams: [split], toTopic: copies@ }",
    );
    let outside = OutsideSpan::random();
    let steps = json!([["trace", "seen"], ["log", "hello"], ["emit", {"n": 1}], ["emit", {"n": 2}], ["drop"]]);
    let record = with_header(with_header(json!({"do": steps}), "tracestate", "a=b"), "baggage", "c=d");
    let host = rig.send("in", [outside.sends(record)]).run();

    let events = rig.values("traces", 10);
    assert!(events.iter().all(|event| event["traceId"] == outside.trace_id));
    assert_eq!(BTreeSet::from_iter(events.iter().map(|event| event["spanId"].as_str().unwrap())).len(), 10);

    let shared = ["split.in", "split.seen", "split.out"];
    for (topic, own) in [("out", &["keyed.in", "keyed.out"][..]), ("copies", &["copy.merged"])] {
        let outputs = rig.records(topic, 2);
        assert_ne!(span_of(&outputs[0]), span_of(&outputs[1]));
        for output in outputs {
            assert_eq!(
                way_to(&events, &span_of(&output)),
                (names(&[&shared, own].concat()), Some(outside.span_id.clone()))
            );
            assert_eq!(header_names(&output), ["tracestate", "baggage", "traceparent"]);
            assert_eq!([output.header("tracestate"), output.header("baggage")], ["a=b", "c=d"]);
        }
    }

    let entry = events.iter().find(|event| event_name(event) == "split.in").unwrap();
    host.says(&["hello", &format!("traceId={} spanId={}", outside.trace_id, entry["spanId"].as_str().unwrap())]);
}

#[test]
fn a_guest_cannot_forge_or_drop_the_headers_whether_or_not_its_message_is_traced() {
    for entries in ["traceContext = [w3c]", "traceContext = [w3c]\ntracesTopic = null"] {
        let rig = puppet(entries);
        let outside = OutsideSpan::random();
        let forged = OutsideSpan::random().traceparent("01");
        let step =
            json!(["headers", "traceparent", forged, "TraceParent", forged, "baggage", "forged=1", "own", "kept"]);
        let record = || with_header(json!({"do": [step, ["drop"]]}), "tracestate", "a=b");
        let unsampled = with_header(record(), "traceparent", &outside.traceparent("00"));
        let _host = rig.send("in", [outside.sends(record()), unsampled, record()]).run();

        let [sampled, unsampled, untraced] = &rig.records("out", 3)[..] else { panic!() };
        assert_eq!(header_names(sampled), ["own", "tracestate", "traceparent"]);
        assert_eq!(header_names(unsampled), ["own", "tracestate", "traceparent"]);
        assert_eq!(unsampled.header("traceparent"), outside.traceparent("00"));
        assert_eq!(header_names(untraced), ["own", "tracestate"]);

        if entries.contains("null") {
            assert_eq!(sampled.header("traceparent"), outside.traceparent("01"));
        } else {
            let way = way_to(&rig.values("traces", 2), &span_of(sampled));
            assert_eq!(way, (names(&["p.in", "p.out"]), Some(outside.span_id)));
        }
    }
}

#[test]
fn a_manifest_s_setting_wins_and_an_application_that_makes_no_span_passes_the_header_on() {
    let outside = OutsideSpan::random();
    for (fields, is_traced) in [("", true), ("trace: false", false), ("traceContext: [corr]", false)] {
        let rig = Rig::embedded();
        let manifest = format!("{fields}\nparts: [{{ type: stream, name: p, fromTopic: in@, toTopic: out@ }}]");
        rig.trace().configure("traceContext = [w3c]").topics(&["in", "out"], 1).application("app", &manifest);
        let _host = rig.send("in", [outside.sends(json!({}))]).run();

        let header = rig.records("out", 1)[0].header("traceparent");
        assert_eq!(header != outside.traceparent("01"), is_traced, "{fields}");
    }
}

#[test]
fn the_first_source_that_a_message_has_decides_and_a_malformed_header_is_counted() {
    let rig = puppet("traceContext = [w3c, corr, new]");
    let corr = uuid();
    let outside = OutsideSpan::random();
    let with_corr = || json!({"_corr": corr});
    let malformed = with_header(with_header(json!({}), "traceparent", "00-nonsense"), "tracestate", "a=b");
    let unsampled = with_header(with_corr(), "traceparent", &outside.traceparent("00"));
    let host = rig.send("in", [unsampled, outside.sends(with_corr()), with_corr().into(), malformed]).run();

    let outputs = rig.records("out", 4);
    let events = rig.values("traces", 6);
    let entries: Vec<_> = events.iter().filter(|event| event["name"] == "in").collect();
    let of_trace = |id: &str| entries.iter().find(|event| event["traceId"] == id).unwrap();
    assert_eq!(of_trace(&outside.trace_id)["parentSpanId"], outside.span_id);
    assert!(of_trace(&corr).get("spanId").is_none() && outputs[2].headers.is_empty());

    // The new trace has a root, and nothing of the header that was ignored.
    assert_eq!(way_to(&events, &span_of(&outputs[3])), (names(&["p.in", "p.out"]), None));
    assert_eq!(header_names(&outputs[3]), ["traceparent"]);
    assert_eq!(host.metric("weir_traceparent_malformed_total", &[]), 1);
}

#[test]
fn a_new_trace_is_the_same_for_every_reader_of_its_record_and_its_outputs_say_whether_it_is_sampled() {
    const COUNT: usize = 200;
    let rig = puppet("traceContext = [new]\ntraceSamplePercentage = 30");
    rig.topics(&["other"], 1)
        .application("other", "parts: [{ type: stream, name: q, fromTopic: in@, toTopic: other@ }]");
    let _host = rig.send("in", vec![json!({}); COUNT]).run();

    let headers = |topic| Vec::from_iter(rig.records(topic, COUNT).iter().map(|record| record.header("traceparent")));
    let (ours, theirs) = (headers("out"), headers("other"));
    assert_eq!(BTreeSet::from_iter(ours.iter().map(|header| &header[..35])).len(), COUNT);
    for (our, their) in ours.iter().zip(&theirs) {
        assert!(our[..35] == their[..35] && our[52..] == their[52..] && our != their, "{our} and {their}");
    }

    let sampled = ours.iter().filter(|header| header.ends_with("-01")).count();
    assert!((30..90).contains(&sampled), "{sampled}");
    assert_eq!(rig.values("traces", 4 * sampled).len(), 4 * sampled);
}

#[test]
fn applications_that_name_different_fields_with_one_value_share_a_trace() {
    let rig = Rig::embedded();
    rig.trace().topics(&["a", "b"], 1);
    for (name, correlation) in [("a", "$order.id"), ("b", "header:x-order")] {
        rig.application(
            name,
            &format!("correlation: '{correlation}'\nparts: [{{ type: merge, name: m, fromTopics: [{name}@] }}]"),
        );
    }
    let id = uuid();
    let values = [json!("abc"), json!(7.0), json!(id.replace('-', "").to_uppercase()), json!(true), json!("")];
    rig.send("a", values.map(|id| json!({"_corr": uuid(), "order": {"id": id}})));
    rig.send("b", ["abc", "7", &id].map(|value| with_header(json!({}), "x-order", value)));
    let host = rig.run();
    host.counted("a", &[("m.merged", 5)]);

    let events = rig.values("traces", 6);
    let traces_of = |application: &str| {
        let own = events.iter().filter(|event| event["serviceName"] == application);
        BTreeSet::from_iter(
            own.map(|event| json!([event["traceId"], event["attributes"]["weir.correlation"]]).to_string()),
        )
    };
    // The ids are the starts of the SHA-256 of `abc` and of `7`.
    let expected = [
        json!(["ba7816bf-8f01-cfea-4141-40de5dae2223", "abc"]),
        json!(["7902699b-e42c-8a8e-46fb-bb4501726517", "7"]),
        json!([id, null]),
    ];
    assert_eq!(traces_of("a"), expected.map(|trace| trace.to_string()).into());
    assert_eq!(traces_of("b"), traces_of("a"));
}

#[test]
fn a_pair_continues_the_arrival_s_trace_and_links_to_the_other_message() {
    let rig = Rig::embedded();
    rig.trace().configure("traceContext = [w3c, corr]").topics(&["left", "right", "out"], 1).application(
        "app",
        "parts: [{ type: join, name: j, left: { fromTopic: left@, on: $on }, right: { fromTopic: right@, on: $on }, toTopic: out@ }]",
    );
    let [stored, arrival] = [(); 2].map(|()| OutsideSpan::random());
    let host = rig.send("left", [stored.sends(json!({"on": 1, "n": 1})), json!({"on": 1, "n": 2}).into()]).run();
    host.counted("app", &[("j.left.in", 2)]);
    rig.send("right", [arrival.sends(json!({"on": 1}))]);

    let events = rig.values("traces", 4);
    let stored_entry = events.iter().find(|event| event["traceId"] == stored.trace_id).unwrap();
    for pair in rig.records("out", 2) {
        let span_id = span_of(&pair);
        assert_eq!(way_to(&events, &span_id), (names(&["j.right.in", "j.right.out"]), Some(arrival.span_id.clone())));

        let event = events.iter().find(|event| event["spanId"] == span_id).unwrap();
        let link = json!([{"traceId": stored.trace_id, "spanId": stored_entry["spanId"]}]);
        assert_eq!(event["links"], if pair.json()["left"]["n"] == 1 { link } else { Value::Null });
    }
}

#[test]
fn an_aggregate_s_records_name_the_event_of_their_command_which_follows_the_reducer_s_own() {
    let rig = Rig::embedded();
    let reducer = r#"trace("seen") | if .command.ok then .state + {n: 1} else {_error: true} end"#;
    rig.trace().configure("traceContext = [w3c]").aggregate_topics("t", 1).application(
        "app",
        &format!(
            "parts: [{{ type: aggregate, name: a, aggregateType: t, commands: {{ go: {{ reducer: '{reducer}' }} }} }}]"
        ),
    );
    let outside = OutsideSpan::random();
    let command =
        |ok| json!({"_id": "X", "_type": "t", "_command": "go", "_corr": uuid(), "_jwt": {"sub": "u"}, "ok": ok});
    let _host = rig.send("t-command", [true, false].map(|ok| outside.sends(command(ok)))).run();

    let events = rig.values("traces", 6);
    let way = |record: &Record| way_to(&events, &span_of(record));
    let expected = |last| (names(&["a.command.go", "a.seen", last]), Some(outside.span_id.clone()));
    for topic in ["t-event", "t-event-full", "t-aggregate"] {
        assert_eq!(way(&rig.records(topic, 1)[0]), expected("a.event.go"));
    }
    let replies = Vec::from_iter(rig.records("t-reply", 2).iter().map(way));
    assert_eq!(replies, [expected("a.event.go"), expected("a.invalid-command.go")]);
}

#[test]
fn a_failure_hangs_below_the_entry_and_its_dead_letter_keeps_the_header_as_it_came() {
    let rig = puppet("traceContext = [w3c]");
    let outside = OutsideSpan::random();
    let records = [Record::of("not JSON"), json!({"do": [["trace", "lost"], ["panic", "x"]]}).into()];
    let _host = rig.send("in", records.map(|record| outside.sends(record))).run();

    let events = rig.values("traces", 4);
    for failure in events.iter().filter(|event| event["name"] != "in") {
        let way = way_to(&events, failure["spanId"].as_str().unwrap());
        assert_eq!(way, (names(&["p.in", "p.dead-letter"]), Some(outside.span_id.clone())));
    }
    for dead_letter in rig.records("weir.app.dead-letters", 2) {
        assert_eq!(dead_letter.header("traceparent"), outside.traceparent("01"));
    }
}

#[test]
fn a_wrong_setting_is_refused_with_its_line() {
    for (line, cause) in [
        ("traceContext: [b3]", "one of corr, w3c, new"),
        ("traceContext: w3c", "a list"),
        ("traceContext: []", "is empty"),
        ("traceContext: [w3c, w3c]", "listed twice"),
        ("traceContext: [new, w3c]", "must come last"),
        ("traceDetail: all", "one of basic, full"),
        ("correlation: 'header:'", "needs a name"),
        ("correlation: $a..b", "not a field path"),
        ("correlation: $a\ntraceContext: [w3c]", "lists `corr`"),
    ] {
        let rig = Rig::embedded();
        rig.application("app", &format!("{line}\nparts: [{{ type: stream, name: p, fromTopic: in@ }}]"));
        rig.weir(&["check", "apps"]).failed(2, &["application.yaml:3", cause]);
    }
}
