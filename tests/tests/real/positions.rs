//! Lost groups, moved offsets, gaps and topics that were made again.

use weir_tests::load::numbered;
use weir_tests::*;

use crate::changes::operator::{group, set_offset};
use crate::changes::{COUNTER, assert_counts_to, assert_numbered, await_version, manifest, visits};

/// Writes an application with one stream, from `input` to a topic with the application's name.
fn copying<'r>(rig: &'r Rig, name: &str, input: &str, extra: ExtraFields) -> &'r Rig {
    if rig.kafka.partitions(&rig.name(name)) == 0 {
        rig.topics(&[name], 1);
    }
    let part = format!("type: stream, name: p, fromTopic: {input}@, toTopic: {name}@, {}", extra.part);
    rig.application(name, &format!("{}\nparts: [{{ {part} }}]", extra.application))
}

/// What a manifest has besides its one plain stream.
#[derive(Clone, Copy)]
struct ExtraFields<'a> {
    application: &'a str,
    part: &'a str,
}

const PLAIN: ExtraFields = ExtraFields { application: "", part: "" };
const EXACT: ExtraFields = ExtraFields { application: "guarantee: exactly-once", ..PLAIN };
const LATEST: ExtraFields = ExtraFields { application: "startAt: latest", ..PLAIN };
const COUNTING: ExtraFields = ExtraFields { part: COUNTER, ..PLAIN };

/// Numbered messages that a counter counts under one key.
fn readings(numbers: std::ops::Range<usize>) -> impl Iterator<Item = Value> {
    numbers.map(|n| json!({"_id": format!("r{n}"), "user": "u", "amount": 1, "n": n}))
}

#[test]
fn a_deleted_group_loses_nothing_and_applies_nothing_twice() {
    let rig = Rig::real();
    rig.topics(&["in", "payments", "pairs"], 1);
    let streams = [("plain", PLAIN), ("exact", EXACT), ("latest", LATEST), ("counter", COUNTING)];
    for (name, kind) in streams {
        copying(&rig, name, "in", kind);
    }
    let sides = "left: { fromTopic: in@, on: $n }, right: { fromTopic: payments@, on: $n }";
    let host =
        rig.application("pairs", &manifest(1, &[&format!("type: join, name: p, {sides}, toTopic: pairs@")])).run();
    let names = ["plain", "exact", "latest", "counter", "pairs"];
    host.reaches("latest", "running");
    rig.send("in", readings(0..15)).send("payments", (0..15).map(numbered));
    for name in names {
        rig.records(name, 15);
    }
    host.stop();

    for name in names {
        rig.kafka.delete_group(&group(&rig, name));
    }
    let _host = rig.send("in", readings(15..40)).send("payments", (15..40).map(numbered)).run();
    for (name, _) in streams {
        assert_numbered(&rig, name, 40);
    }
    assert_counts_to(&rig, "counter", 40);
    let paired = until(|| rig.read("pairs"), |pairs| pairs.iter().any(|pair| pair.json()["left"]["n"] == 39));
    assert_eq!(paired.len(), 40);
}

#[test]
fn a_new_suffix_is_a_first_start_without_state_and_applies_nothing_twice_with_it() {
    let rig = Rig::real();
    copying(rig.topics(&["in"], 1), "plain", "in", PLAIN);
    let first = copying(&rig, "counter", "in", COUNTING).send("in", readings(0..40)).run();
    assert_counts_to(&rig, "counter", 40);
    rig.records("plain", 40);

    let second = rig.configure(&format!("groupIdSuffix = {}-next", rig.id)).run();
    rig.records("plain", 80);
    second.reaches("counter", "waiting").says(&["WARNING", &group(&rig, "counter")]);
    assert_counts_to(rig.send("in", readings(40..41)), "counter", 41);

    first.stop();
    second.reaches("counter", "running");
    assert_counts_to(rig.send("in", readings(41..42)), "counter", 42);
}

