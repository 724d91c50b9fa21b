//! What earlier releases compiled and stored must go on working. Nothing here may be changed, only added.

use weir_tests::collector::Collector;
use weir_tests::*;

fn unpack(rig: &Rig, name: &str, to: &str) {
    rig.write(to, fixture(&format!("{name}.wasm")));
}

#[test]
fn guests_compiled_for_0_1_0_run() {
    let (rig, collector) = (Rig::embedded(), Collector::start());
    ["puppet", "keeper", "adder", "bare"]
        .into_iter()
        .for_each(|name| unpack(&rig, name, &format!("apps/app/{name}.wasm")));
    unpack(&rig, "converter", "converter.wasm");
    rig.trace().configure(&format!("otlp.http = \"{}\"\nconverter.component = converter.wasm", collector.url));
    rig.topics(&["in", "aside"], 1).aggregate_topics("t", 1).application(
        "app",
        "
        parts:
          - { type: stream, name: p, fromTopic: in@, component: puppet.wasm, routes: { aside: aside@ } }
          - { type: stream, name: k, fromStream: p, component: keeper.wasm, stateful: true, onError: skip }
          - { type: stream, name: b, fromStream: k, component: bare.wasm, toTopic: t-command@ }
          - { type: aggregate, name: a, aggregateType: t, component: adder.wasm, commands: { add: {} } }",
    );
    let steps = json!([
        ["count", "own", 1],
        ["trace", "own", {}],
        ["log", "hello"],
        ["route", "aside", {}],
        ["restamp", 5],
        ["describe"]
    ]);
    let command = json!({"_id": "x", "_type": "t", "_command": "add", "_corr": uuid(), "_jwt": {"sub": "system"}, "user": "u", "amount": 3, "do": steps});
    let host = rig.send("in", [command]).run();
    assert_eq!(rig.values("t-reply", 1)[0]["value"], 3);
    host.counted(
        "app",
        &[
            ("p.in", 1),
            ("p.out", 3),
            ("p.own", 1),
            ("k.in", 2),
            ("k.out", 1),
            ("b.in", 1),
            ("b.out", 1),
            ("a.command.add", 1),
            ("a.event.add", 1),
            ("a.reduced", 1),
        ],
    );
    host.says(&["app [p]: hello"]);
    until_equal(|| collector.received().spans.len(), 9);
}

#[test]
fn records_stored_in_format_1_are_read() {
    use sha2::{Digest, Sha256};
    let hash = |text: &str| Sha256::digest(text)[..16].to_vec();
    let entry = |key: &[&[u8]], value: &[u8]| Record {
        key: Some(key.concat()),
        ..Record::of([&[1][..], &i64::MAX.to_be_bytes(), &i64::MIN.to_be_bytes(), value].concat())
    };
    let begun = || entry(&[b"hpartitions"], &1_i64.to_be_bytes());
    let rig = Rig::embedded();
    rig.topics(&["in", "left", "right", "sums", "pairs", "weir.app.dead-letters"], 1).aggregate_topics("t", 1).application("app", "
        parts:
          - { type: stream, name: k, fromTopic: in@, toTopic: sums@, component: keeper.wasm, stateful: true }
          - { type: join, name: j, left: { fromTopic: left@, on: k }, right: { fromTopic: right@, on: k }, toTopic: pairs@ }
          - { type: aggregate, name: a, aggregateType: t, component: adder.wasm, commands: { add: {} } }");
    rig.topics(&["weir.app.k.changelog", "weir.app.k.repartition", "weir.app.j.changelog", "weir.app.a.changelog"], 1);

    let via =
        [&[1, 0][..], &5_i64.to_be_bytes(), &0_i32.to_be_bytes(), &9_i64.to_be_bytes(), b"\0\0\0\x02in\0\0\0\x03old"]
            .concat();
    rig.send("weir.app.k.changelog", [begun(), entry(&[b"gu"], b"40")]);
    rig.send(
        "weir.app.k.repartition",
        [Record { headers: vec![("weir.via".into(), Some(via))], ..Record::of(r#"{"user":"u","amount":2}"#) }],
    );

    let left = [&7_i64.to_be_bytes()[..], br#"{"_id":"l","k":"x"}"#].concat();
    let large = [entry(&[b"j", &hash("x")], b""), entry(&[b"l", &hash("x"), &hash("\"l\"")], &left)];
    let times = [i64::MAX, i64::MIN, 7].map(i64::to_be_bytes).concat();
    let small = entry(&[b"j", &hash("y")], &[&[1][..], &hash("1"), &times, b"\0\0\0\x09{\"_id\":1}"].concat());
    rig.send("weir.app.j.changelog", [begun(), small].into_iter().chain(large));
    let facts =
        [("format", "1"), ("part", "j"), ("side", "right"), ("topic", "right"), ("partition", "0"), ("offset", "3")];
    let headers = facts.map(|(name, value)| (format!("weir.{name}").into(), Some(value.into()))).into();
    rig.send("weir.app.dead-letters", [Record { headers, ..Record::of(r#"{"k":"x"}"#) }]);

    let applied = r#"{"_command":"add","_corr":"c","_id":"x","_jwt":{"sub":"system"},"_type":"t","amount":1}"#;
    let state = entry(&[b"s", &hash("x")], br#"{"_id":"x","_type":"t","_seq":6,"value":10}"#);
    rig.send("weir.app.a.changelog", [begun(), state, entry(&[b"c", &hash(applied)], &5_i64.to_be_bytes())]);
    rig.send(
        "t-command",
        [applied.into(), applied.replace(":1}", ":5}")]
            .map(|text: String| Record { timestamp: Some(5), ..Record::of(text) }),
    );

    let _host = rig.run();
    let sum = rig.records("sums", 1).remove(0);
    assert_eq!((&sum.json()["sum"], sum.key, sum.timestamp), (&json!(42), Some("old".into()), Some(5)));
    let reply = rig.values("t-reply", 1).remove(0);
    assert_eq!([&reply["_seq"], &reply["value"]], [7, 15]);
    rig.weir(&["replay", "app"]).succeeded();
    assert_eq!(rig.values("pairs", 1), [json!({"_id": "x", "left": {"_id": "l", "k": "x"}, "right": {"k": "x"}})]);
    rig.send("left", [json!({"k": "y"})]);
    assert_eq!(rig.values("pairs", 2)[1], json!({"_id": "y", "left": {"k": "y"}, "right": {"_id": 1}}));
}
