//! The records that Confluent's Python serializer wrote.

use std::sync::Arc;

use serde_json::Value;

use super::support::BOUNDS;
use crate::schema::{AvroSchema, Reference, Source, UnknownFields};

const VECTORS: &str = include_str!("../../../../tests/vectors/formats.json");
const AMBIGUOUS: &str = "avro-unions-ambiguous value";
const PREFIX_BYTES: usize = 5;

const EXPECTED: &[(&str, &str)] = &[
    (
        "avro-scalars value",
        r#"{"nothing":null,"flag":true,"small":-65,"big":1234567890123,"ratio":1.5,"exact":0.1,"raw":"AP8Q",
            "label":"Blé \"q\"\n🚚","tag":"V0VJUg=="}"#,
    ),
    (
        "avro-extremes value",
        r#"{"nothing":null,"flag":false,"small":-2147483648,"big":9223372036854775807,"ratio":"NaN",
            "exact":"-Infinity","raw":"","label":"","tag":"//4AAQ=="}"#,
    ),
    ("avro-unions-null value", r#"{"note":null,"weight":null,"mixed":null,"target":{"bank":3,"door":17}}"#),
    (
        "avro-unions-set value",
        r#"{"note":"fragile","weight":2.25,"mixed":5000000000,"target":{"street":"Mill Lane 4"}}"#,
    ),
    (AMBIGUOUS, r#"{"note":"","weight":0.0,"mixed":"AQID","target":{"street":"Quay 9"}}"#),
    (
        "avro-decimals value",
        r#"{"price":1.28,"refund":-0.05,"zero":0.00,"wide":12345678901234567890.123456789012345678,
            "rate":-1.000001,"tip":2.50}"#,
    ),
    (
        "avro-times value",
        r#"{"day":"2028-02-29","opens":"08:30:00.250","closes":"23:59:59.999999","at":"2026-03-14T09:26:53.589Z",
            "atMicros":"2026-03-14T09:26:53.589793Z","local":"2026-03-14T10:00:00.000",
            "until":"2027-01-01T00:00:00.000Z","id":"3f2b8c1e-7a4d-4e6f-9b05-c2d1e8a7f630","odd":43}"#,
    ),
    (
        "avro-times-edges value",
        r#"{"day":"1969-12-31","opens":"00:00:00.000","closes":"00:00:00.000001","at":"1969-12-31T23:59:59.999Z",
            "atMicros":"0001-01-01T00:00:00.000000Z","local":"1970-01-01T00:00:00.000",
            "until":"9999-12-31T23:59:59.999Z","id":"00000000-0000-0000-0000-000000000000","odd":-1}"#,
    ),
    ("avro-collections key", r#"{"aisle":12,"side":"L"}"#),
    (
        "avro-collections value",
        r#"{"state":"STOCKED","previous":"BLOCKED","counts":{"nuts":40,"bolts":-2},
            "attributes":{"zone":"cold","load":0.75,"lit":true,"owner":null},"grid":[[1,2],[],[3]],"none":{},
            "bins":[{"sku":"A-1","state":"EMPTY"}]}"#,
    ),
    ("avro-recursive key", r#""c-7""#),
    (
        "avro-recursive value",
        r#"{"label":"pallet","inside":[{"label":"box","inside":[{"label":"bag","inside":[],"next":null}],"next":null},
            {"label":"tube","inside":[],"next":null}],"next":{"label":"spare","inside":[],"next":null}}"#,
    ),
    ("avro-top-level key", "-300"),
    ("avro-top-level value", r#""3q2+7w==""#),
    ("avro-references value", r#"{"from":{"town":"Ghent","country":"BE"},"to":{"town":"Porto","country":"PT"}}"#),
    ("avro-evolution-v1 value", r#"{"name":"Dock","visits":4,"fax":"09 555 01","tier":"GOLD"}"#),
    (
        "avro-evolution-v2 value",
        r#"{"tier":"SILVER","fullName":"Yard","visits":4294967296,"language":"nl","email":"yard@example.com"}"#,
    ),
    ("avro-guid-header value", r#"{"gate":0,"code":"PX-2041"}"#),
];

struct Vector {
    name: String,
    schema: AvroSchema,
    datum: Vec<u8>,
}

fn vectors() -> Vec<Vector> {
    let file: Value = serde_json::from_str(VECTORS).unwrap();
    let schemas = file["schemas"].as_array().unwrap();
    let mut vectors = Vec::new();
    for record in file["records"].as_array().unwrap() {
        for side in ["key", "value"].into_iter().filter(|side| record[side]["format"] == "avro") {
            let entry = schemas.iter().find(|entry| entry["id"] == record[side]["id"]).unwrap();
            let bytes = hex::decode(record[side]["hex"].as_str().unwrap()).unwrap();
            let prefix = if record["headers"].is_null() { PREFIX_BYTES } else { 0 };
            vectors.push(Vector {
                name: format!("{} {side}", record["name"].as_str().unwrap()),
                schema: AvroSchema::parse(&source(entry, schemas)).unwrap(),
                datum: bytes[prefix..].to_vec(),
            });
        }
    }
    vectors
}

fn source(entry: &Value, schemas: &[Value]) -> Source {
    let references = entry["references"].as_array().unwrap().iter().map(|reference| {
        let is_meant = |other: &&Value| ["subject", "version"].iter().all(|key| other[key] == reference[key]);
        let source = Arc::new(source(schemas.iter().find(is_meant).unwrap(), schemas));
        Reference { name: reference["name"].as_str().unwrap().to_owned(), source }
    });
    Source { text: entry["schema"].as_str().unwrap().to_owned(), references: references.collect() }
}

fn write(schema: &AvroSchema, json: &[u8], unknown: UnknownFields) -> Vec<u8> {
    let mut out = b"prefix".to_vec();
    schema.encode(json, true, unknown, BOUNDS.size, &mut out).unwrap();
    out.strip_prefix(b"prefix").unwrap().to_vec()
}

#[test]
fn every_record_decodes_to_the_expected_json_and_encodes_to_the_same_bytes() {
    let vectors = vectors();
    assert_eq!(vectors.len(), EXPECTED.len());
    for (Vector { name, schema, datum }, (expected_name, expected)) in vectors.iter().zip(EXPECTED) {
        assert_eq!(name, expected_name);
        let decoded = schema.decode(datum, true, BOUNDS).unwrap();
        assert_eq!(str::from_utf8(&decoded.json).unwrap(), crate::message::json::compact(expected.as_bytes()));
        assert_eq!(decoded.is_record, expected.starts_with('{'), "{name}");

        let written = write(schema, expected.as_bytes(), UnknownFields::Fail);
        if name == AMBIGUOUS {
            // The string "AQID" in place of three bytes, and a Home in place of an Office.
            assert_eq!(hex::encode(&written), "0200000000000000000000060841514944000c517561792039");
            assert_eq!(schema.decode(&written, true, BOUNDS).unwrap().json, decoded.json);
        } else {
            assert_eq!(hex::encode(written), hex::encode(datum), "{name}");
        }
    }
}

#[test]
fn a_record_of_version_1_is_written_with_version_2_as_avro_resolves_it() {
    let vectors = vectors();
    let version = |name: &str| vectors.iter().find(|vector| vector.name.starts_with(name)).unwrap();
    let (old, new) = (version("avro-evolution-v1"), &version("avro-evolution-v2").schema);

    let json = old.schema.decode(&old.datum, true, BOUNDS).unwrap().json;
    let resolved = new.decode(&write(new, &json, UnknownFields::Drop), true, BOUNDS).unwrap().json;
    let expected = r#"{"tier":"GOLD","fullName":"Dock","visits":4,"language":"en","email":null}"#;
    assert_eq!(str::from_utf8(&resolved).unwrap(), expected);
}

#[test]
fn a_record_that_is_cut_short_anywhere_ends_too_soon() {
    for Vector { name, schema, datum } in vectors().iter().filter(|vector| vector.name != "avro-top-level value") {
        for length in 0..datum.len() {
            let error = schema.decode(&datum[..length], true, BOUNDS).unwrap_err().to_string();
            assert!(error.starts_with("Avro that ends too soon"), "{name} cut to {length}: {error}");
        }
    }
}
