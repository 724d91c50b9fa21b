//! What an aggregate does with each kind of command.

use sha2::{Digest, Sha256};
use weir_tests::*;

/// A command for the instance `A`. `fields` are added to it, or replace its own.
fn command(name: &str, fields: Value) -> Value {
    let mut command = json!({"_id": "A", "_type": "t", "_command": name, "_corr": uuid(), "_jwt": {"sub": "ann"}});
    command.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap());
    command
}

fn rig() -> Rig {
    let rig = Rig::embedded();
    rig.trace().aggregate_topics("t", 1).topics(&["seen"], 1).application(
        "app",
        "
        parts:
          - { type: stream, name: s, fromStream: t-event, toTopic: seen@ }
          - type: aggregate
            name: p
            aggregateType: t
            component: adder.wasm
            commands: { add: {}, double: { reducer: '.state | .value *= 2' }, crash: { reducer: 'error(\"oh no\")' } }",
    );
    rig
}

/// A changelog record in format 1: the format, an expiry of never in two numbers, and the value.
fn changelog_record(key: Vec<u8>, value: &[u8]) -> Record {
    let entry = [&[1][..], &i64::MAX.to_be_bytes(), &i64::MIN.to_be_bytes(), value].concat();
    Record { key: Some(key), ..Record::of(entry) }
}

/// Gives the part these instances, as the first release stored them.
fn store(rig: &Rig, states: &[Value]) {
    let partition_count = 1_i64;
    let mut records = vec![changelog_record("hpartitions".into(), &partition_count.to_be_bytes())];
    for state in states {
        let id_hash = Sha256::digest(state["_id"].as_str().unwrap());
        let key = [&b"s"[..], &id_hash[..16]].concat();
        records.push(changelog_record(key, state.to_string().as_bytes()));
    }
    rig.topics(&["weir.app.p.changelog"], 1).send("weir.app.p.changelog", records);
}

fn patch(operation: &str, path: &str, value: Value) -> Value {
    command("patch", json!({"_ops": [{"op": operation, "path": path, "value": value}]}))
}

#[test]
fn a_change_gives_all_four_outputs() {
    let rig = rig();
    let commands = [
        command("put", json!({"value": 1, "_corr": uuid().to_uppercase(), "_languages": ["nl"]})),
        command("add", json!({"amount": 2, "_seq": 0, "_id": "a"})),
        command("double", json!({"_seq": -1})),
        command(
            "patch",
            serde_json::from_str(
                r#"{"_ops": [{"op": "add", "path": "/big", "value": 123456789012345678901234567890}]}"#,
            )
            .unwrap(),
        ),
        command("delete", json!({})),
    ];
    let host = rig.send("t-command", commands.iter().map(|command| Record::of(command.to_string()))).run();
    let [events, full, states, replies] =
        ["t-event", "t-event-full", "t-aggregate", "t-reply"].map(|topic| rig.values(topic, 5));
    assert_eq!((field(&states, "_seq"), field(&states, "value")), (json!([0, 1, 2, 3, 4]), json!([1, 3, 6, 6, 6])));
    assert_eq!(
        (states[4]["big"].to_string(), &states[4]["_deleted"]),
        ("123456789012345678901234567890".into(), &json!(true))
    );
    assert_eq!(replies, states);
    assert_eq!(rig.values("seen", 5), events);
    assert!(rig.read("t-event").iter().all(|record| record.key == Some("a".into())));

    let corr = commands[0]["_corr"].as_str().unwrap().to_lowercase();
    let time = &events[0]["_timestamp"];
    let mut event = json!({"_id": "a", "_type": "t", "_corr": corr, "_command": "put", "_seq": 0, "_timestamp": time, "_jwt": {"sub": "ann"},
        "_languages": ["nl"], "_ops": [{"op": "add", "path": "/value", "value": 1}]});
    assert_eq!(events[0], event);
    let mut state = json!({"_id": "a", "_type": "t", "_corr": corr, "_seq": 0, "_timestamp": time, "value": 1, "_languages": ["nl"]});
    event["_before"] = json!({"_id": "a", "_type": "t"});
    event["_after"] = state.clone();
    state["_jwt"] = json!({"sub": "ann"});
    assert_eq!((&full[0], &states[0], &full[1]["_before"]), (&event, &state, &event["_after"]));
    let counts = until(|| host.counts("app"), |counts| counts.len() == 13);
    for name in ["put", "add", "double", "patch", "delete"] {
        assert_eq!(counts[&format!("p.command.{name}")], 1, "{name}");
        assert_eq!(counts[&format!("p.event.{name}")], 1, "{name}");
    }
}

