//! What happens to a batch as a whole: its budget, its keys and its dead letters.

use bytes::Bytes;
use serde_json::{Value, json};

use super::*;
use crate::manifest::{Kind, Manifest};
use crate::message::{Record, TopicId};
use crate::parts::dead_letter::DeadLetter;
use crate::parts::testing::{batch_info, compile_adjusted, empty_store, find_topic, with_offsets};
use crate::parts::{Attempts, TopicInfo, WriteRefusal};

const DEAD_LETTERS: &str = "dead-letters";
const BUDGET: usize = 1 << 20;
const NOW: i64 = 1_000_000;

/// A pipeline, and what its caller would tell it.
struct Harness {
    pipeline: Pipeline,
    topic_info: Vec<TopicInfo>,
    rekeying: Vec<usize>,
    on_probation: bool,
}

impl Harness {
    fn new(parts: Value) -> Self {
        Self::adjusted(parts, |_| ())
    }

    fn adjusted(parts: Value, adjust: impl FnOnce(&mut Manifest)) -> Self {
        let compiled = compile_adjusted(parts, BUDGET, adjust);
        let topic_info = vec![TopicInfo::default(); compiled.topology.topics.len()];
        Self { pipeline: compiled.start().unwrap(), topic_info, rekeying: Vec::new(), on_probation: false }
    }

    /// The topic whose name has this ending.
    fn topic(&self, ending: &str) -> TopicId {
        find_topic(&self.pipeline.compiled.topology, ending)
    }

    fn topic_info(&mut self, topic: &str) -> &mut TopicInfo {
        let topic = self.topic(topic);
        &mut self.topic_info[topic.0]
    }

    /// Gives the records to the pipeline until it has taken some, with an empty state.
    fn process(&mut self, topic: &str, records: &[Record]) -> Result<Processed, Halt> {
        let from = Partition { topic: self.topic(topic), number: 0 };
        let changelog = self.pipeline.compiled.topology.changelog_of(from.topic);
        let mut store = if changelog.is_some() { Some(empty_store()) } else { None };
        let records = with_offsets(records);
        let info = BatchInfo {
            on_probation: self.on_probation,
            rekeying: &self.rekeying,
            ..batch_info(&self.topic_info, NOW)
        };
        loop {
            let processed = self.pipeline.process(from, &records, &mut store, &info)?;
            if processed.count > 0 || processed.stop.is_some() {
                return Ok(processed);
            }
        }
    }

    fn written(&self, processed: &Processed, topic: &str) -> Vec<Record> {
        let in_topic = processed.effects.records.iter().filter(|outgoing| outgoing.topic == self.topic(topic));
        in_topic.map(|outgoing| outgoing.record.clone()).collect()
    }

    /// What comes out at `to` of records that are read from `from`.
    fn pass(&mut self, from: &str, records: &[Record], to: &str) -> Vec<Record> {
        let processed = self.process(from, records).unwrap();
        self.written(&processed, to)
    }

    /// The part of each dead letter. All must have `cause` in their error.
    fn failed_at(&self, processed: &Processed, cause: &str) -> Vec<String> {
        let part = |dead_letter: &Record| {
            let dead_letter = DeadLetter::read(dead_letter).unwrap();
            assert!(dead_letter.header("error").unwrap().contains(cause), "{:?}", dead_letter.header("error"));
            dead_letter.header("part").unwrap().to_owned()
        };
        self.written(processed, DEAD_LETTERS).iter().map(part).collect()
    }
}

/// A null value makes a tombstone.
fn record(key: &str, value: Value) -> Record {
    let value = if value.is_null() { None } else { Some(value.to_string().into()) };
    Record { key: Some(key.to_owned().into()), value, ..Record::default() }
}

fn keys(records: &[Record]) -> Vec<Bytes> {
    records.iter().map(|record| record.key.clone().unwrap()).collect()
}

/// Parts with no guest, which give 2 to the power of `levels` messages for each one of the stream `<name>0`.
fn doubling(name: &str, levels: usize) -> Vec<Value> {
    let level = |level: usize| {
        let from = format!("{name}{level}");
        let copy = format!("{name}-copy{level}");
        let merged = format!("{name}{}", level + 1);
        [
            json!({"type": "stream", "name": copy, "fromStream": from}),
            json!({"type": "merge", "name": merged, "fromStreams": [from, copy]}),
        ]
    };
    (0..levels).flat_map(level).collect()
}

