//! Where state lives, and what happens when its topics change.

use weir_tests::*;

const KEEPER: &str = "component: keeper.wasm, stateful: true";

/// Adds 1 for each of twenty users.
fn send_round(rig: &Rig) {
    rig.send("in", (0..20).map(|user| json!({"_id": format!("u{user}"), "user": format!("u{user}"), "amount": 1})));
}

/// Sends a round, and checks that each user then has `round`.
#[track_caller]
fn assert_round(rig: &Rig, round: usize) {
    send_round(rig);
    assert_eq!(rig.values("out", 20 * round).iter().filter(|out| out["sum"] == round).count(), 20);
}

fn started() -> (Rig, Host) {
    let rig = Rig::real();
    let host = rig.configure("dataDirectory = data").topics(&["in", "out"], 2).stream(KEEPER).run();
    assert_round(&rig, 1);
    (rig, host)
}

#[test]
fn a_restart_resumes_from_the_local_offset_and_a_lost_directory_from_the_start() {
    let (rig, host) = started();
    host.stop();
    let host = rig.run();
    assert_round(&rig, 2);
    // A stop stores what is in memory, so only the last transaction's marker is left to read.
    for rest in host.stop().split("from offset ").skip(1) {
        let words: Vec<_> = rest.split(' ').collect();
        assert_eq!(words[0].parse::<i64>().unwrap() + 1, words[2].parse::<i64>().unwrap(), "{rest}");
    }
    std::fs::remove_dir_all(rig.path("data/state-1")).unwrap();
    let host = rig.run();
    assert_round(&rig, 3);
    host.says(&["restored partition 1 of", "from offset 0 "]);
    until(|| host.metric("weir_state_size_bytes", &["part=\"p\""]), |&size| size > 400);
}

#[test]
fn state_stays_right_when_its_input_or_its_repartition_topic_gets_more_partitions() {
    let (rig, host) = started();
    rig.kafka.grow(&rig.name("in"), 5);
    assert_round(&rig, 2);
    rig.kafka.grow(&rig.name("weir.app.p.repartition"), 5);
    host.stop();
    let host = rig.run();
    assert_round(&rig, 3);

    rig.kafka.grow(&rig.name("weir.app.p.changelog"), 5);
    host.stop();
    rig.run().reaches("app", "stopped").says(&["has 5 partitions, but its state was spread over 2"]);
}

#[test]
fn a_lost_changelog_stops_the_application_and_a_new_state_version_starts_empty() {
    let (rig, host) = started();
    host.stop();
    rig.kafka.delete(&rig.name("weir.app.p.changelog"));
    let host = rig.run();
    host.reaches("app", "stopped").says(&["app stops", "changelog is gone"]);
    let renamed = format!("type: stream, name: q, fromTopic: in@, toTopic: out@, stateVersion: 2, {KEEPER}");
    rig.application("app", &format!("parts: [{{ {renamed} }}]"));
    host.reaches("app", "running");
    send_round(&rig);
    assert_eq!(field(&rig.values("out", 40), "sum"), json!(vec![1; 40]));
    assert!(!rig.read("weir.app.q.2.changelog").is_empty());
}

#[test]
fn a_changelog_that_is_not_compacted_is_refused() {
    let rig = Rig::real();
    rig.stream(KEEPER)
        .topics(&["weir.app.p.changelog"], 1)
        .run()
        .reaches("app", "stopped")
        .says(&["cleanup.policy=delete; set it to compact"]);
}

#[test]
fn a_restore_reads_past_a_transaction_that_is_still_open() {
    use rdkafka::producer::Producer;
    let (rig, host) = started();
    let stray = rig.kafka.producer(&[("transactional.id", &rig.id)]);
    stray.0.init_transactions(None).and_then(|()| stray.0.begin_transaction()).unwrap();
    stray.send(
        &rig.name("weir.app.p.changelog"),
        [0, 1].map(|number| Record { partition: Some(number), ..Record::of("never committed") }),
    );
    assert_round(&rig, 2);
    host.stop();
    std::fs::remove_dir_all(rig.path("data/state-1")).unwrap();
    let host = rig.run();
    host.says(&["app restores partition", "%"]);
    stray.0.abort_transaction(None).unwrap();
    assert_round(&rig, 3);
}
