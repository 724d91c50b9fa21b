//! `dev`, `produce`, `consume` and `trace`.

use weir_tests::*;

#[test]
fn the_demo_shows_counts_of_all_four_kinds_and_a_trace_across_two_applications() {
    let rig = Rig::embedded();
    let demo = Host::start(&mut rig.command(&["dev", "--port", "0"]));
    for counted in [
        ["incoming", "merged "],
        ["priced", "items "],
        ["addressed", "left.out "],
        ["product", "invalid-command.reserve "],
    ] {
        demo.says(&counted);
    }
    demo.says(&[" ms ", "orders", "priced.taxed", "\"total\""]);
    demo.says(&[" ms ", "stock", "product.command.reserve"]);

    demo.says(&["below outside span"]);
    demo.says(&["orders", "revenue", "country=FR"]);

    let announcement = demo.says(&["listens on 127"]);
    let address = announcement.split(' ').nth(5).unwrap().trim_end_matches('.').to_owned();
    let trace_of_low_stock = || {
        let low = rig.weir(&["consume", "--broker", &address, "--envelope", "low-stock"]).succeeded().lines();
        let latest = low.iter().max_by_key(|record| record["timestamp"].as_i64())?;
        Some(rig.weir(&["trace", "--broker", &address, latest["headers"][0][1].as_str()?]).out)
    };
    let pieces = ["incoming.merged", "below outside span", "links to", "product.event.reserve", "low.out"];
    until(trace_of_low_stock, |text| text.as_ref().is_some_and(|text| pieces.iter().all(|piece| text.contains(piece))));
    rig.weir(&["trace", "--broker", &address, &uuid()]).failed(1, &["has no event", "--since"]);
    assert_eq!(demo.stop().matches("no transactions").count(), 1);
}

const TRACE_ID: &str = "4bf92f35-77b3-4da6-a3ce-929d0e0e4736";

/// An event trace as another program might write it. It happens `millis` after the epoch, and a span of 0 is none.
fn event(trace_id: &str, millis: u64, name: &str, [span, parent]: [u64; 2], mut fields: Value) -> Record {
    fields["traceId"] = trace_id.into();
    fields["timestampNanos"] = (millis * 1_000_000).into();
    fields["serviceName"] = "app".into();
    fields["name"] = name.into();
    for (field, id) in [("spanId", span), ("parentSpanId", parent)].into_iter().filter(|(_, id)| *id > 0) {
        fields[field] = format!("{id:016x}").into();
    }
    Record { key: Some(trace_id.into()), ..fields.into() }
}

fn rig_with_events(events: impl IntoIterator<Item = Record>) -> Rig {
    let rig = Rig::embedded();
    rig.trace().topics(&["traces"], 2).send("traces", events);
    rig
}

#[test]
fn a_trace_is_drawn_as_a_tree_whatever_its_spans_claim() {
    let source = json!({
        "messaging.destination.name": "orders",
        "messaging.destination.partition.id": "1",
        "messaging.kafka.offset": 7,
        "messaging.kafka.message.key": "k\u{1b}",
    });
    let links = json!([{"traceId": TRACE_ID, "spanId": "00000000000000ff"}, {"traceId": "no id"}, 3]);
    let events = [
        ("in", [1, 99], json!({"attributes": source})),
        ("first", [2, 1], json!({"attributes": source})),
        ("second", [3, 1], json!({"links": links})),
        ("filtered", [4, 2], json!({"attributes": {"weir.reason": "no\nkey"}})),
        ("second", [3, 1], json!({})),
        ("hen", [5, 6], json!({})),
        ("egg", [6, 5], json!({"links": "none", "attributes": []})),
        ("itself", [7, 7], json!({})),
    ];
    let rig =
        rig_with_events((0..).zip(events).map(|(millis, (name, ids, rest))| event(TRACE_ID, millis, name, ids, rest)));

    let expected = r#"Trace 4bf92f35-77b3-4da6-a3ce-929d0e0e4736, from 1970-01-01T00:00:00.000Z
    +0.000 ms  ●···················  app  in           from orders, partition 1, offset 7, key "k\u{1b}"
                                                       below outside span 0000000000000063
    +1.000 ms  ···●················  app  ├─ first
    +3.000 ms  ········●···········  app  │  filtered  reason: no\nkey
    +2.000 ms  ·····●··············  app  └─ second    delivered 2 times
                                                       links to 4bf92f35-77b3-4da6-a3ce-929d0e0e4736, span 00000000000000ff

    +5.000 ms  ··············●·····  app  hen
    +6.000 ms  ················●···  app  egg

    +7.000 ms  ···················●  app  itself
"#;
    let digits = TRACE_ID.replace('-', "");
    for spelling in [TRACE_ID, &digits.to_uppercase(), &format!("00-{digits}-00f067aa0ba902b7-01")] {
        assert_eq!(rig.weir(&["trace", spelling]).succeeded().out, expected);
    }
    assert_eq!(rig.weir(&["trace", "--json", TRACE_ID]).succeeded().lines().len(), 8);
}

#[test]
fn a_trace_without_span_ids_is_a_list_and_is_found_by_its_correlation_value() {
    // This is the start of `printf abc | sha256sum`.
    let id = "ba7816bf-8f01-cfea-4141-40de5dae2223";
    let rig = rig_with_events([
        event(id, 2, "p.out", [0, 0], json!({"payload": {"a": 1}})),
        event(id, 1, "p.in", [0, 0], json!({})),
    ]);
    let expected = r#"Trace ba7816bf-8f01-cfea-4141-40de5dae2223, from 1970-01-01T00:00:00.001Z
    +0.000 ms  ●···················  app  p.in
    +1.000 ms  ···················●  app  p.out  {"a":1}
"#;
    assert_eq!(rig.weir(&["trace", "abc"]).succeeded().out, expected);
    rig.weir(&["trace", "abd"]).failed(1, &["has no event", "`correlation`"]);
    rig.weir(&["trace", &format!("00-{}-00f067aa0ba902b7-00", "1".repeat(32))]).failed(1, &["not sampled"]);
    rig.weir(&["trace", &"0".repeat(32)]).failed(2, &["names no trace"]);
}

