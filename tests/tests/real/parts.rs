//! Streams where the topics' settings and the broker's refusals matter.

use weir_tests::*;

const DEAD_LETTERS: &str = "weir.app.dead-letters";

/// A message of about so many bytes that gzip packs by only a quarter.
fn noise(bytes: usize) -> Value {
    let mut random = fastrand::Rng::with_seed(1);
    json!({"_id": "large", "noise": (0..bytes).map(|_| random.alphanumeric()).collect::<String>()})
}

/// Has the part fail on `sent`, mends it, and replays. Gives the records of the dead-letter topic.
fn assert_replayed_whole(rig: &Rig, sent: Value) -> Vec<Record> {
    let sent = Record { headers: vec![("own".into(), None)], timestamp: Some(5000), partition: Some(0), ..sent.into() };
    let host = rig.stream("component: puppet.wasm, settings: { reject: all }").send("in", [sent.clone()]).run();
    host.counted("app", &[("p.in", 1)]);
    let letters = rig.read(DEAD_LETTERS);
    rig.stream("component: puppet.wasm");
    host.says(&["app swaps"]);
    assert_has(&rig.weir(&["replay", "app"]).succeeded().err, &["1 dead letter"]);
    assert!(rig.records("out", 1) == [sent]);
    letters
}

#[test]
fn a_record_too_large_for_a_dead_letter_is_packed_or_cut_and_can_be_replayed() {
    let padded = json!({"_id": "large", "padding": "x".repeat(100_000)});
    // With compression, only the broker's refusal shows that a letter is too large.
    for (sent, codec, is_cut) in
        [(padded, "none", false), (noise(100_000), "none", true), (noise(100_000), "lz4", true)]
    {
        let rig = Rig::real();
        rig.configure(&format!("kafka.producer.compression.type = {codec}"));
        rig.kafka.create(&[rig.name(DEAD_LETTERS)], 3, &[("max.message.bytes", "40000")]);
        assert_eq!(assert_replayed_whole(&rig, sent).len() > 1, is_cut);
    }
}

#[test]
fn a_record_over_the_message_size_is_kept_until_the_limit_is_raised() {
    let rig = Rig::real();
    rig.topics(&["in"], 1).kafka.create(&[rig.name("out")], 1, &[("max.message.bytes", "30000000")]);
    let sent = json!({"_id": "large", "padding": "x".repeat(18_500_000)});
    rig.kafka.producer(&[("compression.type", "zstd")]).send(&rig.name("in"), [sent.clone()]);
    let host = rig.stream("").run();
    assert_has(&rig.records(DEAD_LETTERS, 1)[0].header("weir.error"), &["limits.messageSize"]);
    host.stop();

    let _host = rig.configure("limits.messageSize = 20MiB").run();
    rig.weir(&["replay", "app"]).succeeded();
    assert!(rig.values("out", 1) == [sent]);
}

#[test]
fn an_application_stops_before_a_record_that_the_dead_letters_cannot_hold() {
    let rig = Rig::real();
    rig.kafka.create(&[rig.name(DEAD_LETTERS)], 1, &[("max.message.bytes", "400")]);
    rig.stream("").send("in", [Record::of("{}"), Record::of("not JSON ".repeat(100)), Record::of("{}")]);
    let host = rig.run();
    host.reaches("app", "stopped").says(&["SEVERE", "offset 1", &rig.name(DEAD_LETTERS), "max.message.bytes"]);
    assert_eq!((rig.read("out").len(), rig.read(DEAD_LETTERS).len()), (1, 0));
}

#[test]
fn key_by_stops_before_it_writes_the_input_s_key_to_a_compacted_topic() {
    let rig = Rig::real();
    rig.topics(&["in"], 4).kafka.create(&[rig.name("out")], 1, &[("cleanup.policy", "compact")]);
    let host = rig.stream("keyBy: $team").send("in", [json!({"_id": "ann", "team": "red"})]).run();
    host.reaches("app", "stopped").says(&["SEVERE", "part `p`", &rig.name("out"), "compacted", "`keyBy`"]);
    assert_eq!(rig.read("out"), []);

    rig.stream("keyBy: $team, jq: ._id = .team");
    assert_eq!(rig.records("out", 1)[0].key, Some("red".into()));
}

#[test]
fn a_task_remembers_across_a_restart_that_its_part_changes_keys() {
    let rig = Rig::real();
    rig.stream("jq: ._id = .account");
    let host = rig.send("in", [json!({"_id": "1", "account": "2"}), json!({"_id": "2", "account": "3"})]).run();
    host.counted("app", &[("p.in", 2), ("p.out", 2)]);
    host.stop();

    let host = rig.send("in", [Record { key: Some("2".into()), ..Record::default() }]).run();
    host.counted("app", &[("p.in", 1)]);
    assert_has(&rig.records(DEAD_LETTERS, 1)[0].header("weir.error"), &["tombstone"]);
    assert_eq!(rig.read("out").len(), 2);
}
