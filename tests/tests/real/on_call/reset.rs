//! `weir reset`.

use weir_tests::terminal::run_at_terminal;
use weir_tests::*;

use super::{HOUR, SUMS, amount, at, await_state, past_hour, rig, start_host, weir};

#[track_caller]
fn reset(rig: &Rig, flags: &str) -> Value {
    pause(rig);
    let plan = weir(rig, &format!("reset app --yes --json {flags}")).json();
    weir(rig, "resume app").succeeded();
    plan
}

/// A host may write outputs before it has told the cluster of `app`, and until then there is nothing to pause.
fn pause(rig: &Rig) {
    until(|| rig.status()["applications"][0].clone(), Value::is_object);
    weir(rig, "pause app").succeeded();
}

#[test]
fn inputs_go_back_to_a_time_to_their_start_and_on_to_their_end_and_only_if_a_person_agrees() {
    let rig = rig();
    // A static member stays in its group unless it is made to leave.
    rig.configure("kafka { group.instance.id = node, session.timeout.ms = 300000 }");
    let host = rig.stream("jq: .").run();
    let start = past_hour();
    rig.send("in", (0..3).map(|n| at(start + n * HOUR, json!({"n": n})))).records("out", 3);
    await_state(&rig, "running");
    weir(&rig, "reset app --to earliest --yes").failed(1, &["not paused", "weir pause app"]);

    let plan = reset(&rig, &format!("--to {}", start + 1));
    assert_eq!(plan["moves"], json!([{"topic": rig.name("in"), "partition": 0, "from": 3, "to": 1}]));
    assert_eq!(field(&rig.values("out", 5)[3..], "n"), json!([1, 2]));

    pause(&rig);
    weir(&rig, "reset app --to earliest").failed(1, &["3 offsets will be read again", "give --yes"]);
    let answer = |typed| run_at_terminal(rig.command(&["reset", "app", "--to", "earliest"]), typed);
    let (status, shown) = answer("\n");
    assert!(status == Some(1) && shown.contains("Go ahead? [y/N]") && shown.contains("nothing has changed"), "{shown}");
    assert_eq!(rig.kafka.committed(&rig.name("app"), &rig.name("in")), Some(3));
    let (status, shown) = answer("y\n");
    assert!(status == Some(0) && shown.contains('░'), "{shown}");
    assert_eq!(rig.kafka.committed(&rig.name("app"), &rig.name("in")), Some(0));
    weir(&rig, "resume app").succeeded();
    assert_eq!(field(&rig.values("out", 8)[5..], "n"), json!([0, 1, 2]));

    pause(&rig);
    rig.send("in", [json!({"n": "skipped"})]);
    reset(&rig, "--to latest");
    rig.send("in", [json!({"n": "next"})]);
    assert_eq!(rig.values("out", 9)[8]["n"], "next");
    host.stop();
}

#[test]
fn state_is_kept_or_cleared_with_its_record_time_and_an_aggregate_starts_empty() {
    let rig = rig();
    rig.topics(&["amounts", "sums", "totals"], 2).aggregate_topics("t", 2);
    rig.application(
        "app",
        &format!(
            "parts: [{SUMS},
              {{ type: window, name: w, fromTopic: amounts@, size: 1h, idle: 500ms, compute: {{ n: count }}, toTopic: totals@ }},
              {{ type: aggregate, name: a, aggregateType: t, component: adder.wasm, commands: {{ add: {{}} }}, bootstrap: true }}]"
        ),
    );
    let hosts = [start_host(&rig), start_host(&rig)];
    weir(&rig, "deploy apps/app").succeeded();
    let start = past_hour();
    rig.send(
        "amounts",
        [at(start, amount("u", 1)), at(start + 1, amount("u", 2)), at(start + 2 * HOUR, amount("u", 4))],
    );
    rig.send(
        "t-command",
        [json!({"_id": "x", "_type": "t", "_command": "add", "_jwt": {"sub": "system"}, "_corr": uuid(), "amount": 5})],
    );
    rig.records("sums", 3);
    rig.records("totals", 1);
    rig.records("t-aggregate", 1);

    pause(&rig);
    weir(&rig, "reset app --to earliest --yes").failed(1, &["has state in `a`, `sum`, `w`", "--state clear"]);
    let plan = reset(&rig, "--to earliest --state clear");
    assert_eq!(plan["cleared"], json!(["a", "sum", "w"]));
    assert_eq!(field(&rig.values("sums", 6), "sum"), json!([1, 3, 7, 1, 3, 7]));
    assert_eq!(field(&rig.values("totals", 2), "value"), json!([{"n": 2}, {"n": 2}]));
    let instances = rig.values("t-aggregate", 2);
    assert_eq!((field(&instances, "value"), field(&instances, "_seq")), (json!([5, 5]), json!([0, 0])));
    assert_eq!(rig.read("weir.app.dead-letters"), []);

    reset(&rig, &format!("--to {} --state keep --topic {}", start + HOUR, rig.name("amounts")));
    assert_eq!(rig.values("sums", 7)[6]["sum"], 11);

    // No host has a local table that could bring the state back, and nor does a new one.
    reset(&rig, "--to latest --state clear");
    _ = hosts.map(Host::stop);
    rig.configure(&format!("dataDirectory = {:?}", rig.path("data")));
    let _host = start_host(&rig);
    rig.send("amounts", [amount("u", 1)]);
    assert_eq!(rig.values("sums", 8)[7]["sum"], 1);
    assert_eq!(weir(&rig, "state app a --json").json()["items"], json!([]));
}

