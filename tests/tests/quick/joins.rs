//! Joins under `weir test`, and their traces.

use weir_tests::trace_context::{OutsideSpan, span_of, way_to};
use weir_tests::*;

#[test]
fn pairs_that_are_joined_again_do_not_replace_each_other() {
    let rig = Rig::embedded();
    rig.application(
        "app",
        "
        parts:
          - { type: join, name: j, left: { fromTopic: orders, on: $customer }, right: { fromTopic: customers, on: $_id } }
          - { type: join, name: k, left: { fromStream: j, on: $left.product }, right: { fromTopic: products, on: $_id } }",
    );
    let orders = (0..5).map(|n| json!({"_id": n, "customer": "c", "product": "p"}).to_string());
    rig.write("apps/app/test/topics/from/customers/1.json", r#"{"_id": "c"}"#);
    rig.write("apps/app/test/topics/from/orders/2.json", orders.collect::<Vec<_>>().join("\n"));
    rig.write("apps/app/test/topics/from/products/3.json", r#"{"_id": "p"}"#);
    let counts = "j.left.in: 5, j.right.in: 1, j.left.out: 5, k.left.in: 5, k.right.in: 1, k.right.out: 5";
    rig.write("apps/app/test/expected.yaml", format!("counts: {{ {counts} }}"));
    rig.weir(&["test", "apps"]).succeeded();
}

#[test]
fn an_unmatched_message_goes_out_in_its_own_trace_and_every_other_end_is_counted_and_traced() {
    let rig = Rig::embedded();
    rig.application(
        "app",
        "
        traceContext: [w3c]
        traceDetail: full
        parts:
          - type: join
            name: j
            kind: left
            left: { fromTopic: orders, on: $_id }
            right: { fromTopic: payments, on: $order }
            window: 5m
            lateTopic: late
            toTopic: settled",
    );
    let traced = "headers: { traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01 }";
    let script = format!(
        "
        - send: {{ topic: orders, value: {{ _id: paid }}, timestamp: 2026-01-01T00:00:00Z }}
        - send: {{ topic: orders, value: {{ _id: unpaid }}, {traced} }}
        - send: {{ topic: orders, value: {{ _id: deleted }}, {traced} }}
        - advance: 1m
        - send: {{ topic: orders, key: deleted, value: null }}
        - send: {{ topic: payments, value: {{ order: paid }} }}
        - send: {{ topic: payments, value: {{ order: unknown }}, {traced} }}
        - expect: {{ topic: settled, key: paid, value: {{ right: {{ order: paid }} }} }}
        - advance: 4m
        - expect: {{ topic: settled, nothing: true }}
        - advance: 2m
        - expect: {{ topic: settled, key: unpaid, value: {{ right: null }}, timestamp: 2026-01-01T00:00:00Z }}
        - send: {{ topic: payments, value: {{ order: unpaid }}, timestamp: 2026-01-01T00:00:30Z, {traced} }}
        - expect: {{ topic: late, value: {{ order: unpaid }} }}
        - advance: 1h
        - expect: {{ topic: settled, nothing: true }}"
    );
    rig.write("apps/app/test/script.yaml", script);
    rig.write(
        "apps/app/test/expected.yaml",
        "
        counts: { j.left.in: 3, j.right.in: 3, j.right.out: 1, j.left.unmatched: 1, j.late: 1 }
        traces: [j.left.in, j.left.in, j.right.in, j.left.unmatched, j.filtered, j.unmatched, j.right.in, j.late]",
    );
    rig.weir(&["test", "apps"]).succeeded();
}

#[test]
fn the_span_of_an_unmatched_message_hangs_below_that_of_its_arrival() {
    let rig = Rig::embedded();
    rig.trace().configure("traceContext = [w3c]").topics(&["left", "right", "out"], 1).application(
        "app",
        "
        parts:
          - type: join
            name: j
            kind: outer
            left: { fromTopic: left@, on: $on }
            right: { fromTopic: right@, on: $on }
            window: 1ms
            grace: 1ms
            idle: 1ms
            toTopic: out@",
    );
    let outside = OutsideSpan::random();
    let _host = rig.send("right", [outside.sends(json!({"on": 1}))]).run();

    let unmatched = &rig.records("out", 1)[0];
    assert_eq!(unmatched.json(), json!({"_id": "1", "left": null, "right": {"on": 1}}));
    let way = ["j.right.in", "j.right.unmatched"].map(String::from).into();
    assert_eq!(way_to(&rig.values("traces", 2), &span_of(unmatched)), (way, Some(outside.span_id)));
}
