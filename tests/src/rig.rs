//! One test's folder, config and names on a broker.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use serde_json::Value;

use crate::files::{binary, guest, target};
use crate::finished::Finished;
use crate::host::Host;
use crate::kafka::{Kafka, Record};
use crate::services;
use crate::values::uuid;
use crate::wait::until;

const CONFIG_FILE: &str = "conf/application.conf";
const REPLICAS: i32 = 1;

/// A temporary folder with a config, in which a test runs `weir` against a broker.
///
/// Tests may share a broker, so every topic has the rig's id in its name. The methods here take a topic's short name,
/// such as `in`, while those of [`Kafka`] take the full one that [`name`](Self::name) returns.
pub struct Rig {
    /// A random name that keeps tests apart. It is the namespace, the environment and the groups' suffix.
    pub id: String,
    pub kafka: Kafka,
    folder: tempfile::TempDir,
    embedded: Option<MockCluster<'static, DefaultProducerContext>>,
}

impl Rig {
    /// A rig on a mock broker of its own, which proves nothing about delivery.
    pub fn embedded() -> Self {
        let cluster = MockCluster::new(1).unwrap();
        let mut rig = Self::on(&cluster.bootstrap_servers());
        rig.embedded = Some(cluster);
        rig
    }

    /// A rig on the broker of `make services`.
    pub fn real() -> Self {
        services::require();
        Self::on("127.0.0.1:9092")
    }

    /// A rig on the brokers at `address`, which is written as for `bootstrap.servers`.
    pub fn on(address: &str) -> Self {
        let id = format!("t{}", &uuid()[..8]);
        // All tests share the compiled components in this folder, since each takes a while.
        let data_directory = target().join("tmp/data");
        let config = format!(
            "kafka.bootstrap.servers = \"{address}\"\n\
             namespace = {id}\n\
             environment = {id}\n\
             groupIdSuffix = {id}\n\
             dataDirectory = {data_directory:?}\n\
             admin.listen = \"127.0.0.1:0\"\n"
        );

        let rig = Self { id, kafka: Kafka(address.into()), folder: tempfile::tempdir().unwrap(), embedded: None };
        rig.write(CONFIG_FILE, config);
        fs::create_dir(rig.path("apps")).unwrap();
        rig
    }

    /// Has the embedded broker answer the next requests of a kind with these errors.
    pub fn fail_requests(&self, kind: RDKafkaApiKey, errors: &[RDKafkaRespErr]) {
        self.embedded.as_ref().unwrap().request_errors(kind, errors);
    }

    /// The full path of a file in the rig's folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file in the rig's folder, and creates the folders that lead to it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Appends entries to the config.
    pub fn configure(&self, entries: &str) -> &Self {
        // One appending write, since a host that is just starting would find a file that is written anew empty.
        let mut config = fs::File::options().append(true).open(self.path(CONFIG_FILE)).unwrap();
        config.write_all(format!("{entries}\n").as_bytes()).unwrap();
        self
    }

    /// Has event traces written to the topic `traces`.
    pub fn trace(&self) -> &Self {
        self.configure(&format!("tracesTopic = {}", self.name("traces")))
    }

    /// Writes `apps/<name>/application.yaml`, with the test guests that it names beside it.
    ///
    /// `manifest` needs no `application` or `version`, and may be indented like the code around it. An `@` ends a
    /// topic's name, as in `in@`, to make it this test's.
    pub fn application(&self, name: &str, manifest: &str) -> &Self {
        if let Some(cluster) = &self.embedded {
            // The mock would give the topic four partitions, which have no order between them. It may exist already.
            let dead_letters = self.name(&format!("weir.{name}.dead-letters"));
            let _ = cluster.create_topic(&dead_letters, 1, REPLICAS);
        }
        self.copy_test_guests(name, manifest);

        let version = if manifest.contains("version:") { "" } else { "version: \"1\"\n" };
        let body = unindent(manifest).replace('@', &format!("-{}", self.id));
        let text = format!("application: {name}\n{version}{}\n", body.trim());
        self.write(&format!("apps/{name}/application.yaml"), text);
        self
    }

    /// Copies each test guest that a manifest names into the application's folder, unless a file is there already.
    fn copy_test_guests(&self, application: &str, manifest: &str) {
        let components = manifest.split([' ', ',', '\n', '}']).filter(|word| word.ends_with(".wasm"));
        for component in components {
            let source = guest(component.trim_end_matches(".wasm"));
            let destination = format!("apps/{application}/{component}");
            if source.exists() && !self.path(&destination).exists() {
                self.write(&destination, fs::read(source).unwrap());
            }
        }
    }

