//! State is never used under another meaning, and never dropped by accident.

use weir_tests::*;

use super::{COUNTER, assert_counts_to, await_version, manifest, stream, visits};

fn join(left: &str, right: &str, on: &str, more: &str) -> String {
    let sides = format!("left: {{ fromTopic: {left}@, on: {on} }}, right: {{ fromTopic: {right}@, on: {on} }}");
    format!("type: join, name: paid, {sides}, toTopic: out@, {more}")
}

/// Writes a version of `app`, and checks that the host keeps the one that it has.
#[track_caller]
fn assert_refused(rig: &Rig, host: &Host, manifest: &str, pieces: &[&str]) {
    let before = host.application("app")["version"].clone();
    rig.application("app", manifest);
    host.says(&[&["SEVERE", "app keeps version"], pieces].concat());
    assert_eq!(host.application("app")["version"], before);
}

#[test]
fn a_join_keeps_its_on_and_its_sides_until_it_has_a_new_state_version() {
    let rig = Rig::real();
    rig.topics(&["invoices", "payments", "out"], 1);
    let host = rig.application("app", &manifest(1, &[&join("invoices", "payments", "$ref", "")])).run();
    rig.send("invoices", (0..12).map(|n| json!({"ref": n, "account": 500 + n})));
    rig.send("payments", [json!({"ref": 11})]).records("out", 1);

    let by_account = |version, more| manifest(version, &[&join("invoices", "payments", "$account", more)]);
    assert_refused(&rig, &host, &by_account(2, ""), &["`paid`", "`on`", "stateVersion"]);
    let exchanged = manifest(3, &[&join("payments", "invoices", "$ref", "")]);
    assert_refused(&rig, &host, &exchanged, &["`paid`", "`left` and `right`", "stateVersion"]);
    rig.send("payments", [json!({"ref": 5, "account": 7})]);
    assert_eq!(rig.values("out", 2)[1]["left"], json!({"ref": 5, "account": 505}));

    rig.application("app", &by_account(4, "stateVersion: 2"));
    await_version(&host, "app", 4);
    rig.send("payments", [5, 505, 600].map(|account| json!({"account": account})));
    rig.send("invoices", [json!({"account": 600})]);
    assert_eq!(rig.values("out", 3)[2]["_id"], "600");
    assert!(!rig.read("weir.app.paid.2.changelog").is_empty());
}

#[test]
fn a_counter_keeps_its_key_and_its_kind_also_across_a_stop() {
    let rig = Rig::real();
    let keyed = |version, field| manifest(version, &[&stream("p", &format!("{COUNTER}, keyBy: {field}"))]);
    let round = || (0..40).map(|n| json!({"user": format!("u{n}"), "site": format!("s{n}"), "amount": 1}));
    let host = rig.topics(&["in", "out", "other"], 4).application("app", &keyed(1, "$user")).run();
    rig.send("in", round()).records("out", 40);
    assert_refused(&rig, &host, &keyed(2, "$site"), &["`p`", "`keyBy`", "stateVersion"]);
    let joining = manifest(3, &[&join("in", "other", "$user", "").replace("paid", "p")]);
    assert_refused(&rig, &host, &joining, &["`p`", "`type`", "stateVersion"]);
    assert_has(&rig.status()["applications"][0]["lastError"].to_string(), &["stateVersion"]);
    host.stop();

    let host = rig.application("app", &keyed(4, "$site")).send("in", round()).run();
    host.reaches("app", "stopped").says(&["SEVERE", "`keyBy`", "stateVersion"]);
    rig.records("out", 40);
    rig.application("app", &keyed(5, "$user"));
    assert_eq!(rig.values("out", 80).iter().filter(|out| out["sum"] == 2).count(), 40);
}

#[test]
fn an_aggregate_keeps_its_type_until_it_has_a_new_state_version() {
    let rig = Rig::real();
    let aggregate = |version, kind: &str, more: &str| {
        let commands = "commands: { add: { reducer: '.state | .value += 1' } }";
        manifest(version, &[&format!("type: aggregate, name: p, aggregateType: {kind}, {commands}, {more}")])
    };
    let add = |kind| json!({"_id": "x", "_type": kind, "_corr": uuid(), "_command": "add", "_jwt": {"sub": "system"}});
    rig.aggregate_topics("wallet", 1).aggregate_topics("voucher", 1);
    let host = rig.application("app", &aggregate(1, "wallet", "")).run();
    rig.send("wallet-command", (0..7).map(|_| add("wallet"))).records("wallet-reply", 7);
    rig.send("voucher-command", [add("voucher")]);
    assert_refused(&rig, &host, &aggregate(2, "voucher", ""), &["`p`", "`aggregateType`", "stateVersion"]);

    rig.application("app", &aggregate(3, "voucher", "stateVersion: 2"));
    let reply = rig.values("voucher-reply", 1).remove(0);
    assert_eq!([&reply["value"], &reply["_seq"]], [1, 0]);
}

#[test]
fn a_renamed_counter_keeps_its_state_and_a_stale_one_does_not_come_back() {
    let rig = Rig::real();
    let counter = |version, name, more: &str| manifest(version, &[&stream(name, &format!("{COUNTER}, {more}"))]);
    let host = rig.topics(&["in", "out"], 1).application("app", &counter(1, "first", "")).run();
    rig.send("in", visits(5)).records("out", 5);
    assert_refused(&rig, &host, &counter(2, "second", ""), &["`second`", "renamedFrom: first", "stateVersion"]);

    for (version, name, more, total) in [(3, "second", "renamedFrom: first", 10), (4, "first", "", 15)] {
        rig.application("app", &counter(version, name, more));
        await_version(&host, "app", version);
        assert_counts_to(rig.send("in", visits(5)), "out", total);
    }
    assert_eq!(rig.kafka.partitions(&rig.name("weir.app.second.changelog")), 0);

    rig.application("app", &counter(5, "third", "stateVersion: 2"));
    await_version(&host, "app", 5);
    assert_eq!(rig.send("in", visits(1)).values("out", 16)[15]["sum"], 1);
    assert_refused(&rig, &host, &counter(6, "first", ""), &["`first`", "missed records"]);
    assert_eq!(rig.send("in", visits(1)).values("out", 17)[16]["sum"], 2);
}
