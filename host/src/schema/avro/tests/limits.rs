//! Small inputs that would take much memory, time or stack.

use super::support::*;
use crate::limit::Limit;
use crate::message::Bounds;
use crate::schema::UnknownFields;

/// Records of which each has two of the one before, so that the last has 2^60 nulls.
fn doubling_records(rest_of_field: &str) -> String {
    let mut records = vec![record("R0", &[("a", r#""null""#)])];
    for level in 1..=60 {
        let field = format!(r#""R{}"{rest_of_field}"#, level - 1);
        records.push(record(&format!("R{level}"), &[("a", &field), ("b", &field)]));
    }
    format!("[{}]", records.join(","))
}

/// Two records that can each hold either, and that differ only in the member after the one that nests.
fn look_alike_records() -> String {
    let inner = record("B", &[("next", r#"["null","A","B"]"#), ("tag", r#""string""#)]);
    record("A", &[("next", &format!(r#"["null","A",{inner}]"#)), ("tag", r#""boolean""#)])
}

fn nest(depth: usize, before: &str, innermost: &str, after: &str) -> String {
    format!("{}{innermost}{}", before.repeat(depth), after.repeat(depth))
}

#[test]
fn a_length_that_claims_gigabytes_ends_too_soon() {
    for text in [r#""string""#, r#""bytes""#, &decimal(9, 2), r#"{"type":"fixed","name":"F","size":2000000000}"#] {
        assert_eq!(decode(&schema(text), &long(i64::MAX)).unwrap_err(), "Avro that ends too soon");
    }
}

#[test]
fn values_that_take_no_bytes_are_bounded_by_the_size_of_their_json() {
    let array_of = |items: &str| format!(r#"{{"type":"array","items":{items}}}"#);
    for (text, datum) in [
        (array_of(r#""null""#), long(i64::MAX)),
        (array_of(r#""null""#), [long(i64::MIN), long(0)].concat()),
        (array_of(&record("Empty", &[])), long(1000).repeat(1000)),
        (doubling_records(""), long(60)),
        (r#""string""#.to_owned(), [long(200_000), vec![1; 200_000]].concat()),
    ] {
        let error = schema(&text).decode(&datum, false, BOUNDS).unwrap_err();
        assert_eq!(error.limit, Some(Limit::MessageSize), "{error}");
    }
}

#[test]
fn both_ways_take_exactly_their_limit() {
    let schema = schema(&record("R", &[("a", r#"{"type":"array","items":"string"}"#)]));
    let json = r#"{"a":["x","\n"]}"#;
    let datum = encode(&schema, json).unwrap();

    let limit = |size, depth| schema.decode(&datum, false, Bounds { size, depth }).err().map(|error| error.limit);
    assert_eq!(limit(json.len(), 2), None);
    assert_eq!(limit(json.len() - 1, 2), Some(Some(Limit::MessageSize)));
    assert_eq!(limit(json.len(), 1), Some(Some(Limit::MessageDepth)));

    let write = |size| schema.encode(json.as_bytes(), false, UnknownFields::Fail, size, &mut vec![0; 100]);
    assert!(write(6).is_ok());
    assert_eq!(write(5).unwrap_err().to_string(), "`a` takes the datum past 5 bytes (limits.messageSize)");
}

#[test]
fn a_huge_decimal_is_refused_both_ways() {
    let schema = schema(&decimal(2_000_000_000, 0));
    let datum = [long(1 << 19), vec![7; 1 << 19]].concat();
    assert_eq!(decode(&schema, &datum).unwrap_err(), "Avro that has a decimal of more than 1000 digits");
    let misfit = encode(&schema, &"7".repeat(1 << 19)).unwrap_err();
    assert_eq!(misfit, "it has more than the 1000 digits before the point that fit");

    let padded = r#"{"type":"fixed","name":"F","size":2000000000,"logicalType":"decimal","precision":9}"#;
    check(padded, &[("1", "it takes the datum past 1048576 bytes (limits.messageSize)")]);
}

#[test]
fn defaults_cannot_grow_without_end() {
    check(&doubling_records(r#","default":{}"#), &[(r#"{"R1":{}}"#, r#"{"a":{"a":null},"b":{"a":null}}"#)]);

    let wordy = record("R", &[("a", &format!(r#""string","default":"{}""#, "x".repeat(1 << 16)))]);
    let json = format!("[{}{{}}]", "{},".repeat(100_000));
    let misfit = "`[15].a` takes the datum past 1048576 bytes (limits.messageSize)";
    check(&format!(r#"{{"type":"array","items":{wordy}}}"#), &[(&json, misfit)]);
}

#[test]
fn nested_unions_of_look_alike_records_are_not_tried_in_every_combination() {
    let chain =
        |innermost: &str| format!(r#"{{"next":{},"tag":true}}"#, nest(100, r#"{"next":"#, innermost, r#","tag":"b"}"#));
    check(&look_alike_records(), &[(&chain("null"), &chain("null"))]);
    let misfit = read_back(&look_alike_records(), &chain("7"));
    assert!(
        misfit.ends_with("next` is a number, where null, the record `A` or the record `B` is expected"),
        "{misfit}"
    );
}

#[test]
fn a_union_of_countless_branches_runs_out_of_work() {
    let text = format!(r#"{{"type":"array","items":[{}"int"]}}"#, r#""null","#.repeat(50_000));
    let misfit = read_back(&text, &format!("[{}7]", "7,".repeat(100_000)));
    assert!(misfit.contains("takes too long to match with the schema"), "{misfit}");
}

#[test]
fn repeated_names_at_every_level_run_out_of_work() {
    let list = record("R", &[("tag", r#""string""#), ("next", r#"["null","R"]"#)]);
    let leaf = format!(r#"{{"tag":"{}"}}"#, "x".repeat(1 << 16));
    let misfit = read_back(&list, &nest(60, r#"{"tag":"a","next":"#, &leaf, r#","tag":"b"}"#));
    assert!(misfit.ends_with("takes too long to match with the schema; name the branches of its unions"), "{misfit}");
}

fn with_stack(bytes: usize, run: fn()) {
    std::thread::Builder::new().stack_size(bytes).spawn(run).unwrap().join().unwrap();
}

#[test]
fn the_deepest_message_that_a_host_allows_is_read_on_the_stack_of_any_thread() {
    with_stack(2 << 20, || {
        let bounds = Bounds { depth: 512, ..BOUNDS };
        let list = schema(&record("R", &[("a", r#"["null","R"]"#)]));
        let datum = |depth: usize| [vec![2; depth - 1], vec![0]].concat();
        let json = list.decode(&datum(512), false, bounds).unwrap().json;
        assert_eq!(json, nest(512, r#"{"a":"#, "null", "}").as_bytes());
        assert_eq!(list.decode(&datum(100_000), false, bounds).unwrap_err().limit, Some(Limit::MessageDepth));
    });
}

#[test]
fn the_deepest_message_that_a_host_allows_is_written_on_half_of_a_workers_stack() {
    with_stack(4 << 20, || {
        // Look-alike branches, with members that are out of order, take the most stack.
        let datum = encode(&schema(&look_alike_records()), &nest(512, r#"{"tag":true,"next":"#, "null", "}"));
        assert_eq!(datum.unwrap(), [vec![2; 511], vec![0], vec![1; 512]].concat());

        let endless = schema(&record("R", &[("a", r#""R""#)]));
        let misfit = encode(&endless, &nest(100_000, r#"{"a":"#, "1", "}")).unwrap_err();
        assert!(misfit.ends_with("is nested more than 520 deep"));
    });
}