#[test]
fn a_command_that_changes_nothing_is_counted_and_answered_by_its_case() {
    let rig = rig();
    let first = command("put", json!({"value": 1, "_acl": {"write": ["ann"]}}));
    let reordered: Value =
        first.as_object().unwrap().iter().rev().map(|(name, value)| (name.clone(), value.clone())).collect();
    let invalid = [
        command("add", json!({"_id": null})),
        command("add", json!({"_type": "other"})),
        command("made-up", json!({})),
        command("add", json!({"amount": 1, "_seq": 5})),
        command("add", json!({"amount": 1, "_jwt": {"sub": "eve"}})),
        command("add", json!({"then": "reject"})),
        command("add", json!({"then": "fail"})),
        command("add", json!({"then": "panic"})),
        command("crash", json!({})),
        command("patch", json!({"_ops": [{"op": "remove", "path": "/absent"}]})),
    ];
    rig.send("t-command", [first, reordered, command("add", json!({"amount": 0}))].into_iter().chain(invalid.clone()));
    let host = rig.send("t-command", [Record { value: None, ..Record::of("") }]).run();
    host.counted(
        "app",
        &[
            ("p.command.put", 2),
            ("p.event.put", 1),
            ("p.command.add", 8),
            ("p.invalid-command.add", 7),
            ("p.reduced", 2),
            ("p.command.unknown", 1),
            ("p.invalid-command.unknown", 1),
            ("p.command.crash", 1),
            ("p.invalid-command.crash", 1),
            ("p.command.patch", 1),
            ("p.invalid-command.patch", 1),
            ("s.in", 1),
            ("s.out", 1),
        ],
    );
    assert_eq!(
        [host.metric("weir_records_duplicate_total", &[]), host.metric("weir_records_tombstone_total", &[])],
        [1, 1]
    );

    let replies = rig.values("t-reply", 7).split_off(1);
    for (reply, command) in replies.iter().zip(&invalid[4..]) {
        assert_eq!(reply["_error"], true);
        assert_eq!(reply["_corr"], command["_corr"]);
    }
    assert_eq!(
        [&replies[0]["_statusCode"], &replies[0]["message"], &replies[1]["errors"]],
        [&json!(403), &json!("Forbidden"), &json!([{"code": "TOLD"}])]
    );
    for (reply, cause) in replies[2..].iter().zip(["told to fail", "told to panic", "oh no", "/absent"]) {
        assert_has(reply["exception"].as_str().unwrap(), &[cause]);
    }
    let traces = rig.read("traces").iter().map(Record::json).collect::<Vec<_>>();
    let payloads: Vec<_> = (traces.iter().filter(|trace| trace["name"] != "dead-letter"))
        .filter_map(|trace| trace.get("payload").cloned())
        .collect();
    assert!(
        payloads.len() == invalid.len() && invalid.iter().all(|command| payloads.contains(command)),
        "{payloads:?}"
    );
    assert_eq!(rig.values("weir.app.dead-letters", 3), invalid[..3]);
}

#[test]
fn a_command_is_a_duplicate_only_within_an_hour_of_record_time() {
    let rig = rig();
    let again = command("add", json!({"amount": 1})).to_string();
    let _host = rig
        .send(
            "t-command",
            [1000, 3_601_000, 3_601_001].map(|time| Record { timestamp: Some(time), ..Record::of(again.clone()) }),
        )
        .run();
    assert_eq!(
        rig.records("t-aggregate", 2).iter().map(|record| record.timestamp.unwrap()).collect::<Vec<_>>(),
        [1000, 3_601_001]
    );
}

