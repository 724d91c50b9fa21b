//! The migration of a join's state from format 1.

use bytes::Bytes;
use serde_json::{Value, json};

use super::world::{CHECKPOINT, START, World, commit, compiled, join, names, record};
use crate::message::{Partition, Record};
use crate::parts::testing::batch_info;

/// What 0.1.0 wrote to the three partitions of a changelog, and then to the repartition topic. It has its inputs too.
fn fixture() -> Value {
    let packed = include_bytes!("../../../../../tests/fixtures/0.1.0/join.json.gz");
    let mut plain = vec![0; u32::from_le_bytes(*packed.last_chunk().unwrap()) as usize];
    libdeflater::Decompressor::new().gzip_decompress(packed, &mut plain).unwrap();
    serde_json::from_slice(&plain).unwrap()
}

/// The records of one of the fixture's topics, each with its partition.
fn recorded(records: &Value) -> Vec<(i32, Record)> {
    let bytes = |text: &Value| text.as_str().map(|text| Bytes::from(hex::decode(text).unwrap()));
    let read = |fields: &Value| {
        let via = bytes(&fields["via"]);
        let headers = via.iter().map(|via| (&b"weir.via"[..], Some(&via[..]))).collect();
        let record = Record { key: bytes(&fields["key"]), value: bytes(&fields["value"]), headers, timestamp: None };
        (fields["partition"].as_i64().unwrap() as i32, record)
    };
    records.as_array().unwrap().iter().map(read).collect()
}

impl World {
    /// Migrates the partitions in any order, while those that are done already work. Some commits fail.
    /// Says how many chunks were committed.
    fn migrate(&mut self) -> usize {
        let topic = self.topic("j.repartition");
        let mut waiting: Vec<_> = (0..self.partitions).map(|number| Partition { topic, number }).collect();
        let mut chunks = 0;
        while let Some(from) = self.random.choice(waiting.clone()) {
            let mut store = self.store(from);
            let info = batch_info(&self.topic_info, self.now);
            let (is_done, effects) = self.workers[self.random.usize(..2)].migrate(from, &mut store, &info).unwrap();
            if self.random.u8(..3) > 0 {
                commit(store.as_mut().unwrap());
                for outgoing in effects.records {
                    self.append(outgoing);
                }
                if is_done {
                    waiting.retain(|&other| other != from);
                }
                chunks += 1;
            }
            for _ in 0..self.random.u8(..10) {
                self.step(|partition| !waiting.contains(partition));
            }
        }
        chunks
    }
}

#[test]
fn what_0_1_0_stored_and_had_on_its_way_is_migrated_whole_through_interruptions() {
    let fixture = fixture();
    let changelog = recorded(&fixture["changelog"]);
    let queued = recorded(&fixture["repartition"]);
    let compiled = compiled(json!([join(["customer", "_id"], json!({"window": "1h", "grace": "876000h"}))]));
    let each = |name: &dyn Fn(i32) -> String| (0..6).map(name).collect::<Vec<_>>();
    let customers = |ids: &[&str]| ids.iter().map(|id| json!({"_id": id})).collect::<Vec<_>>();
    for seed in 0..8 {
        let mut world = World::new(&compiled, 3, seed);
        let topic = world.topic("j.repartition");
        for (number, Record { key, value, .. }) in changelog.clone() {
            world.table(Partition { topic, number }).apply(vec![(key.unwrap(), value)], CHECKPOINT).unwrap();
        }
        for (number, record) in &queued {
            world.send("j.repartition", Some(*number), record.clone());
        }
        // These may come before the migration has told the directory of what they replace.
        world.send("left", None, record(Some("o2"), None, START));
        world.send("left", None, record(Some("n2"), None, START));
        world.send("left", None, record(Some("o3"), Some(&json!({"_id": "o3", "customer": "c8"})), START));
        world.send("left", None, record(Some("o4"), Some(&json!({"_id": "o4"})), START));
        assert!(world.migrate() > 4, "one partition takes several chunks");
        let expected = [vec!["o0+c1".into()], each(&|n| format!("q{n}+1{n}.0"))].concat();
        assert_eq!(names(&world.settle(), "_id"), expected, "seed {seed}");
        assert_eq!((world.migrate(), world.settle()), (3, Vec::new()), "a second migration does nothing");
        assert!(!world.stored_key_kinds().contains(['j', 'l', 'r', 'M', 'W']), "seed {seed}");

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
