//! Declared metrics equal a count of the committed outputs, whatever happens to hosts and versions.

use weir_tests::load::{Load, QUICK_RECOVERY, numbered};
use weir_tests::services::prometheus;
use weir_tests::*;

use super::totals::{Tally, Totals, await_in_prometheus, exporting_rig, in_prometheus, on_host};

const APPLICATION: &str = "order-desk";
const BOUNDS: [f64; 3] = [1.0, 10.0, 50.5];
const ORDERS_PER_BATCH: usize = 10;

/// The host measures `priced`. The filter of `booked` records for itself, and then fails on one order in a hundred.
fn write_manifest(rig: &Rig, version: usize) {
    let manifest = r#"
        parts:
          - type: stream
            name: priced
            fromTopic: in@
            toTopic: priced@
            component: puppet.wasm
            settings: { mark: VERSION }
            metrics:
              orders: { type: counter, from: out, labels: { country: $customer.country } }
              revenue: { type: counter, from: out, value: $total, labels: { country: $customer.country } }
              basket: { type: histogram, from: out, value: $total, buckets: [1, 10, 50.5] }
          - type: stream
            name: booked
            fromTopic: priced@
            toTopic: booked@
            onError: skip
            jq: >-
              record("takings"; .total; {country: .customer.country}) | record("tickets"; .total; {})
              | if .n % 100 == 7 then error("no ledger") end
            metrics:
              takings: { type: counter, labels: [country] }
              tickets: { type: histogram, buckets: [1, 10, 50.5] }"#;
    rig.application(APPLICATION, &manifest.replace("VERSION", &version.to_string()));
}

fn order_desk() -> Rig {
    let rig = exporting_rig();
    rig.configure(QUICK_RECOVERY).topics(&["in", "priced", "booked"], 4);
    write_manifest(&rig, 1);
    rig
}

/// Most totals have no exact double, so a sum of doubles would drift from the true one.
fn order(n: usize) -> Value {
    let mut order = numbered(n);
    order["total"] = json!((n * 37 % 10_000) as f64 / 100.0);
    order["customer"] = json!({"country": (["NL", "BE", "Côte d'Ivoire"][n % 3])});
    order
}

fn start_orders(rig: &Rig, first: usize) -> Load {
    let sender = rig.kafka.producer(&[]);
    let topic = rig.name("in");
    Load::of(first, move |first| {
        sender.send(&topic, (first..first + ORDERS_PER_BATCH).map(order));
        first + ORDERS_PER_BATCH
    })
}

fn count_committed_outputs(rig: &Rig) -> Totals {
    let mut tally = Tally::default();
    for (part, counter, histogram) in [("priced", "revenue", "basket"), ("booked", "takings", "tickets")] {
        for output in rig.read(part).iter().map(Record::json) {
            let total = output["total"].as_f64().unwrap();
            let labels = json!({"part": part, "country": output["customer"]["country"]});
            tally.count(&format!("app_order_desk_{counter}"), &labels, total);
            tally.observe(&format!("app_order_desk_{histogram}"), &json!({"part": part}), &BOUNDS, total);
            if part == "priced" {
                tally.count("app_order_desk_orders", &labels, 1.0);
            }
        }
    }
    tally.totals()
}

/// Waits until all the orders are through, and returns the totals that they must give.
#[track_caller]
fn await_outputs(rig: &Rig, sent: usize) -> Totals {
    rig.records("priced", sent);
    rig.records("booked", (0..sent).filter(|n| n % 100 != 7).count());
    count_committed_outputs(rig)
}

/// The index of the host that exports the totals, if one does. The test fails if two do.
#[track_caller]
fn exporter(hosts: &[Host]) -> Option<usize> {
    let exporters = || (0..hosts.len()).filter(|&index| !on_host(&hosts[index]).is_empty()).collect::<Vec<_>>();
    let found = exporters();
    // The totals may have moved between one host's answer and the next one's.
    assert!(found.len() < 2 || exporters().len() < 2, "two hosts export the totals");
    found.first().copied()
}

/// Waits until every host commits, and the totals rise in Prometheus. It returns the index of their exporter.
#[track_caller]
fn await_progress(rig: &Rig, hosts: &[Host]) -> usize {
    let observe = || {
        let read: Vec<_> = hosts.iter().map(|host| host.counts(APPLICATION).into_values().sum::<u64>()).collect();
        (read, in_prometheus(rig).get("app_order_desk_basket_count part=priced").copied(), exporter(hosts))
    };
    let (read_before, total_before, _) = observe();
    let (.., exporter) = until(observe, |(read, total, exporter)| {
        read.iter().zip(&read_before).all(|(now, before)| now > before) && *total > total_before && exporter.is_some()
    });
    exporter.unwrap()
}

/// Has a guest trap, and the broker refuse transactions, among good orders. It waits for the two dead letters.
fn trap_and_abort(rig: &Rig, host: &Host) {
    let bad_order = |step: Value| {
        let mut order = order(1);
        order["do"] = json!([step]);
        order
    };
    // Only the broker knows that it takes no time so far ahead.
    rig.send("in", [json!(["panic", "on purpose"]), json!(["restamp", 9_000_000_000_000_u64])].map(bad_order));
    let letters = rig.records("weir.order-desk.dead-letters", 2);
    assert_has(&letters[0].header("weir.error"), &["on purpose"]);
    assert_has(&letters[1].header("weir.error"), &["InvalidTimestamp"]);
    for metric in ["weir_guest_traps_total", "weir_commits_aborted_total"] {
        assert!(host.metric(metric, &[]) > 0, "{metric}");
    }
}

