//! `weir diff` on every kind of part and format.

use weir_tests::*;

use super::{HOUR, amount, at, keep_as_old, past_hour, rig, verdicts, weir};

/// Compares `manifest` with itself, in which nothing may differ, and then with itself after a replacement.
#[track_caller]
fn diff(rig: &Rig, manifest: &str, (from, to): (&str, &str)) -> Value {
    rig.application("app", manifest);
    keep_as_old(rig);
    weir(rig, "diff apps/app --against old --exit-code").succeeded();

    assert!(manifest.contains(from));
    rig.application("app", &manifest.replace(from, to));
    let _ = std::fs::remove_dir_all(rig.path("apps/app/test"));
    weir(rig, "diff apps/app --against old --json --save apps/app/test/saved").json()
}

/// The saved case fails with the new version, and passes with the old one.
#[track_caller]
fn assert_case_shows_the_difference(rig: &Rig, report: &Value) {
    assert_eq!(report["saved"]["showsDifference"], true, "{report}");
    weir(rig, "test apps/app").failed(1, &["1 of 1 cases failed"]);
    std::fs::rename(rig.path("apps/app/test"), rig.path("old/test")).unwrap();
    weir(rig, "test old").succeeded();
    std::fs::remove_dir_all(rig.path("old/test")).unwrap();
}

fn offsets_of_examples(report: &Value) -> Value {
    field(report["examples"].as_array().unwrap(), "offset")
}

