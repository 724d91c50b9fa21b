//! `weir pause` and `weir resume`.

use weir_tests::load::{Load, occurrences};
use weir_tests::*;

use super::{SUMS, amount, await_state, rig, start_host, weir};

#[test]
fn a_pause_commits_lasts_through_restarts_and_deploys_and_loses_nothing() {
    let rig = rig();
    let write = |version: usize, more: &str| {
        let copy =
            format!("{{ type: stream, name: p, fromTopic: in@, toTopic: out@, keyBy: $n, jq: '.mark = {version}' }}");
        rig.application("app", &format!("version: '{version}'\nguarantee: exactly-once\nparts: [{copy}{more}]"));
        weir(&rig, "deploy apps/app").succeeded()
    };
    rig.topics(&["in", "out", "amounts", "sums"], 2);
    let [first, second] = [start_host(&rig), start_host(&rig)];
    write(1, "");
    let load = Load::start(&rig, "in", 200);
    until(|| rig.read("out").len(), |&count| count > 50);

    assert_eq!(weir(&rig, "pause app --json").json(), json!({"application": "app", "paused": true, "instances": 2}));
    let paused_at = rig.read("out").len();
    let status = await_state(&rig, "paused");
    assert!(status["paused"].as_str().unwrap().starts_with("paused by ") && status["lastError"].is_null(), "{status}");
    until_equal(|| first.metric("weir_application_paused", &[]), 1);
    assert_eq!(first.metric("weir_application_healthy", &[]), 1);

    // A swap, another graph, and a host that has never seen it run.
    assert_has(&write(2, "").err, &["stays paused"]);
    write(3, &format!(", {SUMS}"));
    second.stop();
    let third = start_host(&rig);
    third.reaches("app", "paused");
    first.reaches("app", "paused");
    let sent = load.end();
    assert_eq!(rig.read("out").len(), paused_at);

    weir(&rig, "resume app").succeeded();
    rig.send("amounts", [amount("u", 1)]).records("sums", 1);
    until_equal(|| occurrences(&rig, "out").len(), sent);
    assert!(occurrences(&rig, "out").values().all(|&count| count == 1));
    assert!(await_state(&rig, "running")["paused"].is_null());
    assert_has(&weir(&rig, "resume app").succeeded().err, &["was not paused"]);
    assert_has(&first.stop(), &["app is paused by", "app is resumed"]);
}

#[test]
fn a_stopped_application_shows_the_first_cause_and_can_be_paused_moved_on_and_resumed() {
    let rig = rig();
    rig.configure("kafka.num.stream.threads = 2").topics(&["in", "out"], 4);
    rig.stream("component: puppet.wasm, onError: stop");
    let fail = |partition, cause| Record { partition: Some(partition), ..json!({"do": [["fail", cause]]}).into() };
    let first = rig.run();
    rig.send("in", [fail(0, "the cause")]);
    first.reaches("app", "stopped");

    // This host sorts last by its id, and stops later for another reason.
    rig.kafka.truncate(&rig.name("in"), 1);
    let second = Host::start(rig.command(&["run", "apps"]).env("INSTANCE", "zzz"));
    second.reaches("app", "stopped").says(&["has deleted offsets", "weir reset app --topic"]);
    let status = until(|| await_state(&rig, "stopped"), |status| status["instances"] == 2);
    assert_has(status["lastError"].as_str().unwrap(), &["the cause"]);

    weir(&rig, "pause app").succeeded();
    assert_has(await_state(&rig, "paused")["lastError"].as_str().unwrap(), &["the cause"]);
    weir(&rig, &format!("reset app --to earliest --topic {}:0 --yes", rig.name("in"))).succeeded();
    weir(&rig, "resume app").succeeded();
    rig.send("in", [json!({"_id": "next"})]).records("out", 1);
    assert!(await_state(&rig, "running")["lastError"].is_null());

    for command in ["history app", "rollback app", "delete app", "delete app --purge --yes"] {
        weir(&rig, command).failed(1, &["runs from a host's files", "for deployed applications"]);
    }
    weir(&rig, "diff apps/app").failed(1, &["give --against"]);
}

#[test]
fn a_wrong_name_gets_the_nearest_right_ones() {
    let rig = rig();
    rig.topics(&["amounts", "sums"], 1).application("orders", &format!("parts: [{SUMS}]"));
    let host = start_host(&rig);
    weir(&rig, "deploy apps/orders").succeeded();
    host.reaches("orders", "running");

    for command in [
        "pause ordres",
        "resume ordres",
        "reset ordres --to latest",
        "history ordres",
        "rollback ordres",
        "delete ordres",
        "delete ordres --purge",
        "state ordres sum",
        "dead-letters ordres",
        "replay ordres",
        "debug ordres --off",
        "profile ordres",
    ] {
        weir(&rig, command).failed(1, &["did you mean `orders`?"]);
    }
    for command in ["state orders sun", "dead-letters orders --part sun", "replay orders --part sun"] {
        weir(&rig, command).failed(1, &["did you mean `sum`?"]);
    }
    weir(&rig, "pause xyz").failed(1, &["there is `orders`"]);
    weir(&rig, "pause orders").succeeded();
    let advice = format!("did you mean `{}`?", rig.name("amounts"));
    weir(&rig, &format!("reset orders --to latest --state keep --topic {}", rig.name("amount"))).failed(1, &[&advice]);
    weir(&rig, &format!("consume {}", rig.name("amount"))).failed(1, &[&advice]);
}
