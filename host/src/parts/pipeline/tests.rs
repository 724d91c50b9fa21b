use bytes::Bytes;
use serde_json::{Value, json};

use super::*;
use crate::config::Config;
use crate::manifest::{Bundle, Manifest};
use crate::parts::dead_letter::DeadLetter;
use crate::parts::{Attempts, TopicInfo};
use crate::sandbox::Sandbox;
use crate::state::{Memory, Tables};
use crate::telemetry::Telemetry;

const LETTERS: &str = "dead-letters";

/// A pipeline, and what its caller would tell it.
struct Bench {
    pipeline: Pipeline,
    topic_info: Vec<TopicInfo>,
    rekeying: Vec<usize>,
    on_probation: bool,
    _folder: tempfile::TempDir,
}

impl Bench {
    fn new(parts: Value) -> Self {
        Self::adjusted(parts, |_| ())
    }

    fn adjusted(parts: Value, adjust: impl FnOnce(&mut Manifest)) -> Self {
        let (config, folder) = (Config::load_with(None, &Default::default()).unwrap(), tempfile::tempdir().unwrap());
        let telemetry = Telemetry::silent(&config);
        let manifest = json!({"application": "a", "version": "1", "limits": {"batchOutput": "1MiB"}, "parts": parts});
        let bundle = Bundle { manifest: "m".into(), files: [("m".into(), manifest.to_string().into())].into() };
        let sandbox = Sandbox::new(folder.path(), telemetry.runtime_logger()).unwrap();
        let mut application = bundle.load("".as_ref(), &config).unwrap();
        adjust(&mut application);
        let compiled = CompiledApplication::load(application, &config, &sandbox, &telemetry).unwrap();
        let topic_info = vec![TopicInfo::default(); compiled.topology.topics.len()];
        Self {
            pipeline: compiled.start().unwrap(),
            topic_info,
            rekeying: Vec::new(),
            on_probation: false,
            _folder: folder,
        }
    }

    /// By the end of its name.
    fn topic(&self, name: &str) -> TopicId {
        let topology = &self.pipeline.compiled.topology;
        topology.ids().find(|&id| topology.topic(id).name.ends_with(name)).unwrap()
    }

    fn topic_info(&mut self, topic: &str) -> &mut TopicInfo {
        let topic = self.topic(topic);
        &mut self.topic_info[topic.0]
    }

    /// Gives the records to the pipeline until it has taken some, with an empty state.
    fn process(&mut self, topic: &str, records: &[Record]) -> Result<Processed, Halt> {
        let from = Partition { topic: self.topic(topic), number: 0 };
        let changelog = self.pipeline.compiled.topology.changelog_of(from.topic);
        let mut store = changelog.map(|_| StateStore::new(Memory::default().open("", 0).unwrap().unwrap()).unwrap());
        let records: Vec<_> =
            (0..).zip(records).map(|(offset, own)| Incoming { offset, record: own.clone() }).collect();
        let conditions = BatchInfo {
            topic_info: &self.topic_info,
            now: 1_000_000,
            on_probation: self.on_probation,
            rekeying: &self.rekeying,
            stopping: &false.into(),
        };
        loop {
            let processed = self.pipeline.process(from, &records, &mut store, &conditions)?;
            if processed.count > 0 || processed.stop.is_some() {
                return Ok(processed);
            }
        }
    }

    fn written(&self, processed: &Processed, topic: &str) -> Vec<Record> {
        let own = processed.effects.records.iter().filter(|outgoing| outgoing.topic == self.topic(topic));
        own.map(|outgoing| outgoing.record.clone()).collect()
    }

    /// What comes out at `to` of records that are read from `from`.
    fn pass(&mut self, from: &str, records: &[Record], to: &str) -> Vec<Record> {
        let processed = self.process(from, records).unwrap();
        self.written(&processed, to)
    }

