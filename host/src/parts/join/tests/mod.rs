//! Runs joins on partitions in memory, which workers read in random order.

mod migration;
mod model;
mod pairing;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use serde_json::{Value, json};

use crate::config::Config;
use crate::manifest::Bundle;
use crate::message::{Incoming, Outgoing, Partition, Record, TopicId};
use crate::parts::{BatchInfo, CompiledApplication, Pipeline, TopicInfo, partition_of};
use crate::sandbox::Sandbox;
use crate::state::{self, Checkpoint, Memory, StateStore, Table, Tables, Write};
use crate::telemetry::Telemetry;

const SIDES: [&str; 2] = ["left", "right"];
const CHECKPOINT: Checkpoint = Checkpoint { log_id: 0, offset: 0, time: 0 };
/// The record time that the fixture begins at.
const START: i64 = 1_700_000_000_000;
const HOUR: i64 = 3_600_000;

fn compiled(parts: Value) -> Arc<CompiledApplication> {
    let (config, folder) = (Config::load_with(None, &Default::default()).unwrap(), tempfile::tempdir().unwrap());
    let telemetry = Telemetry::silent(&config);
    let manifest = json!({"application": "a", "version": "1", "limits": {"batchOutput": "8MiB"}, "parts": parts});
    let bundle = Bundle { manifest: "m".into(), files: [("m".into(), manifest.to_string().into())].into() };
    let sandbox = Sandbox::new(folder.path(), telemetry.runtime_logger()).unwrap();
    CompiledApplication::load(bundle.load("".as_ref(), &config).unwrap(), &config, &sandbox, &telemetry).unwrap()
}

/// The join `j` of the topics `left` and `right`, with `fields` laid over it.
fn join(on: [&str; 2], fields: Value) -> Value {
    let [left, right] = [0, 1].map(|side| json!({"fromTopic": SIDES[side], "on": on[side]}));
    let mut join = json!({"type": "join", "name": "j", "left": left, "right": right, "toTopic": "out"});
    join.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    join
}

/// Counts the entries that are read from a table.
struct Counting(Box<dyn Table>, Arc<AtomicUsize>);

impl Table for Counting {
    fn get(&self, key: &[u8]) -> state::Result<Option<Bytes>> {
        self.1.fetch_add(1, Relaxed);
        self.0.get(key)
    }

    fn range<'a>(
        &'a self,
        first: &[u8],
        prefix: &[u8],
    ) -> Box<dyn Iterator<Item = state::Result<(Bytes, Bytes)>> + 'a> {
        Box::new(self.0.range(first, prefix).inspect(|_| _ = self.1.fetch_add(1, Relaxed)))
    }

    fn apply(&mut self, writes: Vec<Write>, checkpoint: Checkpoint) -> state::Result<()> {
        self.0.apply(writes, checkpoint)
    }

    fn checkpoint(&self) -> state::Result<Option<Checkpoint>> {
        self.0.checkpoint()
    }

    fn clear(&mut self) -> state::Result<()> {
        self.0.clear()
    }
}

struct World {
    random: fastrand::Rng,
    compiled: Arc<CompiledApplication>,
    workers: [Pipeline; 2],
    partitions: i32,
    topic_info: Vec<TopicInfo>,
    now: i64,
    unread: BTreeMap<Partition, VecDeque<Incoming>>,
    offset: i64,
    tables: Memory,
    reads: Arc<AtomicUsize>,
    /// What was written to the topics that no part reads.
    written: BTreeMap<TopicId, Vec<Record>>,
}

impl World {
    fn new(compiled: &Arc<CompiledApplication>, partitions: i32, seed: u64) -> Self {
        Self {
            random: fastrand::Rng::with_seed(seed),
            compiled: compiled.clone(),
            workers: [(); 2].map(|()| compiled.start().unwrap()),
            partitions,
            topic_info: vec![TopicInfo { partitions, ..TopicInfo::default() }; compiled.topology.topics.len()],
            now: START + HOUR,
            unread: BTreeMap::new(),
            offset: 0,
            tables: Memory::default(),
            reads: Arc::default(),
            written: BTreeMap::new(),
        }
    }

    /// By the end of its name.
    fn topic(&self, name: &str) -> TopicId {
        let topology = &self.compiled.topology;
        topology.ids().find(|&id| topology.topic(id).name.ends_with(name)).unwrap()
    }

    fn table(&self, Partition { topic, number }: Partition) -> Box<dyn Table> {
        self.tables.open(&self.compiled.topology.topic(topic).name, number).unwrap().unwrap()
    }

    fn store(&self, partition: Partition) -> Option<StateStore> {
        let changelog = self.compiled.topology.changelog_of(partition.topic);
        changelog.map(|_| StateStore::new(Box::new(Counting(self.table(partition), self.reads.clone()))).unwrap())
    }

