//! Runs `tests/peers/confluent-python`, whose `peer.py` describes its lines.

use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use weir_tests::*;

/// Confluent's client for Python, on a rig's broker. The registry's faults do not touch it.
pub struct Peer<'a>(pub &'a Rig, pub &'a Registry);

impl Peer<'_> {
    #[track_caller]
    pub fn produce(&self, topic: &str, records: &[Value]) {
        let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
        Finished::of(&mut self.command("produce", topic), lines.as_bytes()).succeeded();
    }

    /// A producer that goes on while the test does other things.
    pub fn producer(&self, topic: &str) -> Producer {
        Producer(self.command("produce", topic).stdin(Stdio::piped()).spawn().unwrap())
    }

    /// Waits for a topic to have exactly `count` records, and decodes them.
    #[track_caller]
    pub fn consume(&self, topic: &str, count: usize) -> Vec<Value> {
        self.0.records(topic, count);
        let records = Finished::of(&mut self.command("consume", topic), b"").succeeded().lines();
        assert_eq!(records.len(), count);
        records
    }

    fn command(&self, action: &str, topic: &str) -> Command {
        let Self(rig, registry) = self;
        let mut command = Command::new(services::folder().join("confluent_python/bin/python"));
        command.arg("-B").arg(repository().join("tests/peers/confluent-python/peer.py"));
        command.args([action, &rig.kafka.0, &registry.direct_url, &rig.name(topic)]).env("NO_PROXY", "127.0.0.1");
        command
    }
}

/// The process ends with its input, and so with this value at the latest.
pub struct Producer(Child);

impl Producer {
    pub fn send(&self, record: &Value) {
        self.0.stdin.as_ref().unwrap().write_all(format!("{record}\n").as_bytes()).unwrap();
    }

    /// Returns once all the records are written.
    pub fn end(mut self) {
        assert!(self.0.wait().unwrap().success());
    }
}

/// A key or a value for the peer to write. Only Protobuf needs the `message`.
pub fn datum(schema: &Path, message: &str, data: Value) -> Value {
    json!({"schema": schema, "message": message, "data": data})
}