#[test]
fn a_windows_a_joins_and_a_timers_output_counts_for_the_last_input_that_led_to_it() {
    let rig = rig();
    rig.topics(&["amounts", "other", "steps", "out"], 1);
    let start = past_hour();
    let amounts =
        [(0, "ann", 1), (1, "bob", 1), (2, "ann", 2), (HOUR, "bob", 1), (HOUR + 1, "bob", 5), (HOUR + 2, "cy", 1)];
    rig.send("amounts", amounts.map(|(time, user, value)| at(start + time, amount(user, value))));

    for shape in ["size: 1h", "size: 1h, idle: never", "size: 1h, every: 30m", "gap: 1m"] {
        let window = format!(
            "parts: [{{ type: window, name: w, fromTopic: amounts@, toTopic: out@, {shape}, compute: {{ v: {{ max: $amount }} }} }}]"
        );
        let report = diff(&rig, &window, ("max:", "min:"));
        assert_eq!((verdicts(&report), offsets_of_examples(&report)), ([4, 2, 0, 0], json!([2, 4])), "{shape}");
        assert_eq!(report["fields"][0]["field"], "$value.v");
        if !shape.contains("never") {
            assert_case_shows_the_difference(&rig, &report);
        }
    }

    let reducer = "parts: [{ type: stream, name: p, fromTopic: amounts@, jq: . }, \
        { type: window, name: w, fromStream: p, toTopic: out@, size: 1h, component: adder.wasm }]";
    let report = diff(&rig, reducer, ("jq: .", r#"jq: 'if .amount == 1 and .user == "ann" then .then = "fail" end'"#));
    assert_eq!((verdicts(&report), offsets_of_examples(&report)), ([4, 1, 1, 0], json!([0, 2])));

    rig.send("other", [at(start + 30_000, json!({"_id": "ann"}))]);
    let join = "parts: [{ type: join, name: j, kind: left, window: 1m, toTopic: out@, \
        left: { fromTopic: amounts@, on: $user }, right: { fromTopic: other@, on: $_id } }]";
    let report = diff(&rig, join, ("window: 1m", "window: 1s"));
    assert_eq!(report["inputs"], 7);
    assert!(
        field(report["fields"].as_array().unwrap(), "field").as_array().unwrap().contains(&json!("(output removed)"))
    );
    assert_case_shows_the_difference(&rig, &report);

    let remind = |key: &str, steps| at(start, json!({"_id": key, "do": steps}));
    rig.send(
        "steps",
        [
            remind("a", json!([["after", "t", 24 * HOUR, {}]])),
            remind("b", json!([])),
            remind("c", json!([["after", "u", 1, {}]])),
        ],
    );
    let timers = "parts: [{ type: stream, name: p, fromTopic: steps@, stateful: true, component: alarm.wasm }, \
        { type: stream, name: q, fromStream: p, toTopic: out@, jq: . }]";
    let report = diff(&rig, timers, ("jq: .", r#"jq: 'select(.fired != "t")'"#));
    assert_eq!((verdicts(&report), offsets_of_examples(&report)), ([2, 1, 0, 0], json!([0])));
    assert_case_shows_the_difference(&rig, &report);
}

#[test]
fn state_tables_merges_and_aggregates_take_part_and_a_failure_stops_nothing() {
    let rig = rig();
    rig.topics(&["amounts", "other", "users", "out"], 2).aggregate_topics("t", 2);
    rig.send(
        "users",
        [json!({"_id": "ann", "tier": "old"}), json!({"_id": "ann", "tier": "gold"}), json!({"_id": "bob"})],
    );
    rig.send("amounts", [amount("ann", 1), amount("bob", 1), amount("ann", 2), json!({"_id": "bad"})])
        .send("other", [amount("cy", 1)]);

    let sums = "parts:
      - { type: merge, name: m, fromTopics: [amounts@, other@] }
      - { type: stream, name: sum, fromStream: m, stateful: true, keyBy: $user, component: keeper.wasm, onError: stop }
      - { type: table, name: users, fromTopic: users@ }
      - { type: join, name: j, kind: left, left: { fromStream: sum, on: $user }, right: { table: users } }
      - { type: stream, name: p, fromStream: j, toTopic: out@, jq: . }";
    let report =
        diff(&rig, sums, ("jq: .", r#"jq: 'if .right.tier == "gold" and .left.sum == 3 then .vip = true end'"#));
    assert_eq!((verdicts(&report), &report["failingInBoth"]), ([4, 1, 0, 0], &json!(1)));
    assert_case_shows_the_difference(&rig, &report);

    let command = |amount| json!({"_id": "x", "_type": "t", "_command": "add", "_jwt": {"sub": "system"}, "_corr": uuid(), "amount": amount});
    rig.send("t-command", [command(1), command(2)]);
    let aggregate = "parts: [{ type: aggregate, name: a, aggregateType: t, commands: { add: { reducer: '.state.value += .command.amount | .state' } } }]";
    let report = diff(&rig, aggregate, ("+=", "="));
    assert_eq!((verdicts(&report), offsets_of_examples(&report)), ([1, 1, 0, 0], json!([1])));
    assert_case_shows_the_difference(&rig, &report);
}

#[test]
fn both_versions_get_the_same_clock_and_the_same_random_numbers() {
    let rig = rig();
    rig.topics(&["in", "out"], 1);
    let start = past_hour();
    rig.send("in", (0..20).map(|n| at(start + n, json!({"n": n, "do": [["draw"], ["sleep", 1]]}))));

    // The new version draws more for the first record, which must not shift the numbers of the others.
    let manifest = "parts: [{ type: stream, name: first, fromTopic: in@, jq: '.now = now' }, \
        { type: stream, name: p, fromStream: first, toTopic: out@, component: puppet.wasm }]";
    let report = diff(&rig, manifest, (".now = now", r#".now = now | if .n == 0 then .do += [["draw"]] end"#));
    assert_eq!(verdicts(&report), [19, 1, 0, 0]);

    let report = diff(&rig, manifest, ("toTopic: out@,", "toTopic: out@, settings: { mark: 1 },"));
    assert_eq!(field(report["fields"].as_array().unwrap(), "field"), json!(["$mark"]));
    let drawn = diff(&rig, manifest, ("puppet.wasm }", "puppet.wasm, settings: { reject: no } }"));
    assert_eq!(verdicts(&drawn), [0, 0, 20, 0]);
}

#[test]
fn every_format_is_read_and_written_and_no_schema_is_registered() {
    let (rig, registry) = (rig(), Registry::srfake());
    rig.configure(&registry.config());
    let avro = |more: &str| {
        format!(r#"{{"type": "record", "name": "O", "fields": [{{"name": "value", "type": "string"}}{more}]}}"#)
    };
    rig.write("apps/app/o.avsc", avro(""));
    rig.write("apps/app/more.avsc", avro(r#", {"name": "added", "type": "int", "default": 7}"#));
    rig.write("apps/app/o.proto", r#"syntax = "proto3"; message O { string value = 1; }"#);
    rig.write("apps/app/o.json", r#"{"type": "object", "properties": {"value": {"type": "string"}}}"#);

    let formats = [
        "avro, schema: o.avsc",
        "avro, schema: o.avsc, framing: none",
        "protobuf, schema: o.proto",
        "json-schema, schema: o.json",
        "cbor-gzip",
        "text",
        "bytes",
        "json-value",
    ];
    for (index, format) in formats.into_iter().enumerate() {
        let (input, output) = (format!("in{index}"), format!("out{index}"));
        rig.topics(&[&input, &output], 1);
        let flags = format.replace(", schema: ", " --schema apps/app/").replace(", framing:", " --framing");
        let line = format!("produce {} --key-format long --envelope --format {flags}", rig.name(&input));
        let records = br#"[{"key": "1", "value": {"value": "YQ=="}}, {"key": "2", "value": {"value": "Yg=="}}]"#;
        Finished::of(&mut rig.command(&Vec::from_iter(line.split(' '))), records).succeeded();
        let subjects = registry.subjects();

        let topic = |name: &str| format!("{name}@: {{ keyFormat: long, format: {format} }}");
        let part = format!("{{ type: stream, name: p, fromTopic: {input}@, toTopic: {output}@, jq: . }}");
        let manifest = format!("topics: {{ {}, {} }}\nparts: [{part}]", topic(&input), topic(&output));
        let report = diff(&rig, &manifest, ("jq: .", r#"jq: 'if .value == "Yg==" then .value = "Yw==" end'"#));
        assert_eq!(verdicts(&report), [1, 1, 0, 0], "{format}");
        let difference = json!({"topic": rig.name(&output), "field": "$value", "old": "Yg==", "new": "Yw=="});
        assert_eq!(
            (&report["examples"][0]["differences"], &report["examples"][0]["key"]),
            (&json!([difference]), &json!("2"))
        );
        assert_case_shows_the_difference(&rig, &report);

        if index == 0 {
            let written = |format: &str| format!("out0@: {{ keyFormat: long, format: {format} }}");
            let field_after =
                |to: &str| diff(&rig, &manifest, (&written(format), &written(to)))["fields"][0]["field"].clone();
            assert_eq!([field_after("avro, schema: more.avsc"), field_after("json")], ["$added", "(format)"]);
            assert_eq!(verdicts(&diff(&rig, &manifest, ("jq: .", "jq: .value = 1"))), [0, 0, 2, 0]);
        }
        assert_eq!(registry.subjects(), subjects);
    }
}
