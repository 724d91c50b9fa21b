//! From a start to the first output, and then from input to output at a fixed rate.

use std::time::{Duration, Instant};

use rdkafka::Message;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use weir_tests::*;

use crate::heat::{Heat, PARTITIONS, Program, Telemetry};
use crate::race::{rounds, spread};
use crate::tail::Tail;
use crate::works::{ENRICH, order};

const RATE: usize = 10_000;
const WARM_UP: usize = 5 * RATE;
const COUNT: usize = WARM_UP + 5 * RATE;

/// In milliseconds: to the first output, the median and the 99th percentile.
fn measure(program: Program) -> [f64; 3] {
    let rig = Rig::real();
    rig.topics(&["in"], PARTITIONS).send("in", [order(0, "first", "")]);
    let mut heat = Heat::prepare(&rig, program, Telemetry::On(10), &["out"]);
    let (tail, mut config) = (Tail::of(&rig, "out"), rig.kafka.config());
    let next_key = || tail.next().key().map(|key| str::from_utf8(key).unwrap().parse::<usize>());
    let (started, _host) = (Instant::now(), heat.start());
    next_key();
    let first = started.elapsed();

    // A message counts from when it was due, so that a stall in the sender hides nothing.
    let records: Vec<_> = (0..COUNT).map(|n| order(n, &n.to_string(), "")).collect();
    let (producer, topic, began): (BaseProducer, _, _) =
        (config.set("linger.ms", "1").create().unwrap(), rig.name("in"), Instant::now());
    let due = |n: usize| began + Duration::from_secs_f64(n as f64 / RATE as f64);
    let mut delays = std::thread::scope(|scope| {
        scope.spawn(|| {
            for (n, Record { key, value, .. }) in records.iter().enumerate() {
                if n % 10 == 0 {
                    producer.poll(Duration::ZERO);
                    std::thread::sleep(due(n + 9).saturating_duration_since(Instant::now()));
                }
                producer
                    .send(BaseRecord { key: key.as_ref(), payload: value.as_ref(), ..BaseRecord::to(&topic) })
                    .unwrap();
            }
            producer.flush(Duration::from_secs(60)).unwrap();
        });
        let arrivals = (0..COUNT / 10 * 9).map(|_| next_key().unwrap().unwrap());
        arrivals.filter(|&n| n >= WARM_UP).map(|n| due(n).elapsed()).collect::<Vec<_>>()
    });
    delays.sort();
    [first, delays[delays.len() / 2], delays[delays.len() * 99 / 100]].map(|time| time.as_secs_f64() * 1e3)
}

pub fn run() {
    let contenders = [("weir", ENRICH), ("Kafka Streams", Program::KafkaStreams("enrich"))];
    let samples: Vec<_> = (0..rounds()).map(|_| contenders.map(|(_, program)| measure(program))).collect();
    println!("| Contender | Start to first output, ms | p50, ms | p99, ms |\n|---|---|---|---|");
    for (place, (name, _)) in contenders.iter().enumerate() {
        let column = |which: usize, decimals| spread(samples.iter().map(|round| round[place][which]), decimals);
        println!("| {name} | {} | {} | {} |", column(0, 0), column(1, 1), column(2, 1));
    }
}