#[test]
fn a_key_finds_its_latest_traces_whole_and_says_when_there_are_more() {
    let with_key = |key: &str| json!({"attributes": {"messaging.kafka.message.key": key}});
    let long_key = "k".repeat(300);
    let ids = [(); 5].map(|()| uuid());
    let keys = ["a", "a", "a", "ab", &long_key[..256]];
    let rig = rig_with_events((0..5).flat_map(|index| {
        let (id, millis) = (&ids[index], 10 * index as u64);
        [event(id, millis, "in", [1, 0], with_key(keys[index])), event(id, millis + 1, "out", [2, 1], json!({}))]
    }));
    let found = |arguments: &[&str]| {
        let finished = rig.weir(&[&["trace", "--json", "--key"], arguments].concat()).succeeded();
        (field(&finished.lines(), "traceId"), finished.err.contains("left out"))
    };
    assert_eq!(found(&["a", "--limit", "3"]), (json!([ids[0], ids[0], ids[1], ids[1], ids[2], ids[2]]), false));
    assert_eq!(found(&["a", "--limit", "2"]), (json!([ids[1], ids[1], ids[2], ids[2]]), true));
    assert_eq!(found(&[&long_key]), (json!([ids[4], ids[4]]), false));
    rig.weir(&["trace", "--key", "b"]).failed(1, &["no event with the key \"b\"", "`traceDetail = full`"]);
    rig.weir(&["trace", "--key", "a", &ids[0]]).failed(2, &["cannot be used with"]);
}

#[test]
fn headers_go_in_and_out_in_their_order() {
    let rig = Rig::embedded();
    let topic = rig.topics(&["in"], 1).name("in");
    let arguments = ["produce", "-H", "tracestate=a=1,b=2", "--header", "empty=", &topic];
    Finished::of(&mut rig.command(&arguments), b"{}\n{}").succeeded();
    let headers = json!([["tracestate", "a=1,b=2"], ["empty", ""]]);
    assert_eq!(field(&rig.weir(&["consume", "--envelope", &topic]).lines(), "headers"), json!([headers, headers]));
    rig.weir(&["produce", "-H", "traceparent", &topic]).failed(2, &["NAME=VALUE"]);
}

#[test]
fn lines_go_in_and_out_in_either_format_however_they_were_saved() {
    let rig = Rig::embedded();
    let input = "\u{feff}{\"_id\": \"a\", \"n\": 123456789012345678901234567890}\r\n\r\n# a comment\r\n\t{\"_id\": 7, \"d\": 1.10}\r{\"x\": \"é\"}";
    for format in ["json", "cbor-gzip"] {
        let topic = rig.topics(&[format], 1).name(format);
        Finished::of(&mut rig.command(&["produce", "--format", format, &topic]), input.as_bytes()).succeeded();
        let records = rig.records(format, 3);
        assert_eq!(
            records.iter().map(|record| record.key.clone()).collect::<Vec<_>>(),
            [Some("a".into()), Some("7".into()), None]
        );
        assert_eq!(records[0].value.as_ref().unwrap().starts_with(b"\x1f\x8b"), format != "json");
        let expected = "{\"_id\":\"a\",\"n\":123456789012345678901234567890}\n{\"_id\":7,\"d\":1.10}\n{\"x\":\"é\"}\n";
        assert_eq!(rig.weir(&["consume", &topic]).succeeded().out, expected);
        assert_eq!(field(&rig.weir(&["consume", "--envelope", "-n", "2", &topic]).lines(), "key"), json!(["a", "7"]));
    }
}

#[test]
fn a_bad_line_is_named_and_those_before_it_are_written() {
    let rig = Rig::embedded();
    let topic = rig.topics(&["in"], 1).name("in");
    let produce = |input: &[u8]| Finished::of(&mut rig.command(&["produce", &topic]), input);
    produce(b"{}\n{\n  \"cut\": tr\n{}\n").failed(1, &["line 2 is invalid JSON", "written before it: 1."]);
    produce(b"\xff\xfe[\x007\0]\0").failed(1, &["line 1 is"]);
    produce(b"{\"a\": \"\xe9\"}").failed(1, &["invalid UTF-8"]);
    rig.records("in", 1);
}

#[test]
fn the_console_refuses_a_foreign_host_or_asks_for_the_token_and_probes_need_neither() {
    let token = "0123456789abcdef";
    for (entry, refusal, credentials) in
        [(String::new(), 403, None), (format!("admin.token = {token}"), 401, Some(token))]
    {
        let rig = Rig::embedded();
        let host = rig.configure(&entry).stream("").run();
        let status = |path: &str, name: &str, token: Option<&str>| {
            let mut request = http().get(host.url(path)).header("host", name);
            if let Some(token) = token {
                request = request.bearer_auth(token);
            }
            request.send().unwrap().status().as_u16()
        };
        for path in ["/", "/api/overview", "/api/logs", "/api/dead-letters/app"] {
            assert_eq!(status(path, "rebound.example", None), refusal);
            until_equal(|| status(path, "localhost", credentials), 200);
        }
        assert_eq!(["/healthz", "/readyz", "/metrics"].map(|path| status(path, "rebound.example", None)), [200; 3]);
        assert_eq!(http().post(host.url("/api/overview")).bearer_auth(token).send().unwrap().status(), 405);
    }
}
