//! Runs joins on partitions in memory, which workers read in random order.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use serde_json::{Value, json};

use crate::message::{Incoming, Outgoing, Partition, Record, TopicId};
use crate::parts::testing::{batch_info, compile, find_topic};
use crate::parts::time::{TaskTime, TimedTask, before_next_mark};
use crate::parts::{BatchInfo, CompiledApplication, Pipeline, TopicInfo, Work, partition_of};
use crate::state::{self, Checkpoint, Memory, StateStore, Table, Tables, Write};

pub const SIDES: [&str; 2] = ["left", "right"];
pub const CHECKPOINT: Checkpoint = Checkpoint { log_id: 0, offset: 0, time: 0 };
/// The record time that the fixture begins at.
pub const START: i64 = 1_700_000_000_000;
pub const HOUR: i64 = 3_600_000;

pub fn compiled(parts: Value) -> Arc<CompiledApplication> {
    compile(parts, 8 << 20)
}

/// The join `j` of the topics `left` and `right`, with `fields` laid over it.
pub fn join(on: [&str; 2], fields: Value) -> Value {
    let [left, right] = [0, 1].map(|side| json!({"fromTopic": SIDES[side], "on": on[side]}));
    let mut join = json!({"type": "join", "name": "j", "left": left, "right": right, "toTopic": "out"});
    join.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    join
}

/// Counts the entries that are read from a table.
struct CountingTable {
    inner: Box<dyn Table>,
    reads: Arc<AtomicUsize>,
}

impl Table for CountingTable {
    fn get(&self, key: &[u8]) -> state::Result<Option<Bytes>> {
        self.reads.fetch_add(1, Relaxed);
        self.inner.get(key)
    }

    fn range<'a>(
        &'a self,
        first: &[u8],
        prefix: &[u8],
    ) -> Box<dyn Iterator<Item = state::Result<(Bytes, Bytes)>> + 'a> {
        Box::new(self.inner.range(first, prefix).inspect(|_| {
            self.reads.fetch_add(1, Relaxed);
        }))
    }

    fn apply(&mut self, writes: Vec<Write>, checkpoint: Checkpoint) -> state::Result<()> {
        self.inner.apply(writes, checkpoint)
    }

    fn checkpoint(&self) -> state::Result<Option<Checkpoint>> {
        self.inner.checkpoint()
    }

    fn clear(&mut self) -> state::Result<()> {
        self.inner.clear()
    }
}

/// The topics, the tables and the two workers of one application.
pub struct World {
    pub random: fastrand::Rng,
    compiled: Arc<CompiledApplication>,
    pub workers: [Pipeline; 2],
    pub partitions: i32,
    pub topic_info: Vec<TopicInfo>,
    pub now: i64,
    unread: BTreeMap<Partition, VecDeque<Incoming>>,
    times: BTreeMap<Partition, TaskTime>,
    offset: i64,
    tables: Memory,
    pub reads: Arc<AtomicUsize>,
    /// What was written to the topics that no part reads.
    written: BTreeMap<TopicId, Vec<Record>>,
}

impl World {
    pub fn new(compiled: &Arc<CompiledApplication>, partitions: i32, seed: u64) -> Self {
        Self {
            random: fastrand::Rng::with_seed(seed),
            compiled: compiled.clone(),
            workers: [(); 2].map(|()| compiled.start().unwrap()),
            partitions,
            topic_info: vec![TopicInfo { partitions, ..TopicInfo::default() }; compiled.topology.topics.len()],
            now: START + HOUR,
            unread: BTreeMap::new(),
            times: BTreeMap::new(),
            offset: 0,
            tables: Memory::default(),
            reads: Arc::default(),
            written: BTreeMap::new(),
        }
    }

    /// The topic whose name has this ending.
    pub fn topic(&self, ending: &str) -> TopicId {
        find_topic(&self.compiled.topology, ending)
    }

    pub fn table(&self, Partition { topic, number }: Partition) -> Box<dyn Table> {
        self.tables.open(&self.compiled.topology.topic(topic).name, number).unwrap().unwrap()
    }

    pub fn store(&self, partition: Partition) -> Option<StateStore> {
        // Only a topic with a changelog has a store.
        self.compiled.topology.changelog_of(partition.topic)?;
        let table = CountingTable { inner: self.table(partition), reads: self.reads.clone() };
        Some(StateStore::new(Box::new(table)).unwrap())
    }

    pub fn append(&mut self, Outgoing { topic, partition, record }: Outgoing) {
        if !self.compiled.topology.topic(topic).is_read {
            self.written.entry(topic).or_default().push(record);
            return;
        }
        let number = partition.unwrap_or_else(|| partition_of(record.key.as_deref().unwrap_or(b""), self.partitions));
        self.offset += 1;
        self.unread.entry(Partition { topic, number }).or_default().push_back(Incoming { offset: self.offset, record });
    }

