//! The converter, on event traces with span ids or links.

use weir_tests::collector::Collector;
use weir_tests::*;

const TRACE: &str = "4bf92f35-77b3-4da6-a3ce-929d0e0e4736";
const HALF_ZERO_TRACE: &str = "00000000-0000-0000-a3ce-929d0e0e4736";
const ZERO_TRACE: &str = "00000000-0000-0000-0000-000000000000";

fn span_id(number: usize) -> String {
    format!("{number:016x}")
}

/// Converts an event with each set of fields, of which `good` are valid. Returns the spans in the order of the events.
fn convert(rig: &Rig, events: &[Value], good: usize) -> (Host, Vec<Value>) {
    let collector = Collector::start();
    rig.trace().configure(&format!("otlp.http = \"{}\"", collector.url)).topics(&["traces"], 1).stream("");
    let event = |(index, fields): (usize, &Value)| {
        let mut event = json!({"traceId": TRACE, "name": "x", "timestampNanos": 1000 + index});
        event.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap());
        event
    };
    let host = rig.send("traces", events.iter().enumerate().map(event)).run();
    host.counted("traces", &[("spans.in", events.len()), ("spans.out", good)]);
    let mut spans = collector.received().spans.clone();
    spans.sort_by_key(|span| span["startTimeUnixNano"].to_string());
    (host, spans)
}

#[test]
fn given_ids_are_kept_and_leave_no_root_behind() {
    let rig = Rig::embedded();
    let events = [
        json!({"spanId": span_id(1), "parentSpanId": "00F067AA0BA902B7"}),
        json!({"spanId": span_id(2), "parentSpanId": null}),
        json!({"spanId": span_id(3), "traceId": HALF_ZERO_TRACE}),
        json!({}),
        // Now the trace has a root, which given ids ignore.
        json!({"spanId": span_id(4)}),
    ];
    let (_host, spans) = convert(&rig, &events, 5);
    assert_eq!(field(&spans, "spanId"), json!([span_id(1), span_id(2), span_id(3), "4bf92f3577b34da6", span_id(4)]));
    assert_eq!(field(&spans, "parentSpanId"), json!(["00f067aa0ba902b7", "", "", "", ""]));
    assert_eq!(spans[2]["traceId"], HALF_ZERO_TRACE.replace('-', ""));

    let changes = rig.read("weir.traces.spans.changelog");
    let has_state = |trace: &str| {
        let id = uuid::Uuid::parse_str(trace).unwrap();
        changes.iter().any(|change| change.key.as_ref().is_some_and(|key| key.ends_with(id.as_bytes())))
    };
    assert_eq!([TRACE, HALF_ZERO_TRACE].map(has_state), [true, false]);
}

#[test]
fn the_name_gives_the_kind_and_a_failure_has_its_reason() {
    let (internal, server, producer, consumer) = (1, 2, 4, 5);
    let kinds = [
        (consumer, ["in", "left.in", "right.in", "command.add", "p.in"].as_slice()),
        (producer, &["out", "merged", "left.out", "right.out", "event.add"]),
        (internal, &["q.in", "filtered", "invalid-command.add", "dead-letter"]),
    ];
    let cases: Vec<_> = kinds.iter().flat_map(|(kind, names)| names.iter().map(move |name| (name, kind))).collect();
    let attributes = json!({"part": "p", "weir.reason": "too high"});
    let mut events: Vec<_> =
        cases.iter().map(|(name, _)| json!({"name": name, "spanId": span_id(1), "attributes": attributes})).collect();
    events.push(json!({"name": "skipped"}));
    let (_host, spans) = convert(&Rig::embedded(), &events, events.len());

    for ((name, kind), span) in cases.iter().zip(&spans) {
        let is_failure = ["invalid-command.add", "dead-letter"].contains(name);
        assert_eq!(span["kind"], **kind, "{name}");
        assert_eq!(span["status"]["message"].as_str(), is_failure.then_some("too high"), "{name}");
    }
    let without_ids = &spans[cases.len()];
    assert_eq!(without_ids["kind"], server);
    assert_eq!(without_ids["status"], json!({"code": 2, "message": ""}));
}

#[test]
fn links_become_span_links_up_to_a_limit() {
    let links =
        |count| Value::from_iter((1..=count).map(|n| json!({"traceId": HALF_ZERO_TRACE, "spanId": span_id(n)})));
    let events = [json!({"spanId": span_id(9), "links": links(2)}), json!({"links": links(130)})];
    let (_host, spans) = convert(&Rig::embedded(), &events, 2);
    let [few, many] = [0, 1].map(|index| spans[index]["links"].as_array().unwrap());
    assert_eq!(field(few, "spanId"), json!([span_id(1), span_id(2)]));
    assert_eq!(few[0]["traceId"], HALF_ZERO_TRACE.replace('-', ""));
    assert_eq!((many.len(), field(&spans, "droppedLinksCount")), (128, json!([0, 2])));
}

#[test]
fn a_malformed_id_is_skipped_by_name_and_becomes_no_root() {
    let one = span_id(1);
    let cases = [
        (json!({"spanId": "f067aa0ba902b7"}), "`spanId` is not 16 hex digits"),
        (json!({"spanId": "+0f067aa0ba902b7"}), "`spanId` is not 16 hex digits"),
        (json!({"spanId": 1234567890123456_u64}), "`spanId` is not 16 hex digits"),
        (json!({"spanId": span_id(0)}), "`spanId` is zero"),
        (json!({"spanId": one, "parentSpanId": "nope"}), "`parentSpanId` is not 16 hex digits"),
        (json!({"spanId": one, "parentSpanId": one}), "`parentSpanId` is the same as `spanId`"),
        (json!({"parentSpanId": one}), "`parentSpanId` needs a `spanId`"),
        (json!({"spanId": one, "traceId": ZERO_TRACE}), "`traceId` is zero"),
        (json!({"traceId": HALF_ZERO_TRACE}), "the first half of `traceId` is zero"),
        (json!({"links": [{"traceId": TRACE}]}), "`links` is not a list of objects"),
        (json!({"links": [{"traceId": "nope", "spanId": one}]}), "a link's `traceId` is not a UUID"),
        (json!({"links": [{"traceId": TRACE, "spanId": span_id(0)}]}), "a link's `spanId` is zero"),
    ];
    let events: Vec<_> = cases.iter().map(|(fields, _)| fields.clone()).chain([json!({})]).collect();
    let rig = Rig::embedded();
    let (host, spans) = convert(&rig, &events, 1);
    for (index, (_, reason)) in cases.iter().enumerate() {
        assert_has(&host.says(&["WARNING", &format!("offset {index} ")]), &[reason]);
    }
    assert_eq!(field(&spans, "parentSpanId"), json!([""]));
}
