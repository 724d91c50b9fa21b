//! Traces in Jaeger that begin or end in services that use the OpenTelemetry SDK.

use opentelemetry::baggage::BaggageExt;
use opentelemetry::trace::TraceContextExt;
use weir_tests::instrumented::{BAGGAGE, Service, TRACE_STATE};
use weir_tests::services::{OTLP, jaeger};
use weir_tests::*;

/// The spans that weir makes for an order, as `<service> <name>`.
const WAY_OF_AN_ORDER: [&str; 7] = [
    "pricing priced.in",
    "pricing priced.taxed",
    "pricing priced.out",
    "billing paid.left.in",
    "billing paid.left.out",
    "billing billed.in",
    "billing billed.out",
];

/// `pricing` passes orders to `billing`, which joins them with payments. No message has a `_corr`.
fn shop() -> (Rig, Host) {
    let rig = Rig::real();
    rig.trace().configure(OTLP).configure("traceContext = [w3c, new]");
    rig.topics(&["orders", "priced", "payments", "bills"], 2);
    rig.application(
        "pricing",
        "parts: [{ type: stream, name: priced, fromTopic: orders@, toTopic: priced@, component: puppet.wasm }]",
    );
    rig.application(
        "billing",
        "
        parts:
          - type: join
            name: paid
            left: { fromTopic: priced@, on: $_id }
            right: { fromTopic: payments@, on: $order }
          - { type: stream, name: billed, fromStream: paid, toTopic: bills@, jq: '{ order: .left._id }' }",
    );
    let host = rig.run();
    (rig, host)
}

fn order(id: &str) -> Value {
    json!({"_id": id, "do": [["trace", "taxed"]]})
}

/// Sends an order's payment, waits until the join has it, and returns the join's span.
fn pay(rig: &Rig, order: &str) -> Value {
    let payment = Service::new("bank").produce(json!({"_id": uuid(), "order": order}));
    rig.send("payments", [payment.clone()]);
    unbroken_trace(&trace_id(&payment), &["bank send", "billing paid.right.in"]).pop().unwrap()
}

fn trace_id(record: &Record) -> String {
    record.header("traceparent").split('-').nth(1).unwrap().to_owned()
}

/// The trace id and the span id of each of a span's references of one type.
fn references(span: &Value, of_type: &str) -> Vec<[Value; 2]> {
    let all = span["references"].as_array().unwrap().iter();
    all.filter(|reference| reference["refType"] == of_type).map(ids).collect()
}

fn ids(span: &Value) -> [Value; 2] {
    [span["traceID"].clone(), span["spanID"].clone()]
}

/// Waits for a trace, which must have just these spans. The first is its root, and each is the parent of the next.
#[track_caller]
fn unbroken_trace(trace_id: &str, names: &[&str]) -> Vec<Value> {
    let name = |span: &Value| {
        format!("{} {}", span["service"]["serviceName"].as_str().unwrap(), span["operationName"].as_str().unwrap())
    };
    let mut spans = until(|| jaeger(trace_id), |spans| spans.len() >= names.len());
    spans.sort_by_key(|span| names.iter().position(|expected| *expected == name(span)));
    assert_eq!(spans.iter().map(name).collect::<Vec<_>>(), names);

    assert_eq!(spans[0]["references"], json!([]));
    for pair in spans.windows(2) {
        assert_eq!(references(&pair[1], "CHILD_OF"), [ids(&pair[0])], "the parent of {}", name(&pair[1]));
    }
    spans
}

/// Only the pair has a link, and it leads to the payment.
#[track_caller]
fn assert_pair_links_to(spans: &[Value], payment: &Value) {
    for span in spans {
        let expected = if span["operationName"] == "paid.left.out" { vec![ids(payment)] } else { Vec::new() };
        assert_eq!(references(span, "FOLLOWS_FROM"), expected, "the links of {}", span["operationName"]);
    }
}

#[test]
fn a_trace_runs_unbroken_from_a_producer_through_two_applications_and_a_join_to_a_consumer() {
    let (rig, _host) = shop();
    let mailer = Service::new("mailer");
    let bill_for = |id: &str, count: usize| {
        rig.records("bills", count).into_iter().find(|bill| bill.json()["order"] == id).unwrap()
    };

    // The producer does not sample this order, so its headers pass unchanged.
    pay(&rig, "quiet");
    let quiet = Service::unsampled("checkout").produce(order("quiet"));
    rig.send("orders", [quiet.clone()]);
    let bill = bill_for("quiet", 1);
    assert_eq!(bill.headers, quiet.headers);
    assert!(!mailer.consume(&bill).span().span_context().is_sampled());

    let payment = pay(&rig, "sampled");
    let sampled = Service::new("checkout").produce(order("sampled"));
    rig.send("orders", [sampled.clone()]);
    let bill = bill_for("sampled", 2);
    let consumed = mailer.consume(&bill);
    let names = [&["checkout send"], &WAY_OF_AN_ORDER[..], &["mailer process"]].concat();
    assert_pair_links_to(&unbroken_trace(&trace_id(&sampled), &names), &payment);

    assert_eq!(bill.headers.len(), sampled.headers.len());
    for header in ["tracestate", "baggage"] {
        assert_eq!(bill.header(header), sampled.header(header));
    }
    assert_eq!(consumed.span().span_context().trace_state().header(), TRACE_STATE);
    assert_eq!(consumed.baggage().get(BAGGAGE.0).unwrap().as_str(), BAGGAGE.1);

    // This order has no header, so its trace begins in weir.
    let payment = pay(&rig, "bare");
    rig.send("orders", [order("bare")]);
    let bill = bill_for("bare", 3);
    mailer.consume(&bill);
    assert_pair_links_to(&unbroken_trace(&trace_id(&bill), &names[1..]), &payment);

    let quiet_id = trace_id(&quiet);
    let is_quiet = |event: &Record| event.json()["traceId"].as_str().unwrap().replace('-', "") == quiet_id;
    assert!(!rig.read("traces").iter().any(is_quiet));
}
