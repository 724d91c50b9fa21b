//! Sets up one run of one program, with topics, a group and a collector of its own.

use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use weir_tests::collector::Collector;
use weir_tests::*;

/// Every topic of a benchmark has this many partitions.
pub const PARTITIONS: i32 = 4;
const CONFIG_FILE: &str = "trial.conf";

/// What is measured.
#[derive(Clone, Copy)]
pub enum Program {
    /// weir, with an application of one part.
    Weir {
        /// The part's fields in the manifest, besides its name.
        part: &'static str,
        /// Further entries for the config.
        config: &'static str,
        /// The fields of the manifest's `topics`.
        topics: &'static str,
    },
    /// The program in `tests/peers/kafka-streams`, which does the work with this name.
    KafkaStreams {
        work: &'static str,
        /// The address of the schema registry, if the work needs one.
        registry: &'static str,
    },
    /// The program in `tests/examples/limit.rs`, which only copies records.
    BareRdkafka,
}

impl Program {
    /// weir with no further config.
    pub const fn weir(part: &'static str) -> Self {
        Self::configured_weir(part, "")
    }

    pub const fn configured_weir(part: &'static str, config: &'static str) -> Self {
        Self::Weir { part, config, topics: "" }
    }

    /// Kafka Streams with no registry.
    pub const fn kafka_streams(work: &'static str) -> Self {
        Self::KafkaStreams { work, registry: "" }
    }
}

/// What a program exports while it is measured.
#[derive(Clone, Copy)]
pub enum Telemetry {
    Off,
    /// It exports its counters, and writes event traces for this percentage of the messages.
    On {
        traced_percentage: u8,
    },
}

impl Telemetry {
    pub const COUNTERS_ONLY: Self = Self::On { traced_percentage: 0 };
    pub const TENTH_TRACED: Self = Self::On { traced_percentage: 10 };
    pub const ALL_TRACED: Self = Self::On { traced_percentage: 100 };

    fn traced_percentage(self) -> u8 {
        match self {
            Self::Off => 0,
            Self::On { traced_percentage } => traced_percentage,
        }
    }
}

/// A program that is ready to start. Dropping this deletes the topics that were made for it or by it.
pub struct Trial<'a> {
    rig: &'a Rig,
    /// A random name that is part of the program's groups and internal topics.
    id: String,
    pub collector: Collector,
    /// The full names of the topics that were created for the program.
    topics: Vec<String>,
    command: Command,
}

impl<'a> Trial<'a> {
    /// Creates `topics` and the topic for event traces, and compiles whatever the program needs.
    pub fn prepare(rig: &'a Rig, program: Program, telemetry: Telemetry, topics: &[&str]) -> Self {
        // The id is the namespace in every event trace, so its length has a bearing on the figures.
        let id = format!("test{}", &uuid()[..8]);
        let collector = Collector::start();
        let topics: Vec<_> = topics.iter().chain(&["traces"]).map(|topic| rig.name(topic)).collect();
        rig.kafka.create(&topics, PARTITIONS, &[]);

        let command = match program {
            Program::Weir { part, config, topics } => {
                let telemetry_config = weir_telemetry_config(rig, telemetry, &collector);
                // An earlier binary, which a run may be compared with, refuses the field.
                let topics = if topics.is_empty() { String::new() } else { format!("topics: {{ {topics} }}\n") };
                let manifest = format!("{topics}parts: [{{ name: p, {part} }}]");
                weir_command(rig, &id, &manifest, &format!("{telemetry_config}{config}"))
            }
            Program::KafkaStreams { work, registry } => {
                kafka_streams_command(rig, &id, work, registry, telemetry, &collector)
            }
            Program::BareRdkafka => {
                let mut command = Command::new(target().join("release/examples/limit"));
                command.args([&rig.kafka.0, &id, &rig.name("in"), &rig.name("out")]);
                command
            }
        };
        Self { rig, id, collector, topics, command }
    }

    pub fn start(&mut self) -> Host {
        Host::start(&mut self.command)
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        let client: BaseConsumer = self.rig.kafka.config().create().unwrap();
        let metadata = client.fetch_metadata(None, Duration::from_secs(60)).unwrap();
        let is_of_trial = |name: &str| name.contains(&self.id) || self.topics.iter().any(|topic| topic == name);
        let names = metadata.topics().iter().map(|topic| topic.name());
        let topics: Vec<_> = names.filter(|name| is_of_trial(name)).collect();
        self.rig.kafka.delete_all(&topics);
    }
}

fn weir_telemetry_config(rig: &Rig, telemetry: Telemetry, collector: &Collector) -> String {
    let Telemetry::On { traced_percentage } = telemetry else { return String::new() };
    let mut config = format!("otlp.grpc = \"{}\"\n", collector.url);
    if traced_percentage > 0 {
        config += &format!("tracesTopic = {}\ntraceSamplePercentage = {traced_percentage}\n", rig.name("traces"));
    }
    config
}

fn weir_command(rig: &Rig, id: &str, manifest: &str, config: &str) -> Command {
    // The variable `BENCH_CONFIG` adds entries, while tuning.
    let tuning = std::env::var("BENCH_CONFIG").unwrap_or_default();
    let whole_config = format!(
        "include \"conf/application.conf\"\n\
         namespace = {id}\n\
         groupIdSuffix = {id}\n\
         dataDirectory = data\n\
         {config}\n\
         {tuning}"
    );
    rig.write(CONFIG_FILE, whole_config);
    // An earlier trial may have left its state.
    let _ = std::fs::remove_dir_all(rig.path("data/state-1"));

    rig.application("app", manifest);
    // The check compiles the guest into the cache, so that the run does not.
    rig.weir(&["check", "-C", CONFIG_FILE, "apps"]).succeeded();
    rig.command(&["run", "-C", CONFIG_FILE, "apps"])
}

fn kafka_streams_command(
    rig: &Rig,
    id: &str,
    work: &str,
    registry: &str,
    telemetry: Telemetry,
    collector: &Collector,
) -> Command {
    static CLASS_PATH: LazyLock<String> = LazyLock::new(|| {
        let mut build = Command::new(repository().join("tests/peers/kafka-streams/build.sh"));
        Finished::of(&mut build, b"").succeeded().out
    });

    let mut java = Command::new("java");
    java.args(["-XX:+UseParallelGC", "-Xms256m", "-Xmx512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]);
    // A thread of the JIT compiler that ended would take its CPU time out of that compiler's share.
    java.arg("-XX:-UseDynamicNumberOfCompilerThreads");
    java.args(["-cp", CLASS_PATH.trim_end()]);
    java.args([
        format!("-Dwork={work}"),
        format!("-Dregistry={registry}"),
        format!("-Did={id}"),
        format!("-Dsuffix={}", rig.id),
        format!("-Dbrokers={}", rig.kafka.0),
        format!("-Dstate={}", rig.path("peer").display()),
        format!("-Dotlp={}", collector.url),
        format!("-Dpercentage={}", telemetry.traced_percentage()),
    ]);
    java.arg("peer.Main");
    java
}
