//! One test's folder, config and names on a broker.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

use crate::kafka::{Kafka, Record};
use crate::{Finished, Host, Value, binary, guest, target, until};

pub struct Rig {
    /// The namespace, the environment and the groups' suffix, which keep tests apart.
    pub id: String,
    pub kafka: Kafka,
    folder: tempfile::TempDir,
    embedded: Option<MockCluster<'static, DefaultProducerContext>>,
}

impl Rig {
    /// On a mock broker of its own, which proves nothing about delivery.
    pub fn embedded() -> Self {
        let cluster = MockCluster::new(1).unwrap();
        let mut rig = Self::on(&cluster.bootstrap_servers());
        rig.embedded = Some(cluster);
        rig
    }

    /// On the broker of `make services`.
    pub fn real() -> Self {
        crate::services::require();
        Self::on("127.0.0.1:9092")
    }

    pub fn on(address: &str) -> Self {
        let id = format!("t{}", &crate::uuid()[..8]);
        let rig = Self { kafka: Kafka(address.into()), folder: tempfile::tempdir().unwrap(), embedded: None, id };
        // Compiled components are shared, since each takes a while.
        let (id, data) = (&rig.id, target().join("tmp/data"));
        rig.write(
            "conf/application.conf",
            format!(
                "kafka.bootstrap.servers = \"{address}\"\nnamespace = {id}\nenvironment = {id}\ngroupIdSuffix = {id}\n\
             dataDirectory = {data:?}\nadmin.listen = \"127.0.0.1:0\"\n"
            ),
        );
        fs::create_dir(rig.path("apps")).unwrap();
        rig
    }

    /// Has the embedded broker answer the next requests of a kind with these errors.
    pub fn fail_requests(&self, kind: RDKafkaApiKey, errors: &[RDKafkaRespErr]) {
        self.embedded.as_ref().unwrap().request_errors(kind, errors);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Adds to the config.
    pub fn configure(&self, entries: &str) -> &Self {
        self.write(
            "conf/application.conf",
            fs::read_to_string(self.path("conf/application.conf")).unwrap() + entries + "\n",
        );
        self
    }

    /// Has event traces written to the topic `traces`.
    pub fn trace(&self) -> &Self {
        self.configure(&format!("tracesTopic = {}", self.name("traces")))
    }

    /// Writes `apps/<name>/application.yaml`, with the test guests that it names beside it.
    /// An `@` ends a topic's name, as in `in@`, to make it this test's.
    pub fn application(&self, name: &str, manifest: &str) -> &Self {
        // The mock would give it four partitions, which have no order between them. It may exist already.
        let letters = self.name(&format!("weir.{name}.dead-letters"));
        self.embedded.iter().for_each(|cluster| _ = cluster.create_topic(&letters, 1, 1));
        for file in manifest.split([' ', ',', '\n', '}']).filter(|word| word.ends_with(".wasm")) {
            let (path, built) = (format!("apps/{name}/{file}"), guest(file.trim_end_matches(".wasm")));
            if built.exists() && !self.path(&path).exists() {
                self.write(&path, fs::read(built).unwrap());
            }
        }
        let version = if manifest.contains("version:") { "" } else { "version: \"1\"\n" };
        let indent = manifest
            .lines()
            .skip(1)
            .filter(|line| !line.trim().is_empty())
            .map(|line| line.len() - line.trim_start().len())
            .min()
            .unwrap_or(0);
        let lines = manifest
            .lines()
            .enumerate()
            .map(|(index, line)| if index == 0 { line } else { line.get(indent..).unwrap_or_default() });
        let body = lines.collect::<Vec<_>>().join("\n").replace('@', &format!("-{}", self.id));
        self.write(
            &format!("apps/{name}/application.yaml"),
            format!("application: {name}\n{version}{}\n", body.trim()),
        );
        self
    }

    /// An application `app` with one stream `p` from `in` to `out`, which have one partition.
    pub fn stream(&self, fields: &str) -> &Self {
        if self.kafka.partitions(&self.name("in")) == 0 {
            self.topics(&["in", "out"], 1);
        }
        self.application(
            "app",
            &format!("parts: [{{ type: stream, name: p, fromTopic: in@, toTopic: out@, {fields} }}]"),
        )
    }

    /// A topic's full name. One of weir's own is written `weir.<the rest>`.
    pub fn name(&self, topic: &str) -> String {
        let id = &self.id;
        topic.strip_prefix("weir.").map_or_else(|| format!("{topic}-{id}"), |rest| format!("weir.{id}-{id}.{rest}"))
    }

    pub fn topics(&self, topics: &[&str], partitions: i32) -> &Self {
        let names: Vec<_> = topics.iter().map(|topic| self.name(topic)).collect();
        match &self.embedded {
            Some(cluster) => names.iter().for_each(|name| cluster.create_topic(name, partitions, 1).unwrap()),
            None => self.kafka.create(&names, partitions, &[]),
        }
        self
    }

    /// The five topics of an aggregate type.
    pub fn aggregate_topics(&self, aggregate_type: &str, partitions: i32) -> &Self {
        let topics = ["command", "event", "event-full", "aggregate", "reply"]
            .map(|purpose| format!("{aggregate_type}-{purpose}"));
        self.topics(&topics.each_ref().map(String::as_str), partitions)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.command_of(&binary(), arguments)
    }

    pub fn command_of(&self, program: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).args(arguments).env("RUST_BACKTRACE", "1").env_remove("INSTANCE");
        // The tester's own settings must not send telemetry anywhere.
        std::env::vars()
            .filter(|(name, _)| name.starts_with("OTEL_"))
            .for_each(|(name, _)| _ = command.env_remove(name));
        command
    }

    pub fn weir(&self, arguments: &[&str]) -> Finished {
        Finished::of(&mut self.command(arguments), b"")
    }

    /// `weir run apps`.
    pub fn run(&self) -> Host {
        Host::start(&mut self.command(&["run", "apps"]))
    }

    pub fn send(&self, topic: &str, records: impl IntoIterator<Item = impl Into<Record>>) -> &Self {
        self.kafka.producer(&[]).send(&self.name(topic), records);
        self
    }

    #[track_caller]
    pub fn read(&self, topic: &str) -> Vec<Record> {
        self.kafka.read(&self.name(topic))
    }

    /// Waits for `count` records, and fails if there are more.
    #[track_caller]
    pub fn records(&self, topic: &str, count: usize) -> Vec<Record> {
        let mut records = Vec::new();
        until(|| (records = self.read(topic), topic, records.len(), count), |(_, _, found, _)| *found >= count);
        assert_eq!(
            records.len(),
            count,
            "{topic} has {:.3000}",
            format!(
                "{:?}",
                records.iter().map(|record| record.value.as_deref().map(String::from_utf8_lossy)).collect::<Vec<_>>()
            )
        );
        records
    }

    #[track_caller]
    pub fn values(&self, topic: &str, count: usize) -> Vec<Value> {
        self.records(topic, count).iter().map(Record::json).collect()
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.weir(&["status", "--json"]).succeeded().out).unwrap()
    }
}
