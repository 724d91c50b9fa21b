//! Records that Confluent's serializers wrote.

use std::sync::Arc;

use serde_json::Value;

use super::{decode, encode, oracle, read};
use crate::schema::{ProtobufSchema, Reference, Source};

const VECTORS: &str = include_str!("../../../../tests/vectors/formats.json");

/// The fields with 64 bits, which Google's JSON has as strings.
const WIDE_FIELDS: [&str; 6] = ["big", "unsigned_big", "fixed_wide", "Ghent", "minor_units", "attempts"];

/// `form` is the member that has the schema's text.
fn source(schemas: &[Value], schema: &Value, form: &str) -> Source {
    let references = schema["references"].as_array().unwrap().iter().map(|reference| {
        let other = schemas.iter().find(|other| other["subject"] == reference["subject"]).unwrap();
        Reference { name: reference["name"].as_str().unwrap().into(), source: Arc::new(source(schemas, other, form)) }
    });
    Source { text: schema[form].as_str().unwrap().into(), references: references.collect() }
}

fn unquote_wide_numbers(json: &mut Value) {
    match json {
        Value::Array(elements) => elements.iter_mut().for_each(unquote_wide_numbers),
        Value::Object(members) => {
            for (name, value) in members {
                if WIDE_FIELDS.contains(&name.as_str()) {
                    *value = value.as_str().unwrap().parse().unwrap();
                }
                unquote_wide_numbers(value);
            }
        }
        _ => {}
    }
}

#[test]
fn confluents_records_decode_and_encode_to_an_equal_datum() {
    let vectors: Value = serde_json::from_str(VECTORS).unwrap();
    let schemas = vectors["schemas"].as_array().unwrap();
    let mut checked = 0;
    for record in vectors["records"].as_array().unwrap() {
        for side in [&record["key"], &record["value"]].into_iter().filter(|side| side["format"] == "protobuf") {
            let indexes: Vec<usize> = serde_json::from_value(side["indexes"].clone()).unwrap();
            let frame_bytes = match () {
                () if record.get("headers").is_some() => 0,
                () if indexes == [0] => 6,
                () => 6 + indexes.len(),
            };
            let datum = &hex::decode(side["hex"].as_str().unwrap()).unwrap()[frame_bytes..];
            let mut expected = side["protoJsonFull"].clone();
            unquote_wide_numbers(&mut expected);

            for form in ["schema", "serialized"] {
                let source = source(schemas, schemas.iter().find(|schema| schema["id"] == side["id"]).unwrap(), form);
                let message = ProtobufSchema::parse(&source).unwrap().message_at(&indexes).unwrap();
                assert_eq!(message.name(), side["message"]);

                let json = decode(&message, datum);
                assert_eq!(json.parse::<Value>().unwrap(), expected, "{}", record["name"]);

                let oracle = oracle(&source, message.name());
                for json in [json, side["protoJson"].to_string(), format!("{:#}", side["protoJsonFull"])] {
                    assert_eq!(read(&oracle, &encode(&message, &json).unwrap()), read(&oracle, datum), "{json}");
                }
            }
            checked += 1;
        }
    }
    assert_eq!(checked, 14);
}
