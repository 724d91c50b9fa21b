//! Runs contenders on the same input, checks what each wrote and counted, and reports their throughput.
//!
//! The first half of a run is the warm-up. Only the second half is measured.

use std::ops::Range;
use std::time::{Duration, Instant};

use rdkafka::Message;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::Producer;
use weir_tests::collector::Collector;
use weir_tests::kafka::Sender;
use weir_tests::*;

use crate::process::{cpu_seconds, jit_seconds, peak_megabytes};
use crate::rounds::{measure_in_rounds, spread};
use crate::trial::{PARTITIONS, Program, Telemetry, Trial};
use crate::workloads::{FreshInput, Workload};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const RUN_TIMEOUT: Duration = Duration::from_secs(600);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(20);
/// One output in this many has its value checked.
const OUTPUTS_PER_CHECK: usize = 500;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// One row of a benchmark's table.
pub struct Contender {
    name: String,
    program: Program,
    telemetry: Telemetry,
    workload: Workload,
    /// A further check of what a run has written and exported.
    check: fn(&Rig, &Collector),
}

impl Contender {
    pub fn new(name: &str, program: Program, telemetry: Telemetry, workload: Workload) -> Self {
        Self { name: name.into(), program, telemetry, workload, check: |_, _| {} }
    }

    pub fn checked_by(self, check: fn(&Rig, &Collector)) -> Self {
        Self { check, ..self }
    }
}

/// The result of one run.
struct Sample {
    inputs_per_cpu_second: f64,
    inputs_per_second: f64,
    peak_megabytes: f64,
    /// The share of the measured CPU time that went to a JVM's JIT compiler.
    jit_percentage: f64,
}

/// Measures the contenders, and prints a table.
pub fn compare(rig: &Rig, contenders: &[Contender]) {
    // The variable `BENCH_ONLY` picks contenders by pieces of their names, with `|` between them, while tuning.
    let pieces = std::env::var("BENCH_ONLY").unwrap_or_default();
    let chosen: Vec<_> =
        contenders.iter().filter(|contender| pieces.split('|').any(|piece| contender.name.contains(piece))).collect();
    let samples_by_contender = measure_in_rounds(&chosen, |contender| measure(rig, contender));
    print_table(&chosen, &samples_by_contender);
}

/// Measures the two in turn, and prints a table and the ratio of the two runs of each round.
pub fn compare_with_baseline(rig: &Rig, baseline: Contender, contender: Contender) {
    let both = [&baseline, &contender];
    let samples = measure_in_rounds(&both, |contender| measure(rig, contender));
    print_table(&both, &samples);

    let rounds = samples[0].iter().zip(&samples[1]);
    let percentages = rounds.map(|(base, other)| 100.0 * other.inputs_per_cpu_second / base.inputs_per_cpu_second);
    println!("\nInputs a CPU-second, as a percentage of the baseline's in the same round: {}", spread(percentages, 1));
}

fn print_table(contenders: &[&Contender], samples_by_contender: &[Vec<Sample>]) {
    println!("| Contender | Thousands a CPU-second | Thousands a second | Peak MB | JIT % |\n|---|---|---|---|---|");
    for (contender, samples) in contenders.iter().zip(samples_by_contender) {
        let per_cpu_second = spread(samples.iter().map(|sample| sample.inputs_per_cpu_second / 1e3), 1);
        let per_second = spread(samples.iter().map(|sample| sample.inputs_per_second / 1e3), 0);
        let peak = spread(samples.iter().map(|sample| sample.peak_megabytes), 0);
        let jit = spread(samples.iter().map(|sample| sample.jit_percentage), 1);
        println!("| {} | {per_cpu_second} | {per_second} | {peak} | {jit} |", contender.name);
    }
}

fn measure(rig: &Rig, contender: &Contender) -> Sample {
    let workload = &contender.workload;
    let mut topics = workload.output_topics.to_vec();
    if let Some(input) = workload.fresh_input {
        topics.extend(input.topics);
    }
    let mut trial = Trial::prepare(rig, contender.program, contender.telemetry, &topics);
    let open_transaction = workload.fresh_input.map(|input| send_fresh_input(rig, input, workload.input_count));

    let client = rig.kafka.config().create().unwrap();
    let host = trial.start();
    let monitor = Monitor { rig, contender, client, began: Instant::now() };

    let mut start = monitor.await_outputs(&host, workload.outputs_per_topic / 2);
    if let Some(sender) = open_transaction {
        // Transaction markers count as offsets, so a few records of the first half may yet come.
        std::thread::sleep(Duration::from_secs(1));
        start = monitor.progress(&host);
        sender.0.commit_transaction(REQUEST_TIMEOUT).unwrap();
    }
    let end = monitor.await_outputs(&host, workload.outputs_per_topic);

    let measured_share = (end.outputs - start.outputs) / workload.outputs_per_topic as f64;
    let measured_inputs = measured_share * workload.input_count as f64;
    let measured_cpu_seconds = end.cpu_seconds - start.cpu_seconds;
    let sample = Sample {
        inputs_per_cpu_second: measured_inputs / measured_cpu_seconds,
        jit_percentage: 100.0 * (end.jit_seconds - start.jit_seconds) / measured_cpu_seconds,
        inputs_per_second: measured_inputs / (end.wall_seconds - start.wall_seconds),
        peak_megabytes: peak_megabytes(&host),
    };

    std::thread::sleep(Duration::from_millis(300));
    check_outputs(rig, contender);
    // A program exports its last counts when it stops.
    host.terminate();
    if let Telemetry::On { traced_percentage } = contender.telemetry {
        check_counts(contender, &trial.collector);
        check_event_traces(contender, monitor.written("traces"), traced_percentage);
    }
    (contender.check)(rig, &trial.collector);
    sample
}

