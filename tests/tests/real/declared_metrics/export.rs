//! The names, labels and exemplars with which declared metrics arrive in Prometheus.

use weir_tests::instrumented::Service;
use weir_tests::services::{exemplars, jaeger, prometheus};
use weir_tests::*;

use super::totals::{Tally, await_in_prometheus, exporting_rig, in_prometheus, on_host, selector};

/// A metric's name and unit, and what the Collector makes of the two.
const NAMES: [(&str, &str, &str); 12] = [
    ("plain", "", "plain"),
    ("wait", "s", "wait_seconds"),
    ("pause", "ms", "pause_milliseconds"),
    ("size", "By", "size_bytes"),
    ("revenue", "EUR", "revenue_EUR"),
    ("orders", "{order}", "orders"),
    ("discount", "%", "discount_percent"),
    ("speed", "km/h", "speed_km_per_hour"),
    ("flow", "By/s", "flow_bytes_per_second"),
    ("share", "1", "share"),
    ("idle_seconds", "s", "idle_seconds"),
    ("camelCase", "", "camelCase"),
];

#[test]
fn a_host_serves_the_names_and_labels_that_prometheus_gets_through_the_collector() {
    let rig = exporting_rig();
    let awkward_text = "a \"b\" \\ c,d=\ne} é";
    let labels = json!({"part": "p", "note": awkward_text});
    let mut metrics = json!({});
    let mut tally = Tally::default();
    for (name, unit, exported) in NAMES {
        let mut metric = json!({"type": "counter", "from": "in", "value": "$amount", "description": awkward_text});
        metric["labels"] = json!({"note": "$note", "absent": "$absent"});
        if !unit.is_empty() {
            metric["unit"] = unit.into();
        }
        metrics[format!("c_{name}")] = metric.clone();
        tally.count(&format!("app_order_desk_c_{exported}"), &labels, 2.5);

        metric["type"] = "histogram".into();
        metric["buckets"] = json!([2.5, 1_000_000]);
        metrics[format!("h_{name}")] = metric;
        tally.observe(&format!("app_order_desk_h_{exported}"), &labels, &[2.5, 1e6], 2.5);
    }
    let part = json!({"type": "stream", "name": "p", "fromTopic": "in@", "toTopic": "out@", "metrics": metrics});
    rig.topics(&["in", "out"], 1).application("order-desk", &format!("parts: [{part}]"));
    let host = rig.send("in", [json!({"amount": 2.5, "note": awkward_text})]).run();

    let expected = tally.totals();
    await_in_prometheus(&rig, &expected);
    assert_eq!(on_host(&host), expected);
    for (labels, _) in prometheus(&selector(&rig)) {
        assert_eq!([&labels["application"], &labels["instance"]], [&json!("order-desk"), &Value::Null]);
    }
}

#[test]
fn an_exemplar_in_prometheus_leads_to_its_message_s_span_in_jaeger() {
    let rig = exporting_rig();
    rig.trace().configure("traceContext = [w3c, corr]");
    rig.stream("metrics: { basket: { type: histogram, from: out, value: $total, buckets: [10, 100, 1000] } }");
    let by_header = Service::new("checkout").produce(json!({"total": 5}));
    let header_id = by_header.header("traceparent")[3..35].to_owned();
    let corr = uuid();
    let corr_id = corr.replace('-', "");
    let unsampled = Service::unsampled("checkout").produce(json!({"total": 500}));
    let untraced = json!({"total": 6});
    let _host =
        rig.send("in", [by_header, json!({"_corr": corr, "total": 50}).into(), unsampled, untraced.into()]).run();

    let exemplars_of = |metric: &str, count: usize| {
        let query = format!("{metric}_bucket{{service_namespace='{}', application='app', part='p'}}", rig.id);
        until(|| exemplars(&query), |found| found.len() >= count)
    };
    let span_name = |exemplar: &Value| {
        let labels = &exemplar["labels"];
        let find = || {
            jaeger(labels["trace_id"].as_str().unwrap()).into_iter().find(|span| span["spanID"] == labels["span_id"])
        };
        until(|| (labels, find()), |(_, span)| span.is_some()).1.unwrap()["operationName"].clone()
    };

    let mut baskets = exemplars_of("app_app_basket", 2);
    baskets.sort_by_key(|exemplar| exemplar["value"].as_str().unwrap().len());
    let summary = |exemplar: &Value| {
        let bound: f64 = exemplar["series"]["le"].as_str().unwrap().parse().unwrap();
        json!([bound, exemplar["value"], exemplar["labels"]["trace_id"], span_name(exemplar)])
    };
    // The converter gives out the span ids under `corr`, so the host can name only the root.
    assert_eq!(
        baskets.iter().map(summary).collect::<Value>(),
        json!([[10.0, "5", header_id, "p.out"], [100.0, "50", corr_id, "p.in"]])
    );

    for age in exemplars_of("weir_message_age_seconds", 1) {
        let expected = if age["labels"]["trace_id"] == header_id { [&header_id, "p.out"] } else { [&corr_id, "p.in"] };
        assert_eq!([&age["labels"]["trace_id"], &span_name(&age)], expected);
    }
}

#[test]
fn a_flood_of_label_values_leaves_the_total_and_the_other_metrics_right() {
    let rig = exporting_rig();
    // The Collector serves every series for minutes after the test, which slows the tests that follow.
    let limit = size(100, 2000);
    let flood = 20 * limit;
    rig.configure(&format!("limits.series = {limit}")).topics(&["in", "out"], 3).stream(
        "metrics: { spent: { type: counter, from: out, value: $total, labels: { user: $_id } }, \
                    orders: { type: counter, from: out, labels: { country: $country } } }",
    );
    let order = |n: usize, country: &str| json!({"_id": format!("user-{n}"), "total": 0.25, "country": country});
    let await_total = |orders: usize| {
        let query = format!("sum(app_app_spent_total{{service_namespace='{}'}})", rig.id);
        until_equal(|| prometheus(&query), [(json!({}), orders as f64 * 0.25)]);
    };

    let host = rig.send("in", [order(0, "NL")]).run();
    await_total(1);
    rig.send("in", (1..flood).map(|n| order(n, "NL")));
    await_total(flood);
    assert!(host.metric("weir_limits_passed_total", &["limit=\"series\""]) > 0);

    // After a restart, an early series still has its place, a new one still has none, and another metric has room.
    host.stop();
    let host = rig.send("in", [order(0, "BE"), order(flood, "BE")]).run();
    await_total(flood + 2);
    let totals = until(|| in_prometheus(&rig), |totals| *totals == on_host(&host));
    let users = totals.keys().filter(|key| key.contains(" user=")).count();
    assert_eq!(users, limit);
    assert_eq!(totals["app_app_spent_total part=p user=user-0"], 0.5);
    assert_eq!(totals["app_app_spent_total otel_metric_overflow=true part=p"], (flood + 1 - users) as f64 * 0.25);
    assert_eq!(totals["app_app_orders_total country=NL part=p"], flood as f64);
    assert_eq!(totals["app_app_orders_total country=BE part=p"], 2.0);
    assert_eq!(totals.len(), users + 3);
}
