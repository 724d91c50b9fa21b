//! Tables, and joins with them, in a running host.

use weir_tests::trace_context::{OutsideSpan, span_of, way_to};
use weir_tests::*;

const TABLE: &str = "{ type: table, name: customers, fromTopic: customers@ }";

fn rig() -> Rig {
    let rig = Rig::embedded();
    rig.topics(&["customers", "payments", "out"], 1);
    rig
}

/// A manifest whose join `j` has this kind, and looks up the table `customers` among these other parts.
fn manifest(version: usize, kind: &str, other_parts: &str) -> String {
    let sides = "left: { fromTopic: payments@, on: $customer }, right: { table: customers }";
    format!(
        "version: '{version}'\nparts: [{other_parts}, {{ type: join, name: j, kind: {kind}, {sides}, toTopic: out@ }}]"
    )
}

fn tombstone(key: &str) -> Record {
    Record { key: Some(key.into()), ..Record::default() }
}

/// Sends a payment, and gives the `right` of its pair.
fn look_up(rig: &Rig, customer: &str) -> Value {
    let count = rig.read("out").len();
    rig.send("payments", [json!({"customer": customer})]).values("out", count + 1)[count]["right"].take()
}

#[test]
fn each_message_gives_at_most_one_pair_and_a_change_of_the_table_gives_none() {
    let rig = rig();
    let inner = "{ type: join, name: i, left: { fromTopic: payments@, on: $customer }, right: { table: customers } }";
    let after = "{ type: merge, name: m, fromStreams: [i], toTopic: known@ }";
    rig.topics(&["known"], 1).application("app", &manifest(1, "left", &format!("{TABLE}, {inner}, {after}")));

    let rows = [json!({"_id": "7", "v": 1}), json!({"_id": "7", "v": 2}), json!({"_id": "gone"}), json!({"no": "key"})];
    rig.send("customers", rows).send("customers", [tombstone("gone"), Record::of("not JSON")]);
    let corr = uuid();
    let payments = [json!({"customer": 7, "_corr": corr}), json!({"customer": "gone"}), json!({"_id": "own"})];
    rig.send("payments", payments.clone()).send("payments", [tombstone("p"), Record::of("{")]);
    let host = rig.run();

    let [known, gone, without] = payments;
    let pair = json!({"_id": "7", "left": known, "right": {"_id": "7", "v": 2}, "_corr": corr});
    assert_eq!(rig.values("known", 1), std::slice::from_ref(&pair));
    let pairs = rig.records("out", 3);
    let unmatched =
        [json!({"_id": "gone", "left": gone, "right": null}), json!({"_id": null, "left": without, "right": null})];
    assert_eq!(Vec::from_iter(pairs.iter().map(Record::json)), [[pair].as_slice(), &unmatched].concat());
    assert_eq!(Vec::from_iter(pairs.into_iter().map(|pair| pair.key.unwrap())), [&b"7"[..], b"gone", b"own"]);
    assert_eq!(rig.records("weir.app.dead-letters", 2)[0].value, Some(b"{".into()));

    rig.send("customers", [json!({"_id": "7", "v": 3})]);
    let of_table = [("customers.put", 4), ("customers.delete", 1), ("m.merged", 1)];
    let of_joins = [("j.left.in", 4), ("j.left.out", 1), ("j.left.unmatched", 2), ("i.left.in", 4), ("i.left.out", 1)];
    host.counted("app", &[&of_table[..], &of_joins].concat());
    assert_eq!(host.metric("weir_records_skipped_total", &[r#"part="customers""#]), 2);
    assert_eq!(host.metric("weir_records_filtered_total", &[r#"part="i""#]), 2);
    host.says(&["partition 0, offset 5 is skipped", "not a JSON object"]);
}

#[test]
fn a_pair_continues_its_message_s_trace_and_links_to_the_span_that_wrote_its_row() {
    let rig = rig();
    rig.trace().configure("traceContext = [w3c, new]").application("app", &manifest(1, "inner", TABLE));
    let [row, payment] = [(); 2].map(|()| OutsideSpan::random());
    rig.send("customers", [row.sends(json!({"_id": "traced"})), json!({"_id": "untraced"}).into()]);
    let _host = rig.send("payments", ["traced", "untraced"].map(|id| payment.sends(json!({"customer": id})))).run();

    let events = rig.values("traces", 4);
    let links = [json!([{"traceId": row.trace_id, "spanId": row.span_id}]), Value::Null];
    for (pair, links) in rig.records("out", 2).iter().zip(links) {
        let span_id = span_of(pair);
        let way = vec!["j.left.in".to_owned(), "j.left.out".to_owned()];
        assert_eq!(way_to(&events, &span_id), (way, Some(payment.span_id.clone())));
        assert_eq!(events.iter().find(|event| event["spanId"] == span_id).unwrap()["links"], links);
    }
}

#[test]
fn a_swap_adds_re_keys_and_removes_a_table_and_loads_only_what_has_changed() {
    let rig = rig();
    let row = json!({"_id": "c", "mail": "c@example.com"});
    let host = rig.send("customers", [row.clone()]).application("app", &manifest(1, "left", TABLE)).run();
    assert_eq!(look_up(&rig, "c"), row);

    let swap_to = |version, parts: &str| {
        rig.application("app", &manifest(version, "left", parts));
        host.says(&["swaps", &format!("for version {version}")]);
    };
    let loads = || host.log().matches("loads all of").count();

    swap_to(
        2,
        &format!("{{ type: table, name: other, fromTopic: customers@ }}, {}", TABLE.replace('}', ", staleness: 1h }")),
    );
    host.says(&["the table `other` of app is loaded"]);
    assert_eq!((look_up(&rig, "c"), loads()), (row.clone(), 2));

    swap_to(3, &TABLE.replace('}', ", on: $mail }"));
    assert_eq!([look_up(&rig, "c"), look_up(&rig, "c@example.com")], [Value::Null, row]);
    assert_eq!((loads(), host.metric("json_streams_starts_total", &[])), (3, 1));

    // A change of graph restarts the workers, and leaves the table as it is.
    let filter = r#"'lookup("customers"; ._id) // empty'"#;
    let keyed = format!("{{ type: stream, name: s, fromStream: j, keyBy: $_id, tables: [customers], jq: {filter} }}");
    rig.application("app", &manifest(4, "left", &format!("{}, {keyed}", TABLE.replace('}', ", on: $mail }"))));
    host.says(&["restarts with version 4"]);
    assert_eq!((&look_up(&rig, "c@example.com")["_id"], loads()), (&json!("c"), 3));
    until_equal(|| host.counts("app").remove("s.out"), Some(1));
}

#[test]
fn a_version_that_is_rolled_back_gives_its_records_to_the_one_before_with_that_one_s_table() {
    let rig = rig();
    let row = json!({"_id": "c"});
    let with_end = |version, table: &str, filter: &str| {
        let end = format!("{{ type: stream, name: s, fromStream: j, onError: stop, jq: '{filter}' }}");
        manifest(version, "left", &format!("{table}, {end}"))
    };
    let host = rig.send("customers", [row.clone()]).application("app", &with_end(1, TABLE, ".")).run();
    assert_eq!(look_up(&rig, "c"), row);

    rig.application("app", &with_end(2, &TABLE.replace('}', ", on: $missing }"), ".right // error(\"no row\")"));
    host.says(&["swaps", "for version 2"]);
    let later = json!({"_id": "later"});
    assert_eq!(look_up(rig.send("customers", [later.clone()]), "later"), later);
    host.says(&["rolls back from version 2"]);
}

#[test]
fn a_guest_behind_a_repartition_topic_finds_rows_and_so_does_its_timer() {
    let rig = rig();
    let stream = "fromTopic: payments@, toTopic: out@, stateful: true, tables: [customers], component: alarm.wasm";
    rig.application("app", &format!("parts: [{TABLE}, {{ type: stream, name: s, {stream} }}]"));
    let lookup = json!(["lookup", "customers", "c"]);
    rig.send("payments", [json!({"_id": "p", "do": [lookup, ["after", "t", 0, {"do": [lookup]}]]})]);
    let _host = rig.send("customers", [json!({"_id": "c"})]).run();

    let row = json!({"row": {"_id": "c"}});
    let outputs = rig.values("out", 3);
    assert_eq!([&outputs[0], &outputs[1]["fired"], &outputs[2]], [&row, &json!("t"), &row]);
}

#[test]
fn a_table_that_waits_for_the_registry_holds_back_only_its_own_lookups_and_says_why() {
    let (rig, registry) = (rig(), Registry::start());
    let schema = r#"{"type":"record","name":"Customer","fields":[{"name":"n","type":"int"}]}"#;
    let id = registry.register("customers-value", "AVRO", schema, &[]);
    let copy = "{ type: merge, name: m, fromTopics: [in@], toTopic: copies@ }";
    let manifest = manifest(1, "left", &format!("{TABLE}, {copy}")) + "\ntopics: { customers@: { format: avro } }";
    rig.configure(&registry.config()).topics(&["in", "copies"], 1).application("app", &manifest);

    registry.set(Fault::Status(503));
    rig.send("customers", [Record::of([&[0], &id.to_be_bytes()[..], &[14]].concat())]);
    let host = rig.send("payments", [json!({"customer": "k"})]).run();
    host.reaches("app", "waiting")
        .says(&["the table `customers` is not up to date", &format!("needs the schema {id}")]);
    rig.send("in", [json!({})]).records("copies", 1);
    assert!(rig.read("out").is_empty());

    registry.set(Fault::None);
    assert_eq!(rig.values("out", 1)[0]["right"], json!({"n": 7}));
    host.reaches("app", "running");
}

#[test]
fn with_on_error_stop_a_bad_row_stops_the_application_until_a_version_skips_it() {
    let rig = rig();
    rig.application("app", &manifest(1, "left", &TABLE.replace('}', ", onError: stop }")));
    let host = rig.send("customers", [Record::of("[]"), json!({"_id": "c"}).into()]).run();
    host.reaches("app", "stopped").says(&["part `customers` failed at", "offset 0 (onError: stop)"]);

    rig.application("app", &manifest(2, "left", TABLE));
    assert_eq!(look_up(&rig, "c"), json!({"_id": "c"}));
}

#[test]
fn weir_check_lists_a_table_s_topic_and_refuses_tables_alone() {
    let rig = rig();
    let own = "{ type: table, name: pairs, fromTopic: out@ }";
    rig.application("app", &manifest(1, "left", &format!("{TABLE}, {own}")));
    let listed = rig.weir(&["check", "--topics", "apps"]).succeeded().out;
    for (topic, expected) in [("customers", "read"), ("out", "read,write")] {
        let lines = listed.lines().filter(|line| line.contains(&format!(" {} ", rig.name(topic))));
        assert_eq!(Vec::from_iter(lines.map(|line| line.split_whitespace().nth(2).unwrap())), [expected]);
    }

    rig.application("app", &format!("parts: [{TABLE}]"));
    rig.weir(&["check", "apps"]).failed(2, &["application.yaml:3", "a table does nothing by itself"]);
}
