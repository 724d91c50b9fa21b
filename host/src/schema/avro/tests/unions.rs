//! Which branch of a union is written, and which misfit is reported.

use super::support::*;
use crate::schema::UnknownFields;

fn union(branches: &[&str]) -> String {
    let quote = |branch: &&str| if branch.starts_with('{') { (*branch).to_owned() } else { format!("\"{branch}\"") };
    format!("[{}]", branches.iter().map(quote).collect::<Vec<_>>().join(","))
}

fn branch_of(branches: &[&str], json: &str) -> u8 {
    encode_with(&schema(&union(branches)), json, UnknownFields::Drop).unwrap()[0] / 2
}

#[test]
fn a_scalar_goes_to_the_branch_that_changes_it_least() {
    let (cents, date) = (&*decimal(30, 2), &*logical("int", "date"));
    let (millis, micros) = (&*logical("long", "timestamp-millis"), &*logical("long", "timestamp-micros"));
    for (branches, json, expected) in [
        (["float", "double"], "0.1", 1),
        (["float", "double"], "1.5", 0),
        (["float", "double"], "16777217", 1),
        (["float", "double"], "0.123456789012345678901234567890", 1),
        (["int", "string"], r#""12""#, 1),
        (["int", "boolean"], r#""12""#, 0),
        (["long", "double"], "7.0", 1),
        (["double", "long"], "7", 1),
        (["int", "long"], "7", 0),
        (["int", "long"], "5000000000", 1),
        (["double", cents], "2.50", 1),
        ([cents, "double"], "2.5", 1),
        (["double", cents], "12345678901234567890.5", 1),
        (["bytes", "string"], r#""AQ""#, 1),
        ([date, "long"], "7", 1),
        ([date, "string"], r#""2026-03-14""#, 0),
        ([millis, micros], r#""2026-03-14T09:26:53.000000Z""#, 1),
        ([millis, "string"], r#""2026-03-14T10:26:53+01:00""#, 1),
    ] {
        assert_eq!(branch_of(&branches, json), expected, "{json} in {branches:?}");
    }
}

#[test]
fn a_float_beside_a_double_comes_back_as_the_same_float() {
    let schema = schema(&union(&["float", "double"]));
    let datum = [&[0][..], &0.1_f32.to_le_bytes()].concat();
    let json = decode(&schema, &datum).unwrap();
    assert_eq!(json, "0.10000000149011612");
    assert_eq!(encode(&schema, &json).unwrap(), datum);
}

#[test]
fn an_object_goes_to_the_branch_that_drops_and_adds_least() {
    let one = &*record("One", &[("a", r#""int""#)]);
    let two = &*record("Two", &[("a", r#""int""#), ("b", r#"["null","int"]"#)]);
    let hidden = &*record("Hidden", &[("a", r#""int""#), ("_b", r#""int""#)]);
    let map = r#"{"type":"map","values":"int"}"#;
    for (branches, json, expected) in [
        ([one, two], r#"{"a":1,"b":2}"#, 1),
        ([one, two], r#"{"a":1,"b":2,"c":3}"#, 1),
        ([two, one], r#"{"a":1,"_corr":"x"}"#, 1),
        ([one, hidden], r#"{"a":1,"_b":2}"#, 1),
        ([two, map], r#"{"a":1}"#, 1),
        ([one, map], r#"{"a":1}"#, 0),
    ] {
        assert_eq!(branch_of(&branches, json), expected, "{json} in {branches:?}");
    }
}

#[test]
fn a_wrapper_names_the_branch_unless_the_object_fits_as_it_is() {
    let home = &*record("depot.Home", &[("street", r#"["null","string"]"#)]);
    let office = &*record("depot.Office", &[("street", r#"["null","string"]"#)]);
    for (branches, json, expected) in [
        (["string", "bytes"], r#"{"bytes":"AQID"}"#, 1),
        (["int", "long"], r#"{ "long" : 7 }"#, 1),
        ([home, office], r#"{"depot.Office":{"street":"Quay 9"}}"#, 1),
        ([home, office], r#"{"Office":{}}"#, 1),
        (["int", r#"{"type":"map","values":"int"}"#], r#"{"int":7}"#, 1),
    ] {
        assert_eq!(branch_of(&branches, json), expected, "{json} in {branches:?}");
    }
    let inside = record("R", &[("a", r#"["null","int"]"#), ("b", r#""int""#)]);
    check(
        &inside,
        &[
            (r#"{"a":{"int":1},"b":2}"#, r#"{"a":1,"b":2}"#),
            (r#"{"a":{"int":1,"x":1},"b":2}"#, "`a` is an object, where null or an int is expected"),
            (r#"{"a":{"int":[]},"b":2}"#, "`a.int` is an array, where an int is expected"),
        ],
    );
}

#[test]
fn the_misfit_is_that_of_the_closest_branch() {
    let home = record("Home", &[("street", r#""string""#)]);
    let locker = record("Locker", &[("bank", r#""int""#), ("door", r#""int""#)]);
    let all = "null, the record `Home`, the record `Locker`, an int or a long is expected";
    check(
        &union(&["null", &home, &locker, "int", "long"]),
        &[
            (r#"{"bank":3,"door":true}"#, "`door` is a boolean, where an int is expected"),
            (r#"{"bank":3}"#, "`door` is missing, and the schema has no default for it"),
            (r#"{"street":4}"#, "`street` is a number, where a string is expected"),
            ("[]", &format!("it is an array, where {all}")),
            ("1.5", &format!("it fits no branch of its union, where {all}")),
        ],
    );
    check(&union(&["null", "int"]), &[("5000000000", "it is out of range for an int")]);
}
