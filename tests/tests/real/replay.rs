//! `weir replay`, while parts, topics and groups change.

use weir_tests::load::numbered;
use weir_tests::*;

use crate::changes::operator::{extent, set_offset};
use crate::changes::{COUNTER, assert_numbered, await_version, manifest, stream};

const DEAD_LETTERS: &str = "weir.app.dead-letters";
/// The replay's group.
const GROUP: &str = "weir.app.replay";

/// The part `file` has six dead letters, and is mended.
fn mended() -> (Rig, Host) {
    let rig = Rig::real();
    let host = rig.topics(&["in", "out"], 1).application("app", &manifest(1, &[&stream("file", "jq: error")])).run();
    rig.send("in", (0..6).map(numbered)).records(DEAD_LETTERS, 6);
    change(&rig, &host, 2, &stream("file", "jq: '.'"));
    (rig, host)
}

#[track_caller]
fn change(rig: &Rig, host: &Host, version: usize, part: &str) {
    rig.application("app", &manifest(version, &[part]));
    await_version(host, "app", version);
}

fn replay(rig: &Rig) -> Finished {
    rig.weir(&["replay", "app"])
}

#[track_caller]
fn assert_sends(rig: &Rig, count: usize) -> String {
    let said = replay(rig).succeeded().err;
    let summary = if count == 1 { "1 dead letter of".into() } else { format!("{count} dead letters of") };
    assert!(said.lines().any(|line| line.starts_with(&summary)), "{said}");
    said
}

/// A dead letter of the part `file`.
fn dead_letter(value: Value) -> Record {
    let facts = [("format", "1"), ("part", "file"), ("topic", "in"), ("partition", "0"), ("offset", "0")];
    let headers = facts.map(|(name, value)| (format!("weir.{name}").into(), Some(value.into()))).into();
    Record { headers, ..value.into() }
}

fn dead_letters(numbers: std::ops::Range<usize>) -> impl Iterator<Item = Record> {
    numbers.map(numbered).map(dead_letter)
}

#[test]
fn a_lost_group_sends_nothing_twice_and_a_lost_position_is_noticed() {
    let (rig, host) = mended();
    let group = rig.name(GROUP);
    assert_sends(&rig, 6);
    rig.kafka.delete_group(&group);
    assert_sends(&rig, 0);
    assert_sends(rig.send(DEAD_LETTERS, dead_letters(6..8)), 2);
    assert_numbered(&rig, "out", 8);
    host.stop();

    rig.kafka.delete(&rig.name("weir.app.positions"));
    replay(&rig).failed(1, &["no host", "has started app"]);
    rig.kafka.delete_group(&group);
    let host = rig.send(DEAD_LETTERS, dead_letters(8..10)).run();
    host.reaches("app", "running");
    replay(&rig).failed(1, &["which letters", &group]);
    // This is also all that an earlier release has left.
    set_offset(&rig, &group, DEAD_LETTERS, 8);
    assert_sends(&rig, 2);
    assert_numbered(&rig, "out", 10);
}

#[test]
fn letters_wait_for_a_part_that_is_gone_and_follow_renamed_from() {
    let (rig, host) = mended();
    change(&rig, &host, 3, &stream("store", "jq: error"));
    rig.send("in", (6..8).map(numbered)).records(DEAD_LETTERS, 8);
    change(&rig, &host, 4, &stream("store", "jq: '.'"));
    replay(&rig).failed(1, &["2 dead letters of app are sent back", "6 of the part `file`", "renamedFrom: file"]);
    replay(&rig).failed(1, &["0 dead letters of app are sent back", "6 of the part `file`"]);
    assert_eq!(field(&rig.values("out", 2), "n"), json!([6, 7]));

    change(&rig, &host, 5, &stream("store", "jq: '.', renamedFrom: file"));
    assert_sends(&rig, 6);
    assert_sends(&rig, 0);
    assert_numbered(&rig, "out", 8);
}

