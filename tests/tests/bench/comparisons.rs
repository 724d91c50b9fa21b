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
    let [idiomatic, tuned] = ["enrich", "tuned-enrich"].map(Program::kafka_streams);
    let enrich = |name, program, telemetry| Contender::new(name, program, telemetry, enriching(ORDERS));
    let rates = compare(vec![
        enrich("idiomatic Kafka Streams, 10% traced", idiomatic, Telemetry::TENTH_TRACED),
        enrich("tuned Kafka Streams, 10% traced", tuned, Telemetry::TENTH_TRACED),
        enrich("weir, 10% traced", ENRICH, Telemetry::TENTH_TRACED),
        enrich("weir, telemetry off", ENRICH, Telemetry::Off),
        enrich("weir, counters only", ENRICH, Telemetry::COUNTERS_ONLY),
        enrich("weir, all traced", ENRICH, Telemetry::ALL_TRACED),
        enrich("tuned Kafka Streams, all traced", tuned, Telemetry::ALL_TRACED),
        Contender::new("weir, pass-through with counters", RELAY, Telemetry::COUNTERS_ONLY, copying(ORDERS)),
        Contender::new("bare rdkafka, pass-through", Program::BareRdkafka, Telemetry::Off, copying(ORDERS)),
    ]);
    rates.print_ratio("weir, 10% traced", "idiomatic Kafka Streams, 10% traced");
    rates.print_ratio("weir, 10% traced", "tuned Kafka Streams, 10% traced");
    rates.print_ratio("weir, 10% traced", "weir, telemetry off");
    rates.print_ratio("weir, all traced", "tuned Kafka Streams, all traced");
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
    let [idiomatic, tuned] = both_contenders("aggregate", "tuned-aggregate");
    let trusting = ("tuned Kafka Streams that trusts the keys", Program::kafka_streams("trusting-aggregate"));
    against(ADDER, &[idiomatic, tuned, trusting], |name, program| {
        let name = format!("{name}, aggregate, 10% traced");
        Contender::new(&name, program, Telemetry::TENTH_TRACED, adding(100_000, 10_000))
    });
}

pub fn join() {
    against(JOIN, &both_contenders("join", "tuned-join"), |name, program| {
        Contender::new(&format!("{name}, join, 10% traced"), program, Telemetry::TENTH_TRACED, joining(100_000))
    });
}

pub fn lookup() {
    let rows = settings::keys(1_000_000);
    against(lookups::JOIN, &both_contenders("lookup", "tuned-lookup"), |name, program| {
        lookups::contender(&format!("{name}, lookup in {rows} rows"), program, rows)
    });
}

pub fn sum() {
    against(sums::WINDOW, &both_contenders("sum", "tuned-sum"), |name, program| {
        Contender::new(&format!("{name}, windowed sum"), program, Telemetry::COUNTERS_ONLY, sums::summing(500_000))
    });
}

/// The two Kafka Streams programs for one kind of work, by the names that the peer has for them.
pub fn both_contenders(idiomatic: &'static str, tuned: &'static str) -> [(&'static str, Program); 2] {
    [
        ("idiomatic Kafka Streams", Program::kafka_streams(idiomatic)),
        ("tuned Kafka Streams", Program::kafka_streams(tuned)),
    ]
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
