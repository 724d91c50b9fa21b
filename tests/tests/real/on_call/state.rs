//! `weir state`.

use weir_tests::*;

use super::{HOUR, SUMS, amount, at, past_hour, rig, weir};

#[track_caller]
fn items(rig: &Rig, arguments: &str) -> Vec<Value> {
    weir(rig, &format!("state app {arguments} --json")).json()["items"].as_array().unwrap().clone()
}

#[track_caller]
fn await_items(rig: &Rig, arguments: &str, count: usize) -> Vec<Value> {
    until(|| items(rig, arguments), |items| items.len() == count)
}

#[test]
fn every_kind_of_state_is_shown_by_key_and_listed_while_a_host_runs_files_and_after_it_has_stopped() {
    let rig = rig();
    rig.topics(&["amounts", "sums", "users", "steps"], 3).aggregate_topics("t", 3);
    rig.write("apps/app/user.avsc", r#"{"type": "record", "name": "U", "fields": [{"name": "n", "type": "int"}]}"#);
    rig.topics(&["plain"], 1).application(
        "app",
        &format!(
            "
            topics: {{ plain@: {{ format: avro, schema: user.avsc, framing: none }} }}
            parts:
              - {SUMS}
              - {{ type: aggregate, name: a, aggregateType: t, component: adder.wasm, commands: {{ add: {{}} }} }}
              - {{ type: table, name: users, fromTopic: users@, on: $name }}
              - {{ type: table, name: plain, fromTopic: plain@ }}
              - {{ type: window, name: w, fromTopic: amounts@, size: 1h, idle: never, compute: {{ t: {{ sum: $amount }}, n: count }} }}
              - {{ type: window, name: s, fromTopic: amounts@, gap: 1m, idle: never, component: adder.wasm }}
              - {{ type: join, name: j, left: {{ fromTopic: amounts@, on: $user }}, right: {{ fromTopic: users@, on: $name }} }}
              - {{ type: stream, name: alarm, fromTopic: steps@, stateful: true, component: alarm.wasm, tables: [users, plain] }}"
        ),
    );
    let host = rig.run();
    let start = past_hour();
    rig.send("amounts", [at(start, amount("ann", 1)), at(start + 9, amount("ann", 2)), at(start, amount("bob", 4))]);
    rig.send(
        "users",
        [json!({"_id": "1", "name": "anne"}), json!({"_id": "1", "name": "ann"}), json!({"_id": "2", "name": "cy"})],
    );
    rig.send("users", [Record { key: Some("2".into()), ..Record::default() }]).send("plain", [Record::of("\x0e")]);
    rig.send("t-command", [json!({"_id": "Cart", "_type": "t", "_command": "add", "_jwt": {"sub": "system"}, "_corr": uuid(), "amount": 5})]);
    let steps = json!([["after", "nudge", HOUR, {"why": "idle"}], ["put", "k", [1]], ["put", "brief", 1, 1]]);
    rig.send("steps", [json!({"_id": "k", "do": steps}), json!({"_id": "other", "do": [["after", "t", HOUR]]})]);
    host.reaches("app", "running");

    assert_eq!(field(&await_items(&rig, "users", 1), "value"), json!([{"_id": "1", "name": "ann"}]));
    assert_eq!((items(&rig, "users ann").len(), items(&rig, "users anne").len()), (1, 0));
    weir(&rig, "state app plain").failed(1, &["--manifest"]);
    assert_eq!(items(&rig, "plain k --manifest apps/app")[0]["value"], json!({"n": 7}));
    weir(&rig, "state app user").failed(1, &["did you mean `users`?"]);

    for (part, count) in [("sum", 2), ("a", 1), ("w", 2), ("s", 2), ("j", 3), ("alarm", 3)] {
        await_items(&rig, part, count);
    }
    host.stop();

    assert_eq!(field(&items(&rig, "sum ann"), "value"), json!([3]));
    assert_eq!(items(&rig, "a CART")[0]["value"]["value"], 5);
    let window = &items(&rig, "w ann")[0];
    assert_eq!((&window["value"], &window["messages"]), (&json!({"sum of $amount": 3, "count": 2}), &json!(2)));
    assert!(window["start"].as_str().unwrap().ends_with(":00:00.000Z") && window["end"] != window["start"]);
    assert!(items(&rig, "s ann")[0]["end"].as_str().unwrap().ends_with(":00:00.009Z"));
    let mut sides = items(&rig, "j ann");
    sides.sort_by_key(|item| item["kind"].to_string());
    assert_eq!((field(&sides, "kind"), &sides[0]["value"]["amount"]), (json!(["left", "right"]), &json!(2)));
    let of_key = items(&rig, "alarm k");
    assert_eq!(
        (field(&of_key, "kind"), field(&of_key, "value")),
        (json!(["timer", "value"]), json!([{"why": "idle"}, [1]]))
    );
    assert_eq!(of_key[0]["name"], "nudge");

    assert_eq!(weir(&rig, "state app sum --limit 1 --json").json()["hasMore"], true);
    assert_has(&weir(&rig, "state app sum bob").succeeded().out, &["KIND", "value", "bob", "4"]);
    assert_has(&weir(&rig, "state app sum nobody").succeeded().err, &["nothing for the key"]);
}
