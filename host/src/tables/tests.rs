//! Puts and deletes, compared with a plain model.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use serde_json::{Value, json};

use super::rows::Rows;
use super::source::{Applied, NotApplied, TableSource};
use super::standalone::StoredEntries;
use crate::config::Config;
use crate::formats::{Formats, RecordReader};
use crate::manifest::{Bundle, Kind};
use crate::message::{Incoming, Record};
use crate::telemetry::{PartTelemetry, PendingCounts, Propagator, Telemetry};

/// A table in memory, with the source that fills it.
struct TestTable {
    source: TableSource,
    entries: StoredEntries,
}

impl TestTable {
    /// `fields` are added to the table's part, and `topics` is the manifest's.
    fn new(fields: &str, topics: &str) -> Self {
        let config = Config::load_with(None, &Default::default()).unwrap();
        let telemetry = Telemetry::silent(&config);
        let text = format!(
            "{{ application: a, version: '1', topics: {{ {topics} }}, parts: [
               {{ type: merge, name: m, fromTopics: [in] }}, {{ type: table, name: t, fromTopic: rows, {fields} }}] }}"
        );
        let bundle = Bundle { manifest: "m".into(), files: [("m".into(), text.into())].into() };
        let manifest = bundle.load("".as_ref(), &config).unwrap();

        let part = &manifest.parts[1];
        let Kind::Table(spec) = &part.kind else { panic!("the table comes last") };
        let propagator = Arc::new(Propagator::new(&config, &manifest, &telemetry.samplers));
        let part_telemetry = Arc::new(PartTelemetry::new(&telemetry, &config, &manifest, part, propagator));
        let source = TableSource::new(&manifest, part, spec, &Formats::offline(&manifest).unwrap(), part_telemetry);
        Self { source, entries: StoredEntries::default() }
    }

    fn apply(&self, partition: i32, record: Record) -> Result<Applied, NotApplied> {
        let mut reader = RecordReader::new(Instant::now());
        let incoming = Incoming { offset: 0, record };
        self.source.apply(&self.entries, &mut reader, partition, &incoming, &mut PendingCounts::default())
    }

    fn get(&self, key: &[u8]) -> Option<Value> {
        self.entries.get(key).unwrap().map(|row| serde_json::from_slice(&row.json).unwrap())
    }
}

fn record(key: Option<&str>, value: Option<&str>) -> Record {
    let bytes = |text: &str| Bytes::copy_from_slice(text.as_bytes());
    Record { key: key.map(bytes), value: value.map(bytes), ..Record::default() }
}

/// A record's key, and its value. That is none for a tombstone.
type Change = (Option<String>, Option<Value>);

/// The row for `key`, straight from the history: the last that was put there, unless its record key has spoken since.
fn model_row(history: &[Change], key: &str, has_on: bool) -> Option<Value> {
    let is_put_there = |(record_key, value): &Change| match value {
        Some(value) if has_on => value["id"].to_string().trim_matches('"') == key,
        Some(_) => record_key.as_deref() == Some(key),
        None => false,
    };
    let index = history.iter().rposition(is_put_there)?;
    let (writer, row) = &history[index];
    let is_withdrawn = writer.is_some() && history[index + 1..].iter().any(|(record_key, _)| record_key == writer);
    row.clone().filter(|_| !is_withdrawn)
}

#[test]
fn every_lookup_gives_what_the_history_of_its_topic_says() {
    for has_on in [false, true] {
        let mut table = TestTable::new(if has_on { "on: $id" } else { "" }, "");
        let mut seen = HashMap::new();
        for seed in 0..100 {
            table.entries = StoredEntries::default();
            let mut random = fastrand::Rng::with_seed(seed);
            let mut history = Vec::new();
            for step in 0..60 {
                let key = (random.u8(..10) > 0).then(|| random.u8(..4).to_string());
                let id = random.u8(..4);
                let value = match random.u8(..10) {
                    0..3 => None,
                    3 => Some(json!({"step": step})),
                    4..7 => Some(json!({"step": step, "id": id})),
                    _ => Some(json!({"step": step, "id": id.to_string()})),
                };
                let is_bad = random.u8(..10) == 0;
                let text = if is_bad { Some("{".into()) } else { value.as_ref().map(Value::to_string) };

                let applied = table.apply(0, record(key.as_deref(), text.as_deref())).unwrap();
                *seen.entry(format!("{applied:?}")).or_insert(0) += 1;
                if !is_bad {
                    history.push((key, value));
                }
                for key in ["0", "1", "2", "3"] {
                    assert_eq!(table.get(key.as_bytes()), model_row(&history, key, has_on), "seed {seed}, {key}");
                }
            }
        }
        assert!(seen.len() == 4 && seen.values().all(|&count| count > 50), "{seen:?}");
    }
}