#[test]
fn totals_equal_the_outputs_after_traps_aborts_rebalances_a_swap_and_a_kill() {
    let rig = order_desk();
    let mut hosts = vec![rig.run()];
    hosts[0].reaches(APPLICATION, "running");
    let load = start_orders(&rig, 0);
    await_progress(&rig, &hosts);
    trap_and_abort(&rig, &hosts[0]);

    hosts.push(rig.run());
    await_progress(&rig, &hosts);
    write_manifest(&rig, 2);
    for host in &hosts {
        host.says(&["order-desk swaps"]);
    }

    // The host that goes is the one with the totals, first with no warning and then in good order.
    hosts.remove(await_progress(&rig, &hosts)).kill();
    await_progress(&rig, &hosts);
    hosts.push(rig.run());
    hosts.remove(await_progress(&rig, &hosts)).stop();
    await_progress(&rig, &hosts);

    let expected = await_outputs(&rig, load.end());
    await_in_prometheus(&rig, &expected);
    assert_eq!(on_host(&hosts[0]), expected);

    let outputs = rig.read("priced");
    assert!([1, 2].iter().all(|version| outputs.iter().any(|output| output.json()["mark"] == *version)));
    // A total that fell for a moment would look like a restart from zero, and `increase` would count it all again.
    for metric in ["orders_total", "takings_total", "basket_count"] {
        let query = format!("sum(resets(app_order_desk_{metric}{{service_namespace='{}'}}[1h]))", rig.id);
        assert_eq!(prometheus(&query), [(json!({}), 0.0)], "{metric}");
    }
}

#[test]
fn a_host_that_stops_alone_exports_the_last_totals_and_the_next_goes_on_from_them() {
    let rig = order_desk();
    rig.configure("otlp.metricsInterval = 1h");
    let mut sent = 0;
    for workers in [1, 2, 2] {
        rig.configure(&format!("kafka.num.stream.threads = {workers}"));
        let host = rig.run();
        host.reaches(APPLICATION, "running");
        let load = start_orders(&rig, sent);
        until(|| host.counts(APPLICATION), |counts| counts.get("booked.out") > Some(&400));
        // Only a test that fails shows what it has printed.
        println!("With {workers} workers:\n{}", host.stop());
        sent = load.end();
        await_in_prometheus(&rig, &count_committed_outputs(&rig));
    }
}

#[test]
fn metrics_are_added_to_a_running_application_removed_and_added_back() {
    let rig = exporting_rig();
    let host = rig.stream("").run();
    let mut revision = 1;
    let mut change_to = |fields: &str| {
        revision += 1;
        rig.stream(fields);
        until(|| host.application("app"), |app| app["revision"] == revision && app["state"] == "running");
    };
    let mut sent = 0;
    let mut pass = |count: usize| {
        rig.send("in", (sent..sent + count).map(order));
        sent += count;
        assert_eq!(field(&rig.values("out", sent), "n"), (0..sent).collect::<Value>());
    };
    let totals = |counts: &[(&str, f64)]| -> Totals {
        counts.iter().map(|(name, count)| (format!("app_app_{name}_total part=p"), *count)).collect()
    };
    let one = "metrics: { orders: { type: counter, from: out } }";
    let two = "metrics: { orders: { type: counter, from: out }, arrivals: { type: counter, from: in } }";

    pass(1);
    change_to(one);
    pass(20);
    await_in_prometheus(&rig, &totals(&[("orders", 20.0)]));

    change_to(two);
    pass(300);
    await_in_prometheus(&rig, &totals(&[("orders", 320.0), ("arrivals", 300.0)]));

    // The Collector keeps a series for some minutes, so only the host shows that one is gone.
    change_to(one);
    pass(4);
    until_equal(|| on_host(&host), totals(&[("orders", 324.0)]));

    change_to("");
    pass(50);
    until_equal(|| on_host(&host), Totals::new());

    change_to(two);
    pass(600);
    await_in_prometheus(&rig, &totals(&[("orders", 924.0), ("arrivals", 900.0)]));
    host.stop();
}

#[test]
fn totals_start_from_zero_once_their_topics_are_deleted() {
    let rig = exporting_rig();
    let host = rig.stream("metrics: { orders: { type: counter, from: out } }").run();
    let orders = |count: f64| Totals::from([("app_app_orders_total part=p".into(), count)]);
    rig.send("in", (0..20).map(order));
    until_equal(|| on_host(&host), orders(20.0));
    host.stop();

    for topic in ["repartition", "changelog"] {
        rig.kafka.delete(&rig.name(&format!("weir.app._metrics.{topic}")));
    }
    rig.send("in", (20..23).map(order));
    let host = rig.run();
    until_equal(|| on_host(&host), orders(3.0));
    host.stop();
}
