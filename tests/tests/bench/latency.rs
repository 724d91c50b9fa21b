//! The time from a start to the first output, and then from input to output at a fixed rate.

use std::time::{Duration, Instant};

use rdkafka::Message;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use weir_tests::*;

use crate::rounds::{measure_in_rounds, spread};
use crate::tail::Tail;
use crate::trial::{PARTITIONS, Program, Telemetry, Trial};
use crate::workloads::{ENRICH, order};

/// Messages a second.
const RATE: usize = 10_000;
/// The delays of this many messages at the start are left out.
const WARM_UP_COUNT: usize = 5 * RATE;
const INPUT_COUNT: usize = WARM_UP_COUNT + 5 * RATE;
/// One order in ten is cancelled, and has no output.
const OUTPUT_COUNT: usize = INPUT_COUNT / 10 * 9;
/// The sender sleeps once for this many messages.
const BURST: usize = 10;

/// The result of one run.
struct Sample {
    start_to_first_output: Duration,
    median: Duration,
    p99: Duration,
}

pub fn run() {
    let contenders = [("weir", ENRICH), ("Kafka Streams", Program::kafka_streams("enrich"))];
    let samples_by_contender = measure_in_rounds(&contenders, |&(_, program)| measure(program));

    println!("| Contender | Start to first output, ms | p50, ms | p99, ms |\n|---|---|---|---|");
    for ((name, _), samples) in contenders.iter().zip(samples_by_contender) {
        let first_output = spread(samples.iter().map(|sample| millis(sample.start_to_first_output)), 0);
        let median = spread(samples.iter().map(|sample| millis(sample.median)), 1);
        let p99 = spread(samples.iter().map(|sample| millis(sample.p99)), 1);
        println!("| {name} | {first_output} | {median} | {p99} |");
    }
}

fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

fn measure(program: Program) -> Sample {
    let rig = Rig::real();
    rig.topics(&["in"], PARTITIONS).send("in", [order(0, "first", "")]);
    let mut trial = Trial::prepare(&rig, program, Telemetry::TENTH_TRACED, &["out"]);
    let tail = Tail::of(&rig, "out");

    let started = Instant::now();
    let _host = trial.start();
    tail.next();
    let start_to_first_output = started.elapsed();

    let mut delays = measure_delays(&rig, &tail);
    delays.sort();
    Sample { start_to_first_output, median: delays[delays.len() / 2], p99: delays[delays.len() * 99 / 100] }
}

/// Sends orders whose keys are their numbers, and returns the delay of each output after the warm-up.
fn measure_delays(rig: &Rig, tail: &Tail) -> Vec<Duration> {
    let records: Vec<_> = (0..INPUT_COUNT).map(|n| order(n, &n.to_string(), "")).collect();
    let producer: BaseProducer = rig.kafka.config().set("linger.ms", "1").create().unwrap();
    let topic = rig.name("in");
    let began = Instant::now();

    std::thread::scope(|scope| {
        scope.spawn(|| send_on_schedule(&producer, &topic, &records, began));

        let mut delays = Vec::new();
        for _ in 0..OUTPUT_COUNT {
            let number = next_number(tail);
            if number >= WARM_UP_COUNT {
                // A delay counts from when the message was due, so that a stall in the sender hides nothing.
                delays.push(due_time(began, number).elapsed());
            }
        }
        delays
    })
}

fn next_number(tail: &Tail) -> usize {
    let output = tail.next();
    str::from_utf8(output.key().unwrap()).unwrap().parse().unwrap()
}

fn due_time(began: Instant, number: usize) -> Instant {
    began + Duration::from_secs_f64(number as f64 / RATE as f64)
}

fn send_on_schedule(producer: &BaseProducer, topic: &str, records: &[Record], began: Instant) {
    for (number, Record { key, value, .. }) in records.iter().enumerate() {
        if number % BURST == 0 {
            producer.poll(Duration::ZERO);
            // A burst goes when its last message is due, so that none goes early.
            let burst_due = due_time(began, number + BURST - 1);
            std::thread::sleep(burst_due.saturating_duration_since(Instant::now()));
        }
        producer.send(BaseRecord { key: key.as_ref(), payload: value.as_ref(), ..BaseRecord::to(topic) }).unwrap();
    }
    producer.flush(Duration::from_secs(60)).unwrap();
}
