//! A new graph strands nothing that is on its way to a part.

use weir_tests::load::numbered;
use weir_tests::*;

use super::operator::{extent, group};
use super::{assert_numbered, await_version, manifest, stream};

/// It takes 10 ms for a parcel, and marks it with its version.
fn sorter(version: usize, name: &str, key_by: &str) -> String {
    manifest(version, &[&stream(name, &format!("{key_by} component: puppet.wasm, settings: {{ mark: {version} }}"))])
}

fn parcels(numbers: std::ops::Range<usize>) -> impl Iterator<Item = Value> {
    numbers.map(|n| json!({"_id": format!("p{n}"), "n": n, "depot": n % 7, "do": [["sleep", 10]]}))
}

#[test]
fn a_backlog_is_finished_before_its_part_is_renamed_or_loses_its_key() {
    let rig = Rig::real();
    let host = rig.topics(&["in", "out"], 2).application("app", &sorter(1, "sort", "keyBy: $depot,")).run();
    for (round, name, key_by) in [(1, "route", "keyBy: $depot,"), (2, "route", "")] {
        rig.send("in", parcels(600 * (round - 1)..600 * round));
        until(|| rig.read("out").len(), |&count| count > 600 * (round - 1));
        rig.application("app", &sorter(round + 1, name, key_by));
        await_version(&host, "app", round + 1);
        assert_numbered(&rig, "out", 600 * round);
    }
    rig.send("in", parcels(1200..1201));
    assert!(rig.values("out", 1201).iter().any(|out| out["n"] == 1200 && out["mark"] == 3));
}

#[test]
fn a_start_with_another_graph_waits_for_the_version_that_can_finish_the_backlog() {
    let rig = Rig::real();
    let stopping = |version, jq| manifest(version, &[&stream("sort", &format!("keyBy: $n, onError: stop, jq: {jq}"))]);
    let host = rig.topics(&["in", "out"], 1).application("app", &stopping(1, "error")).run();
    rig.send("in", (0..20).map(numbered));
    host.reaches("app", "stopped");
    host.stop();

    let host = rig.application("app", &manifest(2, &[&stream("route", "keyBy: $n")])).run();
    host.reaches("app", "waiting").says(&["WARNING", &rig.name("weir.app.sort.repartition")]);
    assert!(rig.read("out").is_empty());
    rig.application("app", &stopping(3, "'.'"));
    assert_numbered(&rig, "out", 20);
}

#[test]
fn a_host_with_a_new_graph_waits_until_the_other_has_it_too() {
    let rig = Rig::real();
    rig.topics(&["in", "out"], 2).application("app", &sorter(1, "sort", "keyBy: $depot,"));
    std::fs::rename(rig.path("apps/app"), rig.path("other")).unwrap();
    let other = Host::start(&mut rig.command(&["run", "other"]));
    rig.send("in", parcels(0..10)).records("out", 10);

    let host = rig.application("app", &sorter(2, "route", "keyBy: $depot,")).run();
    host.reaches("app", "waiting").says(&["WARNING", &group(&rig, "app")]);
    let out = rig.send("in", parcels(10..20)).values("out", 20);
    assert_eq!(field(&out, "mark"), json!(vec![1; 20]));

    rig.send("in", parcels(20..200));
    std::fs::copy(rig.path("apps/app/application.yaml"), rig.path("other/application.yaml")).unwrap();
    for host in [&host, &other] {
        await_version(host, "app", 2);
    }
    rig.send("in", parcels(200..210));
    assert_numbered(&rig, "out", 210);
}

#[test]
fn a_static_member_reads_an_input_that_is_added() {
    let rig = Rig::real();
    let north = "type: stream, name: north, fromTopic: north@, toTopic: all@";
    rig.configure("kafka.group.instance.id = node-1").topics(&["north", "south", "all"], 1);
    let _host = rig.application("app", &manifest(1, &[north])).run();
    rig.send("south", (1..8).map(numbered)).send("north", [numbered(0)]).records("all", 1);
    rig.application("app", &manifest(2, &[north, &north.replace("north", "south")]));
    assert_numbered(&rig, "all", 8);
}

#[test]
fn a_repartition_topic_is_trimmed_once_its_records_are_committed() {
    let rig = Rig::real();
    // With at-least-once no record skips the topic.
    let application = format!("guarantee: at-least-once\n{}", manifest(1, &[&stream("p", "keyBy: $n")]));
    let host = rig.topics(&["in", "out"], 1).application("app", &application).send("in", (0..30).map(numbered)).run();
    assert_numbered(&rig, "out", 30);
    until(|| extent(&rig, "weir.app.p.repartition"), |extent| extent.start >= 30);
    assert!(rig.read("weir.app.p.repartition").is_empty());
    let failures = host.series("weir_housekeeping_failures_total", &["task=\"trim\""]);
    assert!(matches!(failures[..], [(_, 0.0)]), "{failures:?}");
    assert_eq!(extent(&rig, "in"), 0..30);
}
