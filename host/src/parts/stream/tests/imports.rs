//! A guest's lookups and scans.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::files::repository;
use super::harness::{FixedRows, Harness, alarm, record, steps, with_header};
use crate::message::{Record, SpanRef, json, object};
use crate::tables::Rows;

/// Gives the tables `t` and `u` these rows.
fn fill_tables(harness: &mut Harness, rows: HashMap<String, String>, span: Option<SpanRef>) {
    let rows: Arc<dyn Rows> = Arc::new(FixedRows(rows, span));
    harness.tables = ["t", "u"].into_iter().map(|name| (name.to_owned(), rows.clone())).collect();
}

#[test]
fn a_guest_reads_only_the_tables_that_its_part_lists_and_a_lookup_links_to_its_row() {
    let span = json!({"traceId": "11111111-1111-1111-1111-111111111111", "spanId": "2222222222222222"});
    let mut harness = Harness::new(alarm(json!({"tables": ["t"]})));
    fill_tables(
        &mut harness,
        [("a".into(), r#"{"n":1}"#.into())].into(),
        serde_json::from_value(span.clone()).unwrap(),
    );

    let traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
    harness.send(&[
        with_header(steps("k", json!([["lookup", "t", "a"], ["lookup", "t", "b"]])), "traceparent", traceparent),
        steps("k", json!([["lookup", "u", "a"]])),
        steps("k", json!([["lookup", "t", "a"]])),
    ]);
    assert_eq!(harness.take_values("out"), [json!({"row": {"n": 1}}), json!({"row": null}), json!({"row": {"n": 1}})]);
    harness.assert_failures(&[r#"the table "u" is not among the part's `tables`"#]);

    let events: Value = harness.take_values("traces").iter().map(|it| json!([it["name"], it["links"]])).collect();
    assert_eq!(events, json!([["in", null], ["lookup", [span]], ["out", null], ["out", null]]));
}

#[test]
fn a_filter_looks_up_a_key_by_the_text_that_the_host_gives_it() {
    let vectors = std::fs::read_to_string(repository().join("tests/vectors/table-keys.jsonl")).unwrap();
    let mut rows = HashMap::new();
    for line in vectors.lines() {
        let text = json::member(line.as_bytes(), "text").and_then(json::string).unwrap();
        assert_eq!(object::as_key(json::member(line.as_bytes(), "id").unwrap()), text);
        rows.insert(text.into_owned(), line.to_owned());
    }
    rows.insert("null".into(), r#"{"text":"no key must find this"}"#.into());
    let mut harness = Harness::new(json!({"jq": r#"{text, found: lookup("t"; .id).text}"#, "tables": ["t"]}));
    fill_tables(&mut harness, rows, None);

    let message = |line: &str| Record { value: Some(line.to_owned().into()), ..record("k", Value::Null) };
    let records: Vec<_> = vectors.lines().chain(["{}", r#"{"id":"absent"}"#]).map(message).collect();
    harness.send(&records);
    let outputs = harness.take_values("out");
    assert_eq!(outputs.len(), records.len());
    for output in outputs {
        assert_eq!(output["found"], output["text"]);
    }
}

#[test]
fn a_scan_sees_uncommitted_writes_and_neither_timers_nor_what_has_expired() {
    let mut harness = Harness::new(alarm(json!({})));
    let key = |number: usize| format!("p{number:03}");
    let put = |number: usize| json!(["put", key(number), number, if number < 5 { json!(10) } else { Value::Null }]);
    harness.send(&[steps("k", (0..250).map(put).chain([json!(["put", "q", 0]), json!(["at", "p", 1])]).collect())]);
    harness.commit();

    harness.now += 10;
    harness
        .send(&[steps("k", json!([["delete", key(5)], put(250)])), steps("k", json!([["scan", "p"], ["scan", ""]]))]);
    let mut expected: Vec<_> = (6..=250).map(|number| json!([key(number), number])).collect();
    let outputs = harness.take_values("out");
    assert_eq!(outputs[0], json!({"scanned": expected}));
    expected.push(json!(["q", 0]));
    assert_eq!(outputs[1], json!({"scanned": expected}));
}
