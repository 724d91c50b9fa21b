//! Each row of an aggregate's table.

use weir_tests::*;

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
    assert!(
        replies == states
            && rig.values("seen", 5) == events
            && rig.read("t-event").iter().all(|record| record.key == Some("a".into()))
    );

    let (corr, time) = (commands[0]["_corr"].as_str().unwrap().to_lowercase(), &events[0]["_timestamp"]);
    let mut event = json!({"_id": "a", "_type": "t", "_corr": corr, "_command": "put", "_seq": 0, "_timestamp": time, "_jwt": {"sub": "ann"},
        "_languages": ["nl"], "_ops": [{"op": "add", "path": "/value", "value": 1}]});
    assert_eq!(events[0], event);
    let mut state = json!({"_id": "a", "_type": "t", "_corr": corr, "_seq": 0, "_timestamp": time, "value": 1, "_languages": ["nl"]});
    (event["_before"], event["_after"]) = (json!({"_id": "a", "_type": "t"}), state.clone());
    state["_jwt"] = json!({"sub": "ann"});
    assert_eq!((&full[0], &states[0], &full[1]["_before"]), (&event, &state, &event["_after"]));
    let counts = until(|| host.counts("app"), |counts| counts.len() == 13);
    assert!(
        ["put", "add", "double", "patch", "delete"]
            .iter()
            .all(|name| counts[&format!("p.command.{name}")] == 1 && counts[&format!("p.event.{name}")] == 1)
    );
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
    assert!(
        replies
            .iter()
            .zip(&invalid[4..])
            .all(|(reply, command)| reply["_error"] == true && reply["_corr"] == command["_corr"])
    );
    assert_eq!(
        [&replies[0]["_statusCode"], &replies[0]["message"], &replies[1]["errors"]],
        [&json!(403), &json!("Forbidden"), &json!([{"code": "TOLD"}])]
    );
    for (reply, cause) in replies[2..].iter().zip(["told to fail", "told to panic", "oh no", "/absent"]) {
        assert_has(reply["exception"].as_str().unwrap(), &[cause]);
    }
    let payloads: Vec<_> =
        rig.read("traces").iter().map(Record::json).filter_map(|trace| trace.get("payload").cloned()).collect();
    assert!(
        payloads.len() == invalid.len() && invalid.iter().all(|command| payloads.contains(command)),
        "{payloads:?}"
    );
    assert!(rig.read("weir.app.dead-letters").is_empty());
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