/// Sends all the input, and returns the producer whose commit releases the second half.
fn send_fresh_input(rig: &Rig, input: FreshInput, input_count: usize) -> Sender {
    let send = |sender: &Sender, numbers: Range<usize>| {
        for (topic_index, topic) in input.topics.iter().enumerate() {
            let records = numbers.clone().map(|number| (input.record)(topic_index, number));
            sender.send(&rig.name(topic), records);
        }
    };
    let per_topic = input_count / input.topics.len();
    send(&rig.kafka.producer(&[]), 0..per_topic / 2);

    let transactional = rig.kafka.producer(&[("transactional.id", &rig.id), ("transaction.timeout.ms", "900000")]);
    transactional.0.init_transactions(REQUEST_TIMEOUT).unwrap();
    transactional.0.begin_transaction().unwrap();
    send(&transactional, per_topic / 2..per_topic);
    transactional
}

/// Follows a running contender by the end offsets of its topics.
struct Monitor<'a> {
    rig: &'a Rig,
    contender: &'a Contender,
    client: BaseConsumer,
    began: Instant,
}

/// How far a contender had come at one moment, and what that had cost.
struct Progress {
    outputs: f64,
    cpu_seconds: f64,
    jit_seconds: f64,
    wall_seconds: f64,
}

impl Monitor<'_> {
    /// The sum of a topic's end offsets, which counts transaction markers too.
    fn written(&self, topic: &str) -> usize {
        let mut total = 0;
        for partition in 0..PARTITIONS {
            // A topic that was just made may have no leader yet.
            let watermarks = || self.client.fetch_watermarks(&self.rig.name(topic), partition, REQUEST_TIMEOUT);
            let (_, end) = until(watermarks, Result::is_ok).unwrap();
            total += end as usize;
        }
        total
    }

    fn outputs(&self) -> usize {
        self.written(self.contender.workload.output_topics[0])
    }

    fn progress(&self, host: &Host) -> Progress {
        Progress {
            outputs: self.outputs().min(self.contender.workload.outputs_per_topic) as f64,
            cpu_seconds: cpu_seconds(host),
            jit_seconds: jit_seconds(host),
            wall_seconds: self.began.elapsed().as_secs_f64(),
        }
    }

    /// This polls at a steady pace, unlike `until`, since the moment at which it returns is measured.
    fn await_outputs(&self, host: &Host, count: usize) -> Progress {
        let deadline = Instant::now() + RUN_TIMEOUT;
        while self.outputs() < count {
            assert!(Instant::now() < deadline, "{} does not finish", self.contender.name);
            std::thread::sleep(PROGRESS_INTERVAL);
        }
        self.progress(host)
    }
}

/// Counts the records of every output topic, and checks some values of the first.
fn check_outputs(rig: &Rig, contender: &Contender) {
    let workload = &contender.workload;
    let first_topic = workload.output_topics[0];
    let mut is_compressed = false;
    for &topic in workload.output_topics {
        let count_and_check = || {
            let mut count = 0;
            rig.kafka.visit(&rig.name(topic), |record| {
                let value = record.payload().unwrap();
                if value.starts_with(&GZIP_MAGIC) {
                    is_compressed = true;
                } else if topic == first_topic && count % OUTPUTS_PER_CHECK == 0 {
                    check_value(contender, value);
                }
                count += 1;
            });
            count
        };
        until_equal(count_and_check, workload.outputs_per_topic);
    }

    // Values in CBOR and gzip are read with weir's own command.
    if is_compressed {
        let decoded = rig.weir(&["consume", &rig.name(first_topic), "--count", "1000"]).succeeded().out;
        assert_eq!(decoded.lines().count(), 1000);
        for line in decoded.lines() {
            check_value(contender, line.as_bytes());
        }
    }
}

fn check_value(contender: &Contender, value: &[u8]) {
    let value = (contender.workload.parse)(value);
    assert!((contender.workload.is_correct)(&value), "{} is wrong", contender.name);
}

fn check_counts(contender: &Contender, collector: &Collector) {
    let counts = collector.metric("json_streams.messages", "part");
    let mut total = 0;
    for (subpart, count) in counts.as_object().unwrap() {
        // The aggregate's test guest counts this one by itself.
        if subpart != "p.reduced" {
            total += count.as_u64().unwrap() as usize;
        }
    }
    assert_eq!(total, contender.workload.counted_messages, "{}", contender.name);
}

/// The number of event traces must be within a tenth of the sampled share.
fn check_event_traces(contender: &Contender, written: usize, traced_percentage: u8) {
    let expected = contender.workload.counted_messages * usize::from(traced_percentage) / 100;
    assert!(written.abs_diff(expected) <= expected / 10, "{} has {written} event traces", contender.name);
}
