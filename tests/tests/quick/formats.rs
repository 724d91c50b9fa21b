//! Topics with a `format`: what guests see of them, what is written, and what becomes of a record that does not fit.

use std::time::Instant;

use weir_tests::*;

const ORDER: &str = r#"{"type":"record","name":"Order","fields":[{"name":"n","type":"int"}]}"#;
const NOTED_ORDER: &str = r#"{"type":"record","name":"Order","fields":[{"name":"n","type":"int"},{"name":"note","type":"string","default":"-"}]}"#;

/// A host's surroundings, with a registry and the topics `in` and `out`.
fn setting() -> (Rig, Registry) {
    let (rig, registry) = (Rig::embedded(), Registry::start());
    rig.configure(&registry.config()).topics(&["in", "out"], 1);
    (rig, registry)
}

/// An application with one stream from `in` to `out`. `fields` are the stream's.
fn manifest(version: usize, topics: &str, fields: &str) -> String {
    let part = format!("{{ type: stream, name: p, fromTopic: in@, toTopic: out@, {fields} }}");
    format!("version: \"{version}\"\ntopics: {{ {topics} }}\nparts: [{part}]")
}

fn framed(id: u32, datum: &[u8]) -> Vec<u8> {
    [&[0], &id.to_be_bytes()[..], datum].concat()
}

fn errors(rig: &Rig, count: usize) -> Vec<String> {
    rig.records("weir.app.dead-letters", count).iter().map(|letter| letter.header("weir.error")).collect()
}