    /// The part of each dead letter. All must have `cause` in their error.
    fn failed_at(&self, processed: &Processed, cause: &str) -> Vec<String> {
        let part = |letter: &Record| {
            let letter = DeadLetter::read(letter).unwrap();
            assert!(letter.fact("error").unwrap().contains(cause), "{:?}", letter.fact("error"));
            letter.fact("part").unwrap().to_owned()
        };
        self.written(processed, LETTERS).iter().map(part).collect()
    }
}

fn record(key: &str, value: Value) -> Record {
    let value = (!value.is_null()).then(|| value.to_string().into());
    Record { key: Some(key.to_owned().into()), value, ..Record::default() }
}

fn keys(records: &[Record]) -> Vec<Bytes> {
    records.iter().map(|record| record.key.clone().unwrap()).collect()
}

/// Parts with no guest, which give 2 to the power of `levels` messages for each one of the stream `<name>0`.
fn doubling(name: &str, levels: usize) -> Vec<Value> {
    let level = |level: usize| {
        let [from, copy, own] =
            [format!("{name}{level}"), format!("{name}-copy{level}"), format!("{name}{}", level + 1)];
        [
            json!({"type": "stream", "name": copy, "fromStream": from}),
            json!({"type": "merge", "name": own, "fromStreams": [from, copy]}),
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
    let (mut bench, input) = (Bench::new(parts.into()), record("k", json!({})));
    let processed = bench.process("in", &[input.clone(), input.clone()]).unwrap();
    let mut blamed = bench.failed_at(&processed, "(limits.batchOutput)");
    blamed.sort();
    assert_eq!(blamed, ["a0", "b0"]);
    assert_eq!((processed.count, bench.written(&processed, "out").len()), (1, 1));
    assert_eq!(bench.written(&processed, "aside"), []);

    let letter = bench.written(&processed, LETTERS).remove(0);
    let replayed = bench.process("a0.replay", &[letter]).unwrap();
    assert_eq!(bench.failed_at(&replayed, "(limits.batchOutput)"), ["a0"]);

    bench.on_probation = true;
    assert!(matches!(bench.process("in", &[input]), Err(Halt::Trapped { ordinal: 0, .. })));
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
        let mut bench = Bench::new(parts.into());
        let processed = bench.process("in", std::slice::from_ref(&input)).unwrap();
        assert_eq!(bench.failed_at(&processed, "most of them in part `last`"), ["a0"]);
        assert_eq!(processed.effects.records.len(), 1);
    }
}

#[test]
fn a_guest_s_attempts_and_its_changes_of_key_are_reported() {
    let mut bench = Bench::new(json!([
        {"type": "stream", "name": "plain", "fromTopic": "in"},
        {"type": "stream", "name": "p", "fromStream": "plain", "toTopic": "out", "jq": "._id = .to + \"\""},
        {"type": "aggregate", "name": "q", "aggregateType": "shop-t", "commands": {"add": {"reducer": ".state + 1"}}},
    ]));
    let value = |id: &str, to: Value| record(id, json!({"_id": id, "to": to}));
    let tombstone = record("2", Value::Null);

    let processed =
        bench.process("in", &[value("1", json!("1")), value("2", json!(2)), value("3", json!("3"))]).unwrap();
    assert_eq!(processed.effects.attempts, [Attempts { part: 1, messages: 3, failed: 1 }]);
    assert!(processed.effects.rekeying.is_empty());

    // The first tombstone is ahead of every value whose key changes.
    let processed = bench.process("in", &[tombstone.clone(), value("1", json!("2")), tombstone.clone()]).unwrap();
    assert_eq!((&processed.effects.rekeying[..], &processed.effects.failed[..]), (&[1][..], &[2][..]));
    assert_eq!(keys(&bench.written(&processed, "out")), ["2", "2"]);

    bench.rekeying = vec![1];
    let processed = bench.process("in", &[tombstone]).unwrap();
    assert_eq!(bench.failed_at(&processed, "tombstone"), ["p"]);

    let command =
        record("x", json!({"_id": "x", "_type": "shop-t", "_command": "add", "_corr": "c", "_jwt": {"sub": "system"}}));
    let sent = bench.pass("command", &[command], "q.repartition");
    let processed = bench.process("q.repartition", &sent).unwrap();
    assert_eq!(processed.effects.attempts, [Attempts { part: 2, messages: 1, failed: 1 }]);
}

#[test]
fn equal_numbers_meet_under_key_by_unless_the_state_is_keyed_by_their_text() {
    // A manifest would need a component for it.
    let make_stateful = |application: &mut Manifest| match &mut application.parts[0].kind {
        Kind::Stream(stream) => stream.stateful = true,
        _ => unreachable!(),
    };
    let parts = json!([{"type": "stream", "name": "p", "fromTopic": "in", "keyBy": "$n"}]);
    let mut bench = Bench::adjusted(parts, make_stateful);
    let inputs = [r#"{"n":7}"#, r#"{"n":7.0}"#].map(|text| Record { value: Some(text.into()), ..Record::default() });
    assert_eq!(keys(&bench.pass("in", &inputs, "repartition")), ["7", "7"]);
    bench.topic_info("changelog").keyed_by_text = true;
    assert_eq!(keys(&bench.pass("in", &inputs, "repartition")), ["7", "7.0"]);
}

#[test]
fn a_compacted_topic_is_refused_a_key_whose_order_any_key_by_has_lost() {
    let mut bench = Bench::new(json!([
        {"type": "stream", "name": "p", "fromTopic": "in", "keyBy": "$team"},
        {"type": "stream", "name": "near", "fromStream": "p", "toTopic": "first"},
        {"type": "stream", "name": "far", "fromStream": "p", "keyBy": "$_id", "toTopic": "second"},
    ]));
    let inputs = [record("t", json!({"_id": "t", "team": "t"})), record("k", json!({"_id": "k", "team": "t"}))];
    let once = bench.pass("in", &inputs, "p.repartition");
    let twice = bench.pass("p.repartition", &once, "far.repartition");
    assert_eq!(keys(&bench.pass("far.repartition", &twice, "second")), ["t", "k"]);

    for (from, records, to) in [("p.repartition", &once, "first"), ("far.repartition", &twice, "second")] {
        bench.topic_info(to).needs_key = true;
        bench.on_probation = false;
        let processed = bench.process(from, records).unwrap();
        assert_eq!(keys(&bench.written(&processed, to)), ["t"]);
        assert!(processed.count == 1 && processed.stop.unwrap().contains("compacted"));
        bench.on_probation = true;
        assert!(matches!(bench.process(from, records), Err(Halt::Trapped { ordinal: 1, .. })));
    }
}

#[test]
fn the_time_0_comes_through_a_repartition_topic_and_a_dead_letter() {
    let mut bench =
        Bench::new(json!([{"type": "stream", "name": "p", "fromTopic": "in", "keyBy": "$n", "toTopic": "out"}]));
    let input = Record { timestamp: Some(0), ..record("k", json!({"n": 1})) };
    bench.topic_info("repartition").refusal =
        Some(crate::parts::WriteRefusal { reason: "no".into(), is_for_size: false });
    let letters = bench.pass("in", std::slice::from_ref(&input), LETTERS);
    bench.topic_info("repartition").refusal = None;
    let sent = bench.pass("replay", &letters, "repartition");
    assert_eq!(bench.pass("repartition", &sent, "out"), [input]);
}

#[test]
fn a_letter_without_its_input_is_never_replayed_as_a_tombstone() {
    let mut bench = Bench::new(json!([{"type": "stream", "name": "p", "fromTopic": "in", "toTopic": "out"}]));
    let random = &mut fastrand::Rng::with_seed(1);
    let noise = Record { value: Some((0..5000).map(|_| random.u8(..)).collect()), ..Record::default() };
    bench.topic_info(LETTERS).largest = 2000;
    let written = bench.pass("in", &[noise], LETTERS);
    assert!(written.len() > 2);
    let processed = bench.process("replay", &written).unwrap();
    assert_eq!((processed.effects.failed.len(), bench.written(&processed, "out")), (written.len(), Vec::new()));
}
