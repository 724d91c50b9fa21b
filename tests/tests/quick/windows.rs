//! A window on a running host: its telemetry, what holds its time back, and a swap while it is open.

use weir_tests::trace_context::{OutsideSpan, span_of, way_to};
use weir_tests::*;

const PART: &str = "type: window, name: w, fromTopic: in@, toTopic: out@, by: $card, time: $t, size: 1s, grace: 0";

fn payment(time: i64, partition: i32) -> Record {
    Record { partition: Some(partition), ..json!({"card": "c1", "t": time}).into() }
}

#[test]
fn a_result_continues_its_last_messages_trace_and_links_to_sixteen_others() {
    let rig = Rig::embedded();
    rig.trace().configure("traceContext = [w3c]").topics(&["in", "out"], 1);
    rig.application("app", &format!("parts: [{{ {PART}, compute: {{ n: count }} }}]"));

    // The first to arrive has the latest time.
    let spans: Vec<_> = (0..20).map(|_| OutsideSpan::random()).collect();
    rig.send("in", spans.iter().zip((0..20).rev()).map(|(span, time)| span.sends(payment(time, 0))));
    let too_late = OutsideSpan::random();
    let host = rig.send("in", [payment(500_000, 0), too_late.sends(payment(5, 0))]).run();
    host.counted("app", &[("w.in", 22), ("w.late", 1), ("w.out", 1)]);

    let events = rig.values("traces", 20 + 1 + 2);
    let result = &rig.records("out", 1)[0];
    assert_eq!(
        way_to(&events, &span_of(result)),
        (vec!["w.in".into(), "w.out".into()], Some(spans[0].span_id.clone()))
    );
    let out = events.iter().find(|event| event["name"] == "out").unwrap();
    let linked: Vec<_> = out["links"].as_array().unwrap().iter().map(|link| &link["traceId"]).collect();
    assert_eq!(linked, Vec::from_iter(spans[1..=16].iter().map(|span| span.trace_id.as_str())));

    assert!(events.iter().any(|event| event["name"] == "late" && event["traceId"] == too_late.trace_id));
    assert!(rig.records("weir.app.dead-letters", 1)[0].header("weir.error").contains("it is late"));
}

#[test]
fn status_names_the_partition_that_holds_a_window_open_and_a_swap_keeps_the_window() {
    let rig = Rig::embedded();
    let write = |version: u8, name: &str| {
        let part = format!("{PART}, idle: never, compute: {{ {name}: count }}");
        rig.application("app", &format!("version: '{version}'\nparts: [{{ {part} }}]"));
    };
    rig.topics(&["in", "out"], 2);
    write(1, "before");
    let host = rig.send("in", [payment(100, 0), payment(5000, 0), payment(200, 1)]).run();
    host.counted("app", &[("w.in", 3)]);

    let held_back = format!("partition 1 of {}", rig.name("in"));
    until(|| rig.weir(&["status"]).succeeded().out, |status| status.lines().any(|line| line.ends_with(&held_back)));
    const YEAR_SECONDS: u64 = 365 * 24 * 3600;
    until(|| host.metric("weir_time_lag_seconds", &[r#"part="w""#]), |&lag| lag > 50 * YEAR_SECONDS);

    write(2, "after");
    until_equal(|| host.metric("weir_swaps_total", &[]), 1);
    rig.send("in", [payment(1000, 1)]);
    assert_eq!(rig.values("out", 1), [json!({"_id": "c1", "start": 0, "end": 1000, "value": {"after": 2}})]);
}