    fn append(&mut self, Outgoing { topic, partition, record }: Outgoing) {
        if !self.compiled.topology.topic(topic).is_read {
            return self.written.entry(topic).or_default().push(record);
        }
        let number = partition.unwrap_or_else(|| partition_of(record.key.as_deref().unwrap_or(b""), self.partitions));
        self.offset += 1;
        self.unread.entry(Partition { topic, number }).or_default().push_back(Incoming { offset: self.offset, record });
    }

    fn send(&mut self, topic: &str, partition: Option<i32>, record: Record) {
        self.append(Outgoing { topic: self.topic(topic), partition, record });
    }

    /// Sends messages that are keyed by their `_id`, and gives the pairs that come of them.
    fn play(&mut self, topic: &str, messages: impl IntoIterator<Item = Value>) -> Vec<Value> {
        for message in messages {
            self.send(topic, None, record(message["_id"].as_str(), Some(&message), START));
        }
        self.settle()
    }

    fn process(&mut self, worker: usize, from: Partition) -> Vec<Outgoing> {
        let mut store = self.store(from);
        let unread = self.unread.get_mut(&from).unwrap();
        let batch: Vec<_> = unread.iter().take(self.random.usize(1..12)).cloned().collect();
        let stopping = &false.into();
        let conditions =
            BatchInfo { topic_info: &self.topic_info, now: self.now, on_probation: false, rekeying: &[], stopping };
        let processed = self.workers[worker].process(from, &batch, &mut store, &conditions).unwrap();
        assert_eq!(processed.stop, None);
        unread.drain(..processed.count);
        store.iter_mut().for_each(commit);
        processed.effects.records
    }

    /// Has each worker take a batch. Their transactions overlap, so each partition gets them in an order of its own.
    fn step(&mut self, is_open: impl Fn(&Partition) -> bool) -> bool {
        self.unread.retain(|_, unread| !unread.is_empty());
        let mut partitions: Vec<_> = self.unread.keys().copied().filter(is_open).collect();
        self.random.shuffle(&mut partitions);
        let (first, mut transactions) = (self.random.usize(..2), Vec::new());
        for (worker, &from) in [first, 1 - first].into_iter().zip(&partitions) {
            let mut by_partition = BTreeMap::<_, VecDeque<_>>::new();
            for outgoing in self.process(worker, from) {
                by_partition.entry((outgoing.topic, outgoing.partition)).or_default().push_back(outgoing);
            }
            transactions.extend(by_partition.into_values());
        }
        while !transactions.is_empty() {
            let next = self.random.usize(..transactions.len());
            match transactions[next].pop_front() {
                Some(outgoing) => self.append(outgoing),
                None => drop(transactions.swap_remove(next)),
            }
        }
        !partitions.is_empty()
    }

    /// Reads everything, and gives the pairs since the last call.
    fn settle(&mut self) -> Vec<Value> {
        while self.step(|_| true) {}
        let pairs = self.take("out");
        pairs.iter().map(|pair| serde_json::from_slice(pair.value.as_ref().unwrap()).unwrap()).collect()
    }

    fn take(&mut self, topic: &str) -> Vec<Record> {
        let topic = self.topic(topic);
        self.written.remove(&topic).unwrap_or_default()
    }

    /// The first bytes of the keys that the join `j` has left after a sweep, apart from the store's own.
    fn stored(&self) -> String {
        let mut kinds = String::new();
        for number in 0..self.partitions {
            let partition = Partition { topic: self.topic("j.repartition"), number };
            let mut store = self.store(partition).unwrap();
            store.set_clock(self.now);
            while store.sweep().unwrap().is_none() {}
            commit(&mut store);
            kinds.extend(self.table(partition).range(b"", b"").map(|entry| char::from(entry.unwrap().0[0])));
        }
        kinds.replace('h', "")
    }
}

fn commit(store: &mut StateStore) {
    store.changes().for_each(drop);
    store.commit(CHECKPOINT).unwrap();
}

fn record(key: Option<&str>, value: Option<&Value>, time: i64) -> Record {
    let (key, value) = (key.map(|key| key.to_owned().into()), value.map(|value| value.to_string().into()));
    Record { key, value, timestamp: Some(time), ..Record::default() }
}

/// One field of each pair's two sides, as `left+right`, sorted.
fn names(pairs: &[Value], field: &str) -> Vec<String> {
    let name = |pair: &Value| format!("{}+{}", pair["left"][field], pair["right"][field]).replace('"', "");
    let mut names: Vec<_> = pairs.iter().map(name).collect();
    names.sort();
    names
}
