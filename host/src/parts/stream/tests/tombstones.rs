//! What a stream does with a tombstone, and the tombstones that a guest emits.

use serde_json::{Value, json};

use super::harness::{Harness, alarm, record, steps, with_header};
use crate::message::Record;

fn value_and_tombstone() -> [Record; 2] {
    [record("k", json!({"card": "c"})), with_header(record("k", Value::Null), "h", "v")]
}

#[test]
fn a_tombstone_passes_the_guest_by_or_is_dropped_even_under_key_by() {
    let mut harness = Harness::new(json!({"jq": "{}"}));
    harness.send(&value_and_tombstone());
    assert_eq!(harness.take_keyed(), json!([["k", {}], ["k", null]]));

    for key_by in [Value::Null, json!("$card")] {
        let mut harness = Harness::new(json!({"jq": "{}", "tombstones": "drop", "keyBy": key_by}));
        harness.send(&value_and_tombstone());
        assert_eq!((harness.take_keyed(), harness.count("in")), (json!([["k", {}]]), 2));
        harness.assert_failures(&[]);
    }
}

#[test]
fn a_filter_that_changes_keys_passes_on_a_deletion_with_deliver() {
    let mut harness = Harness::new(json!({"jq": r#"setkey("\($headers.h)/\($key)")"#, "tombstones": "deliver"}));
    harness.send(&value_and_tombstone());
    assert_eq!(harness.take_keyed(), json!([["null/k", {"card": "c"}], ["v/k", null]]));
}

#[test]
fn null_from_a_filter_is_a_tombstone_only_with_deliver() {
    let mut harness = Harness::new(json!({"jq": "null", "tombstones": "deliver"}));
    harness.send(&[record("k", json!({}))]);
    assert_eq!(harness.take_keyed(), json!([["k", null]]));

    let mut harness = Harness::new(json!({"jq": "null"}));
    harness.send(&[record("k", json!({}))]);
    assert_eq!(harness.take_keyed(), json!([]));
    harness.assert_failures(&["an output is"]);
}

#[test]
fn under_key_by_no_tombstone_is_delivered() {
    let mut harness = Harness::new(json!({"jq": ".", "tombstones": "deliver", "keyBy": "$card"}));
    harness.send(&value_and_tombstone());
    assert_eq!(harness.take_keyed(), json!([["k", {"card": "c"}]]));
    harness.assert_failures(&["could overtake its key's values"]);
}

#[test]
fn a_component_gets_and_emits_tombstones_in_order_and_each_needs_a_key() {
    let mut harness = Harness::new(alarm(json!({"tombstones": "deliver"})));
    harness.send(&[
        steps("k", json!([["emit", {}], ["tombstone"], ["tombstone", "other"]])),
        record("k", Value::Null),
        Record { key: None, ..steps("", json!([["emit", {}], ["tombstone"]])) },
        steps("k", json!([["emit", {}]])),
    ]);
    assert_eq!(harness.take_keyed(), json!([["k", {}], ["k", null], ["other", null], ["was-k", null], ["k", {}]]));
    harness.assert_failures(&["an output is a tombstone, and has no key to delete"]);
}