#[test]
fn letters_wait_for_a_replay_topic_that_is_missing_or_too_small() {
    let (rig, host) = mended();
    let topic = rig.name("weir.app.file.replay");
    host.stop();
    rig.kafka.delete(&topic);
    replay(&rig).failed(1, &["0 dead letters", "6 of the part `file`", &topic]);

    let settings = [("max.message.bytes", "5000"), ("retention.ms", "-1")];
    rig.kafka.create(std::slice::from_ref(&topic), 1, &settings);
    let large = dead_letter(json!({"n": 9, "padding": "x".repeat(20_000)}));
    rig.send(DEAD_LETTERS, [large].into_iter().chain(dead_letters(6..9)));
    replay(&rig).failed(1, &["9 dead letters", "offset 6", "max.message.bytes"]);
    let host = rig.run();
    assert_numbered(&rig, "out", 9);
    host.stop();

    rig.kafka.delete(&topic);
    let host = rig.run();
    host.reaches("app", "running");
    assert_sends(&rig, 1);
    assert_numbered(&rig, "out", 10);
}

#[test]
fn a_gap_is_named_once_and_a_topic_that_is_made_again_is_read_from_its_start() {
    let (rig, _host) = mended();
    assert_sends(&rig, 6);
    rig.send(DEAD_LETTERS, dead_letters(100..104).chain(dead_letters(6..8)))
        .kafka
        .truncate(&rig.name(DEAD_LETTERS), 10);
    replay(&rig).failed(1, &["2 dead letters", "offsets 6 to 9", "deleted"]);
    assert_sends(&rig, 0);

    rig.kafka.delete(&rig.name(DEAD_LETTERS));
    rig.topics(&[DEAD_LETTERS], 1).send(DEAD_LETTERS, dead_letters(8..30));
    assert_has(&assert_sends(&rig, 22), &["made again"]);
    assert_numbered(&rig, "out", 30);
}

#[test]
fn the_groups_offset_is_obeyed_unless_state_would_get_letters_twice() {
    let (rig, host) = mended();
    let group = rig.name(GROUP);
    assert_sends(&rig, 6);
    set_offset(&rig, &group, DEAD_LETTERS, 4);
    assert_sends(&rig, 2);
    assert_eq!(field(&rig.values("out", 8), "n"), json!([0, 1, 2, 3, 4, 5, 4, 5]));

    change(&rig, &host, 3, &stream("file", COUNTER));
    set_offset(&rig, &group, DEAD_LETTERS, 0);
    assert_has(&assert_sends(&rig, 0), &["moved back", "state"]);
    rig.send(DEAD_LETTERS, dead_letters(6..9));
    set_offset(&rig, &group, DEAD_LETTERS, 9);
    assert_sends(&rig, 0);
}

#[test]
fn a_letter_in_pieces_is_sent_whole_and_one_whose_pieces_are_gone_is_named() {
    let rig = Rig::real();
    rig.kafka.create(&[rig.name(DEAD_LETTERS)], 1, &[("max.message.bytes", "2000")]);
    let host = rig.topics(&["in", "out"], 1).application("app", &manifest(1, &[&stream("file", "jq: error(1)")])).run();
    let noisy = |n: usize| json!({"n": n, "noise": (0..6000).map(|_| uuid()).collect::<Vec<_>>()});
    let sent = [noisy(0), noisy(1)];
    rig.send("in", sent.clone());
    until_equal(|| rig.kafka.committed(&format!("app-{}", rig.id), &rig.name("in")), Some(2));
    assert!(extent(&rig, DEAD_LETTERS).end > 140, "each letter needs many pieces");
    change(&rig, &host, 2, &stream("file", "jq: '.'"));

    rig.kafka.truncate(&rig.name(DEAD_LETTERS), 1);
    replay(&rig).failed(1, &["1 dead letter of app is sent back", "pieces"]);
    assert_eq!(rig.values("out", 1), sent[1..]);
    assert_sends(&rig, 0);
}

#[test]
fn replays_that_are_killed_or_run_at_once_send_each_letter_once() {
    let (rig, _host) = mended();
    rig.send(DEAD_LETTERS, dead_letters(6..12_000));
    for _ in 0..2 {
        let before = extent(&rig, "weir.app.file.replay").end;
        let _killed = [0; 2].map(|_| Host::start(&mut rig.command(&["replay", "app"])));
        // Neither has anything left to write if the first two were quick.
        let is_done = || rig.kafka.committed(&rig.name(GROUP), &rig.name(DEAD_LETTERS)) == Some(12_000);
        until_equal(|| extent(&rig, "weir.app.file.replay").end > before || is_done(), true);
    }
    replay(&rig).succeeded();
    assert_numbered(&rig, "out", 12_000);
}
