//! Joins against a plain model, on partitions in memory that workers read in random order.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use serde_json::{Value, json};

use crate::config::Config;
use crate::manifest::Bundle;
use crate::message::{Incoming, Outgoing, Partition, Record, TopicId};
use crate::parts::{Conditions, Pipeline, Revision, TopicFacts, partition_of};
use crate::sandbox::Sandbox;
use crate::state::{self, Checkpoint, Memory, Store, Table, Tables, Write};
use crate::telemetry::Telemetry;

const SIDES: [&str; 2] = ["left", "right"];
const CHECKPOINT: Checkpoint = Checkpoint { log_id: 0, offset: 0, time: 0 };
/// The record time that the fixture begins at.
const START: i64 = 1_700_000_000_000;
const HOUR: i64 = 3_600_000;

fn revision(parts: Value) -> Arc<Revision> {
    let (config, folder) = (Config::load_with(None, &Default::default()).unwrap(), tempfile::tempdir().unwrap());
    let telemetry = Telemetry::silent(&config);
    let manifest = json!({"application": "a", "version": "1", "limits": {"batchOutput": "8MiB"}, "parts": parts});
    let bundle = Bundle { manifest: "m".into(), files: [("m".into(), manifest.to_string().into())].into() };
    let sandbox = Sandbox::new(folder.path(), telemetry.runtime_logger()).unwrap();
    Revision::load(bundle.load("".as_ref(), &config).unwrap(), &config, &sandbox, &telemetry).unwrap()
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
    revision: Arc<Revision>,
    workers: [Pipeline; 2],
    partitions: i32,
    facts: Vec<TopicFacts>,
    now: i64,
    unread: BTreeMap<Partition, VecDeque<Incoming>>,
    offset: i64,
    tables: Memory,
    reads: Arc<AtomicUsize>,
    /// What was written to the topics that no part reads.
    written: BTreeMap<TopicId, Vec<Record>>,
}

