//! Every change is on probation.

use weir_tests::*;

use super::{COUNTER, assert_counts_to, await_version, manifest, stream, visits};

/// At most so many records fail before a version is rolled back.
const FEW_DOZEN: usize = 48;

fn carts(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|n| json!({"net": n}))
}

#[test]
fn a_version_that_fails_every_record_is_rolled_back_and_its_letters_can_be_replayed() {
    let rig = Rig::real();
    let pricing = |version, jq: &str| manifest(version, &[&stream("p", &format!("jq: '.total = {jq}'"))]);
    let host = rig.topics(&["in", "out"], 1).application("app", &pricing(1, ".net * 2")).run();
    rig.send("in", carts(1)).records("out", 1);
    rig.application("app", &pricing(2, ".net - \"2\""));
    await_version(&host, "app", 2);
    // In small batches, so that no single one decides.
    let sender = rig.kafka.producer(&[]);
    for batch in 1..=12 {
        sender.send(&rig.name("in"), carts(10));
        until_equal(|| rig.read("out").len() + rig.read("weir.app.dead-letters").len(), 1 + 10 * batch);
    }
    let failed = rig.read("weir.app.dead-letters").len();
    assert!(failed <= FEW_DOZEN, "{failed} failed");
    host.says(&["SEVERE", "rolls back from version 2", "nearly every record"]);
    await_version(&host, "app", 1);

    rig.weir(&["replay", "app"]).succeeded();
    assert!(rig.values("out", 121).iter().all(|out| out["total"] == 2 * out["net"].as_u64().unwrap()));
}

#[test]
fn a_reducer_that_fails_every_command_is_rolled_back() {
    let rig = Rig::real();
    let wallet = |version, change: &str| {
        let commands = format!("commands: {{ add: {{ reducer: '.state | .value {change}' }} }}");
        manifest(version, &[&format!("type: aggregate, name: p, aggregateType: wallet, {commands}")])
    };
    let add = |_| json!({"_id": "x", "_type": "wallet", "_corr": uuid(), "_command": "add", "_jwt": {"sub": "system"}});
    let host = rig.aggregate_topics("wallet", 1).application("app", &wallet(1, "+= 1")).run();
    rig.send("wallet-command", (0..1).map(add)).records("wallet-reply", 1);
    rig.application("app", &wallet(2, "-= \"1\""));
    await_version(&host, "app", 2);

    let replies = rig.send("wallet-command", (0..60).map(add)).values("wallet-reply", 61);
    let applied: Vec<_> = replies.into_iter().filter(|reply| reply["_error"] != true).collect();
    assert!(61 - applied.len() <= FEW_DOZEN, "only {} were applied", applied.len());
    assert_eq!(field(&applied, "value"), (1..=applied.len()).collect::<Value>());
    host.says(&["SEVERE", "rolls back from version 2"]);
}

#[test]
fn a_new_graph_that_traps_or_rejects_everything_is_rolled_back_with_its_state() {
    let rig = Rig::real();
    let counter = format!("type: stream, name: count, fromTopic: in@, {COUNTER}");
    let good = manifest(1, &[&format!("{counter}, toTopic: out@")]);
    let host = rig.topics(&["in", "out"], 1).application("app", &good).run();
    assert_counts_to(rig.send("in", visits(5)), "out", 5);

    let last = |fault: &str| {
        format!("type: stream, name: last, fromStream: count, toTopic: out@, component: puppet.wasm, settings: {fault}")
    };
    rig.application("app", &manifest(2, &[&counter, &last("{ panic: broken }")]));
    await_version(&host, "app", 2);
    assert_counts_to(rig.send("in", visits(60)), "out", 65);
    host.says(&["SEVERE", "rolls back from version 2", "broken"]);
    assert!(rig.read("weir.app.dead-letters").is_empty());

    rig.application("app", &manifest(3, &[&counter, &last("{ reject: strict }")]));
    await_version(&host, "app", 3);
    rig.send("in", visits(120));
    host.says(&["SEVERE", "rolls back from version 3"]);
    await_version(&host, "app", 1);
    let letters = rig.read("weir.app.dead-letters");
    assert!(letters.len() <= FEW_DOZEN, "{} failed", letters.len());
    let sums = [letters.iter().map(Record::json).collect(), rig.values("out", 185 - letters.len())].concat();
    let mut sums: Vec<_> = sums.iter().map(|out| out["sum"].as_u64().unwrap()).collect();
    sums.sort_unstable();
    assert_eq!(sums, Vec::from_iter(1..=185));
    assert_eq!(host.metric("weir_rollbacks_total", &[]), 2);
}

#[test]
fn a_rollback_to_a_state_that_has_missed_records_stops_the_application() {
    let rig = Rig::real();
    let host = rig.topics(&["in", "out"], 1).application("app", &manifest(1, &[&stream("p", COUNTER)])).run();
    assert_counts_to(rig.send("in", visits(5)), "out", 5);
    let fresh = stream("p", "component: puppet.wasm, stateful: true, stateVersion: 2");
    rig.application("app", &manifest(2, &[&fresh]));
    await_version(&host, "app", 2);
    rig.send("in", visits(1)).records("out", 6);

    // Only the new version heeds this.
    rig.send("in", [json!({"user": "u", "amount": 1, "do": [["panic", "broken"]]})]);
    host.reaches("app", "stopped").says(&["SEVERE", "`p`", "stateVersion"]);
    rig.records("out", 6);
    assert!(rig.read("weir.app.dead-letters").is_empty());

    rig.application("app", &manifest(3, &[&stream("p", &format!("{COUNTER}, stateVersion: 2"))]));
    assert_eq!(rig.values("out", 7)[6]["sum"], 1);
}

#[test]
fn a_new_graph_that_traps_on_a_window_s_results_is_rolled_back_before_the_window_closes() {
    let rig = Rig::real();
    let table = "type: table, name: rows, fromTopic: rows@";
    let join = "type: join, name: known, left: { fromTopic: in@, on: $k }, right: { table: rows }, toTopic: out@";
    let window = "type: window, name: daily, fromStream: known, size: 1d, compute: { n: count }";
    let host = rig.topics(&["in", "rows", "out"], 1).application("app", &manifest(1, &[table, join, window])).run();
    rig.send("rows", [json!({"_id": "a"})]).send("in", [json!({"k": "a"})]).values("out", 1);

    // The version before has a table that this one knows by another name.
    let [table, join] = [table.replace("name: rows", "name: other"), join.replace("table: rows", "table: other")];
    let last = "type: stream, name: last, fromStream: daily, component: puppet.wasm, settings: { panic: broken }";
    rig.application("app", &manifest(2, &[&table, &join, window, last]));
    await_version(&host, "app", 2);
    rig.send("in", [json!({"k": "a"})]);
    host.says(&["SEVERE", "rolls back from version 2", "broken"]);
    assert_eq!(rig.values("out", 2).len(), 2);
    assert!(rig.read("weir.app.dead-letters").is_empty());
}
