//! The throughput of each kind of part, against Kafka Streams and against bare rdkafka.

use std::rc::Rc;

use weir_tests::*;

use crate::contender::Contender;
use crate::throughput::compare;
use crate::trial::{Program, Telemetry};
use crate::workloads::{ADDER, ENRICH, ENRICH_PART, JOIN, RELAY, adding, copying, enriching, joining};
use crate::{avro_orders, lookups, settings, sums};

/// The size of a backlog of orders. Each size here keeps a program busy for about four seconds.
const ORDERS: usize = 1_000_000;

pub fn streams() {
    let kafka_streams = Program::kafka_streams("enrich");
    let rates = compare(vec![
        Contender::new("weir, 10% traced", ENRICH, Telemetry::TENTH_TRACED, enriching(ORDERS)),
        Contender::new("Kafka Streams, 10% traced", kafka_streams, Telemetry::TENTH_TRACED, enriching(ORDERS)),
        Contender::new("weir, all traced", ENRICH, Telemetry::ALL_TRACED, enriching(ORDERS)),
        Contender::new("Kafka Streams, all traced", kafka_streams, Telemetry::ALL_TRACED, enriching(ORDERS)),
        Contender::new("weir, counters only", ENRICH, Telemetry::COUNTERS_ONLY, enriching(ORDERS)),
        Contender::new("weir, telemetry off", ENRICH, Telemetry::Off, enriching(ORDERS)),
        Contender::new("weir, pass-through with counters", RELAY, Telemetry::COUNTERS_ONLY, copying(ORDERS)),
        Contender::new("bare rdkafka, pass-through", Program::BareRdkafka, Telemetry::Off, copying(ORDERS)),
    ]);
    rates.print_ratio("weir, 10% traced", "Kafka Streams, 10% traced");
    rates.print_ratio("weir, all traced", "Kafka Streams, all traced");
    rates.print_ratio("weir, pass-through with counters", "bare rdkafka, pass-through");
}

pub fn avro() {
    const TOPICS: &str = "in@: { format: avro }, out@: { format: avro }";
    let registry = Rc::new(Registry::start());
    let weir = Program::Weir { part: ENRICH_PART, config: registry.config().leak(), topics: TOPICS, table: None };
    let kafka_streams = Program::KafkaStreams { work: "avro", registry: registry.url.clone().leak() };

    against(weir, &[("Kafka Streams", kafka_streams)], |name, program| {
        let registry = registry.clone();
        let name = format!("{name}, Avro, 10% traced");
        let contender = Contender::new(&name, program, Telemetry::TENTH_TRACED, avro_orders::enriching(ORDERS));
        contender.prepared_by(move |rig| avro_orders::register(rig, &registry))
    });
}

pub fn aggregate() {
    against(ADDER, &[("Kafka Streams", Program::kafka_streams("aggregate"))], |name, program| {
        let name = format!("{name}, aggregate, 10% traced");
        Contender::new(&name, program, Telemetry::TENTH_TRACED, adding(100_000, 10_000))
    });
}

pub fn join() {
    against(JOIN, &[("Kafka Streams", Program::kafka_streams("join"))], |name, program| {
        Contender::new(&format!("{name}, join, 10% traced"), program, Telemetry::TENTH_TRACED, joining(100_000))
    });
}

pub fn lookup() {
    let rows = settings::keys(1_000_000);
    against(lookups::JOIN, &[("Kafka Streams", Program::kafka_streams("lookup"))], |name, program| {
        lookups::contender(&format!("{name}, lookup in {rows} rows"), program, rows)
    });
}

pub fn sum() {
    let others = [
        ("Kafka Streams with suppress", Program::kafka_streams("sum-suppress")),
        ("Kafka Streams with onWindowClose", Program::kafka_streams("sum-on-window-close")),
    ];
    against(sums::WINDOW, &others, |name, program| {
        Contender::new(&format!("{name}, windowed sum"), program, Telemetry::COUNTERS_ONLY, sums::summing(500_000))
    });
}

/// Compares weir with other programs. `contender` gives each of them the same work.
fn against(weir: Program, others: &[(&str, Program)], contender: impl Fn(&str, Program) -> Contender) {
    let mut contenders = vec![contender("weir", weir)];
    contenders.extend(others.iter().map(|&(name, program)| contender(name, program)));
    let names: Vec<_> = contenders.iter().map(|contender| contender.name.clone()).collect();

    let rates = compare(contenders);
    for other in &names[1..] {
        rates.print_ratio(&names[0], other);
    }
}
