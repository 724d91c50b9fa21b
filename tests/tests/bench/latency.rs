//! The time from a start to the first output, and then the latency and the CPU time at a fixed rate, with lz4 over TLS.

use std::time::{Duration, Instant};

use rdkafka::Message;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use weir_tests::*;

use crate::comparisons::both_contenders;
use crate::contender::Contender;
use crate::network::Network;
use crate::process::CpuTime;
use crate::rounds::{jit_spread, measure_in_rounds, spread, warm_up};
use crate::running::Running;
use crate::settings;
use crate::tail::Tail;
use crate::trial::{Program, Telemetry, Trial};
use crate::workloads::{ENRICH, enriching, order};

/// The size of the backlogs that warm a program up.
const BACKLOG_COUNT: usize = 1_000_000;
/// Messages a second.
const RATE: usize = 10_000;
/// The delays of this many messages at the start of a round are left out, since the sender is still connecting.
const LEAD_IN_COUNT: usize = RATE;
const INPUT_COUNT: usize = LEAD_IN_COUNT + 5 * RATE;
/// One order in ten is cancelled, and has no output.
const OUTPUT_COUNT: usize = INPUT_COUNT / 10 * 9;
/// The sender sleeps once for this many messages.
const BURST: usize = 10;

/// The result of one round at the fixed rate.
struct Sample {
    median: Duration,
    p99: Duration,
    cpu: CpuTime,
}

pub fn run() {
    let network = Network::secured();
    let mut programs = vec![("weir", ENRICH)];
    programs.extend(both_contenders("enrich", "tuned-enrich"));
    programs.retain(|(name, _)| settings::is_chosen(name));

    let start_on_both =
        |&mut (_, program): &mut _| [&Network::Plain, &network].map(|it| start_to_first_output(it, program));
    let starts = measure_in_rounds(&mut programs, start_on_both);
    let mut warm = Vec::from_iter(programs.iter().map(|&(name, program)| start_and_warm_up(&network, name, program)));
    let samples_by_program = measure_in_rounds(&mut warm, |running| measure(running));

    println!("| Contender | % of a core | p50, ms | p99, ms | Start to first output, ms | With TLS | JIT % |");
    println!("|---|---|---|---|---|---|---|");
    for (((name, _), starts), samples) in programs.iter().zip(starts).zip(&samples_by_program) {
        let cpu = spread(samples.iter().map(|sample| 100.0 * sample.cpu.seconds * RATE as f64 / INPUT_COUNT as f64), 1);
        let median = spread(samples.iter().map(|sample| millis(sample.median)), 1);
        let p99 = spread(samples.iter().map(|sample| millis(sample.p99)), 1);
        let [plain_start, tls_start] = [0, 1].map(|index| spread(starts.iter().map(|it| millis(it[index])), 0));
        let jit = jit_spread(samples.iter().map(|sample| sample.cpu.jit_percentage()));
        println!("| {name} | {cpu} | {median} | {p99} | {plain_start} | {tls_start} | {jit} |");
    }
}

fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

fn start_to_first_output(network: &Network, program: Program) -> Duration {
    let mut trial = Trial::prepare(network, program, Telemetry::TENTH_TRACED, &["in", "out"], |_| {});
    trial.rig.send("in", [order(0, "first", "")]);
    let tail = Tail::of(&trial.rig, "out");

    let started = Instant::now();
    let _host = trial.start();
    tail.next();
    started.elapsed()
}

/// Backlogs warm a JVM up far sooner than the fixed rate does. That rate then makes other code hot.
fn start_and_warm_up(network: &Network, name: &str, program: Program) -> Running {
    let running =
        Contender::new(name, program, Telemetry::TENTH_TRACED, enriching(BACKLOG_COUNT)).warm_up(network).running;
    warm_up(|| measure(&running).cpu.jit_percentage());
    running
}

fn measure(running: &Running) -> Sample {
    running.delete_records("out");
    let tail = Tail::of(running.rig(), "out");

    let before = CpuTime::of(&running.host);
    let mut delays = measure_delays(&running.trial, &tail);
    let cpu = CpuTime::of(&running.host).since(before);
    delays.sort();
    Sample { median: delays[delays.len() / 2], p99: delays[delays.len() * 99 / 100], cpu }
}

/// Sends orders whose keys are their numbers, and returns the delay of each output after the lead-in.
fn measure_delays(Trial { rig, sender_settings, .. }: &Trial, tail: &Tail) -> Vec<Duration> {
    let records: Vec<_> = (0..INPUT_COUNT).map(|n| order(n, &n.to_string(), "")).collect();
    let mut config = rig.kafka.config();
    config.extend(sender_settings.iter().map(|&(name, value)| (name.into(), value.into())));
    let producer: BaseProducer = config.set("linger.ms", "1").create().unwrap();
    let topic = rig.name("in");
    let began = Instant::now();

    std::thread::scope(|scope| {
        scope.spawn(|| send_on_schedule(&producer, &topic, &records, began));

        let mut delays = Vec::new();
        for _ in 0..OUTPUT_COUNT {
            let number = next_number(tail);
            if number >= LEAD_IN_COUNT {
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
