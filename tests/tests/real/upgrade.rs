//! The release's binary, and this one after it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::SeqCst};

use rdkafka::types::RDKafkaApiKey as Api;
use weir_tests::collector::Collector;
use weir_tests::load::{QUICK_RECOVERY, numbered};
use weir_tests::workload::{self, COPIER, Graph};
use weir_tests::*;

use crate::driver::proxy::{Frame, interpose};

/// The workload, as the release deploys it.
fn deployed() -> Rig {
    let rig = Rig::real();
    let graph = Graph::default();
    workload::create_topics(&rig);
    rig.configure(QUICK_RECOVERY).configure("backgroundInterval = 1s\ndataDirectory = data");
    rig.application("copier", COPIER).application("app", &graph.manifest(1));
    with_release(&rig, &["deploy", "apps"]);
    with_release(rig.application("app", &graph.manifest(2)), &["deploy", "apps/app"]);
    rig
}

fn with_release(rig: &Rig, arguments: &[&str]) -> Finished {
    Finished::of(&mut rig.command_of(&release_binary(), arguments), b"").succeeded()
}

/// Starts a host that follows deployments.
fn follower(rig: &Rig, program: &Path, id: &str) -> Host {
    Host::start(rig.command_of(program, &["run"]).env("INSTANCE", id))
}

/// Waits until the workload has committed more on one of the hosts.
fn await_progress(hosts: &[&Host]) {
    let committed = || hosts.iter().flat_map(|host| host.counts("app").into_values()).sum::<u64>();
    let before = committed();
    until(committed, |&now| now > before + 1000);
}

/// Leaves state of every kind in Kafka and on disk, and records in every repartition topic.
fn leave_state_and_backlog(rig: &Rig) {
    let host = follower(rig, &release_binary(), "old");
    await_progress(&[&host]);
    host.stop();
    let backlogs = || {
        let host = follower(rig, &release_binary(), "old");
        await_progress(&[&host]);
        host.kill();
        let unread = |part| rig.kafka.unread(&rig.name("app"), &rig.name(&format!("weir.app.{part}.repartition")));
        Graph::default().names().map(unread)
    };
    until(backlogs, |backlogs| !backlogs.contains(&0));
}

/// Lets the workload's clients make as many writes as the number says. The last is not answered, and nothing follows.
fn ration_writes(rig: &Rig) -> Arc<AtomicIsize> {
    let writes = [Api::CreateTopics, Api::Produce, Api::OffsetCommit, Api::TxnOffsetCommit, Api::EndTxn];
    let left = Arc::new(AtomicIsize::new(isize::MAX));
    let ration = left.clone();
    interpose(rig, move |frame, bytes| {
        let has = |text: &[u8]| bytes.windows(text.len()).any(|window| window == text);
        let is_write = writes.iter().any(|api| frame == Frame::Request(*api as i16));
        if is_write && (has(b"weir-app") || has(b".app.")) {
            let left_before = left.fetch_sub(1, SeqCst);
            return left_before > 0;
        }
        left.load(SeqCst) > 0
    });
    ration
}

#[test]
#[ignore = "it needs the release's binary, so `make soak` runs it"]
fn state_backlogs_and_offsets_open_whole_though_the_migration_is_killed_after_each_write() {
    let rig = deployed();
    let load = workload::start(&rig, 0, 60);
    leave_state_and_backlog(&rig);

    let ration = ration_writes(&rig);
    let positions = rig.name("weir.app.positions");
    let mut logs = String::new();
    let mut had_layout = BTreeSet::new();
    // The later kills fall among the first commits, which convert the state that they touch.
    for writes in [1, 1, 1, 2, 3, 4, 5, 6, 8, 11, 15, 25, 50] {
        ration.store(writes, SeqCst);
        let host = follower(&rig, &binary(), "new");
        until(|| ration.load(SeqCst), |&left| left <= 0);
        logs += &host.kill();
        had_layout.insert(rig.kafka.partitions(&positions) > 0 && !rig.kafka.read(&positions).is_empty());
    }
    assert_eq!(had_layout.len(), 2, "kills must fall both before the layout is stored and after");

    ration.store(isize::MAX, SeqCst);
    let host = follower(&rig, &binary(), "new");
    await_progress(&[&host]);
    let steps = load.end();
    workload::verify(&rig, steps);
    assert_eq!(host.application("app")["version"], "2");
    logs += &host.stop();
    assert!(!logs.contains("from offset 0 "), "the local state was not used:\n{logs}");

    // The changelogs now have entries of both releases.
    std::fs::remove_dir_all(rig.path("data/state-1")).unwrap();
    let load = workload::start(&rig, steps, 60);
    let host = follower(&rig, &binary(), "new");
    await_progress(&[&host]);
    host.says(&["restored partition", "from offset 0 "]);
    let steps = load.end();
    workload::verify(&rig, steps);
    workload::verify_copies(&rig, steps);
    assert_eq!(rig.read("weir.app.dead-letters"), []);
}

