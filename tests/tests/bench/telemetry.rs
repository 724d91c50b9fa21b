//! What declared metrics and W3C trace context cost. Each is measured against a baseline that reads the same topic.

use rdkafka::Message;
use rdkafka::message::Headers;
use weir_tests::collector::Collector;
use weir_tests::*;

use crate::throughput::{Contender, compare_with_baseline};
use crate::trial::{PARTITIONS, Program, Telemetry};
use crate::workloads::{enriching, orders};

const DEFAULT_INPUT_COUNT: usize = 2_000_000;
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

/// The variable `BENCH_INPUTS` lowers it while tuning. It must be a multiple of 10.
fn input_count() -> usize {
    std::env::var("BENCH_INPUTS").map_or(DEFAULT_INPUT_COUNT, |count| count.parse().unwrap())
}

fn run(input: impl Iterator<Item = Record>, baseline: Contender, contender: Contender) {
    let rig = Rig::real();
    rig.topics(&["in"], PARTITIONS).send("in", input);
    compare_with_baseline(&rig, baseline, contender);
    rig.kafka.delete(&rig.name("in"));
}

fn contender(name: &str, part: &'static str, config: &'static str) -> Contender {
    Contender::new(name, Program::configured_weir(part, config), Telemetry::TENTH_TRACED, enriching(input_count()))
}

pub fn metrics() {
    const EXACTLY_ONCE: &str = "kafka.processing.guarantee = exactly_once_v2";
    println!("Both read the same orders, from {} countries, and trace 10% of them by `_corr`.", COUNTRIES.len());
    let with_country = |(order, country): (Record, &&str)| {
        let value = String::from_utf8(order.value.unwrap()).unwrap();
        Record { value: Some(value.replace("\"BE\"", &format!("\"{country}\"")).into()), ..order }
    };
    run(
        orders(input_count(), "").zip(COUNTRIES.iter().cycle()).map(with_country),
        contender("exactly-once", PLAIN, EXACTLY_ONCE),
        contender("exactly-once, three metrics by country", MEASURED, EXACTLY_ONCE).checked_by(check_metrics),
    );
}

/// The last export must equal a count of the outputs.
fn check_metrics(rig: &Rig, collector: &Collector) {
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
    run(
        orders(input_count(), "").map(with_traceparent),
        contender("corr", PLAIN, "traceContext = [corr]").checked_by(|rig, _| check_traces(rig, false)),
        contender("w3c", PLAIN, "traceContext = [w3c]").checked_by(|rig, _| check_traces(rig, true)),
    );
}

/// The producer's span, which every input's header names.
const PARENT_ID: &str = "00f067aa0ba902b7";

/// The header has the order's `_corr` as its trace id, and is sampled if weir's sampler would keep that id.
fn with_traceparent(order: Record) -> Record {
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
