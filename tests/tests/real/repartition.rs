//! When a record goes through its repartition topic, and when its worker hands it to its own task.

use std::collections::BTreeSet;

use weir_tests::load::numbered;
use weir_tests::trace_context::OutsideSpan;
use weir_tests::*;

use crate::changes::operator::extent;
use crate::changes::{assert_numbered, manifest, stream};

const REPARTITION: &str = "weir.app.p.repartition";

fn keyed_stream(settings: &str) -> String {
    format!("{settings}\n{}", manifest(1, &[&stream("p", "keyBy: $n")]))
}

#[test]
fn with_exactly_once_alone_a_record_for_the_workers_own_task_skips_the_topic() {
    for (guarantee, through_the_topic) in [("exactly-once", 0), ("at-least-once", 100)] {
        let rig = Rig::real();
        let _host =
            rig.topics(&["in", "out"], 1).application("app", &keyed_stream(&format!("guarantee: {guarantee}"))).run();
        // The first record may come before the task is ready for it.
        assert_numbered(rig.send("in", [numbered(0)]), "out", 1);
        let end_before = extent(&rig, REPARTITION).end;

        assert_numbered(rig.send("in", (1..101).map(numbered)), "out", 101);
        assert_eq!(extent(&rig, REPARTITION).end - end_before, through_the_topic, "{guarantee}");
    }
}

#[test]
fn no_record_overtakes_those_that_wait_in_the_topic() {
    let rig = Rig::real();
    let with_jq = |jq: &str| {
        let part = stream("p", &format!("keyBy: $user, onError: stop, jq: {jq}"));
        format!("guarantee: exactly-once\n{}", manifest(1, &[&part]))
    };
    let visit = |n: usize| json!({"user": "u", "n": n});

    // The part stops at its first record, so that the topic keeps them all.
    let host =
        rig.topics(&["in", "out"], 1).application("app", &with_jq("error")).send("in", (0..500).map(visit)).run();
    host.reaches("app", "stopped");
    host.stop();
    assert!(!rig.read(REPARTITION).is_empty());

    let _host = rig.application("app", &with_jq("'.'")).send("in", (500..1000).map(visit)).run();
    assert_eq!(field(&rig.values("out", 1000), "n"), (0..1000).collect::<Value>());
}

#[test]
fn records_that_skip_the_topic_have_spans_of_their_own() {
    let rig = Rig::real();
    let application = keyed_stream("guarantee: exactly-once\ntraceContext: [w3c]");
    rig.trace().topics(&["in", "out"], 1).application("app", &application);
    let outside = OutsideSpan::random();

    let mut count = 0;
    // A second process must not number its records as the first has.
    for _ in 0..2 {
        let host = rig.run();
        for batch in [1, 5, 5] {
            count += batch;
            rig.send("in", (0..batch).map(|_| outside.sends(numbered(0)))).records("out", count);
        }
        host.stop();
    }

    let events = rig.values("traces", 2 * count);
    let span_ids = BTreeSet::from_iter(events.iter().map(|event| event["spanId"].as_str().unwrap()));
    assert_eq!(span_ids.len(), 2 * count);
}
