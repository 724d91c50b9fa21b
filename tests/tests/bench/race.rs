//! Runs contenders by turns on the same input, checks what each wrote and counted, and reports their cost.

use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rdkafka::Message;
use rdkafka::consumer::{BaseConsumer, Consumer};
use weir_tests::collector::Collector;
use weir_tests::*;

use crate::process::{cpu_seconds, peak_megabytes};

pub const PARTITIONS: i32 = 4;

#[derive(Clone, Copy)]
pub enum Program {
    /// With its part's fields, and more of the config.
    Weir(&'static str, &'static str),
    /// With the name of its work.
    KafkaStreams(&'static str),
    Limit,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Telemetry {
    Off,
    /// With the percentage that is traced.
    On(u8),
}

pub struct Contender<'a> {
    pub name: &'a str,
    pub program: Program,
    pub telemetry: Telemetry,
    pub expected: &'a Expected,
}

pub struct Expected {
    pub inputs: usize,
    /// Each gets `outputs` records. The first shows the progress.
    pub topics: &'static [&'static str],
    pub outputs: usize,
    /// The sum of the counter's series.
    pub counts: usize,
    /// Holds for each output in the first topic.
    pub is_right: fn(&Value) -> bool,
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

/// One run of one contender, under names of its own.
pub struct Heat<'a> {
    rig: &'a Rig,
    id: String,
    collector: Collector,
    topics: Vec<String>,
    command: Command,
}

impl<'a> Heat<'a> {
    pub fn prepare(rig: &'a Rig, program: Program, telemetry: Telemetry, topics: &[&str]) -> Self {
        static CLASS_PATH: LazyLock<String> = LazyLock::new(|| {
            Finished::of(&mut Command::new(repository().join("tests/peers/kafka-streams/build.sh")), b"")
                .succeeded()
                .out
        });
        let (id, collector) = (format!("heat{}", &uuid()[..8]), Collector::start());
        let topics: Vec<_> = topics.iter().chain(&["traces"]).map(|topic| rig.name(topic)).collect();
        rig.kafka.create(&topics, PARTITIONS, &[]);
        let percentage = if let Telemetry::On(percentage) = telemetry { percentage } else { 0 };
        let command = match program {
            Program::Weir(fields, entries) => {
                let exported = if telemetry == Telemetry::Off {
                    String::new()
                } else {
                    format!("otlp.grpc = \"{}\"", collector.url)
                };
                let traced = if percentage == 0 {
                    String::new()
                } else {
                    format!("tracesTopic = {}\ntraceSamplePercentage = {percentage}", rig.name("traces"))
                };
                rig.write("heat.conf", format!("include \"conf/application.conf\"\nnamespace = {id}\ngroupIdSuffix = {id}\ndataDirectory = data\n{exported}\n{traced}\n{entries}"));
                let _ = std::fs::remove_dir_all(rig.path("data/state-1"));
                rig.application("app", &format!("parts: [{{ name: p, {fields} }}]"))
                    .weir(&["check", "-C", "heat.conf", "apps"])
                    .succeeded();
                rig.command(&["run", "-C", "heat.conf", "apps"])
            }
            Program::KafkaStreams(work) => {
                let state = rig.path("peer").display().to_string();
                let properties = [
                    ("work", work),
                    ("id", &id),
                    ("suffix", &rig.id),
                    ("brokers", &rig.kafka.0),
                    ("state", &state),
                    ("otlp", &collector.url),
                    ("percentage", &percentage.to_string()),
                ];
                let mut java = Command::new("java");
                java.args([
                    "-XX:+UseParallelGC",
                    "-Xms256m",
                    "-Xmx512m",
                    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                    "-cp",
                    CLASS_PATH.trim_end(),
                ]);
                java.args(properties.map(|(name, value)| format!("-D{name}={value}"))).arg("peer.Main");
                java
            }
            Program::Limit => {
                let mut limit = Command::new(target().join("release/examples/limit"));
                limit.args([&rig.kafka.0, &id, &rig.name("in"), &rig.name("out")]);
                limit
            }
        };
        Self { rig, id, collector, topics, command }
    }

