//! One run of one contender, under names of its own.

use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use weir_tests::collector::Collector;
use weir_tests::*;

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

pub struct Heat<'a> {
    rig: &'a Rig,
    id: String,
    pub collector: Collector,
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
                // The variable `BENCH_CONFIG` adds entries, while tuning.
                let tried = std::env::var("BENCH_CONFIG").unwrap_or_default();
                rig.write("heat.conf", format!("include \"conf/application.conf\"\nnamespace = {id}\ngroupIdSuffix = {id}\ndataDirectory = data\n{exported}\n{traced}\n{entries}\n{tried}"));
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