impl World {
    fn new(revision: &Arc<Revision>, partitions: i32, seed: u64) -> Self {
        Self {
            random: fastrand::Rng::with_seed(seed),
            revision: revision.clone(),
            workers: [(); 2].map(|()| revision.start().unwrap()),
            partitions,
            facts: vec![TopicFacts { partitions, ..TopicFacts::default() }; revision.topology.topics.len()],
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
        let topology = &self.revision.topology;
        topology.ids().find(|&id| topology.topic(id).name.ends_with(name)).unwrap()
    }

    fn table(&self, Partition { topic, number }: Partition) -> Box<dyn Table> {
        self.tables.open(&self.revision.topology.topic(topic).name, number).unwrap().unwrap()
    }

    fn store(&self, partition: Partition) -> Option<Store> {
        let changelog = self.revision.topology.changelog_of(partition.topic);
        changelog.map(|_| Store::new(Box::new(Counting(self.table(partition), self.reads.clone()))).unwrap())
    }

    fn append(&mut self, Outgoing { topic, partition, record }: Outgoing) {
        if !self.revision.topology.topic(topic).is_read {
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
        let conditions = Conditions { facts: &self.facts, now: self.now, on_probation: false, rekeying: &[], stopping };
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

fn commit(store: &mut Store) {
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

/// A message or a tombstone.
#[derive(Clone)]
struct Input {
    key: Option<String>,
    value: Option<Value>,
    time: i64,
}

impl Input {
    /// With few ids, keys and `on` values, and numbers in several forms. `n` tells it from all others.
    fn random(random: &mut fastrand::Rng, n: usize, is_keyed_by_id: bool) -> Self {
        let mut small = |count: u8| {
            let (number, form) = (random.u8(1..=count), random.usize(..4));
            let forms = [format!("\"{number}\""), format!("{number}"), format!("{number}.0"), format!("{number}0e-1")];
            (number, serde_json::from_str::<Value>(&forms[form]).unwrap())
        };
        let ((number, id), (_, on), (other, _)) = (small(5), small(4), small(5));
        let mut value = json!({"_id": id, "on": on, "n": n, "pad": "x".repeat([0, 0, 700][random.usize(..3)])});
        for field in ["_id", "on"].into_iter().filter(|_| random.u8(..8) == 0) {
            value[field] = Value::Null;
        }
        let key = match random.u8(..6) {
            0 if !is_keyed_by_id => None,
            1 | 2 if !is_keyed_by_id => Some(other.to_string()),
            _ => Some(number.to_string()),
        };
        Self { key, value: Some(value).filter(|_| random.u8(..6) > 0), time: START + random.i64(..) % 100 }
    }

    fn record(&self) -> Record {
        record(self.key.as_deref(), self.value.as_ref(), self.time)
    }

    fn number(&self, field: &str) -> Option<f64> {
        let value = &self.value.as_ref()?[field];
        value.as_f64().or_else(|| value.as_str()?.parse().ok())
    }

    fn id(&self) -> Option<(bool, f64)> {
        Some((self.value.as_ref()?["_id"].is_string(), self.number("_id")?))
    }
}

/// Takes one input at a time, and tries every pair.
struct Model {
    on: [&'static str; 2],
    window: Option<i64>,
    stored: [Vec<Input>; 2],
}

impl Model {
    fn all() -> Vec<Self> {
        let kinds = [(["on", "on"], None), (["on", "_id"], None), (["on", "on"], Some(50)), (["_id", "on"], Some(50))];
        kinds.map(|(on, window)| Self { on, window, stored: Default::default() }).into()
    }

    fn part(&self) -> Value {
        join(self.on, self.window.map_or(json!({}), |window| json!({"window": window})))
    }

    fn take(&mut self, side: usize, input: &Input) -> Vec<Value> {
        if input.value.is_none() {
            self.stored[side].retain(|stored| input.key.is_none() || stored.key != input.key);
            return Vec::new();
        }
        self.stored[side].retain(|stored| input.id().is_none() || stored.id() != input.id());
        let Some(on) = input.number(self.on[side]) else { return Vec::new() };
        self.stored[side].push(input.clone());
        let is_near = |other: &&Input| self.window.is_none_or(|window| (other.time - input.time).abs() <= window);
        let others = self.stored[1 - side].iter().filter(|other| other.number(self.on[1 - side]) == Some(on));
        others.filter(is_near).map(|other| json!({SIDES[side]: input.value, SIDES[1 - side]: other.value})).collect()
    }
}

#[test]
fn a_join_equals_the_model_over_any_partitions_and_keeps_nothing_of_what_is_deleted() {
    for mut model in Model::all() {
        let (revision, mut count) = (revision(json!([model.part()])), 0);
        for seed in 0..20 {
            let mut world = World::new(&revision, 1 + seed as i32 % 5, seed);
            model.stored = Default::default();
            // One side sends at a time, since two topics have no order between them.
            for round in 0..20 {
                let (side, is_keyed_by_id) = (world.random.usize(..2), seed % 2 == 0);
                let partition = (!is_keyed_by_id).then(|| world.random.i32(0..world.partitions));
                let mut expected = Vec::new();
                for n in 0..world.random.usize(1..30) {
                    let input = Input::random(&mut world.random, 100 * round + n, is_keyed_by_id);
                    expected.extend(model.take(side, &input));
                    world.send(SIDES[side], partition, input.record());
                }
                assert_eq!(names(&world.settle(), "n"), names(&expected, "n"), "seed {seed}, round {round}");
                count += expected.len();
            }
            assert_eq!(world.take("dead-letters"), []);
            if seed % 2 == 0 {
                for (side, key) in SIDES.into_iter().flat_map(|side| ["1", "2", "3", "4", "5"].map(|key| (side, key))) {
                    world.send(side, None, record(Some(key), None, START));
                }
                world.settle();
                world.now += 8 * 24 * HOUR;
                assert_eq!(world.stored(), "", "seed {seed}");
            }
        }
        assert!(count > 1000, "{count}");
    }
}

#[test]
fn with_one_partition_both_sides_of_one_topic_keep_its_order() {
    for mut model in Model::all() {
        let mut part = model.part();
        part["right"]["fromTopic"] = json!("left");
        let revision = revision(json!([part]));
        for seed in 0..10 {
            let (mut world, mut expected) = (World::new(&revision, 1, seed), Vec::new());
            model.stored = Default::default();
            for n in 0..100 {
                let input = Input::random(&mut world.random, n, false);
                (0..2).for_each(|side| expected.extend(model.take(side, &input)));
                world.send("left", None, input.record());
            }
            assert_eq!(names(&world.settle(), "n"), names(&expected, "n"), "seed {seed}");
        }
    }
}

#[test]
fn of_versions_that_race_from_several_partitions_exactly_one_stays() {
    let revision = revision(json!([join(["on", "_id"], json!({}))]));
    for seed in 0..300 {
        let mut world = World::new(&revision, 2 + seed as i32 % 3, seed);
        let mut latest = BTreeMap::new();
        for n in 0..30 {
            let (id, partition) = (n % 3, world.random.i32(0..world.partitions));
            let pad = "x".repeat(seed as usize % 2 * 1500);
            let order = json!({"_id": id, "on": world.random.u8(..2), "n": n, "pad": pad});
            world.send("left", Some(partition), record(Some("k"), Some(&order), START));
            latest.insert((id, partition), n);
        }
        world.settle();
        let pairs = world.play("right", [json!({"_id": 0}), json!({"_id": 1})]);
        let mut ids: Vec<_> = pairs.iter().map(|pair| pair["left"]["_id"].as_i64().unwrap()).collect();
        ids.sort();
        assert_eq!(ids, [0, 1, 2], "seed {seed}");
        assert!(pairs.iter().all(|pair| latest.values().any(|&n| pair["left"]["n"] == n)), "seed {seed}");
        assert!(!world.stored().contains('W'), "seed {seed}");
    }
}

#[test]
fn pairs_that_are_joined_again_replace_only_those_with_their_two_sides() {
    let mut first = join(["customer", "_id"], json!({}));
    first.as_object_mut().unwrap().remove("toTopic");
    let sides =
        json!({"left": {"fromStream": "j", "on": "left.product"}, "right": {"fromTopic": "products", "on": "_id"}});
    let mut second = join(["", ""], sides);
    second["name"] = json!("again");
    let mut world = World::new(&revision(json!([first, second])), 3, 1);
    world.play("right", [json!({"_id": "c", "email": "old"})]);
    let order = |id: Value| json!({"_id": id, "customer": "c", "product": "p"});
    world.play("left", (0..5).map(|n| order(json!(format!("o{n}")))));
    world.play("right", [json!({"_id": "c", "email": "new"})]);
    world.play("left", [order(Value::Null), order(Value::Null)]);

    let results: Vec<_> = world.play("products", [json!({"_id": "p"})]).iter().map(|own| own["left"].clone()).collect();
    assert_eq!(names(&results, "_id"), ["null+c", "null+c", "o0+c", "o1+c", "o2+c", "o3+c", "o4+c"]);
    assert!(results.iter().all(|pair| pair["right"]["email"] == "new"));
}

#[test]
fn an_arrival_reads_only_its_window() {
    const COUNT: i64 = 600;
    let mut world = World::new(&revision(json!([join(["on", "on"], json!({"window": 100}))])), 1, 1);
    for (side, n) in (0..COUNT).flat_map(|n| SIDES.map(|side| (side, n))) {
        world.send(side, None, record(Some("k"), Some(&json!({"_id": n, "on": "one"})), START + 1000 * n));
    }
    assert_eq!(world.settle().len(), COUNT as usize);
    let reads = world.reads.load(Relaxed);
    assert!(reads < 10 * 2 * COUNT as usize, "{reads} entries were read");
}

#[test]
fn everything_of_a_windowed_join_expires() {
    let mut world = World::new(&revision(json!([join(["on", "on"], json!({"window": 50, "grace": 50}))])), 3, 1);
    for n in 0..300 {
        let input = Input::random(&mut world.random, n, false);
        world.send(SIDES[n % 2], None, input.record());
    }
    world.settle();
    world.now += 8 * 24 * HOUR;
    assert_ne!(world.stored(), "", "the record time has not passed");
    // All have one `on` value, and yet the time moves in every partition.
    for n in 0..20 {
        world.send("left", None, record(None, Some(&json!({"_id": format!("late{n}"), "on": 0})), START + HOUR));
    }
    world.settle();
    let mut left: Vec<_> = world.stored().chars().collect();
    left.sort();
    assert_eq!(String::from_iter(left), format!("G{}", ["L", "N", "T"].map(|kind| kind.repeat(20)).concat()));
}

#[test]
fn a_record_from_the_future_empties_no_window() {
    let mut world = World::new(&revision(json!([join(["on", "on"], json!({"window": "3s", "grace": "2s"}))])), 1, 1);
    let (then, message) = (world.now, |on: i64| json!({"_id": on, "on": on}));
    let stray = |world: &mut World| world.send("left", None, record(None, Some(&message(-1)), then + 50 * 60_000));
    stray(&mut world);
    (0..8).for_each(|on| world.send("left", None, record(None, Some(&message(on)), then)));
    world.settle();
    world.now += 10_000;
    stray(&mut world);
    world.settle();
    (0..8).for_each(|on| world.send("right", None, record(None, Some(&message(on)), then + 1000)));
    assert_eq!(world.settle().len(), 8);
}

#[test]
fn a_message_with_too_many_pairs_fails_alone_and_what_rides_with_it_does_not() {
    let revision = revision(json!([join(["on", "on"], json!({}))]));
    for seed in 0..3 {
        let mut world = World::new(&revision, 2, seed);
        world.play("right", (0..20).map(|n| json!({"_id": n, "on": "crowded", "pad": "x".repeat(500_000)})));
        let orders = |on: &'static str| (0..8).map(move |n| json!({"_id": format!("o{n}"), "on": on}));
        world.play("left", orders("old"));
        assert_eq!(world.play("left", orders("crowded")), [] as [Value; 0]);
        let letters = world.take("dead-letters");
        assert!(letters.len() == 8 && letters.iter().all(|letter| letter.headers.get("weir.join").is_none()));
        assert_eq!(world.play("right", [json!({"on": "old"})]), [] as [Value; 0], "seed {seed}");
    }
}

#[test]
fn a_tombstone_that_removes_too_much_fails_and_removes_nothing() {
    let mut world = World::new(&revision(json!([join(["on", "on"], json!({}))])), 1, 1);
    for n in 0..17_000 {
        world.send("left", None, record(Some("k"), Some(&json!({"on": n})), START));
    }
    world.send("left", None, record(Some("k"), None, START));
    world.settle();
    let letters = world.take("dead-letters");
    let error = String::from_utf8_lossy(letters[0].headers.get("weir.error").unwrap());
    assert!(letters.len() == 1 && letters[0].value.is_none() && error.contains("limits.batchOutput"), "{error}");
    assert_eq!(world.play("right", [json!({"on": 0}), json!({"on": 16_999})]).len(), 2);
}

/// What 0.1.0 wrote to the three partitions of a changelog, and then to the repartition topic. It has its inputs too.
fn fixture() -> Value {
    let packed = include_bytes!("../../../../tests/fixtures/0.1.0/join.json.gz");
    let mut plain = vec![0; u32::from_le_bytes(*packed.last_chunk().unwrap()) as usize];
    libdeflater::Decompressor::new().gzip_decompress(packed, &mut plain).unwrap();
    serde_json::from_slice(&plain).unwrap()
}

/// Each with its partition.
fn recorded(records: &Value) -> Vec<(i32, Record)> {
    let bytes = |text: &Value| text.as_str().map(|text| Bytes::from(hex::decode(text).unwrap()));
    let read = |own: &Value| {
        let via = bytes(&own["via"]);
        let headers = via.iter().map(|via| (&b"weir.via"[..], Some(&via[..]))).collect();
        let record = Record { key: bytes(&own["key"]), value: bytes(&own["value"]), headers, timestamp: None };
        (own["partition"].as_i64().unwrap() as i32, record)
    };
    records.as_array().unwrap().iter().map(read).collect()
}

impl World {
    /// Migrates the partitions in any order, while those that are done already work. Some commits fail.
    fn migrate(&mut self) -> usize {
        let topic = self.topic("j.repartition");
        let (mut waiting, mut pieces): (Vec<_>, _) =
            ((0..self.partitions).map(|number| Partition { topic, number }).collect(), 0);
        while let Some(from) = self.random.choice(waiting.clone()) {
            let (mut store, stopping) = (self.store(from), &false.into());
            let conditions =
                Conditions { facts: &self.facts, now: self.now, on_probation: false, rekeying: &[], stopping };
            let (is_done, effects) =
                self.workers[self.random.usize(..2)].migrate(from, &mut store, &conditions).unwrap();
            if self.random.u8(..3) > 0 {
                store.iter_mut().for_each(commit);
                effects.records.into_iter().for_each(|outgoing| self.append(outgoing));
                waiting.retain(|&other| !is_done || other != from);
                pieces += 1;
            }
            for _ in 0..self.random.u8(..10) {
                self.step(|partition| !waiting.contains(partition));
            }
        }
        pieces
    }
}

#[test]
fn what_0_1_0_stored_and_had_on_its_way_is_migrated_whole_through_interruptions() {
    let fixture = fixture();
    let (changelog, queued) = (recorded(&fixture["changelog"]), recorded(&fixture["repartition"]));
    let revision = revision(json!([join(["customer", "_id"], json!({"window": "1h", "grace": "876000h"}))]));
    let each = |name: &dyn Fn(i32) -> String| (0..6).map(name).collect::<Vec<_>>();
    let customers = |ids: &[&str]| ids.iter().map(|id| json!({"_id": id})).collect::<Vec<_>>();
    for seed in 0..8 {
        let mut world = World::new(&revision, 3, seed);
        let topic = world.topic("j.repartition");
        for (number, Record { key, value, .. }) in changelog.clone() {
            world.table(Partition { topic, number }).apply(vec![(key.unwrap(), value)], CHECKPOINT).unwrap();
        }
        queued.iter().for_each(|(number, record)| world.send("j.repartition", Some(*number), record.clone()));
        // These may come before the migration has told the directory of what they replace.
        world.send("left", None, record(Some("o2"), None, START));
        world.send("left", None, record(Some("n2"), None, START));
        world.send("left", None, record(Some("o3"), Some(&json!({"_id": "o3", "customer": "c8"})), START));
        world.send("left", None, record(Some("o4"), Some(&json!({"_id": "o4"})), START));
        assert!(world.migrate() > 4, "one partition takes several pieces");
        let expected = [vec!["o0+c1".into()], each(&|n| format!("q{n}+1{n}.0"))].concat();
        assert_eq!(names(&world.settle(), "_id"), expected, "seed {seed}");
        assert_eq!((world.migrate(), world.settle()), (3, Vec::new()), "a second migration does nothing");
        assert!(!world.stored().contains(['j', 'l', 'r', 'M', 'W']), "seed {seed}");

        let mut play = |side, messages: Vec<Value>| names(&world.play(side, messages), "_id");
        let ids = ["c0", "c1", "c2", "c3", "c4", "c8", "c9", "h0", "h1", "t0", "t1", "anonymous"];
        let expected = "hop+h1 null+anonymous null+anonymous o0+c1 o1+c1 o3+c8 tied+t0 tied+t1 twice+c9";
        assert_eq!(play("right", customers(&ids)).join(" "), expected, "seed {seed}");
        assert_eq!(play("right", customers(&["big"])).len(), 12);
        let mut expected = each(&|n| format!("n{n}+3{n}"));
        expected.remove(2);
        assert_eq!(play("right", (30..36).map(|id| json!({"_id": id})).collect()), expected, "seed {seed}");
        assert_eq!(play("right", (40..46).map(|id| json!({"_id": id})).collect()), each(&|n| format!("r{n}+4{n}")));
        assert_eq!(play("right", vec![json!({"_id": 20})]), ["m+20"]);
        assert_eq!(play("left", vec![json!({"_id": "tied", "customer": "c5"})]), ["tied+c5"]);
        assert_eq!(play("right", customers(&["t0", "t1"])), [""; 0]);

        world.send("right", None, record(Some("10.0"), None, START));
        world.settle();
        let pairs = world.play("left", [json!({"_id": "a", "customer": 10}), json!({"_id": "b", "customer": 11})]);
        assert_eq!((names(&pairs, "_id"), world.take("dead-letters")), (vec!["b+11.0".into()], Vec::new()));
    }
}
