//! The throughput of streams, an aggregate and a join, against Kafka Streams and against bare rdkafka.

use weir_tests::*;

use crate::avro_orders;
use crate::throughput::{Contender, compare, compare_with_baseline};
use crate::trial::{PARTITIONS, Program, Telemetry};
use crate::workloads::{
    ADDER, ENRICH, ENRICH_PART, JOIN, RELAY, Workload, adding, copying, enriching, joining, orders,
};

pub fn streams() {
    const COUNT: usize = 2_000_000;
    let kafka_streams = Program::kafka_streams("enrich");
    let contenders = [
        Contender::new("weir, 10% traced", ENRICH, Telemetry::TENTH_TRACED, enriching(COUNT)),
        Contender::new("Kafka Streams, 10% traced", kafka_streams, Telemetry::TENTH_TRACED, enriching(COUNT)),
        Contender::new("weir, all traced", ENRICH, Telemetry::ALL_TRACED, enriching(COUNT)),
        Contender::new("Kafka Streams, all traced", kafka_streams, Telemetry::ALL_TRACED, enriching(COUNT)),
        Contender::new("weir, counters only", ENRICH, Telemetry::COUNTERS_ONLY, enriching(COUNT)),
        Contender::new("weir, telemetry off", ENRICH, Telemetry::Off, enriching(COUNT)),
        Contender::new("weir, pass-through with counters", RELAY, Telemetry::COUNTERS_ONLY, copying(COUNT)),
        Contender::new("bare rdkafka, pass-through", Program::BareRdkafka, Telemetry::Off, copying(COUNT)),
    ];

    let rig = Rig::real();
    rig.topics(&["in"], PARTITIONS).send("in", orders(COUNT, ""));
    compare(&rig, &contenders);
    rig.kafka.delete(&rig.name("in"));
}

pub fn avro() {
    /// The JVM needs half of these to warm up.
    const COUNT: usize = 24_000_000;
    let rig = Rig::real();
    let registry = Registry::start();
    avro_orders::register(&rig, &registry);
    rig.configure(&registry.config());

    let weir = Program::Weir { part: ENRICH_PART, config: "", topics: "in@: { format: avro }, out@: { format: avro }" };
    let kafka_streams = Program::KafkaStreams { work: "avro", registry: registry.url.clone().leak() };
    let contender = |name: &str, program| {
        let name = format!("{name}, Avro, 10% traced");
        Contender::new(&name, program, Telemetry::TENTH_TRACED, avro_orders::enriching(COUNT))
    };

    rig.topics(&["in"], PARTITIONS).send("in", avro_orders::orders(COUNT));
    compare_with_baseline(&rig, contender("Kafka Streams", kafka_streams), contender("weir", weir));
    rig.kafka.delete(&rig.name("in"));
}

pub fn aggregate() {
    against_kafka_streams("aggregate", ADDER, adding::<10_000>(400_000));
}

pub fn join() {
    against_kafka_streams("join", JOIN, joining(250_000));
}

fn against_kafka_streams(work: &'static str, weir: Program, workload: Workload) {
    let contender = |name: &str, program| {
        Contender::new(&format!("{name}, {work}, 10% traced"), program, Telemetry::TENTH_TRACED, workload)
    };
    let contenders = [contender("weir", weir), contender("Kafka Streams", Program::kafka_streams(work))];
    compare(&Rig::real(), &contenders);
}