/// Keys move when partitions are added, and when producers differ in their partitioners.
#[test]
fn a_key_that_moves_between_partitions_has_its_latest_row_in_whichever_order_they_are_read() {
    for has_on in [false, true] {
        let mut table = TestTable::new(if has_on { "on: $id" } else { "" }, "");
        for seed in 0..200 {
            table.entries = StoredEntries::default();
            let mut random = fastrand::Rng::with_seed(seed);
            let mut history = Vec::new();
            let mut partitions = [(); 3].map(|()| VecDeque::new());
            for step in 0..12 {
                let key = random.u8(..3).to_string();
                let id = format!("{key}{}", random.choice(["", "b"]).unwrap());
                let value = (random.u8(..3) > 0).then(|| json!({"step": step, "id": id}));
                let record = record(Some(&key), value.as_ref().map(Value::to_string).as_deref());
                partitions[random.usize(..3)].push_back(Record { timestamp: Some(step), ..record });
                history.push((Some(key), value));
            }

            while partitions.iter().any(|records| !records.is_empty()) {
                let partition = random.usize(..3);
                if let Some(record) = partitions[partition].pop_front() {
                    table.apply(partition as i32, record).unwrap();
                }
            }
            for key in ["0", "1", "2", "0b", "1b", "2b"] {
                assert_eq!(table.get(key.as_bytes()), model_row(&history, key, has_on), "seed {seed}, {key}");
            }
        }
    }
}

#[test]
fn within_a_partition_the_offsets_decide_and_between_equal_timestamps_the_partitions() {
    let row_after = |records: [(i32, i64); 2]| {
        let table = TestTable::new("", "");
        for (partition, timestamp) in records {
            let value = json!({"from": [partition, timestamp]}).to_string();
            table.apply(partition, Record { timestamp: Some(timestamp), ..record(Some("k"), Some(&value)) }).unwrap();
        }
        table.get(b"k").unwrap()["from"].take()
    };
    assert_eq!(row_after([(0, 9), (0, 1)]), json!([0, 1]));
    assert_eq!([row_after([(0, 5), (1, 5)]), row_after([(1, 5), (0, 5)])], [json!([1, 5]), json!([1, 5])]);
}

/// An address passes from one customer to another, whose records are in another partition.
#[test]
fn a_row_that_changed_hands_is_the_same_in_whichever_order_the_partitions_are_read() {
    let history = [
        (0, "ada", Some(r#"{"id":"x","name":"ada"}"#)),
        (0, "ada", Some(r#"{"id":"y","name":"ada"}"#)),
        (1, "bob", Some(r#"{"id":"x","name":"bob"}"#)),
        (0, "ada", None),
    ];
    for order in [[0, 1, 2, 3], [2, 0, 1, 3], [0, 2, 1, 3], [0, 1, 3, 2]] {
        let table = TestTable::new("on: $id", "");
        for index in order {
            let (partition, key, value) = history[index];
            table.apply(partition, Record { timestamp: Some(index as i64), ..record(Some(key), value) }).unwrap();
        }
        assert_eq!([table.get(b"x"), table.get(b"y")], [Some(json!({"id": "x", "name": "bob"})), None], "{order:?}");
    }
}

#[test]
fn keys_are_text_and_no_key_reaches_a_table_s_own_entries() {
    let table = TestTable::new("on: $id", "");
    for (key, id) in [("a", "7.0"), ("b", r#"{"y": 1, "x": "\u00e9"}"#)] {
        table.apply(0, record(Some(key), Some(&format!(r#"{{"id":{id}}}"#)))).unwrap();
    }
    assert!(table.get(b"7").is_some() && table.get(r#"{"x":"é","y":1}"#.as_bytes()).is_some());
    assert_eq!([table.get(b"7.0"), table.get(b"a"), table.get(b"\xffa")], [None, None, None]);

    let table = TestTable::new("", "rows: { keyFormat: long }");
    let key = Some(Bytes::copy_from_slice(&7_i64.to_be_bytes()));
    table.apply(0, Record { key, ..record(None, Some("{}")) }).unwrap();
    assert_eq!(table.get(b"7"), Some(json!({})));
    assert_eq!(table.apply(0, record(Some("short"), None)).unwrap(), Applied::Skipped);
}

#[test]
fn with_on_error_stop_a_bad_record_names_its_place_and_its_fault() {
    let table = TestTable::new("onError: stop", "");
    for (key, value, fault) in [
        (None, "{}", "it has no key; give the table `on: $field`"),
        (Some("k"), "[]", "is not a JSON object"),
        (Some("k"), "\0\0\0\0\x07avro", "write `topics: { rows: { format: avro } }`"),
    ] {
        let Err(NotApplied::Stop(reason)) = table.apply(3, record(key, Some(value))) else { panic!("{value} passes") };
        assert!(reason.contains("topic rows, partition 3, offset 0") && reason.contains(fault), "{reason}");
    }
}

#[test]
fn the_definition_changes_with_what_decides_the_rows_and_with_nothing_else() {
    let definition = |fields, topics| TestTable::new(fields, topics).source.definition;
    let plain = definition("", "");
    assert_eq!(definition("staleness: 1s, onError: stop", ""), plain);
    for (fields, topics) in [("on: $id", ""), ("", "rows: { keyFormat: int }"), ("", "rows: { format: text }")] {
        assert_ne!(definition(fields, topics), plain);
    }
}
