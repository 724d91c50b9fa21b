//! Which schemas are taken, and what their names and defaults mean.

use super::support::*;
use crate::schema::{AvroSchema, Source, TopLevel};

fn default_of(rest_of_field: &str) -> String {
    read_back(&record("R", &[("a", rest_of_field)]), "{}")
}

#[test]
fn schemas_that_registries_hold_and_apache_avro_refuses_are_read() {
    let two_times = format!("[{},{}]", logical("long", "timestamp-millis"), logical("long", "time-micros"));
    for (text, datum, expected) in [
        (record("R", &[("a", r#""string","default":null"#)]), &[0][..], r#"{"a":""}"#),
        (record("R", &[("a", r#""int","default":"0""#)]), &[2], r#"{"a":1}"#),
        (record("my-db.orders.Value", &[("unit-price", r#""int""#)]), &[2], r#"{"unit-price":1}"#),
        (two_times, &[2, 2], r#""00:00:00.000001""#),
    ] {
        assert!(apache_avro::Schema::parse_str(&text).is_err(), "{text}");
        assert_eq!(decode(&schema(&text), datum).unwrap(), expected);
    }
}

#[test]
fn a_logical_type_that_is_unknown_or_invalid_is_its_base_type() {
    for (text, json) in [
        (r#"{"type":"long","connect.version":1,"connect.name":"io.debezium.time.MicroTimestamp"}"#, "7"),
        (r#"{"type":"long","logicalType":"date"}"#, "7"),
        (r#"{"type":{"type":"int"},"logicalType":7}"#, "7"),
        (r#"{"type":"bytes","logicalType":"decimal","scale":2}"#, r#""AQ==""#),
        (r#"{"type":"bytes","logicalType":"decimal","precision":1,"scale":2}"#, r#""AQ==""#),
        (r#"{"type":"fixed","name":"F","size":1,"logicalType":"decimal","precision":3}"#, r#""AQ==""#),
        (r#"{"type":"fixed","name":"F","size":1,"logicalType":"uuid"}"#, r#""AQ==""#),
    ] {
        check(text, &[(json, json)]);
    }
}

#[test]
fn a_default_is_in_avros_own_json() {
    let inner = record("Inner", &[("x", r#""int""#), ("y", r#""int","default":2"#)]);
    for (field, expected) in [
        (r#""bytes","default":"\u00ff""#, r#""/w==""#),
        (&format!(r#"{},"default":"\u0000\u0080""#, decimal(5, 2)), "1.28"),
        (&format!(r#"{},"default":1"#, logical("int", "date")), r#""1970-01-02""#),
        (r#""double","default":"NaN""#, r#""NaN""#),
        (r#"["null","string"],"default":"x""#, r#""x""#),
        (r#"["int","null"],"default":"wrong""#, "null"),
        (r#"{"type":"map","values":{"type":"array","items":"float"}},"default":{"k":[1]}"#, r#"{"k":[1.0]}"#),
        (&format!(r#"{inner},"default":{{"x":1}}"#), r#"{"x":1,"y":2}"#),
    ] {
        assert_eq!(default_of(field), format!(r#"{{"a":{expected}}}"#));
    }
}

#[test]
fn a_default_that_is_invalid_or_contains_itself_counts_as_none() {
    for field in [r#""int","default":2147483648"#, r#""R","default":{}"#, r#""bytes","default":"€""#] {
        assert_eq!(default_of(field), "`a` is missing, and the schema has no default for it");
    }
}

#[test]
fn names_resolve_within_the_enclosing_namespace() {
    let text = r#"{"type":"record","name":"Outer","namespace":"a","fields":[
        {"name":"p","type":{"type":"enum","name":"E","symbols":["IN_A"]}},
        {"name":"q","type":{"type":"record","name":"b.Inner","fields":[
            {"name":"r","type":{"type":"enum","name":"E","symbols":["IN_B"]}},
            {"name":"s","type":"E"},
            {"name":"t","type":{"type":"a.E"}}]}}]}"#;
    let schema = schema(&format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")));
    assert_eq!(schema.name(), Some("a.Outer"));
    assert_eq!(decode(&schema, &[0; 4]).unwrap(), r#"{"p":"IN_A","q":{"r":"IN_B","s":"IN_B","t":"IN_A"}}"#);
}

#[test]
fn the_top_level_tells_whether_datums_are_records() {
    let (a, b) = (record("A", &[]), record("B", &[]));
    for (text, expected) in [
        (a.clone(), TopLevel::Records),
        (format!("[{a},{b}]"), TopLevel::Records),
        (format!(r#"["null",{a}]"#), TopLevel::Both),
        (r#"{"type":"map","values":"int"}"#.to_owned(), TopLevel::Others),
    ] {
        assert_eq!(schema(&text).top_level(), expected, "{text}");
    }
    let either = schema(&format!(r#"["null",{a}]"#));
    assert_eq!([0, 2].map(|branch| either.decode(&[branch], true, BOUNDS).unwrap().is_record), [false, true]);
    assert_eq!(either.name(), None);
}

#[test]
fn an_invalid_schema_is_refused_with_its_cause() {
    let int = r#""int""#;
    for (text, cause) in [
        (record("R", &[("a", r#""Money""#)]), "in the field `a`: the type `Money` is not defined"),
        (record("R", &[("a", int), ("a", int)]), "the record `R` has two fields named `a`"),
        (record("R", &[("a", &record("R", &[]))]), "in the field `a`: the type `R` is defined twice"),
        (r#"[["int"]]"#.to_owned(), "a union may not have a union as a branch"),
        (r#"{"type":"array"}"#.to_owned(), "an array needs `items`"),
        (r#"{"type":"fixed","name":"F","size":-1}"#.to_owned(), "a fixed needs `size`, as a whole number"),
        (record(&"n".repeat(513), &[]), &format!("the full name `{}…` has more than 512 bytes", "n".repeat(40))),
        ("[".repeat(100_000), "invalid JSON: recursion limit exceeded at line 1 column 128"),
    ] {
        assert_eq!(AvroSchema::parse(&Source::new(text)).err().unwrap().reason, cause);
    }
    assert_eq!(AvroSchema::parse(&Source::new("{\n\n,")).err().unwrap().line, Some(3));
}