    /// Writes an application `app` with one stream `p` from `in` to `out`, which has these further fields.
    ///
    /// The two topics are created with one partition, unless they exist.
    pub fn stream(&self, fields: &str) -> &Self {
        if self.kafka.partitions(&self.name("in")) == 0 {
            self.topics(&["in", "out"], 1);
        }
        self.application(
            "app",
            &format!("parts: [{{ type: stream, name: p, fromTopic: in@, toTopic: out@, {fields} }}]"),
        )
    }

    /// A topic's full name. The short name of an internal topic is `weir.<application>.<the rest>`.
    pub fn name(&self, topic: &str) -> String {
        let id = &self.id;
        match topic.strip_prefix("weir.") {
            Some(internal_name) => format!("weir.{id}-{id}.{internal_name}"),
            None => format!("{topic}-{id}"),
        }
    }

    /// Creates topics.
    pub fn topics(&self, topics: &[&str], partitions: i32) -> &Self {
        let names: Vec<_> = topics.iter().map(|topic| self.name(topic)).collect();
        if let Some(cluster) = &self.embedded {
            for name in &names {
                cluster.create_topic(name, partitions, REPLICAS).unwrap();
            }
        } else {
            self.kafka.create(&names, partitions, &[]);
        }
        self
    }

    /// Creates the five topics of an aggregate type.
    pub fn aggregate_topics(&self, aggregate_type: &str, partitions: i32) -> &Self {
        let purposes = ["command", "event", "event-full", "aggregate", "reply"];
        let topics = purposes.map(|purpose| format!("{aggregate_type}-{purpose}"));
        self.topics(&topics.each_ref().map(String::as_str), partitions)
    }

    /// A command that would run `weir` in the rig's folder.
    pub fn command(&self, arguments: &[&str]) -> Command {
        self.command_of(&binary(), arguments)
    }

    /// Works like [`command`](Self::command), for another binary.
    pub fn command_of(&self, program: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).args(arguments);
        command.env("RUST_BACKTRACE", "1").env_remove("INSTANCE");
        // The settings of the person who runs the tests must not send telemetry anywhere, or sign in to AWS.
        for (name, _) in std::env::vars() {
            if name.starts_with("OTEL_") || name.starts_with("AWS_") {
                command.env_remove(name);
            }
        }
        // On a cloud's machine, the search for credentials would end at its metadata address.
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        command
    }

    /// Runs `weir` to its end.
    pub fn weir(&self, arguments: &[&str]) -> Finished {
        Finished::of(&mut self.command(arguments), b"")
    }

    /// Starts `weir run apps` in the background.
    pub fn run(&self) -> Host {
        Host::start(&mut self.command(&["run", "apps"]))
    }

    /// Sends records to a topic, and returns once all are written.
    pub fn send(&self, topic: &str, records: impl IntoIterator<Item = impl Into<Record>>) -> &Self {
        self.kafka.producer(&[]).send(&self.name(topic), records);
        self
    }

    /// The committed records that a topic has now.
    #[track_caller]
    pub fn read(&self, topic: &str) -> Vec<Record> {
        self.kafka.read(&self.name(topic))
    }

    /// Waits for `count` records, and fails if there are more.
    #[track_caller]
    pub fn records(&self, topic: &str, count: usize) -> Vec<Record> {
        let mut records = Vec::new();
        let read_and_count = || {
            records = self.read(topic);
            (topic, records.len(), count)
        };
        until(read_and_count, |(_, found, wanted)| found >= wanted);
        assert_eq!(records.len(), count, "{topic} has {:.3000}", describe_values(&records));
        records
    }

    /// Works like [`records`](Self::records), and parses the values as JSON.
    #[track_caller]
    pub fn values(&self, topic: &str, count: usize) -> Vec<Value> {
        self.records(topic, count).iter().map(Record::json).collect()
    }

    /// What `weir status --json` prints.
    pub fn status(&self) -> Value {
        serde_json::from_str(&self.weir(&["status", "--json"]).succeeded().out).unwrap()
    }
}

/// Removes the indentation that all lines but the first share. The first begins right after a literal's quote.
fn unindent(text: &str) -> String {
    let later_lines = || text.lines().skip(1);
    let indents = later_lines().filter(|line| !line.trim().is_empty()).map(|line| line.len() - line.trim_start().len());
    let shared_indent = indents.min().unwrap_or(0);

    let mut lines = vec![text.lines().next().unwrap_or_default()];
    lines.extend(later_lines().map(|line| line.get(shared_indent..).unwrap_or_default()));
    lines.join("\n")
}

fn describe_values(records: &[Record]) -> String {
    let texts: Vec<_> = records.iter().map(|record| record.value.as_deref().map(String::from_utf8_lossy)).collect();
    format!("{texts:?}")
}