#[test]
fn every_recorded_record_passes_through_a_guest_and_decodes_to_the_same_message() {
    let (rig, registry) = setting();
    let vectors = registry.load_vectors();
    let records = vectors["records"].as_array().unwrap();
    let bytes = |half: &Value| half["hex"].as_str().map(|text| hex::decode(text).unwrap());
    let subject = |half: &Value| {
        let schemas = vectors["schemas"].as_array().unwrap();
        let schema = schemas.iter().find(|schema| schema["id"] == half["id"])?;
        // The subject's latest is written with, so the first of two versions needs a subject of its own.
        let body =
            json!({"schema": schema["schema"], "schemaType": schema["schemaType"], "references": schema["references"]});
        let subject = format!("only-{}", half["id"]);
        registry.submit(&subject, &body);
        Some(subject)
    };

    // Each record is copied to a topic of the same format, and both are copied to `before` and `after` as JSON.
    let mut topics = serde_json::Map::new();
    let mut parts = Vec::new();
    rig.topics(&["before", "after"], 1);
    for (index, record) in records.iter().enumerate() {
        let (value, key) = (&record["value"], &record["key"]);
        let entry = json!({
            "format": value["format"].as_str().unwrap_or("avro"),
            "subject": subject(value).unwrap_or("customers-value".into()),
            "message": value["message"],
            "keyFormat": key["format"],
            "keySubject": subject(key),
            "keyMessage": key["message"],
        });
        let [source, copy] = ["source", "copy"].map(|name| format!("{name}{index}"));
        rig.topics(&[&source, &copy], 1);
        topics.extend([&source, &copy].map(|topic| (format!("{topic}@"), entry.clone())));
        for (name, from, to) in [("c", &source, copy.as_str()), ("b", &source, "before"), ("a", &copy, "after")] {
            let name = format!("{name}{index}");
            let (from, to) = (format!("{from}@"), format!("{to}@"));
            parts.push(json!({"type": "stream", "name": name, "fromTopic": from, "toTopic": to, "jq": "."}));
        }

        let given = record["headers"].as_array().into_iter().flatten();
        let mut headers: Vec<_> =
            given.map(|header| (header["name"].as_str().unwrap().into(), bytes(header))).collect();
        headers.push(("case".into(), record["name"].as_str().map(Into::into)));
        rig.send(&source, [Record { key: bytes(key), value: bytes(value), headers, ..Record::default() }]);
    }
    let _host = rig.application("app", &format!("topics: {}\nparts: {}", json!(topics), json!(parts))).run();

    let [before, after] = ["before", "after"].map(|topic| {
        let seen = rig.records(topic, records.len()).into_iter().map(|record| {
            assert_eq!(record.headers.len(), 1, "no header goes on naming a schema");
            let key = record.key.clone().map(|key| String::from_utf8(key).unwrap());
            (record.header("case"), json!([key, record.json()]))
        });
        serde_json::Map::from_iter(seen)
    });
    assert_eq!(before, after);
    assert_eq!(before["avro-top-level"], json!(["-300", {"value": "3q2+7w=="}]));
    assert_eq!(before["avro-collections"][0], r#"{"aisle":12,"side":"L"}"#);
    assert_eq!(before["avro-guid-header"], json!([null, {"gate": 0, "code": "PX-2041"}]));
    assert_eq!(before["proto-guid-header"][1], json!({"plate": "2-XYZ-901", "doors": []}));
    assert_eq!(before["json-schema-reference"][1]["place"], json!({"town": "Évora"}));
    assert_eq!(before["tombstone"], json!(["dock", null]));
}

#[test]
fn an_output_that_does_not_fit_fails_its_input_and_names_the_field() {
    let (rig, registry) = setting();
    rig.write("apps/app/order.avsc", ORDER);
    let host = rig.application("app", &manifest(1, "out@: { format: avro, schema: order.avsc }", "jq: '.all[]'")).run();
    let inputs =
        [json!([{"n": 1}, {"n": "one"}]), json!([{"n": 2, "m": 0}]), json!([{}]), json!([{"n": 3, "_corr": 1}])];
    rig.send("in", inputs.map(|all| json!({"all": all})));

    let output = rig.records("out", 1).remove(0);
    let id = registry.latest(&format!("{}-value", rig.name("out")))["id"].as_u64().unwrap() as u32;
    assert_eq!(output.value, Some(framed(id, b"\x06")));
    for (error, field) in errors(&rig, 3).iter().zip(["`n` is a", "`m` is not in the schema", "`n` is missing"]) {
        assert_has(error, &["an output cannot be written to out-", field]);
    }

    rig.application(
        "app",
        &manifest(2, "out@: { format: avro, schema: order.avsc, unknownFields: drop }", "jq: '.all[]'"),
    );
    host.says(&["app swaps version 1"]);
    rig.send("in", [json!({"all": [{"n": 2, "m": 0}]})]);
    assert_eq!(rig.records("out", 2)[1].value, Some(framed(id, b"\x04")));
}

#[test]
fn defaults_cannot_grow_the_outputs_of_one_record_past_the_budget() {
    let rig = Rig::embedded();
    let field = json!({"name": "padding", "type": "string", "default": "x".repeat(500_000)});
    rig.write("apps/app/padded.avsc", json!({"type": "record", "name": "Padded", "fields": [field]}).to_string());
    let topics = "out@: { format: avro, framing: none, schema: padded.avsc }";
    let manifest = format!("limits: {{ batchOutput: 4MiB }}\n{}", manifest(1, topics, "jq: 'range(.n) | {}'"));
    rig.topics(&["in", "out"], 1).send("in", [1, 4000, 1].map(|n| json!({"n": n})));
    let host = rig.application("app", &manifest).run();

    assert_has(&errors(&rig, 1)[0], &["limits.batchOutput"]);
    rig.records("out", 2);
    // The outputs would take 2 GB.
    assert!(host.peak_memory() < 1 << 30, "{}", host.peak_memory());
}

#[test]
fn a_record_that_is_not_as_its_topic_says_keeps_its_bytes_and_gets_advice() {
    let (rig, registry) = setting();
    let avro = registry.register("a", "AVRO", ORDER, &[]);
    let json = registry.register("j", "JSON", "{}", &[]);
    let host = rig.application("app", &manifest(1, "", "jq: .")).run();
    rig.send("in", [Record::of(framed(avro, b"\x02"))]);
    assert_has(
        &errors(&rig, 1)[0],
        &["framed for a schema registry", &format!("{}: {{ format: avro }}", rig.name("in"))],
    );

    rig.application("app", &manifest(2, "in@: { format: avro, keyFormat: int }", "jq: ."));
    host.says(&["app swaps version 1"]);
    let with_key = |key: &[u8], value: Vec<u8>| Record { key: Some(key.into()), ..Record::of(value) };
    let cases = [
        (with_key(&[0; 4], r#"{"n":1}"#.into()), "the value is not framed"),
        (with_key(&[0; 4], framed(json, b"{}")), "JSON Schema, by its schema"),
        (with_key(&[0; 4], framed(999, b"\x02")), "no schema with the id 999"),
        (with_key(b"k", framed(avro, b"\x02")), "the key is not an int"),
    ];
    rig.send("in", cases.iter().map(|(record, _)| record.clone()));
    for (letter, (sent, cause)) in rig.records("weir.app.dead-letters", 5)[1..].iter().zip(&cases) {
        assert_has(&letter.header("weir.error"), &[cause]);
        assert_eq!((&letter.key, &letter.value), (&sent.key, &sent.value));
    }
}

#[test]
fn a_replay_decodes_what_was_not_decoded_and_nothing_twice() {
    let rig = Rig::embedded();
    rig.topics(&["in", "out"], 1);
    let topics =
        |key_format| format!("in@: {{ format: text, keyFormat: {key_format} }}, out@: {{ keyFormat: json-value }}");
    let host = rig.application("app", &manifest(1, &topics("json-value"), "jq: error")).run();
    let with_key = |key: &str| Record { key: Some(key.into()), ..Record::of("{}") };
    rig.send("in", [with_key(r#""7""#), with_key("no JSON")]);
    let letters = rig.records("weir.app.dead-letters", 2);
    assert_eq!([letters[0].json(), letters[1].json()], [json!({"value": "{}"}), json!({})]);

    rig.application("app", &manifest(2, &topics("text"), "jq: ."));
    host.says(&["app swaps version 1"]);
    rig.weir(&["replay", "app"]).succeeded();
    let outputs: Vec<_> =
        rig.records("out", 2).iter().map(|record| (record.key.clone().unwrap(), record.json())).collect();
    assert_eq!(outputs, [r#""7""#, r#""no JSON""#].map(|key| (key.into(), json!({"value": "{}"}))));
}

#[test]
fn a_framed_dead_letter_is_decoded_in_a_replay_even_without_the_mark_that_older_releases_lack() {
    let (rig, registry) = setting();
    let id = registry.register("a", "AVRO", ORDER, &[]);
    let host = rig.application("app", &manifest(1, "", "")).run();
    let mut letter = rig.send("in", [Record::of(framed(id, b"\x02"))]).records("weir.app.dead-letters", 1).remove(0);
    assert_eq!(letter.header("weir.undecoded"), "true");
    letter.headers.retain(|(name, _)| name != b"weir.undecoded");

    rig.send("weir.app.dead-letters", [letter]).application("app", &manifest(2, "in@: { format: avro }", ""));
    host.says(&["app swaps version 1"]);
    rig.weir(&["replay", "app"]).succeeded();
    assert_eq!(rig.values("out", 2), [json!({"n": 1}), json!({"n": 1})]);
}

#[test]
fn a_key_keeps_its_type_through_a_join_and_a_repartition_topic_and_no_header_names_a_stale_schema() {
    let rig = Rig::embedded();
    rig.topics(&["in", "out", "left", "right", "pairs"], 1);
    let manifest = "traceContext: [w3c]
        topics:
          in@: { keyFormat: json-value }
          out@: { keyFormat: json-value, format: json }
          pairs@: { keyFormat: json-value }
        parts:
          - { type: stream, name: p, fromTopic: in@, toTopic: out@, keyBy: $by, component: puppet.wasm }
          - { type: join, name: j, left: { fromTopic: left@, on: $id }, right: { fromTopic: right@, on: $id }, toTopic: pairs@ }";
    let _host = rig.application("app", manifest).run();

    let keys = [r#""7""#, "7"];
    let value = json!({"by": 1, "do": [["headers", "__value_schema_id", "stale", "kept", "yes"], ["drop"]]});
    rig.send("in", keys.map(|key| Record { key: Some(key.into()), ..value.clone().into() }));
    for (output, key) in rig.records("out", 2).iter().zip(keys) {
        assert_eq!(output.key, Some(key.into()));
        assert_eq!(output.headers, [("kept".into(), Some("yes".into()))]);
    }

    for side in ["left", "right"] {
        rig.send(side, [json!({"_id": "a", "id": "7"}), json!({"_id": "b", "id": 8})]);
    }
    let mut pair_keys: Vec<_> = rig.records("pairs", 2).into_iter().filter_map(|pair| pair.key).collect();
    pair_keys.sort();
    assert_eq!(pair_keys, [&br#""7""#[..], b"8"]);
}

#[test]
fn a_flood_of_unknown_ids_costs_a_bounded_rate_of_requests_and_a_known_id_one_request() {
    let (rig, registry) = setting();
    let id = registry.register("a", "AVRO", ORDER, &[]);
    let unknown_ids = (1000..1150).chain([2000; 300]);
    rig.send("in", unknown_ids.chain([id; 300]).map(|id| Record::of(framed(id, b"\x02"))));
    let mut none_yet_at = Instant::now();
    let host = rig.application("app", &format!("onError: skip\n{}", manifest(1, "in@: { format: avro }", ""))).run();

    let lookups = |ending: &str| {
        let requests = registry.requests().into_iter();
        requests
            .filter(|request| request.line.starts_with("GET /schemas/ids/") && request.line.ends_with(ending))
            .count()
    };
    let look = || {
        let (now, count) = (Instant::now(), lookups(""));
        if count == 0 {
            none_yet_at = now;
        }
        count
    };
    until(look, |&count| count >= 150);
    // A slow machine only makes this easier to meet.
    assert!(none_yet_at.elapsed().as_millis() >= 149 * 20, "{:?}", none_yet_at.elapsed());

    rig.records("out", 300);
    host.counted("app", &[("p.in", 750), ("p.out", 300)]);
    assert!(lookups("/2000") < 10 && lookups(&format!("/{id}")) == 1, "{:?}", registry.requests());
}

#[test]
fn a_subjects_latest_is_followed_and_kept_through_an_outage() {
    let (rig, registry) = setting();
    let subject = format!("{}-value", rig.name("out"));
    let first = registry.register(&subject, "AVRO", ORDER, &[]);
    rig.configure("kafka.latest.cache.ttl.sec = 1");
    let host = rig.application("app", &manifest(1, "out@: { format: avro }", "")).run();
    let probe = || {
        let count = rig.read("out").len();
        rig.send("in", [json!({"n": 1})]).records("out", count + 1).remove(count).value.unwrap()
    };
    assert_eq!(probe(), framed(first, b"\x02"));

    let second = registry.register(&subject, "AVRO", NOTED_ORDER, &[]);
    until_equal(probe, framed(second, b"\x02\x02-"));

    registry.set(Fault::Status(500));
    host.says(&["WARNING", "app writes on with the schemas that it has", "HTTP 500"]);
    assert_eq!(probe(), framed(second, b"\x02\x02-"));
    assert_eq!(host.application("app")["state"], "running");
}

#[test]
fn a_version_whose_schema_is_refused_does_not_replace_the_old_one_even_if_the_registry_was_down() {
    let (rig, registry) = setting();
    let subject = format!("{}-value", rig.name("out"));
    let writing = |version, schema| manifest(version, &format!("out@: {{ format: avro, {schema} }}"), "");
    rig.write("apps/app/1.avsc", ORDER);
    rig.write("apps/app/2.avsc", NOTED_ORDER);
    let host = rig.application("app", &writing(1, "schema: 1.avsc")).run();
    let first_output = rig.send("in", [json!({"n": 1})]).records("out", 1).remove(0).value;
    registry.refuse(&subject);

    rig.application("app", &writing(2, "schema: 2.avsc"));
    host.says(&["app keeps version 1", "application.yaml:3", "refuses the schema", "HTTP 409"]);
    rig.application("app", &writing(3, "subject: nowhere"));
    host.says(&["app keeps version 1", "has no subject \"nowhere\""]);

    registry.set(Fault::Down);
    rig.application("app", &writing(4, "schema: 2.avsc"));
    host.says(&["app is waiting: the schema registry"]);
    rig.send("in", [json!({"n": 1})]);
    registry.set(Fault::None);
    host.says(&["app rolls back from version 4", "refuses the schema"]);
    assert_eq!(rig.records("out", 2)[1].value, first_output);
    assert_eq!(rig.read("weir.app.dead-letters"), []);
}

#[test]
fn a_version_with_the_same_schema_file_writes_on_through_an_outage_and_one_that_takes_the_latest_waits() {
    let (rig, registry) = setting();
    let with_file = |version, jq| manifest(version, "out@: { format: avro, schema: order.avsc }", jq);
    rig.write("apps/app/order.avsc", ORDER);
    let host = rig.application("app", &with_file(1, "jq: .")).run();
    rig.send("in", [json!({"n": 1})]).records("out", 1);
    let subject = format!("{}-value", rig.name("out"));
    let id = registry.latest(&subject)["id"].as_u64().unwrap() as u32;

    registry.set(Fault::Status(503));
    rig.application("app", &with_file(2, "jq: .n += 1"));
    host.says(&["app swaps version 1"]);
    assert_eq!(rig.send("in", [json!({"n": 1})]).records("out", 2)[1].value, Some(framed(id, b"\x04")));

    // This version may need a schema that is newer than any that the host knows.
    registry.set(Fault::None);
    rig.application("app", &manifest(3, "out@: { format: avro }", "jq: ."));
    host.says(&["app swaps version 2"]);
    let noted_id = registry.register(&subject, "AVRO", NOTED_ORDER, &[]);
    registry.set(Fault::Status(503));
    rig.application("app", &manifest(4, "out@: { format: avro }", "jq: '.note = \"a\"'"));
    host.says(&["app is waiting: the schema registry"]);
    rig.send("in", [json!({"n": 1})]);
    registry.set(Fault::None);
    assert_eq!(rig.records("out", 3)[2].value, Some(framed(noted_id, b"\x02\x02a")));
}

#[test]
fn the_serializers_settings_choose_the_subject_and_the_version() {
    let strategy = "value.subject.name.strategy = io.confluent.kafka.serializers.subject";
    for (settings, expected) in [
        ("auto.register.schemas = false", Ok((1, "\x02"))),
        ("auto.register.schemas = false, use.latest.version = true", Ok((2, "\x02\x02-"))),
        ("auto.register.schemas = false, use.schema.id = 2", Ok((2, "\x02\x02-"))),
        (&format!("{strategy}.RecordNameStrategy"), Ok((1, "\x02"))),
        (&format!("{strategy}.TopicRecordNameStrategy, auto.register.schemas = false"), Err("-Order\"; register it")),
    ] {
        let (rig, registry) = setting();
        let subject = format!("{}-value", rig.name("out"));
        assert_eq!([ORDER, NOTED_ORDER].map(|text| registry.register(&subject, "AVRO", text, &[])), [1, 2]);
        rig.configure(&format!("kafka {{ {settings} }}")).write("apps/app/order.avsc", ORDER);
        let host = rig.application("app", &manifest(1, "out@: { format: avro, schema: order.avsc }", "")).run();
        match expected {
            Ok((id, datum)) => {
                let output = rig.send("in", [json!({"n": 1})]).records("out", 1).remove(0);
                assert_eq!(output.value, Some(framed(id, datum.as_bytes())), "{settings}");
            }
            Err(advice) => drop(host.says(&[advice])),
        }
        assert_eq!(registry.subjects().contains(&"Order".to_owned()), settings.ends_with(".RecordNameStrategy"));
    }
}

#[test]
fn an_address_that_fails_is_passed_over_and_the_registry_is_asked_to_normalize() {
    let (rig, registry) = setting();
    let broken = Registry::start();
    broken.set(Fault::Status(503));
    let urls = json!([broken.url, registry.url]);
    rig.configure(&format!("kafka {{ schema.registry.url = {urls}, normalize.schemas = true }}"));
    rig.write("apps/app/order.avsc", ORDER);
    let _host = rig
        .application("app", &manifest(1, "in@: { format: avro }, out@: { format: avro, schema: order.avsc }", ""))
        .run();
    let id = registry.register("a", "AVRO", ORDER, &[]);

    rig.send("in", [Record::of(framed(id, b"\x02"))]).records("out", 1);
    assert_eq!(broken.requests().len(), 1, "the address that answered is tried first from then on");
    assert!(registry.requests().iter().any(|request| request.line.ends_with("/versions?normalize=true")));
}

#[test]
fn a_host_with_no_registry_says_what_to_set_though_a_check_needs_none() {
    let rig = Rig::embedded();
    rig.topics(&["in", "out"], 1).application("app", &manifest(1, "in@: { format: protobuf }", ""));
    rig.weir(&["check", "apps"]).succeeded();
    rig.run().says(&["application.yaml:3", "set `kafka.schema.registry.url`"]);

    rig.configure(
        "kafka { schema.registry.url = \"http://127.0.0.1:9\", key.subject.name.strategy = RecordNameStrategy }",
    );
    rig.application("app", &manifest(1, "out@: { keyFormat: avro }", ""));
    rig.weir(&["check", "apps"]).failed(2, &["application.yaml:3", "write `keySubject`"]);
}

#[test]
fn a_test_case_is_json_and_goes_through_the_schemas() {
    let rig = Rig::embedded();
    rig.write("apps/app/noted.avsc", NOTED_ORDER);
    rig.write("apps/app/out.proto", "syntax = 'proto3'; message Out { int64 n = 1; string note = 2; bool paid = 3; }");
    let topics = "in@: { format: avro, schema: noted.avsc }, out@: { format: protobuf, schema: out.proto }";
    rig.application("app", &manifest(1, topics, "jq: 'if .n < 0 then .n = 0.5 end'"));
    rig.write("apps/app/test/topics/from/in/1.json", r#"{"n": 1}"#);
    rig.write("apps/app/test/topics/to/out/1.json", r#"{"n": 1, "note": "-", "paid": false}"#);
    rig.weir(&["test", "apps"]).succeeded();

    rig.write("apps/app/test/topics/from/in/2.json", r#"{"n": -1}"#);
    assert_has(&rig.weir(&["test", "apps"]).failed(1, &["1 of 1"]).out, &["dead-lettered", "`n`"]);
    rig.write("apps/app/test/topics/from/in/2.json", r#"{"n": 2} {"n": true}"#);
    rig.weir(&["test", "apps"]).failed(2, &["2.json: message 2 cannot be written", "`n` is a boolean"]);
}
