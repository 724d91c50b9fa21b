//! Work is spread evenly, and goes on while something else is slow.

use weir_tests::*;

use super::operator::{Quota, assignments, group};
use super::{COUNTER, assert_numbered, manifest};

#[test]
fn two_hosts_share_each_input_and_each_repartition_topic_evenly() {
    let rig = Rig::real();
    rig.topics(&["trips"], 3).topics(&["fares"], 6);
    let chain = [
        "type: stream, name: a, fromTopic: trips@",
        "type: stream, name: b, fromStream: a",
        "type: stream, name: c, fromStream: b",
    ];
    let keyed = ["type: stream, name: a, fromTopic: fares@, keyBy: $n", "type: stream, name: b, fromStream: a"];
    let first = rig.application("chain", &manifest(1, &chain)).application("keyed", &manifest(1, &keyed)).run();
    first.reaches("chain", "running").reaches("keyed", "running");
    let _second = rig.run();
    for (application, topic, shares) in
        [("chain", "trips", [1, 2]), ("keyed", "fares", [3, 3]), ("keyed", "weir.keyed.a.repartition", [3, 3])]
    {
        let counts = || {
            let mut counts: Vec<_> = assignments(&rig, &group(&rig, application), topic).iter().map(Vec::len).collect();
            counts.sort_unstable();
            counts
        };
        until_equal(counts, shares);
    }
}

#[test]
fn a_part_with_no_state_does_not_wait_for_a_restore() {
    use rdkafka::producer::Producer;
    let rig = Rig::real();
    let counter = format!("type: stream, name: count, fromTopic: visits@, toTopic: sums@, {COUNTER}");
    let pager = "type: stream, name: page, fromTopic: alarms@, toTopic: pages@";
    rig.configure("dataDirectory = data").topics(&["visits", "sums", "alarms", "pages"], 1);
    let host = rig.application("app", &manifest(1, &[&counter, pager])).run();
    rig.send("visits", super::visits(1)).records("sums", 1);
    host.stop();
    std::fs::remove_dir_all(rig.path("data/state-1")).unwrap();

    // The restore lasts as long as this transaction.
    let stray = rig.kafka.producer(&[("transactional.id", &rig.id), ("transaction.timeout.ms", "900000")]);
    stray.0.init_transactions(None).and_then(|()| stray.0.begin_transaction()).unwrap();
    stray.send(&rig.name("weir.app.count.changelog"), [Record::of("never committed")]);
    let _host = rig.send("visits", super::visits(1)).send("alarms", [json!({})]).run();
    rig.records("pages", 1);
    rig.records("sums", 1);
    stray.abort();
    super::assert_counts_to(&rig, "sums", 2);
}

#[test]
fn exactly_once_commits_under_a_quota() {
    let rig = Rig::real();
    let part = "type: stream, name: p, fromTopic: in@, toTopic: out@";
    rig.configure(&format!("kafka.producer.client.id = {}", rig.id)).topics(&["in", "out"], 1);
    // However slow the machine is, a transaction then has time to fill.
    rig.configure("kafka.commit.interval.ms = 2000");
    rig.application("app", &format!("guarantee: exactly-once\n{}", manifest(1, &[part])));
    rig.send("in", (0..20_000).map(|n| json!({"n": n, "padding": "x".repeat(1000)})));
    let quota = Quota::set(&rig, 100_000.0);
    let _host = rig.run();
    let first = until(|| rig.read("out").len(), |&count| count > 0);
    let second = until(|| rig.read("out").len(), |&count| count > first);
    assert!(second < 20_000, "the quota has had no effect");
    drop(quota);
    assert_numbered(&rig, "out", 20_000);
}
