//! Stands in for the worker of an application whose first stream, `s`, reads `in` and writes `out`.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use serde_json::{Value, json};

use super::files;
use crate::config::Config;
use crate::manifest::Bundle;
use crate::message::{Partition, Record, SpanRef};
use crate::parts::batch::BatchInfo;
use crate::parts::compiled::CompiledApplication;
use crate::parts::dead_letter::DeadLetter;
use crate::parts::pipeline::{Pipeline, Processed, Work};
use crate::parts::testing::{batch_info, empty_store, find_topic, with_offsets};
use crate::parts::time::StoredTime;
use crate::parts::topic::Role;
use crate::parts::topic_info::TopicInfo;
use crate::sandbox::Sandbox;
use crate::state::{Checkpoint, Result, StateStore};
use crate::tables::{OpenTables, Row, Rows};
use crate::telemetry::Telemetry;

pub const NOW: i64 = 1_000_000;
pub const BUDGET: usize = 1 << 20;
pub const DEAD_LETTERS: &str = "dead-letters";
const CONFIG: &str = "tracesTopic = traces\ntraceContext = [w3c]";

/// All tests share it, so that a guest is compiled once.
static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| {
    let logger = Telemetry::silent(&config()).runtime_logger();
    Sandbox::new(&files::target().join("stream-tests"), logger).unwrap()
});

/// A table in memory, whose rows all have one span.
pub struct FixedRows(pub HashMap<String, String>, pub Option<SpanRef>);

impl Rows for FixedRows {
    fn get(&self, key: &[u8]) -> Result<Option<Row>> {
        let json = self.0.get(&*String::from_utf8_lossy(key));
        Ok(json.map(|json| Row { json: json.clone().into(), span: self.1 }))
    }
}

pub struct Harness {
    pipeline: Pipeline,
    topic_info: Vec<TopicInfo>,
    store: Option<StateStore>,
    pub tables: OpenTables,
    pub now: i64,
    /// Why the application has stopped, if it has.
    pub stop: Option<String>,
    /// The records that no test has taken yet, by their topics' names.
    written: HashMap<String, Vec<Record>>,
}

fn config() -> Config {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, CONFIG).unwrap();
    Config::load_with(Some(file.path()), &Default::default()).unwrap()
}

/// `fields` are those of the stream, and `manifest` has any further ones of the application.
pub fn compile(fields: Value, mut manifest: Value) -> std::result::Result<Arc<CompiledApplication>, String> {
    let mut stream = json!({"type": "stream", "name": "s", "fromTopic": "in", "toTopic": "out"});
    json_patch::merge(&mut stream, &fields);
    let table = |name: &str| json!({"type": "table", "name": name, "fromTopic": name});
    let parts = if fields["tables"].is_null() { json!([stream]) } else { json!([stream, table("t"), table("u")]) };
    let common = json!({"application": "a", "version": "1", "limits": {"batchOutput": BUDGET}, "parts": parts});
    json_patch::merge(&mut manifest, &common);

    let mut bundle = Bundle { manifest: "m".into(), files: [("m".into(), manifest.to_string().into())].into() };
    if let Some(file) = fields["component"].as_str() {
        let component = std::fs::read(files::guest(file.trim_end_matches(".wasm"))).unwrap();
        bundle.files.insert(file.into(), component.into());
    }
    let config = config();
    let manifest = bundle.load("".as_ref(), &config).unwrap();
    CompiledApplication::load_offline(manifest, &config, &SANDBOX, &Telemetry::silent(&config))
        .map_err(|error| error.to_string())
}

/// The fields of a stream that runs the alarm guest, with these besides.
pub fn alarm(mut fields: Value) -> Value {
    json_patch::merge(&mut fields, &json!({"component": "alarm.wasm", "stateful": true}));
    fields
}

/// A null value makes a tombstone.
pub fn record(key: &str, value: Value) -> Record {
    let value = if value.is_null() { None } else { Some(value.to_string().into()) };
    Record { key: Some(key.to_owned().into()), value, ..Record::default() }
}

/// A message that has the alarm guest perform these steps.
pub fn steps(key: &str, steps: Value) -> Record {
    record(key, json!({"do": steps}))
}

pub fn with_header(record: Record, name: &str, value: &str) -> Record {
    Record { headers: record.headers.with_last(name.as_bytes(), value.as_bytes()), ..record }
}

/// A tombstone gives null.
pub fn value_of(record: &Record) -> Value {
    record.value.as_ref().map_or(Value::Null, |value| serde_json::from_slice(value).unwrap())
}

impl Harness {
    pub fn new(fields: Value) -> Self {
        Self::of(&compile(fields, json!({})).unwrap())
    }

    pub fn of(compiled: &Arc<CompiledApplication>) -> Self {
        Self {
            pipeline: compiled.start().unwrap(),
            topic_info: vec![TopicInfo::default(); compiled.topology.topics.len()],
            store: Some(empty_store()),
            tables: OpenTables::default(),
            now: NOW,
            stop: None,
            written: HashMap::new(),
        }
    }

