//! The functions and variables that weir gives a filter.

use weir_tests::*;

use super::{CARD, assert_outputs, run};

/// Writes a stream with the routes `a` and `b`, and these `metrics`.
fn write_stream(rig: &Rig, metrics: &str, filter: &str) {
    rig.stream(&format!("jq: p.jq, routes: {{ a: a@, b: b@ }}, metrics: {{ {metrics} }}")).topics(&["a", "b"], 1);
    rig.write("apps/app/p.jq", filter);
}

#[test]
fn a_route_and_a_key_apply_to_the_outputs_of_their_branch() {
    // Each case has a filter, and the topic and the key of each output. The input's key is `k`.
    let cases = [
        (r#"route("a"), ."#, "a:k out:k"),
        (r#".items[] | setkey(.id)"#, "out:x out:7"),
        (r#".items[] | if .id == "x" then route("b") | setkey("y") end"#, "b:y out:k"),
        (r#"setkey("y") | route("a") | (route("b"), setkey("z"), route(null), .)"#, "a:z a:y b:y out:y"),
        (r#"route("a", "b") | {fresh: [.items[].id]} | .fresh[0] |= 1"#, "a:k b:k"),
        (r#"(route("a") | empty), (try (route("a") | error) catch {})"#, "out:k"),
        (r#"first(route("a"), route("b")), (route("b") | null) // ."#, "a:k out:k"),
        (r#"route("a") | last(empty), last(.items[])"#, "a:k"),
        (r#"._id = "new" | ., setkey("y"), setkey(null)"#, "out:new out:y out:-"),
        (r#"setkey({a: 1.50}), setkey($key + "2")"#, r#"out:{"a":1.50} out:k2"#),
        (r#"route("a") | ., halt"#, "a:k"),
        (".", "out:k"),
    ];
    let branch =
        |(n, (filter, _)): (usize, &(&str, &str))| format!("(select(.n == {n}) | ({filter}) | {{n: {n}, _id}})");
    let rig = Rig::embedded();
    write_stream(&rig, "", &cases.iter().enumerate().map(branch).collect::<Vec<_>>().join(",\n"));
    let message = |n| Record::of(json!({"n": n, "items": [{"id": "x"}, {"id": 7}]}).to_string());
    let _host = rig.send("in", (0..cases.len()).map(message)).run();

    let outputs_by_case = || {
        let mut seen = vec![Vec::new(); cases.len()];
        for topic in ["a", "b", "out"] {
            for record in rig.read(topic) {
                let key = record.key.as_deref().map_or("-".into(), String::from_utf8_lossy);
                seen[record.json()["n"].as_u64().unwrap() as usize].push(format!("{topic}:{key}"));
            }
        }
        Vec::from_iter(seen.iter().map(|outputs| outputs.join(" ")))
    };
    until_equal(outputs_by_case, cases.map(|(_, expected)| expected));
}

#[test]
fn each_function_passes_its_input_on_once_and_a_filter_s_own_names_win() {
    assert_outputs(&[
        (r#"count("c") | count("c"; 1, 2) | count("c"; empty)"#, "1.50", "1.50"),
        (r#"trace("t") | trace("t"; {}, {}) | record("m"; empty) | log("off"; 1, 2)"#, "1.50", "1.50"),
        (r#"path(.a | count("c") | setkey(empty), .b)"#, "{}", r#"["a","b"]"#),
        ("log", "1", "0"),
        (
            "def count(f): [f] | length; def route(x): x; def log(a; b): 3; count(.[]), route(2), log(1; 1)",
            "[0]",
            "1,2,3",
        ),
        (
            "def f($key): $key; f(1), (2 as $headers | $headers), (. as {$timestamp} | $timestamp), $key",
            "{}",
            r#"1,2,null,"k""#,
        ),
        ("to_entries[] as {$key} | {$key}", r#"{"a":1}"#, r#"{"key":"a"}"#),
        // weir's definitions do not see the filter's.
        (r#"def empty: 1; def _count(a; b): error; count("c")"#, "0", "0"),
    ]);
}

#[test]
fn the_variables_describe_each_input() {
    let rig = Rig::embedded();
    rig.stream("jq: 'def at: $timestamp; {$key, headers: [$headers][0], at: at}'");
    let headers = [("a", Some("1")), ("none", None), ("a", Some("é"))];
    let headers = headers.map(|(name, value)| (name.into(), value.map(Into::into))).into();
    let first = Record { key: Some(vec![b'k', 0xff, 0]), headers, timestamp: Some(1790000000123), ..Record::of("{}") };
    let second = Record { key: None, timestamp: Some(7), ..Record::of("{}") };
    let _host = rig.send("in", [first, second]).run();
    let expected = [
        json!({"key": "k\u{fffd}\0", "headers": {"a": "é", "none": null}, "at": 1790000000123_u64}),
        json!({"key": null, "headers": {}, "at": 7}),
    ];
    assert_eq!(rig.values("out", 2), expected);
}

#[test]
fn counts_traces_and_logs_happen_once_even_if_the_message_then_fails() {
    let rig = Rig::embedded();
    let filter = r#"count("seen") | count("items"; .n) | trace("bare") | trace("laden"; {n})
        | log("Warn"; "got \(.n)") | log("debug"; "hidden") | log("info"; {n}) | count("in") | .n + .add | {}"#;
    write_stream(rig.trace(), "", filter);
    let corr = uuid();
    let host = rig.send("in", [json!({"n": 2, "add": "x"}), json!({"_corr": corr, "n": 3})]).run();
    host.counted("app", &[("p.in", 2), ("p.out", 1), ("p.seen", 1), ("p.items", 3)]);
    let traces = rig.values("traces", 3);
    assert_eq!(field(&traces, "name"), json!(["in", "bare", "laden"]));
    assert_eq!(field(&traces, "payload"), json!([null, null, {"n": 3}]));

    host.says(&["WARNING", "got 3", &corr]);
    host.says(&["INFO", r#"{"n":3}"#]);
    let log = host.stop();
    let times = ["got 2", r#"count("in") is ignored"#, "hidden"].map(|text| log.matches(text).count());
    assert_eq!(times, [1, 2, 0]);
}

#[test]
fn record_labels_as_the_host_does_and_fails_nothing() {
    let rig = Rig::embedded();
    let metrics = "own: { type: counter, labels: [why] }, sizes: { type: histogram, buckets: [1] }, \
        host: { type: counter, from: in, labels: { why: $why } }";
    let filter = r#"record("own"; 1; {why}) | if .why == true then
        record("sizes"; 2.5, "1", null, nan, infinite, {}) | record("nope", 1; 1) | record("sizes"; 1; "late") end"#;
    write_stream(&rig, metrics, filter);
    let labels = ["7", "7.0", "true", r#""é""#, "1e21", "-1.5e-7", "-0", "1790000000000000123", "[1]"];
    let messages = labels.iter().map(|why| format!(r#"{{"why":{why}}}"#)).chain(["{}".into()]);
    let host = rig.send("in", messages.map(Record::of)).run();
    rig.records("out", labels.len() + 1);

    let series = |name| {
        let mut series = host.series(name, &[]);
        series.sort_by(|(left, _), (right, _)| left.cmp(right));
        series
    };
    until_equal(|| series("app_app_own_total").len(), labels.len());
    assert_eq!(series("app_app_own_total"), series("app_app_host_total"));
    assert_eq!(series("app_app_sizes_sum")[0].1, 3.5);
    let refused = |reason| host.metric("weir_measurements_refused_total", &[&format!("reason=\"{reason}\"")]);
    assert_eq!(["not-a-number", "undeclared-metric", "undeclared-label"].map(refused), [5, 2, 1]);
}

#[test]
fn a_mistaken_call_fails_its_message_and_quotes_no_value() {
    let lost = "`route` and `setkey` cannot reach an output from inside";
    let cases = [
        (r#"count("c"; .card)"#, "`count` needs a whole number from 0"),
        (r#"count("c"; -1)"#, "`count` needs a whole number from 0"),
        (r#"count("c"; 0.5)"#, "`count` needs a whole number from 0"),
        ("count(.)", "`count` needs a string as its name"),
        ("trace(.)", "`trace` needs a string as its name"),
        (r#"log(.card; "x")"#, "`log` needs a level first"),
        ("route(.)", "`route` needs a string or null"),
        ("map(setkey(.))", lost),
        (r#"reduce 1 as $n (.; route("a") | .card?)"#, lost),
        (".card |= setkey(.)", lost),
    ];
    let input = json!({"card": CARD}).to_string();
    let results = run(&cases.map(|(filter, _)| (filter, input.as_str())));
    for ((filter, problem), result) in cases.iter().zip(results) {
        let error = result.expect_err(filter);
        assert_has(&error, &[&format!("jq: {problem}")]);
        assert!(!error.contains(CARD), "{error}");
    }
}

#[test]
fn a_route_that_is_not_declared_fails_its_message() {
    let rig = Rig::embedded();
    write_stream(&rig, "", "route(.to)");
    let _host = rig.send("in", [json!({"to": "c"}), json!({"to": "a"})]).run();
    assert_eq!(rig.values("a", 1), [json!({"to": "a"})]);
    assert_has(&rig.records("weir.app.dead-letters", 1)[0].header("weir.error"), &["not among the part's `routes`"]);
}

#[test]
fn a_reducer_has_the_telemetry_and_the_variables_but_no_route_or_key() {
    let rig = Rig::embedded();
    let write = |reducer: &str| {
        let part = format!("commands: {{ add: {{ reducer: '{reducer}' }} }}, metrics: {{ sum: {{ type: counter }} }}");
        rig.application("app", &format!("parts: [{{ type: aggregate, name: p, aggregateType: t, {part} }}]"))
    };
    for name in ["route", "setkey"] {
        write(&format!(r#".state | {name}("a")"#)).weir(&["check", "apps"]).failed(2, &[name, "a reducer gives only"]);
    }

    write(r#"def route(x): x; count("own") | record("sum"; .command.n) | log("info"; "hi") | .state + route({$key})"#);
    let command =
        json!({"_id": "x", "_type": "t", "_command": "add", "_corr": uuid(), "_jwt": {"sub": "system"}, "n": 4});
    let host = rig.aggregate_topics("t", 1).send("t-command", [command]).run();
    assert_eq!(rig.values("t-reply", 1)[0]["key"], "x");
    host.says(&["INFO", "app [p]: hi"]);
    until_equal(|| (host.metric("app_app_sum_total", &[]), host.counts("app").get("p.own").copied()), (4, Some(1)));
}

#[test]
fn the_filters_of_a_stream_an_aggregate_and_a_window_look_up_rows_and_a_deletion_follows_its_key() {
    let rig = Rig::embedded();
    rig.topics(&["rates", "in", "out", "sums"], 1).aggregate_topics("t", 1).application(
        "app",
        r#"parts:
          - { type: table, name: rates, fromTopic: rates@ }
          - type: stream
            name: s
            fromTopic: in@
            toTopic: out@
            tables: [rates]
            tombstones: deliver
            jq: setkey("eu/" + $key) | if . then .rate = lookup("rates"; .id).rate end
          - type: window
            name: w
            fromTopic: in@
            toTopic: sums@
            size: 1h
            emit: updates
            tables: [rates]
            reducer: '{sum: (.state.sum + lookup("rates"; .message.id).rate)}'
          - type: aggregate
            name: a
            aggregateType: t
            tables: [rates]
            commands: { add: { reducer: '.state + lookup("rates"; .command.id)' } }"#,
    );
    let command =
        json!({"_id": "x", "_type": "t", "_command": "add", "_corr": uuid(), "_jwt": {"sub": "system"}, "id": 7});
    let tombstone = Record { value: None, ..Record::of("") };
    let _host = rig
        .send("rates", [json!({"_id": "7", "rate": 3})])
        .send("in", [Record::of(r#"{"id":7}"#), Record::of(r#"{"id":8}"#), tombstone])
        .send("t-command", [command])
        .run();

    let outputs = rig.records("out", 3);
    assert!(outputs.iter().all(|output| output.key == Some("eu/k".into())));
    let values: Value = outputs.iter().map(Record::json).collect();
    assert_eq!(values, json!([{"id": 7, "rate": 3}, {"id": 8, "rate": null}, null]));
    assert_eq!(rig.values("t-reply", 1)[0]["rate"], 3);
    until_equal(|| rig.read("sums").first().map(|sum| sum.json()["value"].clone()), Some(json!({"sum": 3})));
}
