//! Runs contenders by turns on the same input, checks what each wrote and counted, and reports their cost.

use std::ops::Range;
use std::time::{Duration, Instant};

use rdkafka::Message;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::Producer;
use weir_tests::kafka::Sender;
use weir_tests::*;

use crate::heat::{Heat, PARTITIONS, Program, Telemetry};
use crate::process::{cpu_seconds, peak_megabytes};

const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Contender<'a> {
    pub name: &'a str,
    pub program: Program,
    pub telemetry: Telemetry,
    pub work: Work,
}

#[derive(Clone, Copy)]
pub struct Work {
    pub inputs: usize,
    /// With none, the input is there before the race.
    pub feed: Option<Feed>,
    /// Each gets `outputs` records. The first shows the progress.
    pub topics: &'static [&'static str],
    pub outputs: usize,
    /// The sum of the counter's series.
    pub counts: usize,
    /// Holds for each output in the first topic.
    pub is_right: fn(&Value) -> bool,
}

/// The input of work that repartitions. Its second half waits in an open transaction, or the first stage
/// would do it during the warm-up.
#[derive(Clone, Copy)]
pub struct Feed {
    pub topics: &'static [&'static str],
    /// Takes the topic's place and the record's number.
    pub record: fn(usize, usize) -> Record,
}

impl Feed {
    /// Gives the producer whose commit releases the second half.
    fn load(&self, rig: &Rig, inputs: usize) -> Sender {
        let send = |sender: &Sender, numbers: Range<usize>| {
            for (place, topic) in self.topics.iter().enumerate() {
                sender.send(&rig.name(topic), numbers.clone().map(|n| (self.record)(place, n)));
            }
        };
        let count = inputs / self.topics.len();
        send(&rig.kafka.producer(&[]), 0..count / 2);
        let sender = rig.kafka.producer(&[("transactional.id", &rig.id), ("transaction.timeout.ms", "900000")]);
        sender.0.init_transactions(TIMEOUT).and_then(|()| sender.0.begin_transaction()).unwrap();
        send(&sender, count / 2..count);
        sender
    }
}

/// How many times each contender runs. The variable `BENCH_ROUNDS` lowers it while tuning.
pub fn rounds() -> usize {
    std::env::var("BENCH_ROUNDS").map_or(5, |rounds| rounds.parse().unwrap())
}

/// The median, with the least and the greatest.
pub fn spread(samples: impl Iterator<Item = f64>, decimals: usize) -> String {
    let mut all: Vec<_> = samples.collect();
    all.sort_by(f64::total_cmp);
    format!("{:.decimals$} ({:.decimals$}–{:.decimals$})", all[all.len() / 2], all[0], all[all.len() - 1])
}

/// Messages a CPU-second and a second over the second half of the work, and the peak in megabytes.
fn run(rig: &Rig, contender: &Contender) -> [f64; 3] {
    let Contender { name, program, telemetry, work } = contender;
    let fed = work.feed.map_or(&[][..], |feed| feed.topics);
    let mut heat = Heat::prepare(rig, *program, *telemetry, &[work.topics, fed].concat());
    let withheld = work.feed.map(|feed| feed.load(rig, work.inputs));
    let (client, host): (BaseConsumer, _) = (rig.kafka.config().create().unwrap(), heat.start());
    let written = |topic: &str| {
        let end = |number| client.fetch_watermarks(&rig.name(topic), number, TIMEOUT).unwrap().1 as usize;
        (0..PARTITIONS).map(end).sum::<usize>()
    };
    let began = Instant::now();
    let reach = |count: usize| {
        until_written(name, || written(work.topics[0]) >= count);
        [written(work.topics[0]).min(work.outputs) as f64, cpu_seconds(&host), began.elapsed().as_secs_f64()]
    };
    let mut warm = reach(work.outputs / 2);
    if let Some(sender) = withheld {
        // Markers count as offsets, so a few records may yet come.
        std::thread::sleep(Duration::from_secs(1));
        warm = reach(0);
        sender.0.commit_transaction(TIMEOUT).unwrap();
    }
    let done = reach(work.outputs);
    let (inputs, peak) = ((done[0] - warm[0]) / work.outputs as f64 * work.inputs as f64, peak_megabytes(&host));

    std::thread::sleep(Duration::from_millis(300));
    check_outputs(rig, contender);
    host.terminate();
    if let Telemetry::On(percentage) = *telemetry {
        let counts = heat.collector.metric("json_streams.messages", "part");
        let own = counts.as_object().unwrap().iter().filter(|(part, _)| *part != "p.reduced");
        assert_eq!(own.map(|(_, count)| count.as_u64().unwrap() as usize).sum::<usize>(), work.counts, "{name}");
        let (traces, share) = (written("traces"), work.counts * usize::from(percentage) / 100);
        assert!(traces.abs_diff(share) <= share / 10, "{name} has {traces} event traces");
    }
    [inputs / (done[1] - warm[1]), inputs / (done[2] - warm[2]), peak]
}

/// At a steady pace, unlike `until`, since the moment counts.
fn until_written(name: &str, is_written: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_written() {
        assert!(began.elapsed() < Duration::from_secs(600), "{name} does not finish");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Counts every topic's records, and reads one in 500 of the first's.
fn check_outputs(rig: &Rig, Contender { name, work, .. }: &Contender) {
    let check = |json: &[u8]| assert!((work.is_right)(&serde_json::from_slice(json).unwrap()), "{name} is wrong");
    let mut is_packed = false;
    for &topic in work.topics {
        let count = || {
            let mut count = 0;
            rig.kafka.visit(&rig.name(topic), |record| {
                match record.payload().unwrap() {
                    [0x1f, 0x8b, ..] => is_packed = true,
                    json if topic == work.topics[0] && count % 500 == 0 => check(json),
                    _ => {}
                }
                count += 1;
            });
            count
        };
        until_equal(count, work.outputs);
    }
    if is_packed {
        let unpacked = rig.weir(&["consume", &rig.name(work.topics[0]), "--count", "1000"]).succeeded().out;
        assert_eq!(unpacked.lines().inspect(|line| check(line.as_bytes())).count(), 1000);
    }
}

pub fn race(rig: &Rig, contenders: &[Contender]) {
    // The variable `BENCH_ONLY` picks contenders by a piece of their name, while tuning.
    let only = std::env::var("BENCH_ONLY").unwrap_or_default();
    let contenders: Vec<_> =
        contenders.iter().filter(|own| only.split('|').any(|piece| own.name.contains(piece))).collect();
    let samples: Vec<Vec<_>> = (0..rounds()).map(|_| contenders.iter().map(|own| run(rig, own)).collect()).collect();
    println!("| Contender | Thousands a CPU-second | Thousands a second | Peak MB |\n|---|---|---|---|");
    for (place, contender) in contenders.iter().enumerate() {
        let column = |which: usize, unit: f64, decimals| {
            spread(samples.iter().map(|round| round[place][which] / unit), decimals)
        };
        println!("| {} | {} | {} | {} |", contender.name, column(0, 1e3, 1), column(1, 1e3, 0), column(2, 1.0, 0));
    }
}