    pub fn start(&mut self) -> Host {
        Host::start(&mut self.command)
    }

    /// Messages a CPU-second and a second over the last three quarters of the outputs, and the peak in megabytes.
    fn run(mut self, Contender { name, telemetry, expected, .. }: &Contender) -> [f64; 3] {
        let (client, host): (BaseConsumer, _) = (self.rig.kafka.config().create().unwrap(), self.start());
        let written = |topic: &str| {
            (0..PARTITIONS)
                .map(|number| client.fetch_watermarks(topic, number, Duration::from_secs(60)).unwrap().1)
                .sum::<i64>() as usize
        };
        let (began, main) = (Instant::now(), &self.topics[0]);
        let [warm, done] = [expected.outputs / 4, expected.outputs].map(|count| {
            while written(main) < count {
                assert!(began.elapsed() < Duration::from_secs(900), "{name} does not finish");
                std::thread::sleep(Duration::from_millis(20));
            }
            [written(main).min(expected.outputs) as f64, cpu_seconds(&host), began.elapsed().as_secs_f64()]
        });
        let (inputs, peak) =
            ((done[0] - warm[0]) / expected.outputs as f64 * expected.inputs as f64, peak_megabytes(&host));

        // Markers count as offsets, so a few records may yet come.
        std::thread::sleep(Duration::from_millis(300));
        let count = |topic: &String| {
            let mut count = 0;
            self.rig.kafka.visit(topic, |record| {
                let is_sampled = topic == main && count % 500 == 0 && record.payload().unwrap().starts_with(b"{");
                assert!(
                    !is_sampled || (expected.is_right)(&serde_json::from_slice(record.payload().unwrap()).unwrap()),
                    "{name} writes something else"
                );
                count += 1;
            });
            count
        };
        self.topics[..expected.topics.len()].iter().for_each(|topic| until_equal(|| count(topic), expected.outputs));
        host.terminate();
        if let Telemetry::On(percentage) = *telemetry {
            let counts = self.collector.metric("json_streams.messages", "part");
            let counted = counts
                .as_object()
                .unwrap()
                .iter()
                .filter(|(part, _)| *part != "p.reduced")
                .map(|(_, count)| count.as_u64().unwrap() as usize);
            assert_eq!(counted.sum::<usize>(), expected.counts, "{name}");
            let (traces, share) = (written(&self.rig.name("traces")), expected.counts * usize::from(percentage) / 100);
            assert!(traces.abs_diff(share) <= share / 10, "{name} has {traces} event traces");
        }
        [inputs / (done[1] - warm[1]), inputs / (done[2] - warm[2]), peak]
    }
}

impl Drop for Heat<'_> {
    fn drop(&mut self) {
        let client: BaseConsumer = self.rig.kafka.config().create().unwrap();
        let metadata = client.fetch_metadata(None, Duration::from_secs(60)).unwrap();
        let own = metadata
            .topics()
            .iter()
            .map(|topic| topic.name())
            .filter(|name| name.contains(&self.id) || self.topics.iter().any(|own| own == name));
        self.rig.kafka.delete_all(&own.collect::<Vec<_>>());
    }
}

pub fn race(rig: &Rig, contenders: &[Contender]) {
    // The variable `BENCH_ONLY` picks contenders by a piece of their name, while tuning.
    let only = std::env::var("BENCH_ONLY").unwrap_or_default();
    let contenders: Vec<_> =
        contenders.iter().filter(|own| only.split('|').any(|piece| own.name.contains(piece))).collect();
    let run = |own: &&Contender| Heat::prepare(rig, own.program, own.telemetry, own.expected.topics).run(own);
    let samples: Vec<Vec<_>> = (0..rounds()).map(|_| contenders.iter().map(run).collect()).collect();
    println!("| Contender | Thousands a CPU-second | Thousands a second | Peak MB |\n|---|---|---|---|");
    for (place, contender) in contenders.iter().enumerate() {
        let column = |which: usize, unit: f64| spread(samples.iter().map(|round| round[place][which] / unit), 0);
        println!("| {} | {} | {} | {} |", contender.name, column(0, 1e3), column(1, 1e3), column(2, 1.0));
    }
}
