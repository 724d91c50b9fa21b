//! Tests of drafts, references, dropped fields, misfits and the guards.

use std::sync::Arc;

use serde_json::{Value, json};

use super::JsonSchema;
use crate::message::random;
use crate::schema::{Reference, Source, TopLevel, UnknownFields};

const DRAFT_2020: &str = "https://json-schema.org/draft/2020-12/schema";

fn source(schema: &Value, references: &[(&str, Value)]) -> Source {
    let reference =
        |(name, schema): &(&str, Value)| Reference { name: (*name).into(), source: Arc::new(source(schema, &[])) };
    Source { text: schema.to_string(), references: references.iter().map(reference).collect() }
}

fn parse(schema: Value) -> JsonSchema {
    JsonSchema::parse(&source(&schema, &[])).unwrap()
}

fn refusal(schema: Value) -> String {
    JsonSchema::parse(&source(&schema, &[])).err().unwrap().reason
}

/// The JSON that is written, or the misfit.
fn outcome(schema: &JsonSchema, json: &str, unknown: UnknownFields) -> String {
    let mut out = Vec::new();
    match schema.encode(json.as_bytes(), unknown, &mut out) {
        Ok(()) => String::from_utf8(out).unwrap(),
        Err(misfit) => misfit.to_string(),
    }
}

fn fits(schema: &JsonSchema, json: &str) -> bool {
    outcome(schema, json, UnknownFields::Fail) == json
}