#[test]
fn what_is_on_its_way_is_processed_before_a_clear_and_a_topic_of_its_own_making_stays() {
    let rig = rig();
    rig.topics(&["in", "amounts", "mid", "sums"], 1);
    rig.application(
        "app",
        "parts:
          - { type: stream, name: copy, fromTopic: in@, toTopic: mid@ }
          - { type: stream, name: slow, fromTopic: mid@, keyBy: $user, component: puppet.wasm }
          - { type: stream, name: sum, fromStream: slow, toTopic: sums@, stateful: true, component: keeper.wasm }",
    );
    let host = rig.run();
    rig.send("in", vec![json!({"_id": "u", "user": "u", "amount": 1, "do": [["sleep", 30]]}); 300]);
    until_equal(|| rig.kafka.committed(&rig.name("app"), &rig.name("in")), Some(300));
    pause(&rig);
    assert!(rig.read("sums").len() < 300);

    host.stop();
    weir(&rig, "reset app --to latest --state clear --yes")
        .failed(1, &["must be processed first", "no instance runs it"]);
    let host = rig.run();
    until(|| await_state(&rig, "paused"), |status| status["instances"] == 1);
    let plan = weir(&rig, "reset app --to latest --state clear --yes --json").json();
    assert_eq!(plan["intermediateTopics"], json!([rig.name("mid")]));
    assert_eq!(rig.read("sums").last().unwrap().json()["sum"], 300);
    host.reaches("app", "paused");

    weir(&rig, "resume app").succeeded();
    rig.send("in", [amount("u", 1)]);
    assert_eq!(rig.values("sums", 301)[300]["sum"], 1);
}

#[test]
fn a_clear_that_is_killed_halfway_lets_nothing_run_until_it_is_done_again() {
    const USERS: usize = 40_000;
    let rig = rig();
    rig.topics(&["amounts", "sums"], 2).application("app", &format!("parts: [{SUMS}]"));
    let host = rig.run();
    rig.send("amounts", (0..USERS).map(|n| amount(&format!("u{n}"), 1))).records("sums", USERS);
    pause(&rig);

    let arguments = ["reset", "app", "--to", "latest", "--state", "clear", "--yes"];
    let changelog = rig.name("weir.app.sum.changelog");
    let end_offsets = rig.kafka.watch_end_offsets(&changelog);
    let before = end_offsets();
    Host::start(&mut rig.command(&arguments)).kill_when(|| end_offsets() >= before + 6000);

    let interrupted = ["weir reset app --state clear", "run it again"];
    weir(&rig, "resume app").failed(1, &interrupted);
    weir(&rig, "reset app --to latest --state keep --yes").failed(1, &interrupted);
    let left = weir(&rig, "state app sum --json --limit 100000").json()["items"].as_array().unwrap().len();
    assert!((1..USERS).contains(&left), "{left}");

    // Even with the pause gone, no host runs on it.
    rig.send("weir.control", [Record { key: Some("pause/app".into()), ..Record::default() }]);
    assert_has(await_state(&rig, "waiting")["lastError"].as_str().unwrap(), &interrupted);

    pause(&rig);
    rig.weir(&arguments).succeeded();
    assert_eq!(weir(&rig, "state app sum --json").json()["items"], json!([]));
    weir(&rig, "resume app").succeeded();
    rig.send("amounts", (0..USERS).step_by(100).map(|n| amount(&format!("u{n}"), 1)));
    assert!(rig.values("sums", USERS + USERS / 100).iter().all(|sum| sum["sum"] == 1));
    host.stop();
}

#[test]
fn a_reset_is_refused_while_something_else_reads_in_its_group() {
    let rig = rig();
    let host = rig.stream("jq: .").run();
    rig.send("in", [json!({})]).records("out", 1);
    pause(&rig);

    let stranger = rig.kafka.join(&rig.name("app"), &rig.name("in"), "stranger");
    weir(&rig, "reset app --to earliest --yes --timeout 1s").failed(1, &["still has a member", "stranger"]);
    drop(stranger);

    weir(&rig, "resume app").succeeded();
    rig.send("in", [json!({"n": 2})]);
    assert_eq!(rig.values("out", 2)[1]["n"], 2);
    host.stop();
}

#[test]
fn a_reset_neither_skips_nor_repeats_what_is_in_a_replay_topic() {
    let rig = rig();
    let host = rig.stream(r#"jq: 'error("broken")'"#).run();
    rig.send("in", [json!({"n": "replayed"})]).records("weir.app.dead-letters", 1);
    pause(&rig);
    weir(&rig, "replay app").succeeded();
    host.stop();

    let host = rig.stream("jq: .").run();
    until(|| await_state(&rig, "paused"), |status| status["instances"] == 1);
    reset(&rig, "--to latest");
    assert_eq!(field(&rig.values("out", 1), "n"), json!(["replayed"]));

    // The input is read again, and its replayed copy is not.
    reset(&rig, "--to earliest");
    rig.send("in", [json!({"n": "last"})]);
    assert_eq!(field(&rig.values("out", 3), "n"), json!(["replayed", "replayed", "last"]));
    host.stop();
}