#[test]
#[ignore = "it needs the release's binary, so `make soak` runs it"]
fn deployments_dead_letters_and_the_place_of_a_replay_open_whole() {
    let rig = Rig::real();
    let deploy = |version: usize, settings: &str| {
        let part = "type: stream, name: p, fromTopic: in@, toTopic: out@, component: puppet.wasm";
        rig.application("app", &format!("version: \"{version}\"\nparts: [{{ {part}, settings: {settings} }}]"));
        with_release(&rig, &["deploy", "apps"]);
    };
    let host = follower(rig.topics(&["in", "out"], 1), &release_binary(), "old");
    let await_version =
        |host: &Host, version: &str| _ = until(|| host.application("app"), |app| app["version"] == version);
    deploy(1, "{ reject: strict }");
    rig.send("in", (0..3).map(numbered)).records("weir.app.dead-letters", 3);
    deploy(2, "{ mark: 2 }");
    await_version(&host, "2");
    with_release(&rig, &["replay", "app"]);
    rig.records("out", 3);
    deploy(3, "{ reject: strict }");
    await_version(&host, "3");
    rig.send("in", (3..7).map(numbered)).records("weir.app.dead-letters", 7);
    host.stop();

    let host = follower(&rig, &binary(), "new");
    await_version(host.reaches("app", "running"), "3");
    assert_eq!(rig.weir(&["dead-letters", "app", "--json"]).json()["open"], 4);
    rig.weir(&["rollback", "app"]).succeeded();
    await_version(&host, "2");
    let history = rig.weir(&["history", "app", "--json"]).json();
    assert_eq!(field(history.as_array().unwrap(), "version"), json!(["2", "3"]));
    assert_has(&rig.weir(&["replay", "app"]).succeeded().err, &["4 dead letters"]);
    rig.records("out", 7);
    let out = rig.send("in", [numbered(7)]).values("out", 8);
    assert_eq!((field(&out, "n"), field(&out, "mark")), ((0..8).collect(), json!(vec![2; 8])));
    rig.records("weir.app.dead-letters", 7);
}

#[test]
#[ignore = "it needs the release's binary, so `make soak` runs it"]
fn the_converter_remembers_the_roots_that_the_release_gave() {
    let rig = Rig::real();
    let collector = Collector::start();
    let ids = Vec::from_iter((0..200).map(|_| uuid()));
    rig.trace().topics(&["traces"], 3).configure(&format!("otlp.http = \"{}\"", collector.url));
    for (program, name) in [(release_binary(), "root"), (binary(), "child")] {
        rig.send("traces", ids.iter().map(|id| json!({"traceId": id, "name": name, "timestampNanos": 1})));
        let host = follower(rig.configure(&format!("dataDirectory = {name}")), &program, name);
        host.counted("traces", &[("spans.in", ids.len()), ("spans.out", ids.len())]);
        host.stop();
    }
    let spans = std::mem::take(&mut collector.received().spans);
    let spans = BTreeSet::from_iter(
        spans.iter().map(|span| ["traceId", "name", "parentSpanId"].map(|name| span[name].as_str().unwrap())),
    );
    assert_eq!(spans.len(), 2 * ids.len());
    for [trace, name, parent] in &spans {
        assert_eq!(*parent, if *name == "root" { "" } else { &trace[..16] });
    }
}

#[test]
#[ignore = "it needs the release's binary, so `make soak` runs it"]
fn a_rolling_restart_from_the_release_loses_and_doubles_nothing() {
    let rig = deployed();
    let load = workload::start(&rig, 0, 100);
    let [first, second] = ["a", "b"].map(|id| follower(&rig, &release_binary(), id));
    for host in [&first, &second] {
        await_progress(&[host]);
    }

    // As an orchestrator does it: an old host goes once a new one is ready.
    let replace = |old: Host, id| {
        let new = follower(&rig, &binary(), id);
        until_equal(|| get(&new.url("/readyz")).0, 200);
        new.says(&["stands by", "earlier release"]);
        assert!(new.counts("app").is_empty());
        old.stop();
        new
    };
    let third = replace(first, "c");
    await_progress(&[&second]);
    assert!(third.counts("app").is_empty() && third.counts("copier").is_empty(), "the two releases share work");
    let fourth = replace(second, "d");
    for host in [&third, &fourth] {
        await_progress(&[host]);
    }

    let steps = load.end();
    workload::verify(&rig, steps);
    assert_eq!(workload::verify_copies(&rig, steps), 0);
    assert_eq!(rig.read("weir.app.dead-letters"), []);
}