#[test]
fn a_second_environment_is_stopped_before_it_takes_a_record() {
    let rig = Rig::real();
    let writing = "parts: [{ type: stream, name: p, fromTopic: in@, toTopic: '${ENV}@' }]";
    rig.configure("environment = prod").topics(&["in", "prod", "test"], 2).application("app", writing);
    let own_config = std::fs::read(rig.path("conf/application.conf")).unwrap();
    rig.write("prod.conf", own_config);
    let run_prod = || Host::start(&mut rig.command(&["run", "-C", "prod.conf", "apps"]));
    let assert_stopped = || {
        let owner = format!("weir.{}-prod.app", rig.id);
        rig.run().reaches("app", "stopped").says(&["SEVERE", &group(&rig, "app"), &owner, "groupIdSuffix"]);
    };

    let prod = run_prod();
    prod.reaches("app", "running");
    rig.configure("environment = test");
    assert_stopped();
    assert_numbered(rig.send("in", (0..200).map(numbered)), "prod", 200);
    prod.stop();
    rig.send("in", (200..230).map(numbered));
    assert_stopped();
    assert!(rig.read("test").is_empty());

    let _hosts = [run_prod(), rig.configure(&format!("groupIdSuffix = {}-test", rig.id)).run()];
    for topic in ["prod", "test"] {
        assert_numbered(&rig, topic, 230);
    }
}

#[test]
fn a_topic_that_is_made_again_is_read_from_its_start() {
    let rig = Rig::real();
    let streams = [("plain", PLAIN), ("latest", LATEST), ("counter", COUNTING)];
    rig.topics(&["in"], 1);
    for (name, kind) in streams {
        copying(&rig, name, "in", kind);
    }
    let make_again = |numbers| {
        rig.kafka.delete(&rig.name("in"));
        rig.topics(&["in"], 1).send("in", readings(numbers));
    };
    let assert_all_have = |count| {
        for (name, _) in streams {
            assert_numbered(&rig, name, count);
        }
    };

    let host = rig.run();
    host.reaches("latest", "running");
    rig.send("in", readings(0..70));
    assert_all_have(70);
    // Without a transaction, what is not committed yet may come twice.
    for (name, _) in streams {
        until_equal(|| rig.kafka.committed(&group(&rig, name), &rig.name("in")), Some(70));
    }
    // Frozen, it cannot see that the topic was away.
    host.signal(libc::SIGSTOP);
    make_again(70..320);
    host.signal(libc::SIGCONT);
    assert_all_have(320);
    host.stop();

    make_again(320..600);
    let _host = rig.run();
    assert_all_have(600);
    assert_counts_to(&rig, "counter", 600);
}

#[test]
fn a_topic_that_is_made_again_repeats_nothing_from_the_others_without_transactions() {
    let rig = Rig::real();
    let copy = |input: &str| format!("type: stream, name: from-{input}, fromTopic: {input}@, toTopic: out@");
    rig.configure("kafka.commit.interval.ms = 600000").topics(&["kept", "other", "out"], 1);
    let host = rig.application("app", &manifest(1, &[&copy("kept"), &copy("other")])).run();
    host.reaches("app", "running");

    // One that it does not read is noticed by the clock, and an input by its next record.
    for (round, topic) in ["weir.app.dead-letters", "other"].into_iter().enumerate() {
        let first = 10 * round;
        assert_numbered(rig.send("kept", (first..first + 5).map(numbered)), "out", first + 5);
        rig.kafka.delete(&rig.name(topic));
        rig.topics(&[topic], 1);
        let early = if topic == "other" { 2 } else { 0 };
        rig.send("other", (first + 5..first + 5 + early).map(numbered));
        host.says(&["WARNING", &rig.name(topic), "deleted"]);
        assert_numbered(rig.send("kept", (first + 5 + early..first + 10).map(numbered)), "out", first + 10);
    }
}