#[test]
fn a_record_that_leads_to_too_much_fails_only_at_the_readers_that_are_to_blame() {
    let mut parts = vec![json!({"type": "stream", "name": "calm", "fromTopic": "in", "toTopic": "out"})];
    for name in ["a", "b"] {
        parts.push(json!({"type": "stream", "name": format!("{name}0"), "fromTopic": "in", "toTopic": "aside"}));
        parts.extend(doubling(name, 16));
    }
    let mut harness = Harness::new(parts.into());
    let input = record("k", json!({}));
    let processed = harness.process("in", &[input.clone(), input.clone()]).unwrap();
    let mut blamed = harness.failed_at(&processed, "(limits.batchOutput)");
    blamed.sort();
    assert_eq!(blamed, ["a0", "b0"]);
    assert_eq!((processed.count, harness.written(&processed, "out").len()), (1, 1));
    assert_eq!(harness.written(&processed, "aside"), []);

    let dead_letter = harness.written(&processed, DEAD_LETTERS).remove(0);
    let replayed = harness.process("a0.replay", &[dead_letter]).unwrap();
    assert_eq!(harness.failed_at(&replayed, "(limits.batchOutput)"), ["a0"]);

    harness.on_probation = true;
    assert!(matches!(harness.process("in", &[input]), Err(Halt::Trapped { ordinal: 0, .. })));
}

#[test]
fn copies_of_headers_and_dead_letters_count_against_the_budget() {
    let padding = [b'x'; 100_000];
    let headers = [(&b"h"[..], Some(&padding[..]))].into_iter().collect();
    let input = Record { headers, ..record("k", json!({"user": "u"})) };
    // The first sends each message through a topic, and the second fails each.
    for key_by in ["$user", "$absent"] {
        let mut parts = doubling("a", 5);
        parts.push(json!({"type": "stream", "name": "a0", "fromTopic": "in"}));
        parts.push(json!({"type": "stream", "name": "last", "fromStream": "a5", "keyBy": key_by, "toTopic": "out"}));
        let mut harness = Harness::new(parts.into());
        let processed = harness.process("in", std::slice::from_ref(&input)).unwrap();
        assert_eq!(harness.failed_at(&processed, "most of them in part `last`"), ["a0"]);
        assert_eq!(processed.effects.records.len(), 1);
    }
}

#[test]
fn a_guest_s_attempts_and_its_changes_of_key_are_reported() {
    let mut harness = Harness::new(json!([
        {"type": "stream", "name": "plain", "fromTopic": "in"},
        {"type": "stream", "name": "p", "fromStream": "plain", "toTopic": "out", "jq": "._id = .to + \"\""},
        {"type": "aggregate", "name": "q", "aggregateType": "shop-t", "commands": {"add": {"reducer": ".state + 1"}}},
    ]));
    let value = |id: &str, to: Value| record(id, json!({"_id": id, "to": to}));
    let tombstone = record("2", Value::Null);

    let processed =
        harness.process("in", &[value("1", json!("1")), value("2", json!(2)), value("3", json!("3"))]).unwrap();
    assert_eq!(processed.effects.attempts, [Attempts { part: 1, messages: 3, failed: 1 }]);
    assert!(processed.effects.rekeying.is_empty());

    // The first tombstone is ahead of every value whose key changes.
    let processed = harness.process("in", &[tombstone.clone(), value("1", json!("2")), tombstone.clone()]).unwrap();
    assert_eq!((&processed.effects.rekeying[..], &processed.effects.failed[..]), (&[1][..], &[2][..]));
    assert_eq!(keys(&harness.written(&processed, "out")), ["2", "2"]);

    harness.rekeying = vec![1];
    let processed = harness.process("in", &[tombstone]).unwrap();
    assert_eq!(harness.failed_at(&processed, "tombstone"), ["p"]);

    let command =
        record("x", json!({"_id": "x", "_type": "shop-t", "_command": "add", "_corr": "c", "_jwt": {"sub": "system"}}));
    let sent = harness.pass("command", &[command], "q.repartition");
    let processed = harness.process("q.repartition", &sent).unwrap();
    assert_eq!(processed.effects.attempts, [Attempts { part: 2, messages: 1, failed: 1 }]);
}