    /// Goes on with another revision of the stream, and the same state.
    pub fn swap(&mut self, fields: Value) {
        self.pipeline = compile(fields, json!({})).unwrap().start().unwrap();
        self.stop = None;
    }

    pub fn topic_info(&mut self, ending: &str) -> &mut TopicInfo {
        &mut self.topic_info[find_topic(&self.pipeline.compiled.topology, ending).0]
    }

    pub fn store(&mut self) -> &mut StateStore {
        self.store.as_mut().unwrap()
    }

    pub fn commit(&mut self) {
        self.store().commit(Checkpoint { log_id: 0, offset: 0, time: 0 }).unwrap();
    }

    pub fn send(&mut self, records: &[Record]) {
        self.send_to(self.partition_with(|role| *role == Role::Named), records);
    }

    pub fn replay(&mut self, dead_letters: &[Record]) {
        self.send_to(self.partition_with(|role| matches!(role, Role::Replay { .. })), dead_letters);
    }

    /// Moves the part's time, and fires all that is due.
    pub fn advance_to(&mut self, time: i64) {
        let mut stored = StoredTime::read(self.store()).unwrap();
        stored.time = time;
        stored.write(self.store());
        self.fire();
    }

    /// Fires all that is due.
    pub fn fire(&mut self) {
        let from = self.partition_with(|role| matches!(role, Role::Repartition { .. }));
        let (compiled, now) = (self.pipeline.compiled.clone(), self.now);
        while self.stop.is_none()
            && let Some(queue) = compiled.time.find_due(from.topic, self.store(), now).unwrap()
        {
            self.run(from, Work::due(queue));
        }
    }

    /// Takes what has been written to the topic whose name has this ending.
    pub fn take(&mut self, ending: &str) -> Vec<Record> {
        self.written.extract_if(|name, _| name.ends_with(ending)).flat_map(|(_, records)| records).collect()
    }

    pub fn take_values(&mut self, ending: &str) -> Vec<Value> {
        self.take(ending).iter().map(value_of).collect()
    }

    /// Takes the outputs, each as its key and its value.
    pub fn take_keyed(&mut self) -> Value {
        let key_of = |record: &Record| record.key.as_ref().map(|key: &Bytes| String::from_utf8_lossy(key).into_owned());
        self.take("out").iter().map(|record| json!([key_of(record), value_of(record)])).collect()
    }

    /// Takes the dead letters, and checks that each has its piece of text in its error.
    #[track_caller]
    pub fn assert_failures(&mut self, pieces: &[&str]) -> Vec<Record> {
        let letters = self.take(DEAD_LETTERS);
        let error_of = |letter| DeadLetter::read(letter).unwrap().header("error").unwrap().to_owned();
        let errors: Vec<_> = letters.iter().map(error_of).collect();
        let is_match = errors.len() == pieces.len() && errors.iter().zip(pieces).all(|(it, piece)| it.contains(piece));
        assert!(is_match, "{errors:#?} should have {pieces:#?}");
        letters
    }

    /// The stream's committed count of a subpart.
    pub fn count(&self, subpart: &str) -> u64 {
        let label = format!("s.{subpart}");
        let labels = [("application", "a"), ("part", label.as_str())];
        self.pipeline.compiled.registry.series(&crate::telemetry::instruments::MESSAGES, &labels).get()
    }

    /// The first partition of the topic that has such a role and is read by the stream.
    fn partition_with(&self, is_wanted: impl Fn(&Role) -> bool) -> Partition {
        let topology = &self.pipeline.compiled.topology;
        let is_input = |name: &str, role: &Role| is_wanted(role) && (*role != Role::Named || name == "in");
        let topic = topology.ids().find(|&id| is_input(&topology.topic(id).name, &topology.topic(id).role));
        Partition { topic: topic.unwrap(), number: 0 }
    }

    /// Takes records through both stages.
    fn send_to(&mut self, from: Partition, records: &[Record]) {
        let incoming = with_offsets(records);
        let mut done = 0;
        while done < incoming.len() && self.stop.is_none() {
            done += self.run(from, Work::Records(&incoming[done..]));
        }

        let topology = self.pipeline.compiled.topology.clone();
        if let Some(topic) = topology.parts.iter().find_map(|part| part.repartition)
            && let Some(records) = self.written.remove(&*topology.topic(topic).name)
        {
            self.send_to(Partition { topic, number: 0 }, &records);
        }
    }

    fn run(&mut self, from: Partition, work: Work) -> usize {
        let topology = self.pipeline.compiled.topology.clone();
        let store = if topology.changelog_of(from.topic).is_some() { &mut self.store } else { &mut None };
        let info = BatchInfo { tables: &self.tables, ..batch_info(&self.topic_info, self.now) };
        let Processed { count, effects, stop } = self.pipeline.run(from, work, store, &info).unwrap();

        effects.counts.publish();
        for outgoing in effects.records {
            self.written.entry(topology.topic(outgoing.topic).name.to_string()).or_default().push(outgoing.record);
        }
        self.stop = stop;
        count
    }
}
