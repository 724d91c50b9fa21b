//! The console in headless Chromium.

use std::process::Command;

use weir_tests::*;

const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold</b>";

#[test]
fn a_browser_follows_a_command_from_the_graph_to_its_payload_and_markup_stays_text() {
    let rig = Rig::embedded();
    let corr = uuid();
    let port = free_port().to_string();
    rig.application(
        "front",
        "parts: [{ type: stream, name: p, fromTopic: in, toTopic: t-command@, component: puppet.wasm }]",
    );
    rig.application(
        "back",
        "parts: [{ type: aggregate, name: a, aggregateType: t, component: adder.wasm, commands: { add: {} } }]",
    );
    let dev = Host::start(&mut rig.command(&["dev", "apps", "--port", &port, "--console-port", "0"]));
    dev.reaches("back", "running");

    // The markup goes wherever a message or a guest can put text. The command is rejected, and the other message fails.
    let steps = json!([["count", MARKUP, 1], ["trace", MARKUP], ["log", MARKUP]]);
    let command = json!({"_id": "x", "_type": "t", "_command": "add", "_corr": corr, "_jwt": {"sub": MARKUP}, "then": "reject", "note": MARKUP, "do": steps});
    let failing_message = json!({"do": [["fail", MARKUP]]});
    let broker = kafka::Kafka(format!("127.0.0.1:{port}"));
    broker.producer(&[]).send("in", [command, failing_message]);
    until(|| dev.counts("back"), |counts| counts.contains_key("a.invalid-command.add"));
    until_equal(|| dev.metric("weir_records_dead_lettered_total", &[]), 1);

    let mut node = Command::new("node");
    node.arg(repository().join("tests/browser/console.mjs")).args([&dev.url("/"), &corr, MARKUP]);
    Finished::of(&mut node, b"").succeeded();
}

#[test]
fn a_browser_follows_an_order_from_a_chart_through_its_tree_and_finds_it_in_every_way() {
    let rig = Rig::embedded();
    let port = free_port().to_string();
    rig.application(
        "shop",
        "
        traceContext: [w3c, corr, new]
        traceDetail: full
        correlation: $order
        parts:
          - type: stream
            name: p
            fromTopic: orders
            component: puppet.wasm
            metrics:
              revenue: { type: counter, from: out, value: $total, labels: { country: $country } }
              basket: { type: histogram, from: out, value: $total, buckets: [100] }
          - { type: stream, name: none, fromStream: p, toTopic: nothing, jq: empty }
          - type: join
            name: j
            left: { fromStream: p, on: $customer }
            right: { fromTopic: customers, on: $_id }
            window: 1h
            toTopic: pairs
        ",
    );
    let dev = Host::start(&mut rig.command(&["dev", "apps", "--port", &port, "--console-port", "0"]));
    dev.reaches("shop", "running");
    let producer = kafka::Kafka(format!("127.0.0.1:{port}")).producer(&[]);
    producer.send("customers", [json!({"_id": "ann"})]);
    until(|| dev.counts("shop"), |counts| counts.contains_key("j.right.in"));

    let with_header = |message: Value, traceparent: &str| Record {
        headers: vec![("traceparent".into(), Some(traceparent.into()))],
        ..message.into()
    };
    let new_traceparent = || format!("00-{}-00f067aa0ba902b7-01", uuid().replace('-', ""));
    let traceparent = new_traceparent();
    let large = json!({"_id": MARKUP, "customer": "ann", "country": MARKUP, "total": 1000.5, "do": [["log", "large"]]});
    let small = (1..=10).map(|n| json!({"customer": "bob", "country": format!("c{n}"), "total": n, "do": []}));
    let fail = |cause: &str| json!({"order": "a/b 7?", "do": [["fail", cause]]});
    producer.send("orders", small);
    producer.send("orders", [with_header(large, &traceparent), with_header(fail("by header"), &new_traceparent())]);
    producer.send("orders", [fail("by correlation"), json!({"do": [["fail", "by place"]]})]);
    until_equal(|| dev.series("app_shop_revenue_total", &[]).len(), 11);
    until_equal(|| dev.metric("weir_records_dead_lettered_total", &[]), 3);
    until(|| dev.counts("shop"), |counts| counts.contains_key("j.left.out"));

    let mut node = Command::new("node");
    node.arg(repository().join("tests/browser/telemetry.mjs")).args([&dev.url("/"), &traceparent, MARKUP]);
    Finished::of(&mut node, b"").succeeded();
}

