//! Sets up one program, with a rig, topics and a collector of its own.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use weir_tests::collector::Collector;
use weir_tests::*;

use crate::network::Network;
use crate::settings;

/// Every topic of a benchmark has this many partitions.
pub const PARTITIONS: i32 = 4;
const CONFIG_FILE: &str = "trial.conf";
/// The broker frees the records of earlier rounds only by whole segments.
const TOPIC_SETTINGS: [(&str, &str); 1] = [("segment.bytes", "134217728")];

/// What is measured.
#[derive(Clone, Copy)]
pub enum Program {
    /// weir, with an application of one part, besides any table.
    Weir {
        /// The part's fields in the manifest, besides its name.
        part: &'static str,
        /// Further entries for the config.
        config: &'static str,
        /// The fields of the manifest's `topics`.
        topics: &'static str,
        /// The fields of a table, besides its type.
        table: Option<&'static str>,
    },
    /// weir with no application, and these further entries in its config. See [`Trial::deploy`].
    EmptyWeir { config: &'static str },
    /// This binary of weir, with only its converter. That reads the topic `traces`.
    Converter { binary: fn() -> PathBuf },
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
        Self::Weir { part, config, topics: "", table: None }
    }

    pub const fn weir_with_table(part: &'static str, table: &'static str) -> Self {
        Self::Weir { part, config: "", topics: "", table: Some(table) }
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
pub struct Trial {
    pub rig: Rig,
    /// A random name that is part of the program's groups and internal topics.
    id: String,
    pub collector: Collector,
    /// The settings of a producer of its inputs.
    pub sender_settings: &'static [(&'static str, &'static str)],
    command: Command,
}

impl Trial {
    /// Creates `topics` and the topic for event traces, and compiles whatever the program needs.
    ///
    /// `fill` first gives the rig anything else that the program needs.
    pub fn prepare(
        network: &Network,
        program: Program,
        telemetry: Telemetry,
        topics: &[&str],
        fill: impl FnOnce(&Rig),
    ) -> Self {
        let rig = network.rig();
        let kafka_settings = network.program_settings();
        for (name, value) in &kafka_settings {
            rig.configure(&format!("kafka.{name} = {value:?}"));
        }
        fill(&rig);

        // The id is the namespace in every event trace, so its length has a bearing on the figures.
        let id = format!("test{}", &uuid()[..8]);
        let collector = Collector::start();
        let topics: Vec<_> = topics.iter().chain(&["traces"]).map(|topic| rig.name(topic)).collect();
        rig.kafka.create(&topics, PARTITIONS, &TOPIC_SETTINGS);

        let command = match program {
            Program::Weir { part, config, topics, table } => {
                let telemetry_config = weir_telemetry_config(&rig, telemetry, &collector);
                // An earlier binary, which a run may be compared with, refuses the field.
                let topics = if topics.is_empty() { String::new() } else { format!("topics: {{ {topics} }}\n") };
                let table = table.map(|fields| format!("{{ type: table, {fields} }}, ")).unwrap_or_default();
                let manifest = format!("{topics}parts: [{table}{{ name: p, {part} }}]");
                weir_command(&rig, &id, &manifest, &format!("{telemetry_config}{config}"))
            }
            Program::EmptyWeir { config } => {
                write_config(&rig, &id, &format!("{}{config}", weir_telemetry_config(&rig, telemetry, &collector)));
                rig.command(&["run", "-C", CONFIG_FILE])
            }
            Program::Converter { binary } => {
                write_config(
                    &rig,
                    &id,
                    &format!("tracesTopic = {}\notlp.http = {:?}", rig.name("traces"), collector.url),
                );
                rig.command_of(&binary(), &["run", "-C", CONFIG_FILE, "apps"])
            }
            Program::KafkaStreams { work, registry } => {
                let percentage = telemetry.traced_percentage().to_string();
                let mut properties =
                    vec![("registry", registry), ("otlp", &collector.url), ("percentage", &percentage)];
                let prefixed =
                    Vec::from_iter(kafka_settings.iter().map(|(name, value)| (format!("kafka.{name}"), value)));
                properties.extend(prefixed.iter().map(|(name, value)| (name.as_str(), value.as_str())));
                kafka_streams::command(&rig, &id, work, &properties)
            }
            Program::BareRdkafka => {
                let mut command = Command::new(target().join("release/examples/limit"));
                command.args([&rig.kafka.0, &id, &rig.name("in"), &rig.name("out")]);
                command
            }
        };
        Self { rig, id, collector, sender_settings: network.sender_settings(), command }
    }

    pub fn start(&mut self) -> Host {
        Host::start(&mut self.command)
    }

    /// Deploys a team's application of one part, which has these fields besides its name.
    pub fn deploy(&self, team: &str, application: &str, part: &str) {
        self.rig.application(application, &format!("parts: [{{ name: p, {part} }}]"));
        self.rig.weir(&["deploy", "-C", CONFIG_FILE, "--team", team, &format!("apps/{application}")]).succeeded();
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        let client: BaseConsumer = self.rig.kafka.config().create().unwrap();
        let metadata = client.fetch_metadata(None, Duration::from_secs(60)).unwrap();
        let names = metadata.topics().iter().map(|topic| topic.name());
        let topics: Vec<_> = names.filter(|name| name.contains(&self.id) || name.contains(&self.rig.id)).collect();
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

fn write_config(rig: &Rig, id: &str, config: &str) {
    let tuning = settings::config();
    let whole_config = format!(
        "include \"conf/application.conf\"\n\
         namespace = {id}\n\
         groupIdSuffix = {id}\n\
         dataDirectory = data\n\
         {config}\n\
         {tuning}"
    );
    rig.write(CONFIG_FILE, whole_config);
}

fn weir_command(rig: &Rig, id: &str, manifest: &str, config: &str) -> Command {
    write_config(rig, id, config);
    rig.application("app", manifest);
    // The check compiles the guest into the cache, so that the run does not.
    rig.weir(&["check", "-C", CONFIG_FILE, "apps"]).succeeded();
    rig.command(&["run", "-C", CONFIG_FILE, "apps"])
}
