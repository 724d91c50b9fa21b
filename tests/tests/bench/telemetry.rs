//! What declared metrics and W3C trace context cost. Each is measured against a baseline that gets the same orders.

use rdkafka::Message;
use rdkafka::message::Headers;
use weir_tests::collector::Collector;
use weir_tests::*;

use crate::contender::Contender;
use crate::throughput::compare;
use crate::trial::{Program, Telemetry};
use crate::workloads::{enriching, numbered_order};

const INPUT_COUNT: usize = 1_000_000;
const COUNTRIES: [&str; 21] = [
    "AT", "BE", "BG", "CH", "CZ", "DE", "DK", "ES", "FI", "FR", "GB", "GR", "HU", "IE", "IT", "LU", "NL", "NO", "PL",
    "PT", "SE",
];

const PLAIN: &str = "type: stream, fromTopic: in@, toTopic: out@, component: enrich.wasm";
const MEASURED: &str = "type: stream, fromTopic: in@, toTopic: out@, component: enrich.wasm, metrics: { \
    orders: { type: counter, from: out, labels: { country: $customer.address.country } }, \
    revenue: { type: counter, from: out, value: $total, labels: { country: $customer.address.country } }, \
    basket: { type: histogram, from: out, value: $total, buckets: [10, 100, 1000], \
        labels: { country: $customer.address.country } } }";

fn compare_with_baseline(baseline: Contender, contender: Contender) {
    let [baseline_name, name] = [baseline.name.clone(), contender.name.clone()];
    compare(vec![baseline, contender]).print_ratio(&name, &baseline_name);
}

fn contender(name: &str, part: &'static str, config: &'static str, order: fn(usize) -> Record) -> Contender {
    let workload = enriching(INPUT_COUNT).repeating(order);
    Contender::new(name, Program::configured_weir(part, config), Telemetry::TENTH_TRACED, workload)
}

pub fn metrics() {
    const EXACTLY_ONCE: &str = "kafka.processing.guarantee = exactly_once_v2";
    println!("Both read the same orders, from {} countries, and trace 10% of them by `_corr`.", COUNTRIES.len());
    let contender = |name, part| contender(name, part, EXACTLY_ONCE, order_with_country);
    compare_with_baseline(
        contender("exactly-once", PLAIN),
        contender("exactly-once, three metrics by country", MEASURED).checked_by(check_metrics),
    );
}

fn order_with_country(n: usize) -> Record {
    let order = numbered_order(n, "");
    let country = COUNTRIES[n % COUNTRIES.len()];
    let value = String::from_utf8(order.value.unwrap()).unwrap();
    Record { value: Some(value.replace("\"BE\"", &format!("\"{country}\"")).into()), ..order }
}

/// The last export must equal a count of the outputs, which are the same in every round.
fn check_metrics(rig: &Rig, collector: &Collector, rounds: usize) {
    #[derive(serde::Deserialize)]
    struct Output {
        total: f64,
    }
    let mut count = 0.0;
    // Each total is a multiple of a half, so their sum is exact.
    let mut revenue = 0.0;
    rig.kafka.visit(&rig.name("out"), |record| {
        count += 1.0;
        revenue += serde_json::from_slice::<Output>(record.payload().unwrap()).unwrap().total;
    });
    let [count, revenue] = [count, revenue].map(|of_one_round| of_one_round * rounds as f64);

    let points = collector.received().totals.clone();
    let sum = |metric: &str, fields: &[&str]| -> f64 {
        let series: Vec<_> = points.iter().filter(|point| point["metric"]["name"] == metric).collect();
        assert_eq!(series.len(), COUNTRIES.len(), "the series of {metric}");
        let values = series.iter().map(|point| fields.iter().find_map(|field| point.get(field)).unwrap());
        // OTLP/JSON may write an integer as text.
        values.map(|value| value.to_string().trim_matches('"').parse::<f64>().unwrap()).sum()
    };
    assert_eq!(sum("app.app.orders", &["asInt", "asDouble"]), count);
    assert_eq!(sum("app.app.revenue", &["asInt", "asDouble"]), revenue);
    assert_eq!([sum("app.app.basket", &["count"]), sum("app.app.basket", &["sum"])], [count, revenue]);
}

pub fn w3c() {
    println!("Both read the same orders, each with a `_corr` and a `traceparent`, and trace the same 10% of them.");
    let contender = |name, config| contender(name, PLAIN, config, order_with_traceparent);
    compare_with_baseline(
        contender("corr", "traceContext = [corr]").checked_by(|rig, _, _| check_traces(rig, false)),
        contender("w3c", "traceContext = [w3c]").checked_by(|rig, _, _| check_traces(rig, true)),
    );
}

/// The producer's span, which every input's header names.
const PARENT_ID: &str = "00f067aa0ba902b7";

/// The header has the order's `_corr` as its trace id, and is sampled if weir's sampler would keep that id.
fn order_with_traceparent(n: usize) -> Record {
    let order = numbered_order(n, "");
    let corr = corr_of(order.value.as_ref().unwrap());
    let header = format!("00-{}-{PARENT_ID}-0{}", corr.replace('-', ""), u8::from(is_in_sampled_tenth(corr)));
    Record { headers: vec![("traceparent".into(), Some(header.into()))], ..order }
}

fn corr_of(order: &[u8]) -> &str {
    let (_, from_corr) = str::from_utf8(order).unwrap().split_once(r#""_corr":""#).unwrap();
    from_corr.split_once('"').unwrap().0
}

/// The sampler `exact` at 10%, which goes by the last digit of Java's hash.
fn is_in_sampled_tenth(corr: &str) -> bool {
    corr.bytes().fold(0_i32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into())) % 10 == 0
}

/// Just the sampled orders must have event traces. With span ids, their outputs must have a new header too.
fn check_traces(rig: &Rig, has_span_ids: bool) {
    let mut sampled_outputs = 0;
    rig.kafka.visit(&rig.name("out"), |output| {
        let is_sampled = is_in_sampled_tenth(corr_of(output.payload().unwrap()));
        let header = str::from_utf8(output.headers().unwrap().get(0).value.unwrap()).unwrap();
        assert_eq!(header.contains(PARENT_ID), !(is_sampled && has_span_ids), "{header}");
        sampled_outputs += usize::from(is_sampled);
    });

    let mut traced_outputs = 0;
    rig.kafka.visit(&rig.name("traces"), |record| {
        let event: Value = serde_json::from_slice(record.payload().unwrap()).unwrap();
        assert!(is_in_sampled_tenth(event["traceId"].as_str().unwrap()), "{event}");
        assert_eq!(event["spanId"].is_string(), has_span_ids, "{event}");
        traced_outputs += usize::from(event["name"] == "out");
    });
    assert_eq!(traced_outputs, sampled_outputs);
}