#[test]
fn confluents_record_is_written_as_it_was_read() {
    let vectors: Value = serde_json::from_str(include_str!("../../../tests/vectors/formats.json")).unwrap();
    let find =
        |list: &str, field: &str, name: &str| vectors[list].as_array().unwrap().iter().find(|it| it[field] == name);
    let registered =
        |subject| find("schemas", "subject", subject).unwrap()["schema"].as_str().unwrap().parse().unwrap();
    let schema = JsonSchema::parse(&source(&registered("pickups-value"), &[("place.json", registered("place.json"))]));
    let schema = schema.unwrap();

    let record = &find("records", "name", "json-schema-reference").unwrap()["value"];
    let json = String::from_utf8(hex::decode(record["hex"].as_str().unwrap()).unwrap()[5..].to_vec()).unwrap();
    assert_eq!(json.parse::<Value>().unwrap(), record["datum"]);
    assert!(fits(&schema, &json));
    assert!(outcome(&schema, r#"{"id":1,"place":{}}"#, UnknownFields::Fail).starts_with("`place.town` is missing"));
    assert_eq!((schema.name(), schema.top_level()), (Some("Pickup"), TopLevel::Records));
}

#[test]
fn the_draft_is_seven_unless_the_schema_names_another() {
    let tuple = json!([{"type": "string"}]);
    assert!(fits(&parse(json!({"prefixItems": tuple})), "[1]"));
    assert!(!fits(&parse(json!({"items": tuple})), "[1]"));
    assert!(!fits(&parse(json!({"$schema": "urn:other", "items": tuple})), "[1]"));
    assert!(!fits(&parse(json!({"$schema": DRAFT_2020, "prefixItems": tuple})), "[1]"));
    let draft_4 = json!({"$schema": "http://json-schema.org/draft-04/schema#", "minimum": 1, "exclusiveMinimum": true});
    assert!(!fits(&parse(draft_4), "1"));
}

#[test]
fn a_reference_is_found_by_its_name_whatever_the_id() {
    let references = [
        ("../a.json", json!({"definitions": {"x": {"$ref": "deep/b.json"}}})),
        ("a.json", json!({"$id": "urn:elsewhere:a", "type": "string"})),
        ("deep/b.json", json!({"type": "integer"})),
        ("urn:c", json!({"type": "null"})),
    ];
    let items = json!([{"$ref": "../a.json#/definitions/x"}, {"$ref": "a.json"}, {"$ref": "urn:c"}]);
    for id in ["#top", "order.json", "https://schemas.invalid/shop/order.json", "urn:shop:order"] {
        let schema = JsonSchema::parse(&source(&json!({"$id": id, "items": items}), &references)).unwrap();
        assert!(fits(&schema, r#"[1,"a",null]"#), "{id}");
        assert!(["[[]]", "[1,1]", r#"[1,"a",1]"#].iter().all(|json| !fits(&schema, json)), "{id}");
    }
}

#[test]
fn a_ref_reaches_no_file_and_no_address() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.json"), "{}").unwrap();

    let address = format!("http://{}/a.json", listener.local_addr().unwrap());
    for target in [address, format!("file://{}/a.json", folder.path().display()), "a.json".into()] {
        let expected = format!("a `$ref` names `{target}`, which is not among its references");
        assert_eq!(refusal(json!({"$ref": target})), expected);
    }
    assert!(listener.accept().is_err());
}

#[test]
fn imports_are_the_other_documents() {
    let schema = json!({
        "$id": "https://schemas.invalid/order.json",
        "properties": {"default": {"$ref": "b.json#/x"}, "own": {"$ref": "#/definitions/inner"}},
        "definitions": {"inner": {"$id": "inner.json"}},
        "anyOf": [{"$ref": "../a.json"}, {"$ref": "b.json"}, {"$ref": "inner.json"}, {"$ref": "order.json#/x"}],
        "not": {"$ref": "http://json-schema.org/draft-07/schema#"},
        "examples": [{"$ref": "data.json"}],
    });
    assert_eq!(JsonSchema::imports(&format!("\u{feff}{schema:#}\r\n")).unwrap(), ["../a.json", "b.json"]);
    assert_eq!(JsonSchema::imports("{\n\n,}").unwrap_err().line, Some(3));
}

#[test]
fn the_top_level_follows_the_type() {
    for (schema, expected) in [
        (json!({"type": "object"}), TopLevel::Records),
        (json!({"$ref": "#/definitions/a", "definitions": {"a": {"type": ["object"]}}}), TopLevel::Records),
        (json!({"type": ["string", "null"]}), TopLevel::Others),
        (json!({"oneOf": [{"enum": [1, 2]}, {"const": "a"}]}), TopLevel::Others),
        (json!({"oneOf": [{"type": "null"}, {"type": "object"}]}), TopLevel::Both),
        (json!({"properties": {}}), TopLevel::Both),
        (json!(true), TopLevel::Both),
    ] {
        assert_eq!(parse(schema.clone()).top_level(), expected, "{schema}");
    }
}

#[test]
fn a_forbidden_field_is_dropped_or_a_misfit_at_any_depth() {
    for keyword in ["additionalProperties", "unevaluatedProperties"] {
        let schema = parse(json!({
            "$schema": DRAFT_2020,
            "$ref": "#/$defs/node",
            "$defs": {"node": {
                "type": "object",
                "properties": {
                    "n": {"type": "number"},
                    "a/b": {"items": {"oneOf": [{"type": "null"}, {"$ref": "#/$defs/node"}]}},
                    "none": {keyword: false},
                },
                keyword: false,
            }},
        }));
        let json = r#"{"_corr":1,"a/b":[null,{"x":1,"n":1.50,"none":{"y":1,"z":2}}],"n":12345678901234567890123}"#;
        let kept = r#"{"a/b":[null,{"n":1.50,"none":{}}],"n":12345678901234567890123}"#;
        assert_eq!(outcome(&schema, json, UnknownFields::Drop), kept);
        assert_eq!(outcome(&schema, r#"{"_corr":1,"a/b":[{"_x":1}]}"#, UnknownFields::Fail), r#"{"a/b":[{}]}"#);

        let misfit = outcome(&schema, r#"{"_corr":1,"a/b":[null,{"x":1}]}"#, UnknownFields::Fail);
        assert!(misfit.starts_with("`a/b[1].x` is not in the schema"), "{misfit}");
        let misfit = outcome(&schema, r#"{"x":1,"a/b":[{"n":"1"}]}"#, UnknownFields::Drop);
        assert_eq!(misfit, "`a/b[0].n` is a string, where a number is expected");
    }
}

#[test]
fn a_field_that_is_allowed_is_never_dropped() {
    assert!(fits(&parse(json!({"properties": {"a": {}}})), r#"{"_corr": 1, "b": 2}"#));
    for keyword in ["additionalProperties", "unevaluatedProperties"] {
        let schema = parse(json!({"$schema": DRAFT_2020, keyword: {"type": "string"}}));
        assert!(outcome(&schema, r#"{"b":2}"#, UnknownFields::Drop).starts_with("`b` "));
    }
}

#[test]
fn a_misfit_names_the_path_and_never_the_value() {
    for (schema, expected) in [
        (json!({"type": ["integer", "null"]}), "is a string, where null or an integer is expected"),
        (json!({"enum": ["a"]}), "does not fit the schema's `enum`"),
        (json!({"not": {}}), "does not fit the schema's `not`"),
        (json!({"maxLength": 2}), "has more than 2 characters"),
        (json!({"pattern": "^a"}), "does not match the pattern `^a`"),
        (json!({"format": "date"}), "does not have the format `date`"),
        (json!({"anyOf": [{"type": "null"}, {"type": "array"}]}), "fits none of the schema's alternatives"),
        (json!(false), "is not allowed by the schema"),
    ] {
        let schema = parse(json!({"properties": {"7": {"items": schema}}}));
        assert_eq!(outcome(&schema, r#"{"7":["secret"]}"#, UnknownFields::Fail), format!("`7[0]` {expected}"));
    }
}

#[test]
fn numbers_are_compared_exactly() {
    let schema = r#"{"maximum": 18446744073709551617, "minimum": 0.1, "multipleOf": 0.01}"#;
    let schema = parse(schema.parse().unwrap());
    assert!(["18446744073709551617", "0.10", "19.99", "1E2"].iter().all(|json| fits(&schema, json)));
    let long = "7".repeat(1_000_000);
    for json in ["18446744073709551618", "19.999", "1e999999999", "1e-999999999", &long, &format!("0.{long}")] {
        assert!(!fits(&schema, json), "{json:.30}");
    }
    for (schema, json) in [
        (r#"{"maximum": 0.3}"#, "0.300000000000000000001"),
        (r#"{"type": "integer"}"#, "1.0000000000000000000001"),
        (r#"{"const": 9007199254740993}"#, "9007199254740992"),
    ] {
        assert!(!fits(&parse(schema.parse().unwrap()), json), "{json}");
    }
    assert!(!fits(&parse(json!({"type": "number"})), r#"{"$serde_json::private::Number":"1"}"#));
}

#[test]
fn any_json_is_read_as_serde_json_reads_it() {
    let random = &mut fastrand::Rng::with_seed(1);
    for _ in 0..2_000 {
        let value = random::object(random, 3);
        assert_eq!(super::tree::read(format!("{value:#}").as_bytes()).unwrap(), value);
    }
}

#[test]
fn no_pattern_backtracks() {
    assert!(!fits(&parse(json!({"pattern": "^(a+)+$"})), &format!("\"{}b\"", "a".repeat(100_000))));
    for pattern in ["^(?=(a+)+$)", "(a*)*\\1b", "((a{100}){100}){100}"] {
        for schema in [json!({"pattern": pattern}), json!({"patternProperties": {pattern: {"type": "null"}}})] {
            let reason = refusal(schema);
            assert!(reason.contains("has a lookaround or a backreference"), "{reason}");
        }
    }
}

#[test]
fn patterns_share_a_bounded_memory() {
    let with_patterns = |count: usize, pattern: fn(usize) -> String| {
        let properties: Value = (0..count).map(|n| (n.to_string(), json!({"pattern": pattern(n)}))).collect();
        json!({"properties": properties})
    };
    let large = |n| format!("^\\p{{L}}{{20}}{n}");
    parse(with_patterns(2, large));
    parse(with_patterns(500, |_| "^\\p{L}{20}".into()));
    parse(with_patterns(500, |n| format!("^[a-z]{{3}}-[0-9]+{n}")));
    assert!(refusal(with_patterns(500, large)).contains("too large"));
}

#[test]
fn a_long_name_cannot_be_multiplied_by_all_that_is_inside_it() {
    let long = "a".repeat(100_000);
    let many: Value = (0..200).map(|n| (n.to_string(), json!({"type": "string"}))).collect();
    for schema in [
        json!({"properties": {&long: {"properties": many}}}),
        json!({"$id": format!("https://shop.example/{long}"), "properties": many}),
    ] {
        assert!(refusal(schema).contains("paths come to more than 16777216 bytes"));
    }
    parse(json!({"properties": {&long: {}}, "definitions": many}));
}

/// Each definition leads to the next, and the last is `end`.
fn chain(links: usize, link: impl Fn(Value) -> Value, end: Value) -> Value {
    let target = |index| json!({"$ref": format!("#/definitions/{index}")});
    let mut definitions: Value = (0..links).map(|index| (index.to_string(), link(target(index + 1)))).collect();
    definitions[links.to_string()] = end;
    json!({"allOf": [target(0)], "definitions": definitions})
}

#[test]
fn a_loop_or_an_endless_chain_of_refs_is_refused() {
    assert!(refusal(json!({"$ref": "#"})).contains("leads back to itself"));
    assert!(refusal(chain(3, |next| json!({"anyOf": [next]}), json!({"$ref": "#"}))).contains("leads back to itself"));
    assert!(refusal(chain(10_000, |next| next, json!({}))).contains("more than 64 schemas"));
    assert!(JsonSchema::parse(&Source::new(r#"{"not":"#.repeat(100_000))).is_err());
}

#[test]
fn the_deepest_message_on_the_longest_chain_fits_the_stack() {
    let end = json!({"type": "array", "items": {"$ref": "#"}});
    for (links, link) in [(0, "allOf"), (30, "allOf"), (3, "anyOf")] {
        let schema = parse(chain(links, |next| json!({link: [next]}), end.clone()));
        for depth in (1..20).chain([512]) {
            assert!(fits(&schema, &format!("{}{}", "[".repeat(depth), "]".repeat(depth))));
            assert!(!fits(&schema, &format!("{}1{}", "[".repeat(depth), "]".repeat(depth))));
        }
    }
}

#[test]
fn alternatives_that_multiply_take_no_endless_time() {
    for keyword in ["anyOf", "allOf"] {
        let doubling = parse(chain(30, |next| json!({keyword: [next, next]}), json!({"type": "string"})));
        assert!(fits(&doubling, r#""a""#) && !fits(&doubling, "1"));
    }

    let branch = |name: &str| json!({"type": "object", "properties": {"a": {"$ref": "#"}, name: {}}});
    let recursive = parse(json!({"anyOf": [branch("b"), branch("c")]}));
    let nested = |depth| format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth));
    assert!(outcome(&recursive, &nested(100), UnknownFields::Fail).contains("too many alternatives to tell where"));
    assert!(outcome(&recursive, &nested(3), UnknownFields::Fail).starts_with("`a.a.a` "));
}
