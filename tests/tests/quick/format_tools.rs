//! `weir produce`, `weir consume` and the console, on topics that are not JSON.

use weir_tests::*;

const ORDER: &str = r#"{"type":"record","name":"Order","fields":[{"name":"n","type":"int"}]}"#;

fn setting() -> (Rig, Registry) {
    let (rig, registry) = (Rig::embedded(), Registry::start());
    rig.configure(&registry.config()).topics(&["in", "out"], 1);
    rig.write("order.avsc", ORDER);
    (rig, registry)
}

/// Runs a command, given as words, on a topic.
fn weir(rig: &Rig, words: &str, topic: &str, input: &str) -> Finished {
    let mut command = rig.command(&words.split(' ').collect::<Vec<_>>());
    Finished::of(command.arg(rig.name(topic)), input.as_bytes())
}

fn framed(id: u32, datum: &[u8]) -> Vec<u8> {
    [&[0], &id.to_be_bytes()[..], datum].concat()
}

fn keyed(key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) -> Record {
    Record { key: Some(key.into()), ..Record::of(value) }
}

fn latest_id(registry: &Registry, subject: &str) -> u32 {
    registry.latest(subject)["id"].as_u64().unwrap() as u32
}

#[test]
fn consume_recognises_every_recorded_record() {
    let (rig, registry) = setting();
    let vectors = registry.load_vectors();
    let records = vectors["records"].as_array().unwrap();
    let bytes = |half: &Value| half["hex"].as_str().map(|text| hex::decode(text).unwrap());
    let to_record = |record: &Value| {
        let headers = record["headers"].as_array().into_iter().flatten();
        let headers = headers.map(|header| (header["name"].as_str().unwrap().into(), bytes(header))).collect();
        Record { key: bytes(&record["key"]), value: bytes(&record["value"]), headers, ..Record::default() }
    };
    rig.send("in", records.iter().map(to_record));

    let lines = weir(&rig, "consume --envelope", "in", "").succeeded().lines();
    assert_eq!(lines.len(), records.len());
    assert!(lines.iter().all(|line| line.get("error").or(line.get("keyError")).is_none()), "{lines:?}");
    let printed = |name: &str| {
        let line = &lines[records.iter().position(|record| record["name"] == name).unwrap()];
        json!([line["key"], line["value"]])
    };
    assert_eq!(printed("avro-top-level"), json!(["-300", {"value": "3q2+7w=="}]));
    assert_eq!(printed("avro-guid-header"), json!([null, {"gate": 0, "code": "PX-2041"}]));
    assert_eq!(printed("proto-second-message")[0], r#"{"plate":"1-ABC-234"}"#);
    assert_eq!(printed("proto-guid-header")[1], json!({"plate": "2-XYZ-901", "doors": []}));
    assert_eq!(printed("json-schema-reference")[1]["place"], json!({"town": "Évora"}));
    assert_eq!(printed("tombstone"), json!(["dock", null]));
}

#[test]
fn what_consume_cannot_decode_is_reported_and_the_rest_is_printed() {
    let (rig, registry) = setting();
    let id = registry.register("a", "AVRO", ORDER, &[]);
    let mut key_in_header = keyed("\x0a", framed(id, b"\x04"));
    key_in_header.headers.push(("__key_schema_id".into(), Some(framed(id, b""))));
    rig.send("in", [keyed(framed(999, b"\x02"), framed(999, b"\x02")), Record::of(framed(id, b"")), key_in_header]);

    let plain = weir(&rig, "consume", "in", "").succeeded();
    assert_eq!(plain.lines(), [json!({"n": 2})]);
    assert_has(&plain.err, &["offset 0 is not readable", "999", "offset 1 is Avro that ends too soon"]);
    let envelopes = weir(&rig, "consume --envelope", "in", "").succeeded().lines();
    assert_has(envelopes[0]["keyError"].as_str().unwrap(), &["999"]);
    assert_eq!(envelopes[2]["key"], r#"{"n":5}"#);
}

#[test]
fn without_a_registry_the_commands_say_what_to_set() {
    let rig = Rig::embedded();
    rig.topics(&["in"], 1).send("in", [Record::of(framed(7, b"\x02"))]);
    assert_has(&weir(&rig, "consume", "in", "").succeeded().err, &["framed", "`kafka.schema.registry.url`"]);
    for command in ["consume --format avro", "produce --key-format protobuf"] {
        weir(&rig, command, "in", "{}").failed(2, &["--registry", "`kafka.schema.registry.url`"]);
    }
}

#[test]
fn a_key_that_is_a_long_is_printed_whatever_the_registry_does() {
    let (rig, registry) = setting();
    let id = registry.register("a", "AVRO", ORDER, &[]);
    // They read as no id, as an id whose schema does not fit, and as an unknown id.
    let numbers = [7, i64::from(id) << 24, 0x0102_0304_0506];
    rig.send("in", numbers.map(|number| keyed(number.to_be_bytes(), "{}")));

    let as_text = numbers.map(|number| String::from_utf8_lossy(&number.to_be_bytes()).into_owned());
    for fault in [Fault::None, Fault::Down] {
        registry.set(fault);
        let lines = weir(&rig, "consume --envelope", "in", "").succeeded().lines();
        assert_eq!((field(&lines, "key"), field(&lines, "keyError")), (json!(as_text), json!([null, null, null])));
    }
    let lines = weir(&rig, "consume --envelope --key-format long", "in", "").succeeded().lines();
    assert_eq!(field(&lines, "key"), json!(numbers.map(|number| number.to_string())));
}

#[test]
fn a_registry_that_does_not_answer_ends_the_command() {
    let (rig, registry) = setting();
    let id = registry.register("a", "AVRO", ORDER, &[]);
    rig.send("in", [Record::of("{}"), Record::of(framed(id, b"\x02"))]);

    for fault in [Fault::Down, Fault::Status(401), Fault::Hanging] {
        registry.set(fault);
        let pieces = ["the schema registry", "--registry"];
        std::thread::scope(|scope| {
            let mut produce = rig.command(&["produce", "--format", "avro", &rig.name("out")]);
            scope.spawn(move || Finished::of(&mut produce, b"{}").failed(1, &pieces));
            assert_eq!(weir(&rig, "consume --follow", "in", "").failed(1, &pieces).out, "{}\n");
        });
    }
    assert_eq!(weir(&rig, "consume --format bytes", "in", "").succeeded().lines().len(), 2);
    assert!(rig.read("out").is_empty());
}

#[test]
fn formats_that_need_no_registry_go_in_and_out() {
    let rig = Rig::embedded();
    rig.write("order.avsc", ORDER);
    rig.write("two.proto", "syntax = 'proto3'; message A {} message B { int32 n = 1; }");
    let cases: [(&str, &str, &[u8]); 7] = [
        ("text", r#"{"value":"<é>"}"#, "<é>".as_bytes()),
        ("bytes", r#"{"value":"+/8="}"#, b"\xfb\xff"),
        ("json-value", r#"{"value":[1.10]}"#, b"[1.10]"),
        ("long", r#"{"value":300}"#, b"\0\0\0\0\0\0\x01\x2c"),
        ("int", r#"{"value":-1}"#, b"\xff\xff\xff\xff"),
        ("avro --schema order.avsc --framing none", r#"{"n":1}"#, b"\x02"),
        ("protobuf --schema two.proto --message B --framing none", r#"{"n":1}"#, b"\x08\x01"),
    ];
    for (index, (flags, line, bytes)) in cases.into_iter().enumerate() {
        let topic = format!("t{index}");
        rig.topics(&[&topic], 1);
        weir(&rig, &format!("produce --format {flags}"), &topic, line).succeeded();
        assert_eq!(rig.records(&topic, 1)[0].value.as_deref(), Some(bytes), "{flags}");
        assert_eq!(weir(&rig, &format!("consume --format {flags}"), &topic, "").succeeded().out.trim_end(), line);
    }
}

#[test]
fn produce_registers_a_schema_with_its_imports_or_takes_a_subjects_latest() {
    let (rig, registry) = setting();
    rig.write("shop/line.proto", "syntax = 'proto3'; message Line { int32 n = 1; }");
    rig.write("shop/order.proto", "syntax = 'proto3'; import 'shop/line.proto'; message Order { Line line = 1; }");
    rig.write("elsewhere/n.json", r#"{"type":"integer"}"#);
    rig.write("elsewhere/order.json", r#"{"type":"object","properties":{"n":{"$ref":"n.json"}}}"#);
    rig.write("key.avsc", r#""string""#);
    let latest = registry.register("orders", "AVRO", ORDER, &[]);

    let keys = "--key-format avro --key-schema key.avsc";
    let flags = format!("produce --format protobuf --schema shop/order.proto {keys}");
    weir(&rig, &flags, "in", r#"{"_id":"7","line":{"n":1}}"#).succeeded();
    let flags =
        format!("produce --format json-schema --subject j --schema {}", rig.path("elsewhere/order.json").display());
    weir(&rig, &flags, "in", r#"{"n":2}"#).succeeded();
    let flags = "produce --format avro --subject orders --unknown-fields drop --key m --key-format int";
    weir(&rig, flags, "in", r#"{"n":3,"m":4}"#).succeeded();

    let [key, value] = ["key", "value"].map(|half| latest_id(&registry, &format!("{}-{half}", rig.name("in"))));
    let written: Vec<_> = rig.records("in", 3).into_iter().map(|record| (record.key, record.value.unwrap())).collect();
    assert_eq!(written[0], (Some(framed(key, b"\x027")), framed(value, b"\0\x0a\x02\x08\x01")));
    assert_eq!(written[1], (None, framed(latest_id(&registry, "j"), br#"{"n":2}"#)));
    assert_eq!(written[2], (Some(vec![0, 0, 0, 4]), framed(latest, b"\x06")));
    let expected = [json!({"line": {"n": 1}}), json!({"n": 2}), json!({"n": 3})];
    assert_eq!(weir(&rig, "consume", "in", "").succeeded().lines(), expected);
}

#[test]
fn produce_names_the_line_and_the_field_that_do_not_fit_and_the_flag_that_is_wrong() {
    let (rig, registry) = setting();
    let produce = |flags: &str, input| weir(&rig, &format!("produce {flags}"), "in", input);
    produce("--format avro --schema order.avsc", "{\"n\":1}\n\n{\"n\":[]}\n{\"n\":3}")
        .failed(1, &["line 3 does not fit: `n` is an array", "written before it: 1."]);
    produce("--key-format int", r#"{"_id":"a"}"#).failed(1, &["line 1 does not fit: its key"]);
    produce("--envelope", r#"{"n":1}"#).failed(1, &["line 1 has no `value`"]);
    produce("--envelope", r#"{"value":7}"#).failed(1, &["line 1 has a `value` that is not a JSON object"]);

    produce("--key-schema order.avsc", "").failed(2, &["`--key-schema` needs `--key-format`"]);
    produce("--format avro --framing none", "").failed(2, &["`--framing none` needs a file in `--schema`"]);
    produce("--format avro --schema absent.avsc", "").failed(2, &["cannot read absent.avsc"]);
    produce("--format avro --subject absent", "{}").failed(1, &["the schema registry", "absent"]);
    registry.refuse("closed");
    produce("--format avro --schema order.avsc --subject closed", "{}").failed(1, &["the schema registry", "closed"]);
    rig.records("in", 1);
}

#[test]
fn envelopes_carry_keys_headers_times_and_tombstones_from_one_topic_to_another() {
    let (rig, registry) = setting();
    let produce = "produce --envelope --format avro --schema order.avsc --key-format avro --key-schema order.avsc";
    let input = r#"{"key":{"n":1},"value":{"n":2},"timestamp":1798617600000,"headers":[["a","b"],["c",null]]}
        {"key":{"n":1},"value":null,"headers":[["__value_schema_id","stale"]]}"#;
    weir(&rig, produce, "in", input).succeeded();

    let records = rig.records("in", 2);
    let key = framed(latest_id(&registry, &format!("{}-key", rig.name("in"))), b"\x02");
    assert_eq!((&records[1].key, &records[1].value, records[1].headers.len()), (&Some(key), &None, 0));
    assert_eq!((records[0].timestamp, records[0].header("a")), (Some(1_798_617_600_000), "b".into()));

    let printed = weir(&rig, "consume --envelope", "in", "").succeeded().out;
    weir(&rig, produce, "out", &printed).succeeded();
    assert_eq!(weir(&rig, "consume --envelope", "out", "").succeeded().out, printed);
}

fn console(host: &Host, path: &str) -> Value {
    serde_json::from_slice(&http().get(host.url(path)).send().unwrap().bytes().unwrap()).unwrap_or_default()
}

/// The value that the console shows for each dead letter and why it is not decoded, in the order of their offsets.
fn dead_letters(host: &Host) -> Vec<Value> {
    let mut rows = console(host, "/api/dead-letters/app").as_array().cloned().unwrap_or_default();
    rows.sort_by_key(|row| row["origin"].to_string());
    rows.iter().map(|row| json!([row["value"], row["undecoded"]])).collect()
}

#[test]
fn the_console_decodes_dead_letters_by_their_topics_format_and_shows_the_formats() {
    let (rig, registry) = setting();
    let id = registry.register("a", "AVRO", ORDER, &[]);
    rig.write("apps/app/order.avsc", ORDER);
    let topics = "topics: { in@: { format: avro, schema: order.avsc, framing: none, keyFormat: long } }";
    let parts = "parts: [{ type: stream, name: p, fromTopic: in@, toTopic: out@, jq: . }]";
    let host = rig.application("app", &format!("{topics}\n{parts}")).run();
    // No key is a long.
    rig.send("in", [Record::of("\x02"), Record::of(framed(id, b"\x04")), Record::of("<b>")]);
    rig.records("weir.app.dead-letters", 3);

    let expected = [json!([r#"{"n":1}"#, null]), json!([r#"{"n":2}"#, null])];
    until(|| dead_letters(&host), |rows| rows.len() == 3 && rows[..2] == expected);
    let text = &dead_letters(&host)[2];
    assert_eq!(text[0], "<b>");
    assert_has(text[1].as_str().unwrap(), &["not decoded, since it is Avro"]);

    let shown = &console(&host, "/api/overview")["applications"][0]["topics"];
    assert_eq!(*shown, json!([{"name": rig.name("in"), "format": "avro", "keyFormat": "long"}]));
}

#[test]
fn the_console_answers_while_the_registry_does_not_and_says_why() {
    let (rig, registry) = setting();
    let id = registry.register("a", "AVRO", ORDER, &[]);
    registry.set(Fault::Hanging);
    let host = rig.stream("jq: .").run();
    rig.send("in", [Record::of(framed(id, b"\x02")), Record::of("plain text")]);
    rig.records("weir.app.dead-letters", 2);

    // A request to the registry is still open, or the reason would be its timeout.
    let waiting = json!("The value is not decoded, since the schema registry has not answered yet.");
    until(|| dead_letters(&host), |rows| rows.len() == 2 && rows[0][1] == waiting);

    registry.set(Fault::None);
    until_equal(|| dead_letters(&host), vec![json!([r#"{"n":1}"#, null]), json!(["plain text", null])]);
}
