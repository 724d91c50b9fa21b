//! One root for each trace, whatever happens to the converter.

use std::collections::BTreeSet;

use weir_tests::collector::{Behaviour, Collector};
use weir_tests::load::QUICK_RECOVERY;
use weir_tests::*;

fn rig(collector: &Collector) -> Rig {
    let rig = Rig::real();
    rig.trace()
        .configure(QUICK_RECOVERY)
        .configure(&format!("dataDirectory = data\notlp.http = \"{}\"", collector.url))
        .topics(&["traces"], 3);
    rig
}

/// Sends an event trace for each id. It is keyed as other programs might: not at all, or in another case.
fn send(rig: &Rig, ids: &[String], name: &str) {
    let event = |id: &String| Record {
        key: if fastrand::bool() { Some(id.to_uppercase().into()) } else { None },
        ..Record::of(json!({"traceId": id, "name": name, "timestampNanos": 1}).to_string())
    };
    rig.send("traces", ids.iter().map(event));
}

/// The distinct spans, as trace id, name, span id and parent.
fn spans(collector: &Collector) -> BTreeSet<[String; 4]> {
    collector
        .received()
        .spans
        .iter()
        .map(|span| ["traceId", "name", "spanId", "parentSpanId"].map(|name| span[name].as_str().unwrap().into()))
        .collect()
}

#[test]
fn a_trace_has_one_root_across_a_crash_a_lost_directory_a_move_and_a_replay() {
    let collector = Collector::start();
    let rig = rig(&collector);
    let ids = (0..size(200, 5000)).map(|_| uuid()).collect::<Vec<_>>();
    let mut round = 0;
    let mut convert = |name: &str| {
        send(&rig, &ids, name);
        round += 1;
        until(|| spans(&collector).len(), |&count| count >= round * ids.len());
    };
    let host = rig.run();
    convert("first");
    drop(host);
    let host = rig.run();
    convert("after-a-crash");
    drop(host);
    std::fs::remove_dir_all(rig.path("data/state-1")).unwrap();
    let host = rig.run();
    convert("after-a-lost-directory");
    let other = rig.configure("dataDirectory = other").run();
    other.reaches("traces", "running");
    host.stop();
    convert("after-a-move");
    other.stop();

    let before = spans(&collector);
    let received = collector.received().spans.len();
    assert_eq!(before.len(), 4 * ids.len());
    for [trace, name, id, parent] in &before {
        let root_id = &trace[..16];
        if name == "first" {
            assert_eq!(id, root_id);
            assert_eq!(parent, "");
        } else {
            assert_ne!(id, root_id, "{name}");
            assert_eq!(parent, root_id, "{name}");
        }
    }
    rig.kafka.rewind(&rig.name("weir.traces"), &rig.name("traces"));
    let _host = rig.run();
    until(|| collector.received().spans.len(), |&count| count >= received + before.len());
    assert!(spans(&collector) == before);
}

#[test]
fn offsets_wait_for_the_collector_past_a_transaction_s_timeout_and_a_restart() {
    let collector = Collector::start();
    collector.received().behaviour = Behaviour::Unavailable;
    let rig = rig(&collector);
    let ids = [uuid(), uuid()];
    rig.configure("backgroundInterval = 300ms");
    send(&rig, &ids, "a");
    rig.run().reaches("traces", "waiting").signal(libc::SIGTERM);
    let host = rig.run();
    host.reaches("traces", "waiting");
    send(&rig, &ids, "b");
    std::thread::sleep(std::time::Duration::from_secs(8));
    until(|| host.metric("weir_application_lag", &["application=\"traces\""]), |&lag| lag >= 4);
    collector.received().behaviour = Behaviour::Accepting;
    host.counted("traces", &[("spans.in", 4), ("spans.out", 4)]);
    assert_eq!((spans(&collector).len(), host.metric("weir_commits_aborted_total", &[])), (4, 0));
    until_equal(|| host.metric("weir_application_lag", &[]), 0);
}

#[test]
fn an_id_is_forgotten_after_the_retention() {
    let collector = Collector::start();
    let rig = rig(&collector);
    let ids = [uuid()];
    // The commit is slower than the retention, so the entry expires before it is stored.
    let slow_commits = "kafka { commit.interval.ms = 3000, transaction.timeout.ms = 30000 }";
    let _host = rig.configure(slow_commits).configure("converter.retention = 1s").run();
    send(&rig, &ids, "a");
    until(|| rig.read("weir.traces.spans.changelog"), |changes| changes.iter().any(|change| change.value.is_none()));
    send(&rig, &ids, "b");
    assert!(until(|| spans(&collector), |spans| spans.len() == 2).iter().all(|[.., parent]| parent.is_empty()));
}
