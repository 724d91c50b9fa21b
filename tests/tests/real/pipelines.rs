//! Stages with state on real Kafka: crashes, changes, pacing, and the move from JSON Streams.

use std::collections::BTreeSet;

use weir_tests::load::{Load, QUICK_RECOVERY, numbered};
use weir_tests::*;

fn rig() -> Rig {
    let rig = Rig::real();
    rig.configure(QUICK_RECOVERY).topics(&["in", "out"], 3);
    rig
}

#[test]
fn every_stage_with_state_is_exactly_once_through_crashes() {
    let rig = rig();
    rig.topics(&["later"], 3).application(
        "app",
        "parts:
          - type: stream
            name: first
            fromTopic: in@
            pipeline:
              - $set: { twice: [1, 2] }
              - $unwind: $twice
              - $deduplicate: { expression: $n, collection: numbers }
              - $per: { amount: 7, as: batch, timeout: 300 }
              - $unwind: $batch
              - $replaceWith: $batch
              - $delay: { duration: 500, topic: later@ }
          - type: stream
            name: second
            fromTopic: later@
            toTopic: out@
            pipeline:
              - $group: { _id: { $mod: [$n, 10] }, count: { $count: {} }, n: { $last: $n } }",
    );
    let load = Load::start(&rig, "in", 200);
    for _ in 0..size(2, 10) {
        let before = rig.read("out").len();
        let host = rig.run();
        until(|| rig.read("out").len(), |&count| count > before + 100);
        host.kill();
    }
    let sent = load.end();

    let _host = rig.run();
    let outputs = rig.values("out", sent);
    let numbers = BTreeSet::from_iter(outputs.iter().map(|output| output["n"].as_u64().unwrap()));
    assert_eq!(numbers.len(), sent);
    for group in 0..10 {
        let counts = outputs.iter().filter(|output| output["_id"] == group).map(|output| &output["count"]);
        assert!(counts.zip(1..).all(|(count, expected)| count == expected), "group {group}");
    }
}

#[test]
fn a_stages_state_survives_what_leaves_its_meaning_and_no_other_change_is_taken() {
    let rig = rig();
    let write = |name: &str, stages: &str| {
        let part = format!("type: stream, name: {name}, fromTopic: in@, toTopic: out@, pipeline: [{stages}]");
        rig.application("app", &format!("parts: [{{ {part} }}]"));
    };
    let mut count = 0;
    let mut next_output = || {
        count += 1;
        rig.send("in", [json!({"_id": count, "k": "a", "other": "b", "n": 1})]).values("out", count).pop().unwrap()
    };
    const GROUP: &str = "{ $group: { _id: $k, total: { $sum: $n } } }";

    write("p", GROUP);
    let host = rig.run();
    assert_eq!(next_output(), json!({"_id": "a", "total": 1}));

    write("p", &format!("{{ $set: {{ n: 10 }} }}, {GROUP}, {{ $set: {{ v: 2 }} }}"));
    until_equal(|| host.metric("weir_swaps_total", &[]), 1);
    assert_eq!(next_output(), json!({"_id": "a", "total": 11, "v": 2}));

    write("p", &GROUP.replace("$k", "$other"));
    host.says(&["`p.group` changes `_id` from $k to $other", "beside the stage"]);
    write("q", GROUP);
    host.says(&["`p.group` goes with its state", "`renamedFrom: p`"]);

    write("q, renamedFrom: p", &format!("{{ $deduplicate: {{ expression: $_id, collection: c }} }}, {GROUP}"));
    host.says(&["app restarts with"]);
    assert_eq!(next_output(), json!({"_id": "a", "total": 12}));

    // Without its layout, the application finds its states by their topics' names.
    host.stop();
    rig.kafka.delete(&rig.name("weir.app.positions"));
    let _host = rig.run();
    assert_eq!(next_output(), json!({"_id": "a", "total": 13}));
}

#[test]
fn a_throttle_slows_its_part_down_drops_nothing_and_leaves_the_others_alone() {
    const RATE: usize = 20;
    let rig = rig();
    rig.topics(&["quick-in", "quick-out"], 1).application(
        "app",
        "parts:
          - { type: stream, name: even, fromTopic: in@, pipeline: [{ $match: { n: { $mod: [2, 0] } } }] }
          - { type: stream, name: slow, fromStream: even, toTopic: out@,
              pipeline: [{ $throttle: { maxPerSecond: 20 } }, { $set: { at: { $toEpochSeconds: $$NOW } } }] }
          - { type: stream, name: quick, fromTopic: quick-in@, toTopic: quick-out@ }",
    );
    let _host = rig.send("in", (0..8 * RATE).map(numbered)).send("quick-in", (0..1000).map(numbered)).run();

    rig.records("quick-out", 1000);
    let outputs = rig.values("out", 4 * RATE);
    for output in &outputs {
        assert!(outputs.iter().filter(|other| other["at"] == output["at"]).count() <= RATE);
    }
}

#[test]
fn instances_from_before_the_move_are_found_by_their_unique_value() {
    let rig = Rig::real();
    let state = |id: &str, owner: &str| json!({"_id": id, "_type": "t", "_seq": 4, "owner": owner, "n": 10});
    let mut deleted = state("gone", "eve");
    deleted["_deleted"] = true.into();
    rig.aggregate_topics("t", 3).send("t-aggregate", [state("a", "ann"), state("b", "bob"), deleted]).application(
        "app",
        "parts:
          - { type: aggregate, name: p, aggregateType: t, bootstrap: true, uniqueExpression: { $toUpper: $owner },
              commands: { add: { reducer: '.state | .n += 1' } } }",
    );
    let add = |owner: &str| {
        let (id, user) = (format!("new-{owner}"), json!({"sub": "system"}));
        json!({"_id": id, "_type": "t", "_command": "add", "_corr": uuid(), "_jwt": user, "owner": owner})
    };
    let host = rig.send("t-command", ["Ann", "bob", "eve"].map(add)).run();
    rig.records("t-reply", 3);
    host.stop();
    let _host = rig.send("t-command", [add("EVE")]).run();

    let mut replies = rig.values("t-reply", 4);
    replies.sort_by_key(|reply| reply["_id"].to_string());
    assert_eq!(field(&replies, "_id"), json!(["a", "b", "new-eve", "new-eve"]));
    assert_eq!(field(&replies, "n"), json!([11, 11, 1, 2]));
}