    pub fn send(&mut self, topic: &str, partition: Option<i32>, record: Record) {
        self.append(Outgoing { topic: self.topic(topic), partition, record });
    }

    /// Sends messages that are keyed by their `_id`, and gives the pairs that come of them.
    pub fn play(&mut self, topic: &str, messages: impl IntoIterator<Item = Value>) -> Vec<Value> {
        for message in messages {
            self.send(topic, None, record(message["_id"].as_str(), Some(&message), START));
        }
        self.settle()
    }

    /// Takes a batch of records or of marks, and then fires all that is due.
    fn process(&mut self, worker: usize, from: Partition) -> Vec<Outgoing> {
        let mut store = self.store(from);
        let (plan, pipeline) = (&self.compiled.time, &mut self.workers[worker]);
        let time = self.times.entry(from).or_insert_with(|| TaskTime::new(Default::default(), self.now));
        let unread = self.unread.get_mut(&from).unwrap();
        let batch: Vec<_> = unread.iter().take(self.random.usize(1..12)).cloned().collect();
        let source_times = time.source_times.clone();
        let info = BatchInfo { source_times: &source_times, ..batch_info(&self.topic_info, self.now) };

        let mut records = Vec::new();
        let mut count = time.take_marks(&batch);
        if count == 0 {
            let processed = pipeline.process(from, before_next_mark(&batch), &mut store, &info).unwrap();
            assert_eq!(processed.stop, None);
            time.note_records(&processed.effects, self.now);
            (count, records) = (processed.count, processed.effects.records);
        } else {
            plan.advance(from.topic, time, store.as_mut().unwrap(), &self.topic_info, self.now).unwrap();
        }
        unread.drain(..count);

        while let Some(queue) = store.as_mut().and_then(|store| plan.find_due(from.topic, store, self.now).unwrap()) {
            records.extend(pipeline.run(from, Work::due(queue), &mut store, &info).unwrap().effects.records);
        }
        let task = TimedTask { partition: from, time, store: store.as_mut() };
        records.extend(plan.marks([task].into_iter(), &self.topic_info).unwrap());
        if let Some(store) = &mut store {
            commit(store);
        }
        records
    }

    /// Has all source partitions stay idle for an hour, which closes every window. Gives the pairs since the last call.
    pub fn close_windows(&mut self) -> Vec<Value> {
        let mut pairs = self.settle();
        let compiled = self.compiled.clone();
        for topic in compiled.topology.ids().filter(|&topic| compiled.time.is_source(topic)) {
            for number in 0..self.partitions {
                let partition = Partition { topic, number };
                let time = self.times.entry(partition).or_insert_with(|| TaskTime::new(Default::default(), self.now));
                time.note_at_end(self.now);
                time.note_at_end(self.now + HOUR);
                let task = TimedTask { partition, time, store: None };
                for mark in compiled.time.marks([task].into_iter(), &self.topic_info).unwrap() {
                    self.append(mark);
                }
            }
        }
        self.now += HOUR;
        pairs.extend(self.settle());
        pairs
    }

    /// Has each worker take a batch. Their transactions overlap, so each partition gets them in an order of its own.
    /// Says whether there was anything to read in the partitions that are open.
    pub fn step(&mut self, is_open: impl Fn(&Partition) -> bool) -> bool {
        self.unread.retain(|_, unread| !unread.is_empty());
        let mut partitions: Vec<_> = self.unread.keys().copied().filter(is_open).collect();
        self.random.shuffle(&mut partitions);
        let first = self.random.usize(..2);
        let mut transactions = Vec::new();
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
    pub fn settle(&mut self) -> Vec<Value> {
        while self.step(|_| true) {}
        let pairs = self.take("out");
        pairs.iter().map(|pair| serde_json::from_slice(pair.value.as_ref().unwrap()).unwrap()).collect()
    }

    pub fn take(&mut self, topic: &str) -> Vec<Record> {
        let topic = self.topic(topic);
        self.written.remove(&topic).unwrap_or_default()
    }

    /// The first bytes of the keys that the join `j` has left after a sweep, apart from the store's own.
    pub fn stored_key_kinds(&self) -> String {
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

pub fn commit(store: &mut StateStore) {
    // Asking for the changes adds the record time to them.
    store.changes().for_each(drop);
    store.commit(CHECKPOINT).unwrap();
}

pub fn record(key: Option<&str>, value: Option<&Value>, time: i64) -> Record {
    let key = key.map(|key| key.to_owned().into());
    let value = value.map(|value| value.to_string().into());
    Record { key, value, timestamp: Some(time), ..Record::default() }
}

/// One field of each pair's two sides, as `left+right`, sorted.
pub fn names(pairs: &[Value], field: &str) -> Vec<String> {
    let name = |pair: &Value| format!("{}+{}", pair["left"][field], pair["right"][field]).replace('"', "");
    let mut names: Vec<_> = pairs.iter().map(name).collect();
    names.sort();
    names
}