#[test]
fn the_command_after_a_deletion_meets_a_new_instance() {
    let rig = rig();
    let put = || command("put", json!({"value": 100, "owner": "ann", "_acl": {"write": ["ann"]}}));
    let add = || command("add", json!({"amount": 5, "_jwt": {"sub": "bob"}}));
    let deletions = [command("delete", json!({})), patch("add", "/_deleted", json!(true))];
    let _host = rig.send("t-command", deletions.into_iter().flat_map(|deletion| [put(), deletion, add()])).run();
    let states = rig.values("t-reply", 6);
    let full = rig.values("t-event-full", 6);
    assert_eq!(field(&states, "value"), json!([100, 100, 5, 100, 100, 5]));
    assert_eq!(field(&states, "_deleted"), json!([null, true, null, null, true, null]));
    assert_eq!(field(&states, "owner"), json!(["ann", "ann", null, "ann", "ann", null]));
    assert_eq!(field(&states, "_seq"), json!([0, 1, 0, 1, 2, 0]));
    assert_eq!(full[2]["_before"], json!({"_id": "a", "_type": "t"}));
}

#[test]
fn an_instance_that_the_first_release_stored_as_deleted_is_new() {
    let rig = rig();
    let state = |id, is_deleted| json!({"_id": id, "_type": "t", "_seq": 1, "value": 100, "_deleted": is_deleted});
    store(&rig, &[state("a", true), state("b", false)]);
    let _host = rig.send("t-command", ["a", "b"].map(|id| command("add", json!({"_id": id, "amount": 5})))).run();
    let replies = rig.values("t-reply", 2);
    assert_eq!((field(&replies, "value"), field(&replies, "_deleted")), (json!([5, 105]), json!([null, false])));
}

#[test]
fn a_malformed_command_fails_by_on_error_and_can_be_replayed() {
    let rig = rig();
    let mut commands = [
        command("triple", json!({})),
        command("put", json!({})),
        command("put", json!({"_id": 7})),
        command("put", json!({"_type": "other"})),
        command("put", json!({"value": 2})),
    ];
    commands[1].as_object_mut().unwrap().remove("_corr");
    let host = rig.send("t-command", commands.iter().map(|command| Record::of(command.to_string()))).run();
    assert_eq!(rig.values("t-reply", 1)[0]["value"], 2);
    let dead_letters = rig.records("weir.app.dead-letters", 4);
    for ((dead_letter, command), cause) in
        dead_letters.iter().zip(&commands).zip(["not declared", "`_corr`", "`_id`", "`_type`"])
    {
        assert_eq!(dead_letter.json(), *command);
        assert_has(&dead_letter.header("weir.error"), &[cause]);
    }

    let manifest = std::fs::read_to_string(rig.path("apps/app/application.yaml")).unwrap();
    rig.write(
        "apps/app/application.yaml",
        manifest.replace("add: {},", "add: {}, triple: { reducer: '.state | .value *= 3' },"),
    );
    host.says(&["app swaps"]);
    rig.weir(&["replay", "app"]).succeeded();
    assert_eq!(rig.values("t-reply", 2)[1]["value"], 6);
}

#[test]
fn removing_the_first_of_many_items_is_one_operation() {
    let rig = rig();
    let items: Vec<_> = (0..10_000).map(|n| json!({"n": n, "m": n + 1})).collect();
    let _host = rig.send("t-command", [command("put", json!({"xs": items})), patch("remove", "/xs/0", json!(0))]).run();
    assert_eq!(rig.values("t-event", 2)[1]["_ops"], json!([{"op": "remove", "path": "/xs/0"}]));
}

#[test]
fn an_instance_whose_outputs_pass_the_budget_cannot_grow_but_can_shrink_and_go() {
    let rig = rig();
    rig.configure("limits.batchOutput = 64KiB");
    store(&rig, &[json!({"_id": "a", "_type": "t", "_seq": 0, "spare": 1, "text": "x".repeat(100_000)})]);
    let commands = [patch("add", "/more", json!(1)), patch("remove", "/spare", json!(0)), command("delete", json!({}))];
    let host = rig.send("t-command", commands.clone()).run();
    let replies = rig.values("t-reply", 3);
    assert_eq!((field(&replies, "_error"), field(&replies, "_seq")), (json!([true, null, null]), json!([null, 1, 2])));
    assert_has(replies[0]["exception"].as_str().unwrap(), &["limits.batchOutput"]);
    assert_eq!(rig.values("weir.app.dead-letters", 1), commands[..1]);
    let counts = until(|| host.counts("app"), |counts| counts.contains_key("p.event.delete"));
    assert_eq!(["command", "event", "invalid-command"].map(|kind| counts[&format!("p.{kind}.patch")]), [2, 1, 1]);
}
