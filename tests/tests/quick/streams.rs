//! Streams, merges, and what becomes of records that are awkward or bad.

use weir_tests::*;

#[test]
fn parts_chain_fork_and_merge_in_order() {
    let rig = Rig::embedded();
    rig.topics(&["in", "out", "aside"], 1).application("app", "
        parts:
          - { type: merge, name: all, fromStreams: [odd, even], toTopic: out@ }
          - { type: stream, name: odd, fromStream: first, jq: 'select(.n % 2 == 1)' }
          - { type: stream, name: even, fromStream: first, jq: 'select(.n % 2 == 0) | ._id = \"even\"' }
          - { type: stream, name: first, fromTopic: in@, component: puppet.wasm, settings: { mark: 7 }, routes: { aside: aside@ } }");
    let steps = json!([["emit", {"n": 2}], ["route", "aside", {"n": 9}]]);
    rig.send(
        "in",
        [
            json!({"_id": "a", "n": 1}),
            json!({"_id": "b", "n": 4, "do": steps}),
            json!({"do": [["drop"]]}),
            json!({"_id": "c", "n": 5}),
        ],
    );
    let host = rig.run();
    let out = rig.records("out", 4);
    assert_eq!(
        out.iter()
            .map(|record| (record.json()["n"].as_u64().unwrap(), record.key.clone().unwrap()))
            .collect::<Vec<_>>(),
        [(1, "a".into()), (2, "even".into()), (4, "even".into()), (5, "c".into())]
    );
    assert_eq!(out[0].json()["mark"], 7);
    assert_eq!(rig.values("aside", 1), [json!({"n": 9})]);
    host.counted(
        "app",
        &[
            ("first.in", 4),
            ("first.out", 5),
            ("odd.in", 4),
            ("odd.out", 2),
            ("even.in", 4),
            ("even.out", 2),
            ("all.merged", 4),
        ],
    );
    assert_eq!(host.metric("weir_records_filtered_total", &["part=\"first\""]), 1);
}

#[test]
fn a_guest_reads_and_sets_what_is_around_a_value() {
    let rig = Rig::embedded();
    let value = json!({"do": [["restamp", 1234], ["describe"]]}).to_string();
    rig.stream("component: puppet.wasm")
        .send("in", [Record { timestamp: Some(99), headers: vec![("a".into(), None)], ..Record::of(value) }]);
    let _host = rig.run();
    let out = rig.records("out", 2);
    assert_eq!((&out[0].key, out[0].header("h"), out[0].timestamp), (&Some("new".into()), "v".into(), Some(1234)));
    assert_eq!(out[1].json()["about"], json!(["k", 1, 99, rig.name("in"), 0, 0]));
}

#[test]
fn awkward_records_pass_as_they_came() {
    let headers = vec![
        ("a".into(), Some("1".into())),
        ("a".into(), None),
        (vec![0xff, 0xfe], Some(vec![0xff, 0])),
        (vec![], Some(vec![])),
    ];
    let values = [
        "{\n  \"pretty\" : [ 1 ]\n}",
        r#"{"\u0061": 1, "a": 2, "a": 3}"#,
        r#"{"n": 123456789012345678901234567890, "d": 1.100e-400}"#,
        "{}",
    ];
    let mut records: Vec<_> = values.map(Record::of).into();
    records.extend([None, Some(vec![]), Some(vec![0, 0xff])].map(|key| Record {
        key,
        headers: headers.clone(),
        ..Record::of("{}")
    }));
    records.insert(2, Record { value: None, headers, ..Record::of("") });
    for (record, time) in records.iter_mut().zip(1..) {
        record.timestamp = Some(time);
        record.partition = Some(0);
    }
    for fields in ["", "component: puppet.wasm", "component: bare.wasm"] {
        let rig = Rig::embedded();
        rig.stream(fields).send("in", records.clone()).send("in", [Record::of("\u{feff}{\"marked\":1}")]);
        let host = rig.run();
        let out = rig.records("out", records.len() + 1);
        assert_eq!(out[..records.len()], records, "{fields}");
        assert_eq!(out[records.len()].json(), json!({"marked": 1}));
        host.counted("app", &[("p.in", out.len()), ("p.out", out.len())]);
    }
}

#[test]
fn a_record_that_cannot_be_decoded_is_dead_lettered_whole_and_its_neighbours_pass() {
    let zeros = vec![0; 64 << 20];
    let mut bomb = vec![0; 1 << 20];
    let length = libdeflater::Compressor::default().gzip_compress(&zeros, &mut bomb).unwrap();
    let bad: [(Vec<u8>, &str); 8] = [
        ("".into(), "empty"),
        ("[1]".into(), "not a JSON object"),
        ("null".into(), "not a JSON object"),
        ("{\"a\":".into(), "ends too soon"),
        (b"{\"a\":\"\xff\"}".into(), "invalid UTF-8"),
        (format!("{{\"a\":{}{}}}", "[".repeat(50_000), "]".repeat(50_000)).into(), "limits.messageDepth"),
        (bomb[..length].into(), "limits.messageSize"),
        (b"\x1f\x8b and no more".into(), "gzip"),
    ];
    let rig = Rig::embedded();
    let with_good_neighbour = |(value, _): &(Vec<u8>, _)| {
        [Record { headers: vec![("own".into(), Some("1".into()))], ..Record::of(value.clone()) }, Record::of("{}")]
    };
    rig.stream("component: puppet.wasm").send("in", bad.iter().flat_map(with_good_neighbour));
    let host = rig.run();
    rig.records("out", bad.len());
    for (index, (letter, (value, cause))) in
        rig.records("weir.app.dead-letters", bad.len()).iter().zip(&bad).enumerate()
    {
        assert!(letter.value.as_ref() == Some(value) && letter.key == Some("k".into()));
        assert_has(&letter.header("weir.error"), &[cause]);
        let facts = ["own", "weir.format", "weir.part", "weir.version", "weir.topic", "weir.offset"]
            .map(|name| letter.header(name));
        assert_eq!(facts, ["1", "1", "p", "1", &rig.name("in"), &(2 * index).to_string()]);
    }
    host.counted("app", &[("p.in", 16), ("p.out", 8)]);
    assert_eq!(host.metric("weir_records_dead_lettered_total", &[]), 8);
    assert_eq!(host.metric("weir_limits_passed_total", &["limit=\"message"]), 2);
}

#[test]
fn on_error_can_skip_or_stop_and_other_applications_go_on() {
    let rig = Rig::embedded();
    rig.topics(&["in", "skip", "stop"], 1);
    for name in ["skip", "stop"] {
        rig.application(name, &format!("onError: {name}\nparts: [{{ type: stream, name: p, fromTopic: in@, toTopic: {name}@, component: puppet.wasm }}]"));
    }
    rig.send(
        "in",
        [json!({"n": 1}), json!({"do": [["count", "own", 1], ["emit", {}], ["fail", "no good"]]}), json!({"n": 3})],
    );
    let host = rig.run();
    host.reaches("stop", "stopped").says(&["SEVERE", "stop stops", "part `p`", "offset 1", "no good"]);
    host.counted("stop", &[("p.in", 1), ("p.out", 1)]);
    rig.send("in", [json!({"n": 4})]);
    host.counted("skip", &[("p.in", 4), ("p.out", 3)]);
    assert_eq!(
        (field(&rig.values("skip", 3), "n"), field(&rig.values("stop", 1), "n")),
        (json!([1, 3, 4]), json!([1]))
    );
    assert_eq!((host.metric("weir_records_skipped_total", &[]), host.metric("json_streams_stops_total", &[])), (1, 1));
    assert_eq!([get(&host.url("/healthz")).0, get(&host.url("/readyz")).0], [200, 200]);
}

#[test]
fn cbor_gzip_covers_outputs_and_event_traces_unless_a_part_wants_text() {
    let rig = Rig::embedded();
    rig.trace().configure("serialisation = cbor-gzip").topics(&["in", "packed", "text"], 1).application(
        "app",
        "
        parts:
          - { type: stream, name: a, fromTopic: in@, toTopic: packed@ }
          - { type: stream, name: b, fromTopic: packed@, toTopic: text@, toString: true }",
    );
    let message = format!(r#"{{"_corr":"{}","n":-123456789012345678901234567890,"d":1.10}}"#, uuid());
    rig.send("in", [Record::of(message.clone())]);
    let _host = rig.run();
    assert_eq!(rig.records("text", 1)[0].value, Some(message.into()));
    for record in [rig.records("packed", 1), rig.records("traces", 4)].concat() {
        assert!(record.value.unwrap().starts_with(b"\x1f\x8b"));
    }
}

#[test]
fn a_failed_record_s_state_writes_are_undone_and_entries_expire() {
    let rig = Rig::embedded();
    rig.configure("limits.cpuTime = 1m").stream("component: keeper.wasm, stateful: true, keyBy: $user");
    let mut messages = [
        json!({}),
        json!({"then": "fail"}),
        json!({}),
        json!({"then": "panic"}),
        json!({"flood": 100_000}),
        json!({"lifetime": 1}),
    ];
    // The amounts are powers of two, so a sum shows which of them it has.
    for (power, message) in messages.iter_mut().enumerate() {
        message["_id"] = json!(format!("key-{power}"));
        message["user"] = json!("u");
        message["amount"] = json!(1 << power);
    }
    rig.send("in", messages);
    rig.send("in", [json!({"amount": 1})]);
    let host = rig.run();
    assert_eq!(field(&rig.values("out", 3), "sum"), json!([1, 5, 37]));
    assert_eq!(rig.read("out")[1].key, Some("key-2".into()));
    let errors: String =
        rig.records("weir.app.dead-letters", 4).iter().map(|letter| letter.header("weir.error")).collect();
    assert_has(&errors, &["told to fail", "told to panic", "limits.batchOutput", "no $user"]);
    until(
        || rig.read("weir.app.p.changelog"),
        |changes| changes.iter().any(|change| change.key == Some("gu".into()) && change.value.is_none()),
    );
    rig.send("in", [json!({"user": "u", "amount": 64})]);
    assert_eq!(rig.values("out", 4)[3]["sum"], 64);
    host.counted("app", &[("p.in", 8), ("p.out", 4)]);
}

#[test]
fn one_budget_covers_all_that_a_record_leads_to() {
    let rig = Rig::embedded();
    rig.configure("limits.batchOutput = 1MiB").topics(&["in", "out", "copy"], 1).application(
        "app",
        "
        parts:
          - { type: stream, name: a, fromTopic: in@, jq: 'range(.n) as $i | .' }
          - { type: stream, name: b, fromStream: a, toTopic: out@, jq: 'range(.n) as $i | .' }
          - { type: stream, name: beside, fromTopic: in@, toTopic: copy@ }",
    );
    let host = rig.send("in", [1, 100, 2].map(|n| Record::of(json!({"n": n}).to_string()))).run();
    host.counted("app", &[("a.in", 3), ("a.out", 3), ("b.in", 3), ("b.out", 5), ("beside.in", 3), ("beside.out", 3)]);
    assert_eq!(field(&rig.values("out", 5), "n"), json!([1, 2, 2, 2, 2]));
    let letter = rig.records("weir.app.dead-letters", 1).remove(0);
    assert_eq!((letter.json(), letter.header("weir.part")), (json!({"n": 100}), "a".into()));
    assert_has(&letter.header("weir.error"), &["part `b`", "limits.batchOutput"]);
    assert_eq!(host.metric("weir_limits_passed_total", &["limit=\"batchOutput\"", "part=\"a\""]), 1);
}

#[test]
fn a_tombstone_fails_where_it_cannot_follow_its_value() {
    let tombstone = Record { value: None, ..Record::of("") };
    let value = json!({"_id": "k", "account": "other", "do": [["route", "aside", {}]]});
    for fields in ["jq: ._id = .account", "component: puppet.wasm, routes: { aside: aside@ }", "keyBy: $account"] {
        let rig = Rig::embedded();
        rig.topics(&["aside"], 1).stream(fields).send("in", [value.clone().into(), tombstone.clone()]);
        let host = rig.run();
        let outputs = if fields.contains("routes") { 2 } else { 1 };
        host.counted("app", &[("p.in", 2), ("p.out", outputs)]);
        let letter = rig.records("weir.app.dead-letters", 1).remove(0);
        assert_eq!((&letter.key, &letter.value), (&tombstone.key, &None), "{fields}");
        assert_has(&letter.header("weir.error"), &["tombstone"]);
        assert!(rig.records("out", 1)[0].value.is_some());
    }
}

#[test]
fn a_tombstone_does_not_go_round_a_loop_that_a_guest_ends() {
    let rig = Rig::embedded();
    rig.topics(&["in", "notes", "out"], 1).application(
        "app",
        "
        parts:
          - { type: stream, name: before, fromTopic: in@, toTopic: notes@ }
          - { type: stream, name: read, fromTopic: notes@, toTopic: out@ }
          - { type: stream, name: again, fromStream: read, toTopic: notes@, jq: 'select(.n < 2) | .n += 1' }",
    );
    let host = rig.send("in", [Record { value: None, ..Record::of("") }, Record::of(r#"{"n":0}"#)]).run();
    host.counted(
        "app",
        &[("before.in", 2), ("before.out", 2), ("read.in", 4), ("read.out", 4), ("again.in", 4), ("again.out", 2)],
    );
    assert_eq!(field(&rig.values("out", 4), "n"), json!([null, 0, 1, 2]));
    let letter = rig.records("weir.app.dead-letters", 1).remove(0);
    assert_eq!((letter.header("weir.part"), &letter.value), ("again".into(), &None));
}

#[test]
fn equal_numbers_meet_the_same_state() {
    let rig = Rig::embedded();
    rig.topics(&["in", "out"], 4).stream("component: keeper.wasm, stateful: true, keyBy: $n");
    let inputs = (1..=20).flat_map(|n| ["", ".0"].map(|end| format!(r#"{{"n":{n}{end},"user":"{n}","amount":1}}"#)));
    let _host = rig.send("in", inputs.map(Record::of)).run();
    assert_eq!(rig.values("out", 40).iter().filter(|output| output["sum"] == 2).count(), 20);
}

#[test]
fn no_text_of_an_error_counts_as_a_passed_limit() {
    let rig = Rig::embedded();
    let forged = json!({"do": [["fail", "x (limits.messageSize)"]]});
    let host = rig.stream("component: puppet.wasm").send("in", [forged, json!({})]).run();
    host.counted("app", &[("p.in", 2), ("p.out", 1)]);
    assert_eq!(host.series("weir_limits_passed_total", &["limit=\"messageSize\""]), []);
}

/// If a pause crosses the partition's start, librdkafka drops one of the two and the partition is never read.
/// That is too rare to wait for, so this checks their order in the log.
#[test]
fn no_partition_is_paused_before_librdkafka_has_started_it() {
    let rig = Rig::embedded();
    rig.configure("logLevel = FINE\nkafka.consumer.debug = topic");
    let host = rig.stream("component: keeper.wasm, stateful: true").run();
    rig.send("in", [json!({"user": "u", "amount": 1})]).values("out", 1);
    host.says(&["[thrd:app]: Pause "]);
    let log = host.stop();
    for (start, prefix) in log.match_indices("[thrd:app]: Pause ") {
        let partition = log[start + prefix.len()..].split(" (").next().unwrap();
        assert!(log[..start].contains(&format!("Start fetch for {partition}")), "{partition} is paused too soon");
    }
}