#[test]
fn a_browser_shows_tables_windows_and_timers_and_follows_what_was_late_or_due() {
    let rig = Rig::embedded();
    let port = free_port().to_string();
    rig.application(
        "shop",
        "
        traceContext: [new]
        parts:
          - { type: table, name: cards, fromTopic: cards }
          - { type: join, name: known, kind: left, left: { fromTopic: orders, on: $card }, right: { table: cards } }
          - type: window
            name: spend
            fromStream: known
            size: 1s
            idle: never
            compute: { orders: count }
            toTopic: spend
            lateTopic: late
          - type: join
            name: settled
            kind: left
            left: { fromTopic: orders, on: $card }
            right: { fromTopic: payments, on: $card }
            window: 1s
            idle: 100ms
            toTopic: settled
          - type: stream
            name: reminded
            fromTopic: orders
            component: alarm.wasm
            stateful: true
            tables: [cards]
            toTopic: reminders
        ",
    );
    let dev = Host::start(&mut rig.command(&["dev", "apps", "--port", &port, "--console-port", "0"]));
    dev.reaches("shop", "running");

    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let order = |minutes_ago: i64, steps: Value| Record {
        timestamp: Some(now - 60_000 * minutes_ago),
        ..json!({"_id": "o", "card": "c", "do": steps}).into()
    };
    let failing_timer = json!([["after", "t", 0, {"do": [["fail", MARKUP]]}]]);
    let producer = kafka::Kafka(format!("127.0.0.1:{port}")).producer(&[]);
    producer.send("cards", [json!({"_id": "c"})]);
    producer.send("orders", [order(10, failing_timer), order(5, json!([])), order(20, json!([]))]);
    let subparts = ["spend.late", "settled.late", "settled.left.unmatched", "reminded.timer"];
    until(|| dev.counts("shop"), |counts| subparts.iter().all(|&subpart| counts.get(subpart).is_some_and(|&n| n > 0)));

    let mut node = Command::new("node");
    node.arg(repository().join("tests/browser/time.mjs")).args([&dev.url("/"), MARKUP]);
    Finished::of(&mut node, b"").succeeded();
}

#[test]
fn a_browser_stays_true_and_readable_while_records_fail_and_the_host_freezes() {
    let rig = Rig::embedded();
    let port = free_port().to_string();
    rig.application(
        "shop",
        &format!(
            r#"
            title: '{MARKUP}'
            parts:
              - {{ type: stream, name: often, fromTopic: often, jq: 'error("no price in order \(.n)")' }}
              - {{ type: stream, name: rare, title: Fails once, fromTopic: once, jq: 'error("once")' }}
              - {{ type: stream, name: skips, fromTopic: once, jq: 'error("skipped")', onError: skip }}
              - {{ type: stream, name: sum, fromTopic: once, toTopic: sums, stateful: true, component: keeper.wasm }}
            "#
        ),
    );
    let dev = Host::start(&mut rig.command(&["dev", "apps", "--port", &port, "--console-port", "0"]));
    dev.reaches("shop", "running");

    let corr = uuid();
    let producer = kafka::Kafka(format!("127.0.0.1:{port}")).producer(&[]);
    producer.send("once", [json!({"_id": "ann", "_corr": corr, "user": "ann", "amount": 1})]);
    until(|| dev.counts("shop"), |counts| counts.contains_key("sum.out"));
    let _load = load::Load::of(0, move |n| {
        producer.send("often", [json!({"_corr": uuid(), "n": n})]);
        n + 1
    });
    until(|| dev.metric("weir_records_dead_lettered_total", &[]), |&count| count > 5);

    let mut node = Command::new("node");
    node.arg(repository().join("tests/browser/on-call.mjs"));
    Finished::of(node.args([&dev.url("/"), &dev.id().to_string(), &corr, MARKUP]), b"").succeeded();
}