#[test]
fn a_gap_stops_the_application_unless_it_may_go_on_and_count_it() {
    let rig = Rig::real();
    copying(rig.topics(&["in"], 1), "strict", "in", PLAIN);
    let host = copying(&rig, "lenient", "in", PLAIN).send("in", readings(0..10)).run();
    for name in ["strict", "lenient"] {
        rig.records(name, 10);
    }
    host.stop();
    rig.send("in", readings(10..30)).kafka.truncate(&rig.name("in"), 25);
    let expected = (0..10).chain(25..30).collect::<Value>();

    let host = rig.run();
    for name in ["strict", "lenient"] {
        host.reaches(name, "stopped").says(&["SEVERE", name, &rig.name("in"), "onGap: continue"]);
        rig.records(name, 10);
    }
    copying(&rig, "lenient", "in", ExtraFields { application: "onGap: continue", ..PLAIN });
    assert_eq!(field(&rig.values("lenient", 15), "n"), expected);
    let lost = |host: &Host| host.metric("weir_records_lost_total", &["application=\"lenient\""]);
    until_equal(|| lost(&host), 15);
    host.stop();

    // A person may also accept one gap, by moving the offset past it.
    set_offset(&rig, &group(&rig, "strict"), "in", 25);
    let host = rig.run();
    assert_eq!(field(&rig.values("strict", 15), "n"), expected);
    rig.send("in", readings(30..31)).records("lenient", 16);
    assert_eq!(lost(&host), 0);
}

#[test]
fn moved_offsets_are_obeyed_unless_state_would_get_its_records_twice() {
    let rig = Rig::real();
    let streams = [("back", PLAIN, 15), ("exact", EXACT, 15), ("ahead", PLAIN, 22), ("counter", COUNTING, 0)];
    rig.topics(&["in"], 1).send("in", readings(0..20));
    for (name, kind, _) in streams {
        copying(&rig, name, "in", kind);
    }
    let host = rig.run();
    for (name, ..) in streams {
        rig.records(name, 20);
    }
    host.stop();
    for (name, _, offset) in streams {
        set_offset(&rig, &group(&rig, name), "in", offset);
    }

    let host = rig.send("in", readings(20..25)).run();
    for (name, from) in [("back", 15), ("exact", 15), ("ahead", 22)] {
        assert_eq!(field(&rig.values(name, 45 - from), "n"), (0..20).chain(from..25).collect::<Value>());
    }
    assert_counts_to(&rig, "counter", 25);
    host.says(&["WARNING", "counter", &rig.name("in"), "weir reset counter"]);
    host.stop();

    set_offset(&rig, &group(&rig, "counter"), "in", 0);
    let new_state = format!("{COUNTER}, stateVersion: 2");
    let _host = copying(&rig, "counter", "in", ExtraFields { part: &new_state, ..PLAIN }).run();
    assert_eq!(field(&rig.values("counter", 50), "sum"), (1..=25).chain(1..=25).collect::<Value>());
}

#[test]
fn an_offset_past_the_end_is_not_taken_for_the_start() {
    let rig = Rig::real();
    copying(rig.topics(&["in"], 1), "exact", "in", EXACT);
    let host = copying(&rig, "counter", "in", COUNTING).send("in", readings(0..20)).run();
    let names = ["exact", "counter"];
    for name in names {
        rig.records(name, 20);
    }
    host.stop();
    for name in names {
        set_offset(&rig, &group(&rig, name), "in", 25);
    }

    let host = rig.run();
    for name in names {
        host.reaches(name, "running");
    }
    rig.send("in", readings(20..30));
    for name in names {
        assert_numbered(&rig, name, 30);
    }
    assert_counts_to(&rig, "counter", 30);
}

#[test]
fn a_deleted_positions_topic_is_made_again_from_the_group() {
    let rig = Rig::real();
    let host = rig.stream(COUNTER).send("in", visits(5)).run();
    assert_counts_to(&rig, "out", 5);
    host.stop();
    rig.kafka.delete(&rig.name("weir.app.positions"));
    let host = rig.send("in", visits(5)).run();
    await_version(&host, "app", 1);
    assert_counts_to(&rig, "out", 10);
    host.stop();

    // With both gone, nothing says which records the state has had.
    rig.kafka.delete(&rig.name("weir.app.positions"));
    rig.kafka.delete_group(&group(&rig, "app"));
    rig.run().reaches("app", "stopped").says(&["SEVERE", "`p`", &group(&rig, "app"), "stateVersion"]);
    rig.records("out", 10);
}
