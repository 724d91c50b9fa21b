//! `weir delete --purge`.

use weir_tests::*;

use super::{SUMS, amount, rig, start_host, topics_of, weir};

const NAMED_TOPICS: [&str; 4] = ["amounts", "rows", "sums", "weir.control"];

fn groups_of(rig: &Rig) -> Vec<String> {
    rig.kafka.groups().into_iter().filter(|group| group.contains(&rig.id) && !group.ends_with(".leader")).collect()
}

/// It has many parts, so that a purge has many steps.
fn deploy(rig: &Rig, copies: usize) {
    let more: String =
        (0..copies).map(|n| format!(", {{ type: stream, name: c{n}, fromTopic: amounts@, keyBy: $user }}")).collect();
    let table = "{ type: table, name: rows, fromTopic: rows@ }";
    let join = "{ type: join, name: j, left: { fromTopic: amounts@, on: $user }, right: { table: rows } }";
    rig.topics(&NAMED_TOPICS[..3], 1).application("app", &format!("parts: [{SUMS}, {table}, {join}{more}]"));
    weir(rig, "deploy apps/app").succeeded();
    rig.send("rows", [json!({"_id": "u"})])
        .send("amounts", [amount("u", 1), json!({"_id": "fails"})])
        .records("sums", 1);
    rig.records("weir.app.dead-letters", 1 + copies);
}

#[test]
fn a_purge_deletes_all_that_is_its_own_and_refuses_while_something_reads_in_its_group() {
    let rig = rig();
    rig.configure(&format!("dataDirectory = {:?}", rig.path("data")));
    rig.configure("kafka { group.instance.id = node, session.timeout.ms = 300000 }");
    let host = start_host(&rig);
    deploy(&rig, 0);
    weir(&rig, "dead-letters app --drop --yes").succeeded();
    let local_tables = || {
        std::fs::read_dir(rig.path("data/tables-1"))
            .unwrap()
            .filter(|it| it.as_ref().unwrap().file_name() != "scratch")
            .count()
    };
    assert_eq!((local_tables(), groups_of(&rig).len()), (1, 2));

    let letters = rig.name("weir.app.dead-letters");
    rig.application("app-2", "parts: [{ type: stream, name: p, fromTopic: amounts@ }]");
    weir(&rig, "deploy apps/app-2").succeeded();
    host.reaches("app-2", "running");
    weir(&rig, "delete app --purge").failed(1, &["for good", &letters, &format!("group {}", rig.name("app")), "--yes"]);
    assert_eq!(host.application("app")["state"], "running");

    weir(&rig, "pause app").succeeded();
    let (stranger, before) = (rig.kafka.join(&rig.name("app"), &rig.name("amounts"), "stranger"), topics_of(&rig));
    weir(&rig, "delete app --purge --yes --timeout 3s").failed(1, &["still has a member", "stranger"]);
    assert_eq!(topics_of(&rig), before);
    drop(stranger);

    let outcome = weir(&rig, "delete app --purge --yes --json").json();
    assert_eq!(outcome["purged"]["groups"].as_array().unwrap().len(), 2);
    assert!(topics_of(&rig).contains(&"weir.app-2.positions".to_owned()));
    weir(&rig, "delete app-2 --purge --yes").succeeded();
    until_equal(|| topics_of(&rig), NAMED_TOPICS);
    assert_eq!((local_tables(), groups_of(&rig)), (0, vec![]));

    // It starts as if for the first time, and is no longer paused.
    weir(&rig, "rollback app --to 1").succeeded();
    assert_eq!(field(&rig.values("sums", 2), "sum"), json!([1, 1]));
    host.stop();
}

#[test]
fn a_purge_that_is_killed_halfway_lets_nothing_run_until_it_is_done_again() {
    let rig = rig();
    let host = start_host(&rig);
    deploy(&rig, 20);

    let topics = rig.kafka.watch_topics();
    let own_topics = || topics().iter().filter(|topic| topic.contains(&rig.id)).count();
    let before = own_topics();
    Host::start(&mut rig.command(&["delete", "app", "--purge", "--yes"])).kill_when(|| own_topics() < before);

    let interrupted = ["weir delete app --purge", "run it again"];
    weir(&rig, "deploy apps/app").failed(1, &interrupted);
    weir(&rig, "rollback app").failed(1, &interrupted);

    weir(&rig, "delete app --purge --yes").succeeded();
    until_equal(|| topics_of(&rig), NAMED_TOPICS);
    assert_eq!(groups_of(&rig), [""; 0]);
    host.stop();
}