#[test]
fn equal_numbers_meet_under_key_by_unless_the_state_is_keyed_by_their_text() {
    // A manifest would need a component for it.
    let make_stateful = |manifest: &mut Manifest| match &mut manifest.parts[0].kind {
        Kind::Stream(stream) => stream.stateful = true,
        _ => unreachable!(),
    };
    let parts = json!([{"type": "stream", "name": "p", "fromTopic": "in", "keyBy": "$n"}]);
    let mut harness = Harness::adjusted(parts, make_stateful);
    let inputs = [r#"{"n":7}"#, r#"{"n":7.0}"#].map(|text| Record { value: Some(text.into()), ..Record::default() });
    assert_eq!(keys(&harness.pass("in", &inputs, "repartition")), ["7", "7"]);
    harness.topic_info("changelog").keyed_by_text = true;
    assert_eq!(keys(&harness.pass("in", &inputs, "repartition")), ["7", "7.0"]);
}

#[test]
fn a_compacted_topic_is_refused_a_key_whose_order_any_key_by_has_lost() {
    let mut harness = Harness::new(json!([
        {"type": "stream", "name": "p", "fromTopic": "in", "keyBy": "$team"},
        {"type": "stream", "name": "near", "fromStream": "p", "toTopic": "first"},
        {"type": "stream", "name": "far", "fromStream": "p", "keyBy": "$_id", "toTopic": "second"},
    ]));
    let inputs = [record("t", json!({"_id": "t", "team": "t"})), record("k", json!({"_id": "k", "team": "t"}))];
    let once = harness.pass("in", &inputs, "p.repartition");
    let twice = harness.pass("p.repartition", &once, "far.repartition");
    assert_eq!(keys(&harness.pass("far.repartition", &twice, "second")), ["t", "k"]);

    for (from, records, to) in [("p.repartition", &once, "first"), ("far.repartition", &twice, "second")] {
        harness.topic_info(to).needs_key = true;
        harness.on_probation = false;
        let processed = harness.process(from, records).unwrap();
        assert_eq!(keys(&harness.written(&processed, to)), ["t"]);
        assert!(processed.count == 1 && processed.stop.unwrap().contains("compacted"));
        harness.on_probation = true;
        assert!(matches!(harness.process(from, records), Err(Halt::Trapped { ordinal: 1, .. })));
    }
}

#[test]
fn the_time_0_comes_through_a_repartition_topic_and_a_dead_letter() {
    let mut harness =
        Harness::new(json!([{"type": "stream", "name": "p", "fromTopic": "in", "keyBy": "$n", "toTopic": "out"}]));
    let input = Record { timestamp: Some(0), ..record("k", json!({"n": 1})) };
    harness.topic_info("repartition").refusal = Some(WriteRefusal { reason: "no".into(), is_for_size: false });
    let dead_letters = harness.pass("in", std::slice::from_ref(&input), DEAD_LETTERS);
    harness.topic_info("repartition").refusal = None;
    let sent = harness.pass("replay", &dead_letters, "repartition");
    assert_eq!(harness.pass("repartition", &sent, "out"), [input]);
}

#[test]
fn a_dead_letter_without_its_input_is_never_replayed_as_a_tombstone() {
    let mut harness = Harness::new(json!([{"type": "stream", "name": "p", "fromTopic": "in", "toTopic": "out"}]));
    let random = &mut fastrand::Rng::with_seed(1);
    let noise = Record { value: Some((0..5000).map(|_| random.u8(..)).collect()), ..Record::default() };
    harness.topic_info(DEAD_LETTERS).max_record_bytes = 2000;
    let written = harness.pass("in", &[noise], DEAD_LETTERS);
    assert!(written.len() > 2);
    let processed = harness.process("replay", &written).unwrap();
    assert_eq!((processed.effects.failed.len(), harness.written(&processed, "out")), (written.len(), Vec::new()));
}
